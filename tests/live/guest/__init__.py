"""Headgate on NIC drivers, in a QEMU guest. See "The guest lab" in docs/development.md."""

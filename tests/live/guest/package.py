"""The Debian package, made by debian/rules from the programs that are already built."""

import os
import pathlib
import shutil

from lab import binary, run

TOP = pathlib.Path(__file__).parents[3]

# It stands in for ninja: in place of compiling, it copies each file that meson would install.
_NINJA = """#!/usr/bin/python3
import json, os, shutil, sys

if "--version" in sys.argv or "-t" in sys.argv:
    os.execv({ninja!r}, sys.argv)
if "install" in sys.argv:
    os.execvp("meson", ["meson", "install", "--no-rebuild"])
with open("meson-info/intro-installed.json") as installed:
    for path in json.load(installed):
        if not os.path.exists(path):
            shutil.copy(os.path.join({build!r}, os.path.relpath(path)), path)
"""


def build_package(folder):
    """Returns the path of headgate's .deb."""
    source, tools = folder / "source", folder / "tools"
    source.mkdir()
    for entry in TOP.iterdir():
        if not entry.name.startswith((".", "build")):
            (shutil.copytree if entry.is_dir() else shutil.copy)(entry, source / entry.name)
    tools.mkdir()
    (tools / "ninja").write_text(
        _NINJA.format(ninja=shutil.which("ninja"), build=str(binary("headgate").parent)))
    (tools / "ninja").chmod(0o755)
    run("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=source, timeout=600, env={
        **os.environ, "PATH": f"{tools}:/usr/sbin:/usr/bin", "DEB_BUILD_OPTIONS": "nostrip",
        "DPKG_DEB_COMPRESSOR_TYPE": "none"})
    return next(folder.glob("headgate_*.deb"))

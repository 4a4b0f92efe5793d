"""One guest serves all the tests of this folder, because a boot takes long."""

import contextlib
import functools
import os

import pytest

from .machine import Machine
from .sites import Site


@pytest.fixture(scope="package")
def guest_cleanup():
    if os.geteuid() != 0:
        pytest.fail("the guest's NICs need taps; run the tests as root", pytrace=False)
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="package")
def machine(guest_cleanup):
    return Machine(guest_cleanup)


@pytest.fixture(scope="package")
def sites(guest_cleanup, machine):
    """Gives the Site of one of machine.NICS."""
    return functools.cache(lambda nic: Site(guest_cleanup, machine, nic))

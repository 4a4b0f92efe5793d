"""Fixtures for tests that send real traffic through Headgate. See docs/development.md."""

import contextlib
import os
import signal

import pytest

pytest.register_assert_rewrite("lab")

from lab import DRIVERS, Lab, Redis  # noqa: E402
from lab.lab import short_folder  # noqa: E402


def pytest_configure():
    # So that a run that is told to stop still takes its processes and namespaces down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds after the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_lab(cleanup):
    """Makes labs, with the options of Lab."""
    if os.geteuid() != 0:
        pytest.fail("the live tests make network namespaces; run them as root", pytrace=False)
    return lambda **options: Lab(cleanup, **options)


@pytest.fixture
def lab(new_lab):
    """A lab with nginx up, and nothing between client and backend until `lab.start(config)`."""
    return new_lab()


@pytest.fixture
def redis(cleanup):
    """A running Redis, for `redis: {url: redis.url}`."""
    server = Redis(cleanup.enter_context(short_folder()))
    cleanup.callback(server.stop)
    server.start()
    return server


@pytest.fixture(params=DRIVERS)
def driver(request):
    """Runs a test once with each interface driver."""
    return request.param

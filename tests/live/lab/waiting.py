"""Polling with a deadline, so that no test sleeps for longer than it must."""

import time


def wait_until(probe, what, timeout=10.0, pause=0.01):
    """Returns the first true value of `probe()`. Fails, naming `what`, after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while True:
        expired = time.monotonic() > deadline
        value = probe()
        if value:
            return value
        assert not expired, f"waited {timeout} s for {what}"
        time.sleep(pause)

"""Commands that run to their end, and servers that run until they are stopped."""

import shlex
import signal
import subprocess

from .waiting import wait_until


def run(*command, check=True, timeout=60, **options):
    """Returns the CompletedProcess, with its output as text."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words, capture_output=True, text=True, errors="replace", timeout=timeout, **options)
    assert not check or result.returncode == 0, (
        f"{shlex.join(words)} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


class Process:
    """A background process whose output goes to a file."""

    def __init__(self, command, log_path, env=None):
        self._log_path = log_path
        with open(log_path, "wb") as log:
            self._child = subprocess.Popen(
                [str(word) for word in command], env=env, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log)
        self.pid = self._child.pid

    @property
    def running(self):
        return self._child.poll() is None

    def log(self):
        return self._log_path.read_text(errors="replace")

    def resident_kib(self):
        with open(f"/proc/{self.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmRSS:"))

    def signal(self, number):
        """After SIGSTOP it returns only once every thread has stopped."""
        def states():
            return set(run("ps", "-Lo", "state=", self._child.pid, check=False).stdout.split())

        self._child.send_signal(number)
        if number == signal.SIGSTOP:
            wait_until(lambda: states() <= {"T", "Z"}, "the process to stop")

    def wait(self, timeout=20):
        """Returns the exit status, negative for a signal."""
        return self._child.wait(timeout)

    def wait_until(self, probe, what, timeout=30):
        """Polls like wait_until(), but fails at once if the process ends."""
        def probe_while_running():
            was_running = self.running
            value = probe()
            assert value or was_running, f"exited with {self.wait()} before {what}:\n{self.log()}"
            return value

        return wait_until(probe_while_running, what, timeout)

    def stop(self):
        """Ends the process, even a frozen or stuck one, and returns its exit status."""
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        try:
            return self.wait()
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self):
        self.signal(signal.SIGKILL)
        return self.wait()

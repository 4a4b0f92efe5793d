"""A real redis-server on a unix socket, which every namespace can reach."""

import signal
import socket

from .process import Process, run


class Redis:
    def __init__(self, folder):
        self._folder = folder
        self.socket_path = folder / "redis.sock"
        self.url = f"unix://{self.socket_path}"
        self.process = None

    def start(self, *options):
        """Starts it empty, also after stop()."""
        self.process = Process(
            ["redis-server", "--port", "0", "--unixsocket", self.socket_path, "--save", "",
             "--dir", self._folder, *options], self._folder / "redis.log")
        self.process.wait_until(self._accepts, "Redis listening")

    def stop(self):
        if self.process:
            self.process.kill()

    def freeze(self):
        self.process.signal(signal.SIGSTOP)

    def thaw(self):
        self.process.signal(signal.SIGCONT)

    def call(self, *words):
        """The reply, as redis-cli prints it."""
        return run("redis-cli", "-s", self.socket_path, *words).stdout.strip()

    def _accepts(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket_path)) == 0

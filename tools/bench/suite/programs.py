"""Starts other programs, each on its CPU, and leaves none behind."""

import contextlib
import os
import re
import shlex
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .trial import Failure, require

Command = Sequence[object]


@contextlib.contextmanager
def on_cpu(cpu: int | None) -> Iterator[None]:
    """Programs that start meanwhile stay on this CPU."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, before if cpu is None else {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def output_of(command: Command, cpu: int | None = None) -> str:
    words = [str(word) for word in command]
    with on_cpu(cpu):
        result = subprocess.run(words, capture_output=True, text=True, timeout=300)
    require(result.returncode == 0,
            f"{shlex.join(words)} exited with {result.returncode}: {result.stderr[-400:]}")
    return result.stdout


def cpu_seconds(pid: int) -> float:
    """Of all the threads that a process has now."""
    return sum(int(thread.read_text().split()[0])
               for thread in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def private_bytes(pid: int) -> int:
    """Resident memory, less the program's files and the shared packet buffers."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+) kB", status)[0]) * 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Server(contextlib.AbstractContextManager["Server"]):
    """A program that runs for the length of a `with` block. Its output goes to a file."""

    def __init__(self, command: Command, log: Path, cpu: int | None = None):
        self._log = log
        with open(log, "wb") as file, on_cpu(cpu):
            self._child = subprocess.Popen([str(word) for word in command], bufsize=0,
                                           stdin=subprocess.PIPE, stdout=file, stderr=file)
        self.pid = self._child.pid

    def __exit__(self, *_: object) -> None:
        with self._child:
            self._child.kill()

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def press_enter(self) -> None:
        assert self._child.stdin
        self._child.stdin.write(b"\n")

    def wait_for_line(self, pattern: str, timeout: float = 30, pause: float = 0.01) -> str:
        """Returns what matched in the output."""
        self._wait(lambda: bool(re.search(pattern, self.log())), timeout, pause)
        return str(re.findall(pattern, self.log())[0])

    def wait_for_port(self, port: int) -> None:
        def accepts() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        self._wait(accepts, 30, 0.01)

    def _wait(self, is_over: Callable[[], bool], timeout: float, pause: float) -> None:
        deadline = time.monotonic() + timeout
        while not is_over():
            if self._child.poll() is not None or time.monotonic() > deadline:
                last_words = " | ".join(self.log().splitlines()[-2:])
                raise Failure(f"{self._log.stem} stopped or stalled: {last_words}")
            time.sleep(pause)

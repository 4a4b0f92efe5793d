"""A real Redis on a loopback port."""

import hashlib
import subprocess
from collections.abc import Iterable

from .programs import Server, free_port, output_of
from .trial import Setting


class Redis(Server):
    def __init__(self, setting: Setting, cpu: int):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        super().__init__(["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", "",
                          "--dir", setting.folder], setting.folder / "redis.log", cpu)

    def __enter__(self) -> "Redis":
        return self

    def call(self, *words: str) -> str:
        self.wait_for_port(self.port)
        return output_of(["redis-cli", "-p", self.port, *words]).strip()

    def set_plans(self, keys: Iterable[str], plan: str) -> None:
        self.wait_for_port(self.port)
        commands = "".join(
            f"HSET headgate:plans {hashlib.sha256(key.encode()).hexdigest()} {plan}\r\n"
            for key in keys)
        subprocess.run(["redis-cli", "-p", str(self.port), "--pipe"], input=commands.encode(),
                       stdout=subprocess.DEVNULL, check=True, timeout=60)

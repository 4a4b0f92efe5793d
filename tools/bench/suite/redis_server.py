"""A real Redis on a loopback port."""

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

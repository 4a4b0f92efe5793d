"""How long a million denied addresses, or a million global bans, take to come into force."""

import ipaddress
import json
import socket
import struct
import time
import zlib
from collections.abc import Callable
from typing import Any

from .loads import Config
from .programs import Server, output_of
from .redis_server import Redis
from .row import Row, Target
from .trial import HEADGATE, HEADGATECTL, SPARE_CPU, Sample, Setting, Trial, require

# From an address that is never listed, since the lists are of IPv4.
_CALL = b"GET /check HTTP/1.1\r\nX-Forwarded-For: 2001:db8::1\r\n\r\n"
# Each request waits for Redis, on the connection that carries all counts.
_EXACT = [{"name": "r", "limit": "1000000/s", "scope": "exact"}]


class _Host(Server):
    """Without ports, so that it needs no root."""

    def __init__(self, setting: Setting, name: str, config: Config):
        self._ctl = [setting.build / HEADGATECTL, "-s", setting.folder / f"{name}.sock"]
        self._decide = str(setting.folder / f"{name}-http.sock")
        self.waits: list[float] = []
        file = setting.folder / f"{name}.yaml"
        file.write_text(json.dumps({
            "decide": {"http": f"unix:{self._decide}"},
            "control_socket": str(self._ctl[-1]), "rules": [], **config}))
        super().__init__([setting.build / HEADGATE, "run", "-c", file],
                         setting.folder / f"{name}.log")

    def seconds_until(self, holds: Callable[[Any], bool]) -> float:
        """Meanwhile it has requests decided, and adds the time that each took to `waits`."""
        self.wait_for_line(r"\bready\b")
        began = time.monotonic()
        while not holds(stats := json.loads(output_of([*self._ctl, "stats", "--json"]))):
            require(time.monotonic() < began + 300, f"it never came into force: {self.log()}")
            self._ask_for(0.1)
        require(not stats["redis"]["errors"], f"Redis failed: {stats['redis']}")
        return time.monotonic() - began

    def _ask_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(self._decide)
            while (sent := time.monotonic()) < end:
                connection.sendall(_CALL)
                answer = connection.recv(4096)
                self.waits.append(time.monotonic() - sent)
                require(answer.startswith(b"HTTP/1.1 200"), f"a request got {answer!r}")
                time.sleep(0.005)


def _p99_ms(waits: list[float]) -> float:
    return 1000 * sorted(waits or [0.0])[len(waits) * 99 // 100]


def _addresses(count: int) -> list[int]:
    """All different, and scattered."""
    return [n * 2_654_435_761 % (1 << 32) for n in range(count)]


def _blocklist_of(count: int) -> Trial:
    def run(setting: Setting) -> Sample:
        path, fresh = setting.folder / "drop.txt", setting.folder / "drop.new"
        path.write_text("192.0.2.1\n")
        fresh.write_text("".join(f"{ipaddress.IPv4Address(n)} ; SBL1\n" for n in _addresses(count)))
        host = _Host(setting, "host", {"deny_files": [str(path)]})
        with host:
            host.wait_for_line(r"\bready\b")
            fresh.replace(path)
            seconds = host.seconds_until(
                lambda stats: bool(stats["access"]["denied_prefixes"] == count))
        return {"seconds": seconds, "longest_wait_ms": 1000 * max(host.waits, default=0)}

    return Trial(f"blocklist/{count}", run, (HEADGATE, HEADGATECTL), most_rounds=1)


def _saved_bans(count: int) -> bytes:
    """The file `bans` of docs/storage.md, with global bans of an hour."""
    now_us = time.time_ns() // 1000
    rest = struct.pack("<Bddd", 128, now_us, now_us + 3600e6, now_us + 3600e6)
    contents = b"".join(struct.pack(">BB10xHI", 42, 1, 0xffff, address) + rest
                        for address in sorted(_addresses(count)))
    crc = zlib.crc32(contents, zlib.crc32(b"bans"))
    return b"HEADGATE" + struct.pack("<IIQq", 1, crc, len(contents), now_us) + contents


def _global_bans_of(count: int) -> Trial:
    def run(setting: Setting) -> Sample:
        def has_all(stats: Any) -> bool:
            return bool(stats["tables"]["bans"]["used"] == count)

        state = setting.folder / "state"
        state.mkdir()
        (state / "bans").write_bytes(_saved_bans(count))
        with Redis(setting, SPARE_CPU) as redis:
            redis.call("ping")
            shared: Config = {"redis": {"url": redis.url}, "rules": _EXACT}
            second = _Host(setting, "second", shared)
            with second, _Host(setting, "first", {**shared, "state_dir": str(state)}):
                spread = second.seconds_until(has_all)
            late = _Host(setting, "late", shared)
            with late:
                caught_up = late.seconds_until(has_all)
            used = redis.call("info", "memory").split("used_memory:")[1].split()[0]
        return {"spread_s": spread, "catch_up_s": caught_up, "redis_bytes": int(used) / count,
                "exact_p99_ms": _p99_ms(second.waits)}

    return Trial(f"global-bans/{count}", run, (HEADGATE, HEADGATECTL), most_rounds=1)


_BLOCKLIST, _BANS = _blocklist_of(1_000_000), _global_bans_of(1_000_000)

ACCESS_LISTS = [
    Row("a blocklist of 1,000,000 lines is in force after", _BLOCKLIST.lowest("seconds"), " s",
        target=Target("<", 5)),
    Row("the longest that a request waits meanwhile", _BLOCKLIST.lowest("longest_wait_ms"), " ms"),
    Row("1,000,000 global bans reach another host in", _BANS.lowest("spread_s"), " s"),
    Row("p99 of an exact request meanwhile", _BANS.lowest("exact_p99_ms"), " ms"),
    Row("a new host reads them in", _BANS.lowest("catch_up_s"), " s"),
    Row("Redis memory for each", _BANS.lowest("redis_bytes"), " bytes"),
]

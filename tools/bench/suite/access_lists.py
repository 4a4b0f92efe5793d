"""How long a million denied addresses, or a million global bans, take to come into force."""

import ipaddress
import json
import struct
import time
import zlib
from collections.abc import Callable
from typing import Any

from .loads import Config
from .programs import Server, output_of
from .redis_server import Redis
from .trial import HEADGATE, HEADGATECTL, SPARE_CPU, Sample, Setting, Trial, require


class _Host(Server):
    """Without ports, so that it needs no root."""

    def __init__(self, setting: Setting, name: str, config: Config):
        self._ctl = [setting.build / HEADGATECTL, "-s", setting.folder / f"{name}.sock"]
        file = setting.folder / f"{name}.yaml"
        file.write_text(json.dumps({
            "decide": {"http": f"unix:{setting.folder}/{name}-http.sock"},
            "control_socket": str(self._ctl[-1]), "rules": [], **config}))
        super().__init__([setting.build / HEADGATE, "run", "-c", file],
                         setting.folder / f"{name}.log")

    def seconds_until(self, holds: Callable[[Any], bool]) -> float:
        """Also requires that no call for counts or heartbeats has failed."""
        self.wait_for_line(r"\bready\b")
        began = time.monotonic()
        while not holds(stats := json.loads(output_of([*self._ctl, "stats", "--json"]))):
            require(time.monotonic() < began + 120, f"it never came into force: {self.log()}")
            time.sleep(0.1)
        require(not stats["redis"]["errors"], f"Redis failed: {stats['redis']}")
        return time.monotonic() - began


def _addresses(count: int) -> list[int]:
    """All different, and scattered."""
    return [n * 2_654_435_761 % (1 << 32) for n in range(count)]


def blocklist_of(count: int) -> Trial:
    def run(setting: Setting) -> Sample:
        path, fresh = setting.folder / "drop.txt", setting.folder / "drop.new"
        path.write_text("192.0.2.1\n")
        fresh.write_text("".join(f"{ipaddress.IPv4Address(n)} ; SBL1\n" for n in _addresses(count)))
        host = _Host(setting, "host", {"deny_files": [str(path)]})
        with host:
            host.wait_for_line(r"\bready\b")
            fresh.replace(path)
            return {"seconds": host.seconds_until(
                lambda stats: stats["access"]["denied_prefixes"] == count)}

    return Trial(f"blocklist/{count}", run, (HEADGATE, HEADGATECTL), most_rounds=1)


def _saved_bans(count: int) -> bytes:
    """The file `bans` of docs/storage.md, with global bans of an hour."""
    now_us = time.time_ns() // 1000
    rest = struct.pack("<Bddd", 128, now_us, now_us + 3600e6, now_us + 3600e6)
    contents = b"".join(struct.pack(">BB10xHI", 42, 1, 0xffff, address) + rest
                        for address in sorted(_addresses(count)))
    crc = zlib.crc32(contents, zlib.crc32(b"bans"))
    return b"HEADGATE" + struct.pack("<IIQq", 1, crc, len(contents), now_us) + contents


def global_bans_of(count: int) -> Trial:
    def run(setting: Setting) -> Sample:
        def has_all(stats: Any) -> bool:
            return bool(stats["tables"]["bans"]["used"] == count)

        state = setting.folder / "state"
        state.mkdir()
        (state / "bans").write_bytes(_saved_bans(count))
        with Redis(setting, SPARE_CPU) as redis:
            redis.call("ping")
            shared: Config = {"redis": {"url": redis.url}}
            second = _Host(setting, "second", shared)
            with second, _Host(setting, "first", {**shared, "state_dir": str(state)}):
                spread = second.seconds_until(has_all)
            late = _Host(setting, "late", shared)
            with late:
                caught_up = late.seconds_until(has_all)
            used = redis.call("info", "memory").split("used_memory:")[1].split()[0]
        return {"spread_s": spread, "catch_up_s": caught_up, "redis_bytes": int(used) / count}

    return Trial(f"global-bans/{count}", run, (HEADGATE, HEADGATECTL), most_rounds=1)

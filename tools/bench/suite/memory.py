"""What a connection and a key cost, by how the process grows when full tables are added."""

from . import memif
from .loads import Load, two_rules
from .redis_server import Redis
from .trial import SPARE_CPU, Sample, Setting, Trial, require

_SMALL = 4096


def _filled(setting: Setting, connections: int, keys: int) -> Sample:
    """Every connection has had one request, and is idle."""
    load = Load(connections=connections, keys=keys, exchanges=connections)
    sample = memif.through_headgate(setting, load, {
        **two_rules(limit="1/h", burst=10_000),  # So that no key is full again, and forgotten.
        "tables": {"connections": connections, "keys": keys}})
    # A large table's keys are counted from a sample, so that figure only checks the one sent.
    require(sample["connections"] >= 0.99 * connections and sample["keys"] >= 0.95 * keys,
            f"tables for {connections} connections and {keys} keys hold too few: {sample}")
    return {**sample, "keys": keys}


def tables_of(entries: int) -> Trial:
    def run(setting: Setting) -> Sample:
        small = _filled(setting, _SMALL, _SMALL)
        wide = _filled(setting, entries, _SMALL)
        full = _filled(setting, entries, entries)

        def each(more: Sample, fewer: Sample, table: str) -> float:
            return (more["private_bytes"] - fewer["private_bytes"]) / (more[table] - fewer[table])

        return {"connection": each(wide, small, "connections"), "key": each(full, wide, "keys"),
                "total_mib": full["private_bytes"] / (1 << 20)}

    return Trial(f"memory/{entries}", run, memif.PROGRAMS, most_rounds=1)


def _api_key(number: int) -> str:
    """As the generator spells it."""
    shifts = (0, 8, 16, 24, 4, 12, 20, 28)
    return "".join(chr(ord("a") + (number >> shift & 15)) for shift in shifts)


def shared_keys(keys: int) -> Trial:
    """Keys under a global rule, each with a plan from Redis in the worker's cache."""
    def filled(setting: Setting, redis: Redis, room: int) -> Sample:
        load = Load(connections=keys, keys=room, exchanges=keys, rate=20_000)
        sample = memif.through_headgate(setting, load, {
            **two_rules(limit="plan"), "redis": {"url": redis.url},
            "plans": {"limits": {"free": "1/day", "paid": "1000/day"}, "default": "free"},
            "tables": {"connections": keys, "keys": room}})
        require(sample["keys"] >= 0.95 * room, f"a table for {room} keys holds too few: {sample}")
        return sample

    def run(setting: Setting) -> Sample:
        with Redis(setting, SPARE_CPU) as redis:
            redis.set_plans(map(_api_key, range(keys)), "paid")
            half, full = (filled(setting, redis, room) for room in (keys // 2, keys))
        return {"key": (full["private_bytes"] - half["private_bytes"]) / (keys // 2)}

    return Trial("memory/shared-keys", run, memif.PROGRAMS, most_rounds=1)

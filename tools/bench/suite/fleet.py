"""`global` rules, with a real Redis."""

from . import memif
from .loads import Config, Load
from .programs import cpu_seconds
from .redis_server import Redis
from .trial import SPARE_CPU, Sample, Setting, Trial, require


def with_redis(name: str, load: Load, config: Config, most_rounds: int | None = None) -> Trial:
    def run(setting: Setting) -> Sample:
        with Redis(setting, SPARE_CPU) as redis:
            redis.call("ping")
            before = cpu_seconds(redis.pid)
            sample = memif.through_headgate(setting, load, {**config, "redis": {"url": redis.url}})
            spent = cpu_seconds(redis.pid) - before
        require(sample["keys_synced"] > 0, "no key reached Redis")
        return {**sample, "calls_per_1000": 1000 * sample["calls"] / sample["sent"],
                "keys_per_second": sample["keys_synced"] / spent}

    return Trial(f"headgate/{name}", run, memif.PROGRAMS, most_rounds)

"""What clients that are far from their limit cost Redis, once each of them has been seen."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from . import memif
from .loads import Load, two_rules
from .programs import output_of
from .redis_server import Redis
from .trial import HEADGATECTL, SPARE_CPU, Sample, Setting, Trial

CLIENTS = 50_000

_SETTLING_SECONDS = 5  # A key's first request is always reported at once.
_MEASURED_SECONDS = 10  # The longest that a report waits.


def _updates_per_second(setting: Setting) -> float:
    def updates_after(seconds: float) -> tuple[int, float]:
        time.sleep(seconds)
        stats = output_of(
            [setting.build / HEADGATECTL, "-s", setting.folder / "control.sock", "stats", "--json"])
        return json.loads(stats)["redis"]["keys_synced"], time.monotonic()

    before, began = updates_after(_SETTLING_SECONDS)
    after, ended = updates_after(_MEASURED_SECONDS)
    return (after - before) / (ended - began)


def _run(setting: Setting) -> Sample:
    load = Load(connections=CLIENTS, keys=CLIENTS, rate=CLIENTS,
                seconds=(_SETTLING_SECONDS + _MEASURED_SECONDS + 1) / setting.seconds)
    with Redis(setting, SPARE_CPU) as redis, ThreadPoolExecutor(1) as watcher:
        redis.call("ping")
        updates = watcher.submit(_updates_per_second, setting)
        memif.through_headgate(setting, load,
                               {**two_rules(limit="1000/min"), "redis": {"url": redis.url}})
        return {"updates_per_second": updates.result()}


QUIET_CLIENTS = Trial("headgate/quiet-clients", _run, memif.PROGRAMS, most_rounds=1)

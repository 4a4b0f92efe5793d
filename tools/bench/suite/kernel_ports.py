"""Headgate on AF_XDP ports, in the namespaces of the live tests' lab."""

import contextlib
import importlib
import io
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .programs import cpu_seconds, on_cpu
from .trial import HEADGATE, HEADGATECTL, LOAD_CPU, Failure, Sample, Setting, Trial, require

_PROGRAMS = (HEADGATE, HEADGATECTL)
_CONNECTIONS = 64


@contextlib.contextmanager
def _lab() -> Iterator[Any]:
    folder = str(Path(__file__).parents[3] / "tests/live")
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        # The lab prints Headgate's log, for pytest.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.ExitStack() as cleanup:
            with on_cpu(LOAD_CPU):
                lab = importlib.import_module("lab").Lab(
                    cleanup, nginx={"server": "access_log off;"})
            yield lab
    except AssertionError as error:
        raise Failure(str(error)) from error


def _config(limit: str) -> dict[str, object]:
    """The lab's tables are small, so the default sizes have to be named."""
    return {"tables": {"connections": 1_000_000, "keys": 1_000_000},
            "rules": [{"name": "per-client", "limit": limit}]}


def _wrk(setting: Setting, lab: Any) -> tuple[Any, Sample]:
    seconds = math.ceil(setting.seconds)
    with on_cpu(LOAD_CPU):
        load = lab.client.wrk(seconds=seconds, connections=_CONNECTIONS)
    require(load.requests > 0 and not load.socket_errors, f"wrk had errors: {load.output}")
    return load, {"per_second": float(load.output.split("Requests/sec:")[1].split()[0])}


def _bridged(setting: Setting) -> Sample:
    with _lab() as lab:
        lab.bridge()
        return _wrk(setting, lab)[1]


def _limited(setting: Setting, refusing: bool) -> Sample:
    with _lab() as lab:
        appliance = lab.start(_config("10/day" if refusing else "10000000/s"))
        load, sample = _wrk(setting, lab)
        seen = appliance.stats()["requests"]["seen"]
    require(load.requests - load.refused == (10 if refusing else load.requests)
            and 0 <= seen - load.requests <= _CONNECTIONS,
            f"wrong decisions: Headgate saw {seen} requests, and wrk says {load.output}")
    return sample


def _at_rest(setting: Setting) -> Sample:
    with _lab() as lab:
        appliance = lab.appliance(_config("1/day"))
        began = time.monotonic()
        appliance.start()
        startup = time.monotonic() - began
        require(lab.client.statuses(2) == [200, 429], "it does not limit once it is ready")
        time.sleep(0.2)
        before, began = cpu_seconds(appliance.process.pid), time.monotonic()
        time.sleep(4 * setting.seconds)
        share = (cpu_seconds(appliance.process.pid) - before) / (time.monotonic() - began)
    return {"startup_s": startup, "idle_percent": 100 * share}


BRIDGED = Trial("wrk/bridge", _bridged, most_rounds=3)
ALLOWED = Trial("wrk/allowed", lambda setting: _limited(setting, False), _PROGRAMS, most_rounds=3)
REFUSED = Trial("wrk/refused", lambda setting: _limited(setting, True), _PROGRAMS, most_rounds=3)
AT_REST = Trial("at-rest", _at_rest, _PROGRAMS, most_rounds=2)

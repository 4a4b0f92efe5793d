"""How long a clean stop and start take with full tables in `state_dir`."""

import os
import signal
import time

from . import memif
from .loads import Load, two_rules
from .trial import Sample, Setting, Trial, require


def with_state_of(entries: int) -> Trial:
    def run(setting: Setting) -> Sample:
        load = Load(connections=entries, keys=entries, exchanges=entries)
        config = {**two_rules(limit="1/h", burst=10_000),  # So that every key has use to remember.
                  "state_dir": str(setting.folder / "state")}
        with memif.running_generator(setting, load) as generator:
            with memif.running_headgate(setting, config) as first:
                first.wait_for_line(r"\bready\b")
                memif.send(setting, load, generator)
                began = time.monotonic()
                os.kill(first.pid, signal.SIGTERM)
                require(first.wait() == 0, f"the stop failed: {first.log()[-400:]}")
                stopped = time.monotonic()
            with memif.running_headgate(setting, config) as second:
                second.wait_for_line(r"\bready\b")
                ready = time.monotonic()
                for table in ("keys", "connections"):
                    restored = int(second.wait_for_line(rf"restored {table}: (\d+)", timeout=0))
                    require(restored >= 0.99 * entries, f"only {restored} {table} were restored")
        return {"stop_s": stopped - began, "start_s": ready - stopped, "total_s": ready - began}

    return Trial(f"restart/{entries}", run, memif.PROGRAMS, most_rounds=3)

"""How long a clean stop and the next start take with full tables and `state_dir`."""

import json
import os
import signal
import time

from . import memif
from .loads import Load, two_rules
from .programs import Server
from .row import Row, Target
from .trial import HEADGATE, TESTED_CPU, Sample, Setting, Trial, require


def _restart(setting: Setting, entries: int, changed: bool) -> Sample:
    """Every connection has had one request, with a key of its own."""
    load = Load(connections=entries, keys=entries, exchanges=entries, follow=changed)
    outside, inside = memif.ports(setting, "client")
    control, file = setting.folder / "control.sock", setting.folder / "headgate.yaml"
    file.write_text(json.dumps({
        "ports": {"outside": {"vdev": outside}, "inside": {"vdev": inside}},
        "workers": [TESTED_CPU], "control_socket": str(control),
        "tables": {"connections": 2 * entries, "keys": 2 * entries},
        "state_dir": str(setting.folder / "state"), "response": {"on_allowed": changed},
        **two_rules(limit="1/h", burst=10_000)}))  # So that no key is full again, and forgotten.
    command = [setting.build / HEADGATE, "run", "-c", file]

    with memif.generator_of(setting, load) as generator, Server(
            command, setting.folder / "first.log") as first:
        first.wait_for_line(r"\bready\b")
        tally = memif.send(setting, load, generator)
        require(tally["with_quota"] == entries * changed, f"wrong quota headers: {tally}")
        began = time.monotonic()
        os.kill(first.pid, signal.SIGTERM)
        os.waitid(os.P_PID, first.pid, os.WEXITED | os.WNOWAIT)
        stopped = time.monotonic()
        with Server(command, setting.folder / "second.log") as second:
            second.wait_for_line(r"\bready\b")
            ready = time.monotonic()
            restored = {name: int(second.wait_for_line(rf"restored {name}: (\d+)"))
                        for name in ("connections", "keys")}
    require(min(restored.values()) >= 0.999 * entries, f"too few were restored: {restored}")
    return {"seconds": ready - began, "stop_s": stopped - began, "start_s": ready - stopped}


def rows(entries: int) -> list[Row]:
    def row(name: str, label: str, changed: bool) -> Row:
        trial = Trial(f"restart/{name}", lambda setting: _restart(setting, entries, changed),
                      memif.PROGRAMS, most_rounds=2)
        return Row(label, trial.lowest("seconds"), " s", target=Target("<", 3))

    return [row("plain", f"stop and start with {entries:,} keys and connections", False),
            row("changed", "the same, every connection with quota headers", True)]

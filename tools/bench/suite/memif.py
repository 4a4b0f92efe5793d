"""The generator's load through a forwarder, over shared-memory ports."""

import contextlib
import dataclasses
import json
import math
import time
from collections.abc import Iterator
from typing import Any

from .loads import Config, Load
from .programs import Server, output_of, private_bytes
from .trial import (GENERATOR, HEADGATE, HEADGATECTL, LOAD_CPU, TESTED_CPU, Sample, Setting, Trial,
                    require)

PROGRAMS = (GENERATOR, HEADGATE, HEADGATECTL)

_EAL = "--no-pci --no-huge -m 512 --no-shconf --no-telemetry".split()


def ports(setting: Setting, role: str) -> list[str]:
    return [f"net_memif{n},role={role},id={n},socket={setting.folder}/memif.sock" for n in (0, 1)]


def _vdevs(setting: Setting, role: str) -> list[str]:
    return [f"--vdev={port}" for port in ports(setting, role)]


@contextlib.contextmanager
def generator_of(setting: Setting, load: Load) -> Iterator[Server]:
    options = dataclasses.asdict(load)
    for name, messages in (("requests", load.requests), ("response", (load.response,))):
        options[name] = setting.folder / name
        options[name].write_text("".join(message + "\0" for message in messages))
    options["seconds"] = 120 if load.exchanges else load.seconds * setting.seconds
    words = [f"{name}={int(value) if isinstance(value, bool) else value}"
             for name, value in options.items() if value is not None]
    with Server([setting.build / GENERATOR, f"--lcores=0@{LOAD_CPU}", *_EAL,
                 *_vdevs(setting, "server"), "--", *words],
                setting.folder / "generator.log") as generator:
        generator.wait_for_line("listening")
        yield generator


def send(setting: Setting, load: Load, generator: Server) -> Sample:
    generator.press_enter()
    # Polling meanwhile would take a CPU from one of the two.
    time.sleep(load.seconds * setting.seconds + 0.03)
    tally: Sample = json.loads(generator.wait_for_line(r"\{.*\}", timeout=200, pause=0.05))
    require(tally["answered"] == tally["at_server"] and not tally["misnumbered"]
            and tally["answered"] + tally["refused"] == tally["sent"] > 0,
            f"exchanges were lost or damaged: {tally}")
    return tally


def through_testpmd(setting: Setting, load: Load) -> Sample:
    with generator_of(setting, load) as generator, Server(
            ["stdbuf", "-oL", "dpdk-testpmd", f"--lcores=0@{LOAD_CPU},1@{TESTED_CPU}", *_EAL,
             *_vdevs(setting, "client"), "--", "--total-num-mbufs=8191", "--no-mlockall",
             "--disable-link-check"], setting.folder / "testpmd.log") as forwarder:
        forwarder.wait_for_line("Press enter")
        return send(setting, load, generator)


def through_headgate(setting: Setting, load: Load, config: Config, rules_met: int = 1) -> Sample:
    """`config` adds to, or replaces, the settings given here. Each request meets so many rules."""
    outside, inside = ports(setting, "client")
    control = setting.folder / "control.sock"
    file = setting.folder / "headgate.yaml"
    file.write_text(json.dumps({
        "ports": {"outside": {"vdev": outside}, "inside": {"vdev": inside}},
        "workers": [TESTED_CPU], "control_socket": str(control),
        "tables": {"connections": 2_000_000, "keys": 2_000_000}, **config}))

    def stats() -> Any:
        return json.loads(
            output_of([setting.build / HEADGATECTL, "-s", control, "stats", "--json"]))

    with generator_of(setting, load) as generator, Server(
            [setting.build / HEADGATE, "run", "-c", file], setting.folder / "headgate.log") as ours:
        ours.wait_for_line(r"\bready\b")
        before = stats()
        tally = send(setting, load, generator)
        after = stats()
        memory = private_bytes(ours.pid)
    _check_decisions(setting, load, tally, after, rules_met)
    if "redis" in config:
        require(after["redis"]["connected"] and not after["redis"]["errors"],
                f"Redis failed: {after['redis']}")
    return {**tally, "private_bytes": memory,
            "busy_ns": after["workers"][0]["busy_seconds"] * 1e9 / tally["sent"],
            **{name: after["tables"][name]["used"] for name in ("connections", "keys")},
            **{name: after["redis"][name] - before["redis"][name]
               for name in ("calls", "keys_synced")}}


def _check_decisions(setting: Setting, load: Load, tally: Sample, stats: Any,
                     rules_met: int) -> None:
    """A flood is limited to 10 a minute. Every other load stays under its limit."""
    if load.flood:
        is_right = 10 <= tally["at_server"] <= 10 + math.floor((setting.seconds + 1) / 6)
    else:
        is_right = not tally["refused"]
    require(is_right, f"wrong decisions: {tally}")
    require(not load.follow or tally["with_quota"] == tally["answered"],
            f"responses lack quota headers: {tally}")
    inspected = load.port == 80
    counted = {"matched": sum(rule["matched"] for rule in stats["rules"].values()),
               **stats["requests"]}
    require(counted["matched"] / rules_met == counted["seen"] == tally["sent"] * inspected
            and counted["refused"] == tally["refused"],
            f"Headgate counted {counted} and {stats['uninspected']}, the generator {tally}")


def testpmd(name: str, load: Load) -> Trial:
    return Trial(f"testpmd/{name}", lambda setting: through_testpmd(setting, load), (GENERATOR,))


def headgate(name: str, load: Load, config: Config) -> Trial:
    return Trial(f"headgate/{name}", lambda setting: through_headgate(setting, load, config),
                 PROGRAMS)


def at_half_load(full: Trial, load: Load, config: Config) -> tuple[Trial, Trial]:
    """Headgate and testpmd, both at half of the best rate of `full`."""
    def paced(setting: Setting) -> Load:
        rate = full.highest().best(setting.earlier) or 0
        require(rate > 0, f"{full.name} gave no rate to halve")
        return dataclasses.replace(load, rate=rate / 2, seconds=2)  # Half of it is the warm-up.

    return (Trial("headgate/half-load", lambda s: through_headgate(s, paced(s), config), PROGRAMS,
                  after=full),
            Trial("testpmd/half-load", lambda s: through_testpmd(s, paced(s)), PROGRAMS,
                  after=full))

"""A trial is one measurement, repeated once a round. Its best sample counts."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

Sample = dict[str, float]
Samples = dict[str, list[Sample]]  # By the trial's name.

# Paths in the build folder.
HEADGATE = "headgate"
HEADGATECTL = "headgatectl"
GENERATOR = "tools/bench/load/headgate-load"
MICROBENCH = "tools/bench/micro/headgate-microbench"
XDP_DROP_COST = "tools/bench/xdp/xdp_drop_cost"

_CPUS = sorted(os.sched_getaffinity(0))
LOAD_CPU = _CPUS[0]
TESTED_CPU = _CPUS[-1]
SPARE_CPU = _CPUS[1] if len(_CPUS) > 2 else LOAD_CPU


class Failure(Exception):
    """A trial did not run, or its decisions were wrong. It gives no figure."""


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise Failure(problem)


@dataclass(frozen=True)
class Setting:
    build: Path
    folder: Path  # Empty, and the trial's own.
    seconds: float
    earlier: Samples


@dataclass(frozen=True)
class Trial:
    name: str
    run: Callable[[Setting], Sample]
    programs: tuple[str, ...] = ()
    most_rounds: int | None = None  # For what is slow, or varies little.
    after: "Trial | None" = None  # It needs that one's result, so it waits for all of its rounds.

    def highest(self, figure: str = "per_second") -> "Figure":
        return Figure(self, figure, max)

    def lowest(self, figure: str) -> "Figure":
        return Figure(self, figure, min)


@dataclass(frozen=True)
class Figure:
    trial: Trial
    name: str
    choose: Callable[[list[float]], float] = field(compare=False)

    def best(self, samples: Samples) -> float | None:
        values = [sample[self.name] for sample in samples.get(self.trial.name, [])
                  if self.name in sample]
        return self.choose(values) if values else None

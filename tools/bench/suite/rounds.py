"""Runs trials in turn, round after round, so that a noisy minute does not favour one of them."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from .row import Row, number
from .trial import Failure, Samples, Setting, Trial


def trials_for(rows: Iterable[Row]) -> list[Trial]:
    """Each of them once, with rivals next to each other."""
    needed = (one for row in rows for trial in row.trials() for one in (trial.after, trial) if one)
    return list({trial.name: trial for trial in needed}.values())


def measure(trials: list[Trial], build: Path, rounds: int,
            seconds: float) -> tuple[Samples, list[str]]:
    """Returns the samples and the failures. A trial that fails once keeps no sample."""
    samples: Samples = {}
    failures: dict[str, str] = {}
    turns = [(nth, trial) for late in (False, True) for nth in range(1, rounds + 1)
             for trial in trials
             if (trial.after is not None) == late and nth <= (trial.most_rounds or rounds)]
    for round_number, trial in turns:
        if trial.name in failures:
            continue
        began = time.monotonic()
        try:
            with tempfile.TemporaryDirectory(prefix="headgate-") as folder:
                sample = trial.run(Setting(build, Path(folder), seconds, samples))
            samples.setdefault(trial.name, []).append(sample)
            result = f"{number(sample['per_second'])}/s" if "per_second" in sample else "done"
        except (Failure, OSError, subprocess.TimeoutExpired) as failure:
            samples.pop(trial.name, None)
            failures[trial.name] = f"{trial.name}: {failure}"
            result = "FAILED"
        print(f"round {round_number}  {trial.name:<24} {result:>14}"
              f"  {time.monotonic() - began:4.1f} s", file=sys.stderr, flush=True)
    return samples, list(failures.values())

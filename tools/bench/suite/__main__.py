"""Measures Headgate beside its peers, and prints a table.

The exit status is 1 if a trial failed or a decision was wrong. A missed target only shows as NO.
"""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

from . import machine, page, plot, table
from .cases import CASES
from .rounds import measure, trials_for
from .trial import LOAD_CPU, TESTED_CPU, Trial


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/benchmark", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}. Default: all")
    add("--rounds", type=int, default=7, metavar="N", help="default: 7; slow trials take fewer")
    add("--seconds", type=float, default=0.5, metavar="S", help="of load in a trial; default: 0.5")
    add("--json", type=Path, metavar="FILE", help="save the rows and every sample")
    add("--from", type=Path, metavar="FILE", dest="saved", help="show a saved run; measure nothing")
    add("--markdown", action="store_true", help="print the table as Markdown")
    add("--plot", type=Path, metavar="FILE", help="draw the headline rates, as SVG")
    add("--update-docs", action="store_true", help="put the figures into the manual")
    add("--programs", action="store_true", help=argparse.SUPPRESS)  # Those that have to be built.
    options = parser.parse_intermixed_args()
    for case in options.cases:
        if case not in CASES:
            parser.error(f"no case {case}; there are {', '.join(CASES)}")
    if options.rounds < 1 or not 0.1 <= options.seconds <= 30:
        parser.error("--rounds must be at least 1, and --seconds from 0.1 to 30")
    if options.update_docs and options.cases:
        parser.error("--update-docs takes a run of all cases")
    for file in (options.json, options.plot):
        if file and not file.parent.is_dir():
            parser.error(f"there is no folder {file.parent}")
    return options


def _programs(trials: list[Trial]) -> list[str]:
    return sorted({program for trial in trials for program in trial.programs})


def _run(options: argparse.Namespace, trials: list[Trial]) -> dict[str, Any]:
    build = Path(os.environ["HEADGATE_BUILD"])
    if LOAD_CPU == TESTED_CPU:
        sys.exit("benchmark: it needs two CPUs")
    for program in _programs(trials):
        if not (build / program).is_file():
            sys.exit(f"benchmark: {build} holds no {program}; build it, or unset HEADGATE_BUILD")
    began, others = time.monotonic(), machine.others_cpu_seconds()
    samples, failures = measure(trials, build, options.rounds, options.seconds)
    others_share = (machine.others_cpu_seconds() - others) / (time.monotonic() - began)
    description = machine.describe(options.rounds, options.seconds, others_share)
    return {"machine": description, "failures": failures, "samples": samples}


def _read(file: Path) -> dict[str, Any]:
    try:
        saved = json.loads(file.read_text())
        return {name: saved[name] for name in ("machine", "failures", "samples")}
    except (OSError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"benchmark: {file} is not a run that --json saved: {error}")


def main() -> int:
    options = _options()
    cases = {case: CASES[case] for case in options.cases or CASES}
    trials = trials_for(row for rows in cases.values() for row in rows)
    if options.programs:
        print("\n".join(_programs(trials)))
        return 0

    run = _read(options.saved) if options.saved else _run(options, trials)
    samples = run["samples"]
    print((table.as_markdown if options.markdown else table.as_text)(cases, samples))
    print(f"\n{run['machine']}", flush=True)
    for failure in run["failures"]:
        print(f"FAILED {failure}", file=sys.stderr)
    if options.json:
        options.json.write_text(
            json.dumps({"rows": table.as_records(cases, samples), **run}, indent=1) + "\n")
    if options.plot:
        options.plot.write_text(plot.as_svg(samples))
    if options.update_docs:
        if run["failures"] or any(trial.name not in samples for trial in trials):
            sys.exit("benchmark: the run is incomplete, so the docs stay as they are")
        page.update(run["machine"], samples)
    return 1 if run["failures"] else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up.
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("benchmark: interrupted")

"""Adds up test results, and prints "N passed, N failed".

usage: tally.py RESULTS...   (meson's JSON logs and JUnit XML files)
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def count_meson(path: Path) -> Counter[str]:
    """A GoogleTest binary counts as its cases, and any other test as one."""
    counts: Counter[str] = Counter()
    for line in path.read_text().splitlines():
        test = json.loads(line)
        cases = Counter(re.findall(r"^\[ +(OK|FAILED|SKIPPED) +\] .* \(\d+ ms\)$",
                                   test.get("stdout", ""), re.MULTILINE))
        counts.update(passed=cases["OK"], failed=cases["FAILED"], skipped=cases["SKIPPED"])
        if test["result"] == "OK":
            counts["passed"] += not cases
        else:
            counts["failed"] += not cases["FAILED"]  # It crashed, or ran out of time.
    return counts


def count_junit(path: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(path).iter("testcase"):
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            counts["failed"] += 1
        else:
            counts["skipped" if "skipped" in marks else "passed"] += 1
    return counts


def main(paths: list[Path]) -> int:
    total: Counter[str] = Counter()
    for path in paths:
        if not path.exists():
            print(f"{path}: missing, so those tests did not run")
            total["failed"] += 1
        else:
            total += count_junit(path) if path.suffix == ".xml" else count_meson(path)
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return int(total["failed"] > 0 or total["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))

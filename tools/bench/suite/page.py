"""Puts a run's figures into the manual, between its markers, and redraws the plot."""

import re
import textwrap
from pathlib import Path

from .cases import CASES
from .plot import as_svg
from .row import number
from .table import as_markdown
from .trial import Samples

_README = Path(__file__).parents[3] / "README.md"
_PAGE = _README.parent / "docs/performance.md"


def _fill(file: Path, marker: str, content: str) -> None:
    before, _, after = re.split(rf"(?s)(?<=<!-- {marker} -->)(.*?)(?=<!-- end -->)",
                                file.read_text())
    file.write_text(f"{before}\n\n{content}\n\n{after}")


def _headlines(samples: Samples) -> str:
    lines = ["| Case | Load | Requests a second | Share of DPDK's bare forwarder "
             "| Times nginx `limit_req` |", "|---|---|---|---|---|"]
    for case in ("fleet-api", "keepalive-few", "keepalive-many", "flood"):
        testpmd, nginx = (row.outcome(samples) for row in CASES[case][:2])
        assert testpmd and nginx
        lines.append(f"| `{case}` | {CASES[case][0].label} | {number(testpmd.measured)} "
                     f"| {testpmd.compared:.2f} | {nginx.compared:.0f} |")
    return "\n".join(lines)


def update(machine: str, samples: Samples) -> None:
    # The Redis page has the figures of `redis`.
    results = {case: rows for case, rows in CASES.items() if case not in ("stages", "redis")}
    _fill(_PAGE, "machine", textwrap.fill(machine, 100))
    _fill(_PAGE, "results", as_markdown(results, samples))
    _fill(_PAGE, "stages", as_markdown({"": CASES["stages"]}, samples))
    _fill(_README, "figures", _headlines(samples))
    _PAGE.with_suffix(".svg").write_text(as_svg(samples))

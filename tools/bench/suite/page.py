"""Puts a run's figures into docs/performance.md, between its markers, and redraws the plot."""

import re
import textwrap
from pathlib import Path

from .cases import CASES
from .plot import as_svg
from .table import as_markdown
from .trial import Samples

_PAGE = Path(__file__).parents[3] / "docs/performance.md"


def update(machine: str, samples: Samples) -> None:
    # The Redis page has the figures of `redis`.
    results = {case: rows for case, rows in CASES.items() if case not in ("stages", "redis")}
    text = _PAGE.read_text()
    for name, content in (("machine", textwrap.fill(machine, 100)),
                          ("results", as_markdown(results, samples)),
                          ("stages", as_markdown({"": CASES["stages"]}, samples))):
        before, _, after = re.split(rf"(?s)(?<=<!-- {name} -->)(.*?)(?=<!-- end -->)", text)
        text = f"{before}\n\n{content}\n\n{after}"
    _PAGE.write_text(text)
    _PAGE.with_suffix(".svg").write_text(as_svg(samples))

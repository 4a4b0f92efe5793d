"""The results as text, Markdown and JSON."""

import dataclasses

from .row import Row, number
from .trial import Samples

Cases = dict[str, list[Row]]

_HEADINGS = ["Case", "What", "Measured", "Compared", "Target", "Met"]


def _cells(cases: Cases, samples: Samples) -> list[list[str]]:
    """A cell that repeats the one above is blank, and a column with nothing in it is left out."""
    lines = []
    for case, rows in cases.items():
        above: list[str] = []
        for row in rows:
            outcome = row.outcome(samples)
            if not outcome:
                continue
            subject = [case, row.label, number(outcome.measured) + row.unit]
            compared = (f"{number(outcome.compared)} {row.comparison.words}"
                        if row.comparison and outcome.compared is not None else "")
            shown = ["", "", ""] if subject == above else ["" if above else case, *subject[1:]]
            lines.append([*shown, compared, str(row.target or ""), outcome.met])
            above = subject
    kept = [n for n in range(len(_HEADINGS)) if any(line[n] for line in lines)]
    return [[line[n] for n in kept] for line in (_HEADINGS, *lines)]


def as_text(cases: Cases, samples: Samples) -> str:
    lines = _cells(cases, samples)
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_markdown(cases: Cases, samples: Samples) -> str:
    headings, *lines = _cells(cases, samples)
    rule = "|" + "---|" * len(headings)
    first, *rest = (f"| {' | '.join(line)} |" for line in (headings, *lines))
    return "\n".join((first, rule, *rest))


def as_records(cases: Cases, samples: Samples) -> list[dict[str, object]]:
    return [{"case": case, "what": row.label, "unit": row.unit.strip(),
             **dataclasses.asdict(outcome),
             "comparison": row.comparison.words if row.comparison else None,
             "target": str(row.target) if row.target else None}
            for case, rows in cases.items() for row in rows if (outcome := row.outcome(samples))]

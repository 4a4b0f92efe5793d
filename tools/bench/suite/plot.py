"""The headline rates as a bar chart, in SVG."""

from .cases import CASES
from .row import number
from .trial import Figure, Samples

_LEFT, _LONGEST, _WIDTH, _BAR = 200, 380, 740, 18
_OURS, _THEIRS = "#1f6feb", "#9aa4af"

Bar = tuple[str, Figure, str]  # The words after its number, the figure and the colour.


def _groups() -> list[tuple[str, list[Bar]]]:
    groups: list[tuple[str, list[Bar]]] = []
    for case in ("fleet-api", "keepalive-few", "keepalive-many", "flood", "browser", "uninspected"):
        row = CASES[case][0]
        assert row.comparison
        groups.append((case, [("Headgate", row.figure, _OURS),
                              ("testpmd", row.comparison.figure, _THEIRS)]))
    return groups + [(row.label, [("", row.figure, _THEIRS)]) for row in CASES["peers"]]


def as_svg(samples: Samples) -> str:
    groups = _groups()
    highest = max(figure.best(samples) or 1 for _, bars in groups for _, figure, _ in bars)
    shapes, y = [], 44
    for title, bars in groups:
        measured = [(words, rate, colour) for words, figure, colour in bars
                    if (rate := figure.best(samples))]
        if not measured:
            continue
        shapes.append(f'<text x="{_LEFT - 8}" y="{y + len(measured) * _BAR // 2 + 3}" '
                      f'text-anchor="end">{title}</text>')
        for words, rate, colour in measured:
            length = round(_LONGEST * rate / highest)
            shapes.append(
                f'<rect x="{_LEFT}" y="{y}" width="{length}" height="{_BAR - 2}" fill="{colour}"/>'
                f'<text x="{_LEFT + length + 6}" y="{y + 12}">{number(rate / 1e6)} {words}</text>')
            y += _BAR
        y += 10
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{_WIDTH}" height="{y}" fill="white"/>',
        f'<text x="{_LEFT}" y="24" font-size="14" font-weight="bold">'
        "Million exchanges a second on one core</text>",
        *shapes, "</svg>\n"])

"""A line of the table: a figure, what it is compared with, and its target."""

import math
import operator
from dataclasses import dataclass

from .trial import Figure, Samples, Trial

_RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    if abs(value) >= 100:
        return f"{float(f'{value:.3g}'):,.0f}"
    return f"{value:.{1 if abs(value) >= 10 else 2 if abs(value) >= 1 else 3}f}"


@dataclass(frozen=True)
class Target:
    relation: str
    bound: float

    def is_met_by(self, value: float) -> bool:
        return bool(_RELATIONS[self.relation](value, self.bound))

    def __str__(self) -> str:
        return f"{self.relation} {self.bound:,.10g}"


@dataclass(frozen=True)
class Comparison:
    """`ratio` is ours over theirs; `cost` its inverse, for rates; `excess` the difference."""
    kind: str
    figure: Figure
    words: str  # They follow the number.
    credible_up_to: float = math.inf  # Beyond this, their figure shows only the machine's noise.

    def between(self, ours: float, theirs: float) -> float:
        if self.kind == "excess":
            return ours - theirs
        return ours / theirs if self.kind == "ratio" else theirs / ours


@dataclass(frozen=True)
class Outcome:
    measured: float
    compared: float | None
    met: str  # "yes", "NO", "too noisy", or "" without a target.


@dataclass(frozen=True)
class Row:
    label: str
    figure: Figure
    unit: str
    comparison: Comparison | None = None
    target: Target | None = None  # For the comparison, if there is one.

    def trials(self) -> list[Trial]:
        return [self.figure.trial, *([self.comparison.figure.trial] if self.comparison else [])]

    def outcome(self, samples: Samples) -> Outcome | None:
        measured = self.figure.best(samples)
        if measured is None:
            return None
        judged, compared = measured, None
        if self.comparison:
            theirs = self.comparison.figure.best(samples)
            if theirs is None:
                return None
            judged = compared = self.comparison.between(measured, theirs)
            if self.target and theirs > self.comparison.credible_up_to:
                return Outcome(measured, compared, "too noisy")
        if not self.target:
            return Outcome(measured, compared, "")
        return Outcome(measured, compared, "yes" if self.target.is_met_by(judged) else "NO")

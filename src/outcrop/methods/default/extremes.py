"""Checks of a number against the rest of its column."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from outcrop.arrays import Floats
from outcrop.files.store import stored
from outcrop.findings.finding import Kind
from outcrop.findings.tails import Tails, chance_level
from outcrop.findings.wording import cell_is, most
from outcrop.methods.default.view import Check, View
from outcrop.table.column import off_grid


def number_checks(sample: View, column: int) -> Iterator[Check]:
    values = sample.values[column]
    filled = ~np.isnan(values)
    if sample.is_placeholder[column].any():
        yield Placeholder(column, float(sample.is_placeholder[column].mean()), len(sample))
    if not filled.any():
        return
    yield Extreme.fit(sample, column)
    # Zeros are whole in any column, so they say nothing of this one.
    sizes = np.abs(values[filled & (values != 0)])
    if len(sizes) >= 50 and sample.columns[column].decimals == 0 and sample.columns[column].role == "number":
        yield Fraction(column, float(off_grid(sizes, 0).mean()), len(sizes), float(np.quantile(sizes, 0.03)))


@stored("check.extreme")
@dataclass(frozen=True)
class Extreme(Check):
    """Far from the middle of the column, on the scale, plain or log, on which the column is more even."""

    is_log: bool
    centre: float
    tails: Tails
    usual: Floats
    """The low end, the middle and the high end of the usual values."""
    usual_share: float
    ceilings: tuple[tuple[float, float], ...] = ()
    """Far values that recur, each with its greatest surprise. One fault must not crowd out all others."""

    kind, rule = "global", "extreme"

    @classmethod
    def fit(cls, sample: View, column: int) -> "Extreme":
        values = sample.values[column][~np.isnan(sample.values[column])]
        trimmed = max(len(values) // 100, 1) if len(values) > 3 else 0
        values = np.sort(values)
        usual = values[[trimmed, (len(values) - 1) // 2, -1 - trimmed]]
        logs = sample.lens.log(column, usual)
        is_log = _lopsidedness(logs) < _lopsidedness(usual)
        scaled, centre = (sample.lens.log(column, values), logs[1]) if is_log else (values, usual[1])
        step = sample.lens.steps[column] / (usual[1] if is_log else 1)
        tails = Tails.fit(scaled - centre, floor=step, lightness=3.0 if is_log else 1.5)

        # The range in a reason must not hold the very values that it is set against.
        is_far = tails.surprise(scaled - centre) >= chance_level(len(values))
        usual = usual.clip(*values[~is_far][[0, -1]])
        share = float(np.mean((values >= usual[0]) & (values <= usual[2])))
        return cls(column, is_log, float(centre), tails, usual, share, _ceilings(values[is_far], len(values)))

    def surprise(self, view: View) -> Floats:
        surprises = self.tails.surprise(
            (view.logs if self.is_log else view.values)[self.column] - self.centre
        )
        for value, ceiling in self.ceilings:
            np.minimum(surprises, ceiling, where=view.values[self.column] == value, out=surprises)
        return surprises

    def expected(self, view: View) -> Floats:
        return np.full(len(view), self.usual[1])

    def reasons(self, view: View) -> list[str]:
        column = view.columns[self.column]
        usual = f"{most(self.usual_share)} of values are {column.between(self.usual[0], self.usual[2])}"
        return [f"{cell_is(column, value)}; {usual}" for value in view.values[self.column]]


def _ceilings(far: Floats, fitted: int) -> tuple[tuple[float, float], ...]:
    """Lower for commoner values, but always enough to flag."""
    values, counts = np.unique(far, return_counts=True)
    ceilings = np.maximum(4 + 2.3 * np.log(fitted / counts), chance_level(fitted) + 9)
    return tuple(zip(values[counts >= 3].tolist(), ceilings[counts >= 3].tolist(), strict=True))


def _lopsidedness(quantiles: Floats) -> float:
    low, middle, high = quantiles
    return float(abs(high + low - 2 * middle) / (high - low)) if high > low else 0.0


@dataclass(frozen=True)
class Exceptional(Check):
    """A property that almost no cell has. The rarer it is, the more it says."""

    share: float
    fitted: int

    kind: ClassVar[Kind] = "global"

    @property
    def strength(self) -> float:
        return -2.3 * math.log(max(self.share, 1 / self.fitted))


@stored("check.fraction")
@dataclass(frozen=True)
class Fraction(Exceptional):
    """A fraction among whole numbers, as a slipped point or another unit leaves."""

    smallest_ordinary: float
    """Smaller values are often written with one more digit."""

    rule = "fraction"

    def surprise(self, view: View) -> Floats:
        values = view.values[self.column]
        return self.strength * (off_grid(values, 0) & (np.abs(values) >= self.smallest_ordinary))

    def reasons(self, view: View) -> list[str]:
        column, usual = view.columns[self.column], f"{most(1 - self.share)} of values are whole numbers"
        return [f"{cell_is(column, value)}; {usual}" for value in view.values[self.column]]


@stored("check.placeholder")
@dataclass(frozen=True)
class Placeholder(Exceptional):
    """A code for "missing". A common one is a pattern of the table, and makes no row an outlier."""

    rule = "placeholder"

    def surprise(self, view: View) -> Floats:
        is_rare = self.share <= max(0.02, 5 / self.fitted)
        return is_rare * (self.strength + 15.0) * view.is_placeholder[self.column]

    def reasons(self, view: View) -> list[str]:
        cell = cell_is(view.columns[self.column], view.lens.placeholders[self.column])
        return [f'{cell}, which looks like a code for "missing"'] * len(view)

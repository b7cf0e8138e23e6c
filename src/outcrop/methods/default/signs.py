"""Signs that hardly ever change: of a column, of a column within each group, and of a difference."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Floats
from outcrop.files.store import stored
from outcrop.findings.wording import cell_is, most, with_value
from outcrop.methods.default.extremes import Exceptional
from outcrop.methods.default.view import View
from outcrop.table.column import Column

_FEWEST_ROWS, _FEWEST_IN_GROUP = 50, 10
_GLIMPSE = 200
_MOST_RULES = 2
_BY_CHANCE = 0.1  # an order that unrelated rows would seldom break says nothing


def _sign_rule(values: Floats) -> tuple[float, int, float] | None:
    """If hardly any value is negative: the share that are, of how many, and the least ordinary size."""
    values = values[~np.isnan(values)]
    positive, negative = values[values > 0], np.count_nonzero(values < 0)
    if (
        len(values) < _FEWEST_ROWS
        or not len(positive)
        or negative > min(len(values) / 50, len(positive) / 10)
    ):
        return None
    ordinary = float(np.partition(positive, len(positive) // 20)[len(positive) // 20])
    just_crosses_zero = np.count_nonzero(values <= -ordinary) < 0.75 * negative
    return None if just_crosses_zero else (negative / len(values), len(values), ordinary)


@stored("check.sign")
@dataclass(frozen=True)
class Sign(Exceptional):
    """An ordinary size with a minus, in a column that has none."""

    smallest_ordinary: float

    rule = "sign"

    @classmethod
    def fit(cls, sample: View, column: int) -> "Sign | None":
        return cls(column, *rule) if (rule := _sign_rule(sample.values[column])) else None

    def surprise(self, view: View) -> Floats:
        return (self.strength + 4) * (view.values[self.column] <= -self.smallest_ordinary)

    def expected(self, view: View) -> Floats:
        return np.abs(view.values[self.column])

    def reasons(self, view: View) -> list[str]:
        column, usual = view.columns[self.column], f"{most(1 - self.share)} of values are not negative"
        return [f"{cell_is(column, value)}; {usual}" for value in view.values[self.column]]


@stored("check.group_sign")
@dataclass(frozen=True)
class GroupSign(Exceptional):
    """A credit among a category's debits."""

    smallest_ordinary: float
    by: int
    signs: Floats
    """For each level, and a last for blanks and new ones: 1, -1, or NaN where its rows are too few."""
    shares: Floats
    """Of each level's rows, those that have its sign or are zero."""

    kind, rule = "contextual", "sign"

    @classmethod
    def fit(cls, sample: View, column: int, candidates: list[int]) -> "GroupSign | None":
        values = sample.values[column]
        if np.count_nonzero(values < 0) < _FEWEST_IN_GROUP:
            return None
        for by in candidates:
            levels, size = sample.levels(by), len(sample.columns[by].counts) + 1
            above, below, zero = (
                np.bincount(levels[rows], minlength=size) for rows in (values > 0, values < 0, values == 0)
            )
            is_known = (above + below >= _FEWEST_IN_GROUP) & (np.arange(size) < size - 1)
            signs = np.where(is_known, np.where(above >= below, 1.0, -1.0), np.nan)
            if (signs < 0).any() and (rule := _sign_rule(values * signs[levels])):
                shares = 1 - np.minimum(above, below) / np.maximum(above + below + zero, 1)
                return cls(column, *rule, by, np.where(shares >= 0.9, signs, np.nan), shares)
        return None

    def surprise(self, view: View) -> Floats:
        signed = view.values[self.column] * self.signs[view.levels(self.by)]
        return (self.strength + 2) * (signed <= -self.smallest_ordinary)

    def expected(self, view: View) -> Floats:
        return np.abs(view.values[self.column]) * self.signs[view.levels(self.by)]

    def reasons(self, view: View) -> list[str]:
        column, by = view.columns[self.column], view.columns[self.by]
        return [
            f"{cell_is(column, value)}; for {with_value(by, level)}, {most(self.shares[level])} of values "
            f"are not {'positive' if value > 0 else 'negative'}"
            for value, level in zip(view.values[self.column], view.levels(self.by), strict=True)
        ]


@stored("check.order")
@dataclass(frozen=True)
class Order(Exceptional):
    """Two columns that keep their order: no parcel is shipped before it is ordered."""

    smallest_ordinary: float
    """Of the differences between the two columns."""
    other: int
    side: int
    """1 if this column is the later or greater one, and -1 if the other is."""

    kind, rule = "contextual", "order"

    @classmethod
    def fit(cls, sample: View, column: int, candidates: list[int]) -> Iterator["Order"]:
        """Against the first of the `candidates` that keep an order with this column."""
        alike = [j for j in candidates if _are_comparable(sample, column, j)]
        some = sample.values[[column, *alike], :: len(sample) // _GLIMPSE + 1]
        own, others = some[0], some[1:]
        for side in (1, -1):
            broken = np.count_nonzero(side * (own - others) < 0, axis=1)
            by_chance = np.count_nonzero(side * (own[::-1] - others) < 0, axis=1)
            pairs = np.count_nonzero(~np.isnan(own - others), axis=1)
            is_likely = (by_chance > _BY_CHANCE * pairs) & (broken <= by_chance / 10)
            for other in np.array(alike)[is_likely][:_MOST_RULES].tolist():
                gaps = side * (sample.values[column] - sample.values[other])
                if rule := _sign_rule(gaps):
                    yield cls(column, *rule, other, side)

    def surprise(self, view: View) -> Floats:
        gaps = self.side * (view.values[self.column] - view.values[self.other])
        # Amounts often keep an order only by habit, as this year's does with last year's.
        strength = self.strength + (2 if _is_time(view.columns[self.column]) else -1.5)
        return strength * (gaps <= -self.smallest_ordinary)

    def reasons(self, view: View) -> list[str]:
        column, other = view.columns[self.column], view.columns[self.other]
        way = (("above", "below"), ("after", "before"))[_is_time(column)][self.side > 0]
        usual = f"in {most(1 - self.share)} of rows it is not"
        return [
            f"{cell_is(column, value)}, {way} {with_value(other, limit)}; {usual}"
            for value, limit in view.values[[self.column, self.other]].T
        ]


def _is_time(column: Column) -> bool:
    return column.role == "time" or column.style == "year"


def _are_comparable(sample: View, first: int, second: int) -> bool:
    a, b = sample.columns[first], sample.columns[second]
    return a.style == b.style or {a.style, b.style} == {"date", "moment"}

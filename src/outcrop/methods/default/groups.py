"""A number against the rows that share a category with it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.tails import Tails
from outcrop.findings.wording import cell_is, with_value
from outcrop.methods.default.lapses import Lapses
from outcrop.methods.default.spreads import least_spread
from outcrop.methods.default.view import Check, View

_FEWEST = 4
_SPREAD_PRIOR = 6  # how many rows' worth the spread common to all groups counts for in each
_WORTHWHILE = 0.15  # of the variance


@stored("check.group_range")
@dataclass(frozen=True)
class GroupRange(Check):
    """On the log scale where the column has one.

    Arrays have an entry for each level of `by`, and a last one, all NaN, for blanks and new levels.
    """

    by: int
    middles: Floats
    """The median without a low value, with every value, and without a high value."""
    spreads: Floats
    usual: Floats
    """The 5th and 95th percentiles, never a group's own least or greatest."""
    tails: Tails
    lapses: Lapses

    kind, rule = "contextual", "group range"

    @classmethod
    def fit(cls, sample: View, column: int, candidates: list[int]) -> "GroupRange | None":
        """By the category that narrows the column most, if any narrows it much."""
        values = sample.logs[column]
        rows = np.flatnonzero(~np.isnan(values))
        if not candidates or len(rows) < 2 * _FEWEST:
            return None
        rows = rows[np.argsort(values[rows])]
        ranks = np.searchsorted(values[rows], values[rows]) + np.searchsorted(
            values[rows], values[rows], "right"
        )
        gain, by = max((_explained(sample.levels(by)[rows], ranks / len(rows)), by) for by in candidates)
        levels = sample.levels(by)
        groups = _Groups.of(values[rows], levels[rows], len(sample.columns[by].counts))
        if gain < _WORTHWHILE or not groups.sizes.any():
            return None

        sizes, trimmed = groups.sizes, np.maximum(groups.sizes // 20, 1)
        middles = np.array([groups.at(sizes / 2 - shift) for shift in (0, 0.5, 1)])
        usual = np.array([groups.at(trimmed), groups.at(sizes - 1 - trimmed)])
        # As a standard deviation. The range of a small group is narrower for being small.
        within = np.nan_to_num(usual[1] - usual[0]) / (3.3 * (1 - 2.5 / np.maximum(sizes, _FEWEST)))
        spreads = (within * sizes + np.average(within, weights=sizes) * _SPREAD_PRIOR) / (
            sizes + _SPREAD_PRIOR
        )
        least = least_spread(values[rows], sample.lens.steps[column], sample.lens.has_log[column])
        spreads = np.maximum(spreads, 2 * least)

        deviations = _deviations(values, levels, middles, spreads, sample.own)
        tails = Tails.fit(deviations[~np.isnan(deviations)], floor=2.0)
        lapses = Lapses.fit(sample, np.array([by]), tails.surprise(deviations))
        return cls(column, by, middles, spreads, sample.lens.unlog(column, usual), tails, lapses)

    def surprise(self, view: View) -> Floats:
        deviations = _deviations(
            view.logs[self.column], view.levels(self.by), self.middles, self.spreads, view.own
        )
        return self.lapses.damp(view, self.tails.surprise(deviations))

    def expected(self, view: View) -> Floats:
        return view.lens.unlog(self.column, self.middles[1, view.levels(self.by)])

    def reasons(self, view: View) -> list[str]:
        column, by = view.columns[self.column], view.columns[self.by]
        reasons = []
        for value, level in zip(view.values[self.column], view.levels(self.by), strict=True):
            usual = column.between(*self.usual[:, level])
            reasons.append(f"{cell_is(column, value)}; for {with_value(by, level)} it is usually {usual}")
        return reasons


class _Groups(NamedTuple):
    """Values sorted within their groups. A group that is too small has the size 0."""

    values: Floats
    starts: Ints
    sizes: Ints

    @classmethod
    def of(cls, ordered: Floats, levels: Ints, count: int) -> "_Groups":
        sizes = np.bincount(levels, minlength=count + 1)
        is_group = (sizes >= _FEWEST) & (np.arange(count + 1) < count)
        return cls(ordered[np.argsort(levels, kind="stable")], np.cumsum(sizes) - sizes, sizes * is_group)

    def at(self, ranks: Floats | Ints) -> Floats:
        """Each group's value at a rank, which may lie halfway between two."""
        low, high = (
            self.values.take((self.starts + side(ranks)).astype(int), mode="clip")
            for side in (np.floor, np.ceil)
        )
        return np.where(self.sizes, (low + high) / 2, np.nan)


def _deviations(values: Floats, levels: Ints, middles: Floats, spreads: Floats, own: Bools) -> Floats:
    middle = middles[1][levels]
    if own.any():
        middle = middles[1 + own * ((values > middle).astype(np.int64) - (values < middle)), levels]
    return (values - middle) / spreads[levels]


def _explained(levels: Ints, ranks: Floats) -> float:
    """The share of the ranks' variance that lies between the groups, beyond what chance puts there."""
    centred = ranks - ranks.mean()
    sizes, sums = np.bincount(levels), np.bincount(levels, centred)
    between = float(np.sum(sums**2 / np.maximum(sizes, 1))) / (float(np.sum(centred**2)) or 1)
    return (
        (between - np.count_nonzero(sizes) / len(ranks)) * float(np.sum(sizes[sizes >= _FEWEST])) / len(ranks)
    )

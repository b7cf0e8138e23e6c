"""A number against the rows that share a category with it."""

from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.tails import Tails
from outcrop.findings.wording import cell_is, with_value
from outcrop.methods.default.knobs import K
from outcrop.methods.default.view import Check, View

_FEWEST = 4
_SPREAD_PRIOR = 6  # how many rows' worth the spread common to all groups counts for in each


@stored("check.group_range")
@dataclass(frozen=True)
class GroupRange(Check):
    """Arrays have an entry for each level of `by`, and a last one, all NaN, for blanks and new levels."""

    by: int
    is_log: bool
    middles: Floats
    """The median without a low value, with every value, and without a high value."""
    spreads: Floats
    usual: Floats
    """The 5th and 95th percentiles, never a group's own least or greatest."""
    tails: Tails

    kind, rule = "contextual", "group range"

    @classmethod
    def fit(cls, sample: View, column: int, candidates: list[int]) -> "GroupRange | None":
        """By the category that narrows the column most, if any narrows it much."""
        is_log = bool(sample.lens.has_log[column])
        values = sample.logs[column]
        rows = np.flatnonzero(~np.isnan(values))
        if not candidates or len(rows) < 2 * _FEWEST:
            return None
        rows = rows[np.argsort(values[rows])]
        values = values[rows]
        ranks = np.searchsorted(values, values) + np.searchsorted(values, values, "right")
        gains = [_explained(_levels(sample, by)[rows], ranks / len(rows)) for by in candidates]
        by = candidates[int(np.argmax(gains))]
        if max(gains) < K.grp_gain:
            return None

        levels = _levels(sample, by)[rows]
        order = np.argsort(levels, kind="stable")
        levels, values = levels[order], values[order]
        sizes = np.bincount(levels, minlength=len(sample.columns[by].counts) + 1)
        starts, is_group = np.cumsum(sizes) - sizes, sizes >= _FEWEST
        is_group[-1] = False

        def at(position: Floats) -> Floats:
            low, high = (
                values[np.clip(starts + side(position), 0, len(values) - 1).astype(int)]
                for side in (np.floor, np.ceil)
            )
            return np.where(is_group, (low + high) / 2, np.nan)

        middles = np.array([at(sizes / 2), at((sizes - 1) / 2), at(sizes / 2 - 1)])
        trimmed = np.maximum(sizes // 20, 1)
        usual = sample.lens.unlog(column, np.array([at(trimmed), at(sizes - 1.0 - trimmed)]))
        within = (at(sizes - 1.0 - trimmed) - at(trimmed)) / (3.3 * (1 - 2.5 / np.maximum(sizes, _FEWEST)))
        if not is_group.any():
            return None
        common = float(np.average(within[is_group], weights=sizes[is_group]))
        spreads = (within * sizes + common * _SPREAD_PRIOR) / (sizes + _SPREAD_PRIOR)
        step = sample.columns[column].step / (np.exp(middles[1]) if is_log else 1)
        spreads = np.maximum(
            spreads,
            np.maximum(
                step / 2,
                K.grp_floor
                * (
                    values.max() - values.min()
                    if len(values) < 20
                    else np.ptp(np.quantile(values, [0.05, 0.95]))
                )
                + 1e-300,
            ),
        )
        deviations = _deviations(values, levels, middles, spreads, np.True_)
        return cls(
            column,
            by,
            is_log,
            middles,
            spreads,
            usual,
            Tails.fit(deviations[~np.isnan(deviations)], floor=2.0, lightness=K.grp_light),
        )

    def surprise(self, view: View) -> Floats:
        levels = _levels(view, self.by)
        return self.tails.surprise(
            _deviations(view.logs[self.column], levels, self.middles, self.spreads, view.own)
        )

    def expected(self, view: View) -> Floats:
        return view.lens.unlog(self.column, self.middles[1, _levels(view, self.by)])

    def reasons(self, view: View) -> list[str]:
        column, by = view.columns[self.column], view.columns[self.by]
        return [
            f"{cell_is(column, value)}; for {with_value(by, level)} it is usually {column.between(*self.usual[:, level])}"
            for value, level in zip(view.values[self.column], _levels(view, self.by), strict=True)
        ]


def _levels(view: View, by: int) -> Ints:
    return np.fmin(view.values[by], len(view.columns[by].counts)).astype(np.int64)


def _deviations(
    values: Floats, levels: Ints, middles: Floats, spreads: Floats, own: np.ndarray | np.bool_
) -> Floats:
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

"""When each series began and ended. Before and after, it is absent and not zero."""

from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.jobs.cube.numbering import Codes, find, number, one_of_each

_REGULAR = 0.8  # a series with facts in this share of its periods would not have missed its first by chance
_LONG_GAP = 8.0  # nor would another, where the surprise of so long a gap is above this


@dataclass(frozen=True)
class Lives:
    """For each series of base cells: one of its cells, its first period and its end, and its usual size."""

    examples: Ints
    start: Ints
    stop: Ints
    size: Floats

    @classmethod
    def of(cls, others: Codes, periods: Ints, totals: Floats, period_count: int) -> "Lives | None":
        """None when every series runs from beginning to end."""
        series, count = number(others, len(periods))
        start, stop = np.full(count, period_count), np.zeros(count, np.int64)
        np.minimum.at(start, series[totals != 0], periods[totals != 0])
        np.maximum.at(stop, series, periods + 1)
        active = np.bincount(series, totals != 0, count)
        density = np.maximum(active - 1, 0) / (np.maximum(stop - start, 0) + 1)

        def is_real(gap: Ints) -> np.ndarray:
            return (density >= _REGULAR) | (-gap * np.log1p(-density) > _LONG_GAP)

        start = np.where(is_real(start), start, 0)
        # Missing from the latest period alone is news, and not yet an ending.
        stop = np.where(is_real(period_count - stop) & (stop < period_count - 1), stop, period_count)
        if not start.any() and (stop == period_count).all():
            return None
        size = np.bincount(series, np.abs(totals), count) / (stop - start)
        return cls(one_of_each(series, count), start, stop, size)

    def share_alive(self, owners: Codes, cells: Codes, start: Ints, stop: Ints) -> Floats:
        """How much of each cell, by size, was alive in its periods. `owners` names each series' cell."""
        owner, count = number(owners, len(self.size))
        examples = one_of_each(owner, count)
        of_cell = find([members[examples] for members in owners], cells)
        whole = np.bincount(owner, self.size)[owner]
        shares = np.divide(self.size, whole, out=np.zeros(len(whole)), where=whole > 0)

        # On one long axis, owner after owner, the time lived so far is linear between starts and stops.
        length = int(max(self.stop.max(), stop.max())) + 1
        changes = np.concatenate([owner * length + self.start, owner * length + self.stop])
        order = np.argsort(changes, kind="stable")
        changes, alive = changes[order], np.cumsum(np.concatenate([shares, -shares])[order]).round(9)
        lived = np.concatenate([[0], np.cumsum(alive[:-1] * np.diff(changes))])

        def share(start: Ints, stop: Ints) -> Floats:
            before, after = (np.interp(of_cell * length + at, changes, lived) for at in (start, stop))
            return ((after - before) / (stop - start)).round(6)

        # Part of a year may lack its season, so a cell that itself begins or ends midway is not judged.
        return share(start, stop) * (share(start, start + 1) > 0) * (share(stop - 1, stop) > 0)

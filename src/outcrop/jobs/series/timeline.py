"""Where the points of one series lie in time."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outcrop.arrays import Floats, Ints

HOUR, DAY, WEEK, YEAR = 3_600.0, 86_400.0, 604_800.0, 31_556_952.0
MONTH = YEAR / 12
_CALENDAR = {"hour": HOUR, "day": DAY, "week": WEEK, "year": YEAR}
_ROUND_STEPS = np.array(
    [*np.outer([1, 60], [1, 2, 5, 10, 15, 20, 30]).flat, *HOUR * np.array([1, 2, 3, 4, 6, 12]), DAY, WEEK]
)
_MOST_SLOTS_A_POINT = 4


@dataclass(frozen=True)
class Timeline:
    """Points in order of time. Several may share a time, and times may be missing."""

    ticks: Ints
    """Whole steps since the first point."""
    step: float | None = None
    """Seconds a step, when the times are dates."""

    @classmethod
    def of(cls, times: Floats, is_dated: bool) -> "Timeline":
        step = _usual_step(times, is_dated)
        ticks = np.rint(np.minimum((times - times.min()) / step, 2.0**52)).astype(np.int64)
        return cls(ticks, step if is_dated else None)

    def __len__(self) -> int:
        return len(self.ticks)

    @cached_property
    def is_regular(self) -> bool:
        return bool((np.diff(self.ticks) == 1).all())

    @cached_property
    def slots(self) -> Ints:
        """Each point's place on an even grid. Gaps are shortened only when they would be most of it."""
        if self.is_regular:
            return np.arange(len(self))
        ticks, places = np.unique(self.ticks, return_inverse=True)
        gaps = np.diff(ticks, prepend=ticks[0])
        while gaps.sum() > _MOST_SLOTS_A_POINT * len(self):
            gaps = np.minimum(gaps, gaps.max() // 2)
        return np.cumsum(gaps)[places]

    @cached_property
    def counts(self) -> Ints:
        """How many points each slot holds."""
        return np.bincount(self.slots)

    def on_grid(self, values: Floats, blank: float = np.nan) -> Floats:
        """The mean of each slot's points."""
        if self.is_regular:
            return values
        return np.where(self.counts > 0, np.bincount(self.slots, values) / np.maximum(self.counts, 1), blank)

    def bridged(self, values: Floats) -> Floats:
        """The grid, with a straight line across each gap."""
        if self.is_regular:
            return values
        filled = np.flatnonzero(self.counts)
        return np.interp(np.arange(len(self.counts)), filled, self.on_grid(values)[filled])

    def calendar(self) -> list[float]:
        """The lengths, in steps, of the hour, day, week and year, where the series can show them."""
        if self.step is None:
            return []
        lengths = [round(seconds / self.step, 6) for seconds in _CALENDAR.values()]
        return [length for length in lengths if 2 <= length <= len(self.counts) / 1.9]


def season_name(period: float, step: float | None) -> str | None:
    """The word for a period of the calendar."""
    names = (
        name
        for name, seconds in _CALENDAR.items()
        if math.isclose(period * (step or 0), seconds, rel_tol=1e-6)
    )
    return next(names, None)


def _usual_step(times: Floats, is_dated: bool) -> float:
    gaps = np.diff(times)
    gaps = np.sort(gaps[gaps > 0])
    if not len(gaps):
        return 1.0
    step = float(gaps[(len(gaps) - 1) // 2])
    if not is_dated:
        return step
    if step >= 28 * DAY:
        return round(step / MONTH) * MONTH
    # A collector that runs each minute is seldom on time.
    nearest = float(_ROUND_STEPS[np.abs(_ROUND_STEPS - step).argmin()])
    return nearest if abs(nearest - step) < 0.05 * step else step

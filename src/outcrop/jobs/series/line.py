"""One channel of one series, and what a method says about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Kind
from outcrop.jobs.series.alarms import Alarms, sound_alarms
from outcrop.jobs.series.baseline import Baseline, fit_baseline
from outcrop.jobs.series.clock import Clock
from outcrop.jobs.series.timeline import Timeline
from outcrop.kernels.robust import median, sample
from outcrop.table.column import Column


class Points(NamedTuple):
    """What a line is made from. It holds nothing of other rows, so it is small to send to another machine."""

    column: Column
    clock: Clock
    rows: Ints
    values: Floats

    def without_blanks(self) -> "Points":
        filled = np.flatnonzero(~np.isnan(self.values))
        if len(filled) == len(self.rows):
            return self
        return Points(self.column, self.clock.take(filled), self.rows[filled], self.values[filled])


@dataclass(frozen=True)
class Line:
    """The points that have a time and a value, in order of time."""

    column: Column
    clock: Clock
    """Of these points alone."""
    rows: Ints
    values: Floats
    baseline: Baseline
    """Of the values less `centre`."""
    centre: float
    resolution: float
    """1 for whole numbers, and otherwise 0."""

    @classmethod
    def of(cls, points: Points) -> "Line":
        column, clock, rows, values = points
        centre = median(values)
        # People keep to the wall clock when it changes, and machines may not.
        fits = [
            fit_baseline(values - centre, Timeline.of(times, clock.is_dated)) for times in clock.readings()
        ]
        baseline = min(fits, key=lambda fit: np.abs(fit.residuals).sum()) if fits[1:] else fits[0]
        some = sample(values)
        return cls(column, clock, rows, values, baseline, centre, float((some == np.rint(some)).all()))

    def alarms(self) -> Alarms:
        return sound_alarms(self.values, self.baseline, self.resolution)

    def band(self, alarms: Alarms) -> "Band":
        edges = np.array([self.baseline.expected, alarms.low, alarms.high]) + self.centre
        return Band(*(np.maximum(edges, 0) if self.values.min() >= 0 else edges))


class Band(NamedTuple):
    expected: Floats
    low: Floats
    high: Floats


class Account(NamedTuple):
    """Why a stretch is odd."""

    kind: Kind
    rule: str
    words: str


@dataclass(frozen=True)
class Verdict:
    """A method's scores for the points of one line."""

    scores: Floats
    cut: Cut
    band: Band
    account: Callable[[slice], Account]
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    """More columns for `.rows`. A NaN is a blank."""
    notes: tuple[str, ...] = ()
    is_sure: Bools | None = None
    """Where a flag needs no other channel's support. None when no flag does."""


class Judged(NamedTuple):
    line: Line
    verdict: Verdict

"""What each point should have been: a trend, its steps, the seasons, and how those drift."""

import math
from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Floats
from outcrop.jobs.series.seasons import Cycle, find_periods
from outcrop.jobs.series.timeline import Timeline, season_name
from outcrop.jobs.series.trend import Step, block_size, find_steps, fit_trend
from outcrop.kernels.robust import clipped, quantile, sample, spread
from outcrop.kernels.sliding import same_phase_median

_PASSES = 3
_NEARBY_CYCLES = 6
_SURE = 7.0  # standard deviations


@dataclass(frozen=True)
class Baseline:
    timeline: Timeline
    expected: Floats
    trend: Floats
    periods: list[float]
    """In steps, strongest first."""
    steps: list[Step]
    residuals: Floats
    grid: Floats
    """The values on the timeline's grid, with the seasons carried through the gaps."""


def fit_baseline(values: Floats, timeline: Timeline) -> Baseline:
    ticks, size = timeline.ticks, block_size(len(values))
    trend = fit_trend(values, ticks, size)
    periods = find_periods(values, trend, timeline)
    seasons = np.zeros(len(timeline.counts))
    if periods:
        size = min(max(size, math.ceil(max(periods) / 12)), max(len(values) // 24, 1))
        seasons = _fit_seasons(values, timeline, periods, size)
    steps = find_steps(values - seasons[timeline.slots], ticks, size)
    stairs = np.zeros(len(values))
    for step in steps:
        stairs[step.at] += step.size
    stairs = stairs.cumsum()
    if steps and periods:
        seasons = _fit_seasons(values - stairs, timeline, periods, size)
    seasonal = seasons[timeline.slots]
    if steps or periods:
        trend = stairs + fit_trend(values - stairs - seasonal, ticks, size)
    expected = trend + seasonal
    for period in _drifting(periods, timeline):
        drift = _drift(values - expected, timeline, period)
        expected = expected + drift
        left = np.abs(values - expected)
        clear = max(_SURE * spread(left), quantile(left, 0.995))
        if period not in periods and np.count_nonzero(np.abs(drift) > clear) > 3:
            periods.append(period)
    residuals = values - expected
    # What is left of an exact fit is rounding, which must not pass for noise.
    residuals[np.abs(residuals) <= 1e-12 * np.abs(expected)] = 0
    grid = timeline.bridged(values - seasonal) + seasons
    return Baseline(timeline, expected, trend, periods, steps, residuals, grid)


def _fit_seasons(values: Floats, timeline: Timeline, periods: list[float], size: int) -> Floats:
    """Their sum on the grid, by backfitting. Residuals are clipped, so that outliers do not shape them."""
    cycles = [Cycle(period, timeline.ticks) for period in sorted(periods)]
    shapes = [np.zeros(cycle.bins) for cycle in cycles]
    seasonal = np.zeros(len(values))
    # At first the level is taken over whole cycles, so that it does not follow the seasons.
    whole_cycles = min(round(math.ceil(size / max(periods)) * max(periods)), max(len(values) // 2, 1))
    for block in (whole_cycles, *[size] * (_PASSES - 1)):
        residuals = values - seasonal
        residuals -= fit_trend(residuals, timeline.ticks, block)
        for i, cycle in enumerate(cycles):
            shape = cycle.refined(shapes[i], clipped(residuals, 2.5 * spread(residuals)))
            change = (shape - shapes[i])[cycle.phases]
            shapes[i] = shape
            seasonal += change
            residuals -= change
    if timeline.is_regular:
        return seasonal
    ticks = np.rint(timeline.bridged(timeline.ticks.astype(np.float64))).astype(np.int64)
    return np.sum(
        [shape[cycle.phases_of(ticks)] for cycle, shape in zip(cycles, shapes, strict=True)], axis=0
    )


def _drifting(periods: list[float], timeline: Timeline) -> list[float]:
    """The periods with cycles enough to compare. A nightly job is too brief to show in the spectrum."""
    days = [length for length in timeline.calendar() if season_name(length, timeline.step) == "day"]
    enough = [period for period in {*periods, *days} if 3.9 * period <= len(timeline.counts)]
    return sorted({*sorted(enough)[-1:], *(period for period in [*periods[:1], *days] if period in enough)})


def _drift(residuals: Floats, timeline: Timeline, period: float) -> Floats:
    """What nearby cycles have in common at each phase, as far as that predicts the point itself."""
    # Cycles are taken far enough apart that one long outlier is not in most of them.
    lag = period * math.ceil(min(len(residuals) / 24, 1_000) / period)
    common = same_phase_median(timeline.on_grid(residuals), lag, _NEARBY_CYCLES)[timeline.slots]
    scale = spread(residuals)
    mine, theirs = clipped(sample(residuals), 4 * scale), clipped(sample(common), 4 * scale)
    share = float((mine * theirs).sum() / ((theirs * theirs).sum() or 1))
    # A habit, such as a nightly job, is expected in full. One that is barely there must also fit the point.
    left = np.abs(residuals - common)
    is_habit = np.abs(common) > spread(left) * np.where(left < np.abs(residuals), 2.5, _SURE)
    return np.where(is_habit, common, common * min(share, 1) if share > 0.25 else 0)

"""Tests for the plain faults: spikes, jumps, shifts, steps, flat lines and changes of variance.

Each gives every point a ratio, which is 1 where a series with nothing wrong would very seldom reach.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.jobs.series.baseline import Baseline
from outcrop.kernels.robust import clipped, median, quantile, sample, spread
from outcrop.kernels.sliding import running_mean, running_median

_NORMAL = NormalDist()
_BAND = 2.8  # in standard deviations, were the noise normal
_STEP_POINTS = 3
_JUMP_MARGIN = 1.4
_NO_NOISE = 0.05  # deviations are this small only when their scale is at its floor
_FEWEST_TO_TELL = 300  # fewer points of plain noise often seem neither normal nor white
# The most of a series that spikes, and that longer faults, can take up without raising their own limit.
_SPIKE_SHARE, _LASTING_SHARE = 0.01, 0.06


class Alarms(NamedTuple):
    ratios: dict[str, Floats]
    deviations: Floats
    """Each residual over the spread that is usual for its expected value."""
    low: Floats
    high: Floats
    is_white: bool
    """Whether each deviation is independent of the one before, or there is no noise."""
    is_steady: bool
    """Whether they are white or normal, and have no calm and rough spells."""
    is_plain: bool
    """Whether the baseline has left nothing to explain: alarms aside, they are white and normal."""
    is_lone: Bools
    """The points that stand well clear of ordinary neighbours."""


def sound_alarms(values: Floats, baseline: Baseline, resolution: float) -> Alarms:
    """`resolution` is the least difference that the values' rounding can show."""
    scales = _scales(baseline)
    deviations = clipped(baseline.residuals / scales, 1e12)
    # Short series get no lower limit, since they come in thousands, and their spread is less sure.
    rare = -_NORMAL.inv_cdf(1e-3 / max(len(values), 10_000)) * (1 + min(18 / len(values), 0.8))
    ratios = {
        "flat line": _flat(values),
        "step": _steps(baseline),
        "level shift": _shifts(deviations, rare),
        "variance": _variance(deviations, rare, resolution / scales.mean()),
    }
    is_ordinary = np.maximum.reduce(list(ratios.values())) < 1
    ordinary = deviations[is_ordinary] if is_ordinary.mean() > 0.5 else deviations
    bulk, tail = (quantile(np.abs(ordinary), share) for share in (0.6, 0.96))
    is_normal, tamed = tail <= 3.1 * bulk, clipped(ordinary, tail)
    is_white = abs((tamed[1:] * tamed[:-1]).sum()) < 0.25 * (tamed * tamed).sum()
    below, above = (
        np.maximum(_limits(side, _SPIKE_SHARE, _BAND, rare), (_BAND / 2, rare / 2))
        for side in (-ordinary, ordinary)
    )
    limits = np.maximum(np.where(deviations > 0, above[1], below[1]) * scales, 1.5 * resolution)
    if resolution and values.min() >= 0:
        # Small counts lean upward, as Poisson's law does, by more than their bulk shows.
        lean = np.minimum(scales**2 / np.maximum(np.abs(values - baseline.residuals), 1e-9), 1)
        limits = np.where(deviations > 0, np.maximum(limits, rare * scales + lean * rare**2 / 6), limits)
    ratios["jump"] = np.zeros(len(values)) if is_white else _jumps(baseline, rare, resolution)
    ratios["spike"] = np.minimum(np.abs(baseline.residuals), 1e50 * limits) / limits
    is_lone = (ratios["spike"] > 0.8) & (np.abs(running_median(deviations, 2)) < 2)
    reach = scales * baseline.residuals.any()
    low, high = baseline.expected - below[0] * reach, baseline.expected + above[0] * reach
    is_plain, is_exact = is_normal and is_white, tail < _NO_NOISE
    may_be_noise = is_normal or is_white or len(values) < _FEWEST_TO_TELL
    is_steady = (
        is_plain or is_exact or (may_be_noise and not all(map(_has_spells, (deviations, baseline.residuals))))
    )
    return Alarms(ratios, deviations, low, high, is_white or is_exact, is_steady, is_plain, is_lone)


def runs_of(marks: Bools) -> Ints:
    """Numbers each run of marks from 1, and gives 0 to the rest."""
    return np.where(marks, np.cumsum(np.diff(marks, prepend=False) & marks), 0)


def _has_spells(values: Floats) -> bool:
    """Whether large moves follow large ones, by more than chance."""
    moves = np.abs(np.diff(values))
    moves = np.minimum(moves, quantile(moves, 0.95))
    moves -= moves.mean()
    # Neighbouring moves share a point, so they are alike in any noise.
    alike = sum((moves[lag:] * moves[:-lag]).sum() for lag in range(2, 6)) / 4
    return bool(alike > (0.02 + 2 / math.sqrt(len(values))) * (moves * moves).sum())


def _scales(baseline: Baseline) -> Floats:
    """Counts and sales vary more when they are high, so the spread is taken by expected value."""
    expected, residuals = sample(baseline.expected), sample(baseline.residuals)
    overall = max(spread(baseline.residuals), 2e-3 * spread(expected - median(expected))) or 1.0
    if len(expected) < 100:
        # The trend of a short series passes through many of its points, whose residuals then say nothing.
        overall = max(overall, 0.9 * median(np.abs(np.diff(expected + residuals))))
    groups = min(len(expected) // 150, 8)
    if groups > 1:
        order = np.argsort(expected)[len(expected) % groups :].reshape(groups, -1)
        sizes = np.sort(np.abs(residuals)[order])
        spreads = sizes[:, int(0.8 * sizes.shape[1])] / 1.28
        levels = expected[order[:, order.shape[1] // 2]]
        if spreads.max() > (1 + 5 / math.sqrt(sizes.shape[1])) * spreads.min() and np.ptp(levels) > overall:
            beyond = spreads[-1] + max(spreads[-1] - spreads[groups // 2 - 1], 0)
            levels = np.append(levels, 2 * levels[-1] - levels[groups // 2 - 1])
            return np.interp(baseline.expected, levels, np.maximum(np.append(spreads, beyond), overall / 4))
    return np.full(len(baseline.expected), overall)


def _limits(sizes: Floats, share: float, *targets: float) -> list[float]:
    """Where the upper tail would be at each of `targets` standard deviations, allowing for a heavy one.

    The tail is carried on from the quantile that `share` of the sizes exceed, so outliers do not set it.
    """
    far = min(max(share, 5 / len(sizes)), 0.2)
    near = min(10 * far, 0.2 + far)
    middle, low, high = quantile(sizes, 0.5), quantile(sizes, 1 - near), quantile(sizes, 1 - far)
    z_low, z_high = -_NORMAL.inv_cdf(near), -_NORMAL.inv_cdf(far)
    heaviness = (high - middle) / (low - middle) * z_low / z_high if low > middle else math.inf
    slope = max((high - low) / (z_high - z_low) * min(max(heaviness, 1), 1.8), (high - middle) / z_high)
    return [high + slope * (target - z_high) for target in targets]


def _shifts(deviations: Floats, rare: float) -> Floats:
    ratios = np.zeros(len(deviations))
    for reach in (4, 16):
        if len(deviations) >= 16 * reach:
            levels, noise = running_median(deviations, reach), 1.25 / math.sqrt(2 * reach + 1)
            below, above = (
                max(_limits(side, _LASTING_SHARE, rare)[0], 1.3 * rare * noise) for side in (-levels, levels)
            )
            ratios = np.maximum(ratios, np.maximum(levels / above, -levels / below))
    return running_median(ratios, 3)  # a level lasts


def _jumps(baseline: Baseline, rare: float, resolution: float) -> Floats:
    """A series that wanders, as a price does, can leap without leaving its wide band."""
    residuals, ratios = baseline.residuals, np.zeros(len(baseline.residuals))
    moves = np.diff(residuals)
    # It may go further in a longer time.
    sizes = np.abs(moves) / np.sqrt(np.maximum(np.diff(baseline.timeline.ticks), 1))
    bulk, tail = quantile(sizes, 0.6), quantile(sizes, 0.98)
    if len(sizes) < 50 or not resolution < tail <= 4 * bulk:
        return ratios
    # The series itself must leap too, and not only what was expected of it.
    sizes = np.minimum(sizes, np.abs(np.diff(residuals + baseline.expected)))
    ratios[1:] = sizes / (_JUMP_MARGIN * _limits(sizes, _SPIKE_SHARE, rare)[0])
    is_return = (ratios[1:-1] >= 1) & (moves[1:] * moves[:-1] < 0)
    ratios[2:][is_return] = 0
    return ratios


def _variance(deviations: Floats, rare: float, grain: float) -> Floats:
    """Far more movement from point to point than is usual, or far less. `grain` is one count."""
    if len(deviations) < 100:
        return np.zeros(len(deviations))
    moves = np.abs(np.diff(deviations, prepend=deviations[1]))
    typical = running_median(moves, 12)
    wild = typical / max(
        _limits(typical, _LASTING_SHARE, rare + 1)[0], 1.7 * spread(moves) + grain, 2.5 * grain, 1e-2
    )
    if wild.max() >= 1:
        runs = runs_of(wild > 0.7)
        wild = np.maximum(wild, np.isin(runs, runs[wild >= 1]))
    mean = running_mean(moves, 16)
    usual, low = quantile(mean, 0.5), quantile(mean, 0.1)
    least = low * (low / usual) ** 3.5 * 0.7 if low > 1e-2 and median(moves) > 0.3 * usual else 0.0
    return np.maximum(wild, least / (mean + 0.1 * least + 1e-300))


def _flat(values: Floats) -> Floats:
    """A run of one value, far longer than both chance and the series' other runs would make it."""
    lengths = np.diff(np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]])))
    if len(lengths) < 20 or lengths.max() < 6:
        return np.zeros(len(values))
    others = np.sort(lengths)[: -max(3, len(lengths) // 2_000)]
    repeats = max(1 - 1 / others.mean(), 1e-3)
    if repeats > 0.6:  # a series that mostly stands still
        return np.zeros(len(values))
    limit = max((math.log(len(values)) + 8) / -math.log(repeats), 2.5 * others.max(), 6)
    ratios = np.repeat(np.where(lengths > 2, lengths / limit, 0), lengths)
    # A run that takes up much of the series is one of its states. As of a step, only the change is news.
    stops = lengths.cumsum()
    for run in np.flatnonzero(lengths > max(len(values) / 4, 2 * _STEP_POINTS)):
        start, stop = stops[run] - lengths[run], stops[run]
        ratios[slice(start + _STEP_POINTS, stop) if start else slice(stop - _STEP_POINTS)] = 0
    return ratios


def _steps(baseline: Baseline) -> Floats:
    ratios = np.zeros(len(baseline.expected))
    for step in baseline.steps:
        ratios[step.at : step.at + _STEP_POINTS] = step.strength
    return ratios

"""Quantiles, and what is built on them, quick enough to take dozens of times for each of many series.

Of a long array, they look at an even sample.
"""

import math

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import helper, kernel

_SAMPLE = 32_768
# Steps of the golden ratio never fall in with a season, as an even stride can.
_GOLDEN = (5**0.5 - 1) / 2


@kernel
def sample(values: Floats) -> Floats:
    """A copy of the values, or of some of them. Arrays of one length give the same positions."""
    some = np.empty(min(len(values), _SAMPLE))
    if len(values) <= _SAMPLE:
        for i in range(len(some)):
            some[i] = values[i]
        return some
    for i in range(_SAMPLE):
        share = i * _GOLDEN - int(i * _GOLDEN)
        some[i] = values[int((i + share) * (len(values) / _SAMPLE))]
    return some


@helper
def _ranked(values: Floats, rank: int) -> float:
    """The value with `rank` others before it in order. Quickselect, without branches on the values."""
    left = sample(values)
    count = len(left)
    while count:
        a, b, c = left[count // 7], left[int(count * _GOLDEN)], left[count - 1 - count // 9]
        pivot = max(min(a, b), min(max(a, b), c))
        below = above = kept = 0
        for i in range(count):
            below += left[i] < pivot
            above += left[i] > pivot
        if below <= rank < count - above:
            return pivot
        sign = 1.0 if rank < below else -1.0
        for i in range(count):
            value = left[kept] = left[i]
            kept += sign * value < sign * pivot
        rank -= 0 if rank < below else count - above
        count = kept
    return math.nan


@kernel
def quantile(values: Floats, share: float) -> float:
    """The value nearest to `share` of the way through the sorted values."""
    return _ranked(values, int(share * (min(len(values), _SAMPLE) - 1) + 0.5))


@kernel
def median(values: Floats) -> float:
    count = min(len(values), _SAMPLE)
    upper = _ranked(values, count // 2)
    return upper if count % 2 else (upper + _ranked(values, count // 2 - 1)) / 2


@kernel
def spread(deviations: Floats) -> float:
    """The standard deviation, were they normal about 0. It is 0 only when all of them are."""
    sizes, total = sample(deviations), 0.0
    for i in range(len(sizes)):
        sizes[i] = abs(sizes[i])
    # Among few values, the largest must not set its own scale.
    far = min(0.98, max(1 - 1.1 / len(sizes), 0.8))
    found = max(quantile(sizes, 0.8) / 1.28, quantile(sizes, far) / 10)
    for i in range(0 if found else len(deviations)):
        total += abs(deviations[i])
    return found + total / len(deviations)


@kernel
def clipped(values: Floats, limit: float) -> Floats:
    found = np.empty(len(values))
    for i in range(len(values)):
        found[i] = min(max(values[i], -limit), limit)
    return found


@kernel
def excess(sizes: Floats, floor: float) -> Floats:
    """0 up to the median, and about 1 at the ninetieth percentile unless that is within `floor` of it."""
    some, total, squares = sample(sizes), 0.0, 0.0
    middle = quantile(some, 0.5)
    for size in some:
        total, squares = total + (size - middle), squares + (size - middle) ** 2
    deviation = math.sqrt(max(squares / len(some) - (total / len(some)) ** 2, 0.0))
    scale = 1 / (quantile(some, 0.9) - middle + 0.1 * deviation + floor)
    found = np.empty(len(sizes))
    for i in range(len(sizes)):
        found[i] = max(sizes[i] - middle, 0.0) * scale
    return found


@kernel
def block_medians(values: Floats, size: int) -> Floats:
    """The median of each run of `size` values. The last run ends with the last value."""
    medians = np.empty((len(values) + size - 1) // size)
    for block in range(len(medians)):
        start = min(block * size, len(values) - size)
        medians[block] = median(values[start : start + size])
    return medians


@helper
def _slope(times: Floats, levels: Floats, lag: int) -> float:
    """Between points that are `lag` apart, or fewer if the points are few."""
    lag = max(min(lag, len(times) // 4), 1)
    slopes = np.empty(len(times) - lag)
    for i in range(len(slopes)):
        slopes[i] = (levels[i + lag] - levels[i]) / max(times[i + lag] - times[i], 1.0)
    return median(slopes) if len(slopes) else 0.0


@helper
def _extended(levels: Floats, reach: int) -> Floats:
    """With `reach` more values at each end, along the robust line through the values near that end."""
    count, near = len(levels), min(2 * reach + 1, len(levels))
    longer, places, end = np.empty(count + 2 * reach), np.empty(near), np.empty(near)
    for i in range(count):
        longer[reach + i] = levels[i]
    for last, outward in ((0, -1), (count - 1, 1)):
        for i in range(near):
            places[i], end[i] = i, levels[last - outward * (near - 1 - i)]
        rise, turns = _slope(places, end, 2), 0
        for i in range(1, near):
            turns += (end[i] - end[i - 1]) * rise <= 0
        if near > 2 * reach and not turns:
            # A steady curve, such as growth, is carried on from close to its end.
            rise = end[-3] - end[-4]
            level = end[-3] + 2 * rise
        else:
            for i in range(near):
                end[i] += rise * (near - 1 - i)
            level = median(end)
        for i in range(1, reach + 1):
            longer[reach + last + outward * i] = level + rise * i
    return longer


@kernel
def trend_knots(values: Floats, ticks: Ints, size: int, reach: int) -> tuple[Floats, Floats, float]:
    """The times and levels of a running median of blocks about a straight line, and that line's slope.

    There is a knot for each block, and one more at each end.
    """
    count = (len(values) + size - 1) // size
    times, levels, level = np.empty(count + 2), np.empty(count + 2), np.empty(len(values))
    for block in range(count):
        middle = ticks[min(block * size, len(values) - size) + size // 2]
        times[block + 1] = max(middle, times[block]) if block else middle  # clocks go back in autumn
    times[0], times[-1] = times[1] - size, times[-2] + size
    slope = _slope(times[1:-1], block_medians(values, size), 4)
    for i in range(len(values)):
        level[i] = values[i] - slope * ticks[i]
    # Each end is carried on along its own line, or a curve would look odd where it stops.
    blocks = _extended(block_medians(level, size), reach)
    for block in range(count):
        levels[block + 1] = median(blocks[block : block + 2 * reach + 1])
    levels[0], levels[-1] = levels[1] + blocks[0] - blocks[1], levels[-2] + blocks[-1] - blocks[-2]
    return times, levels, slope

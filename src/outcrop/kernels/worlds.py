"""The chance that fewer than k of some independent rows exist: a Poisson-binomial tail."""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.kernels.compiled import fused, kernel, step

SMOOTH = 25.0  # the variance from which six cumulants give a chance to within `SMOOTH_ERROR`
SMOOTH_ERROR = 1e-6

_NEGLIGIBLE = 1e-13
_TOGETHER = 4  # rows that one step of the recurrence takes in


class Copies(NamedTuple):
    """The rows of point i have the probabilities from `starts[i]` to `starts[i + 1]`."""

    starts: Ints
    probabilities: Floats


@kernel
def places_by_point(points: Ints, starts: Ints) -> Ints:
    """Where each row goes among `Copies`, given its point."""
    places, following = np.empty(len(points), np.int64), starts.copy()
    for row in range(len(points)):
        places[row] = following[points[row]]
        following[points[row]] += 1
    return places


@kernel
def cumulants_by_point(probabilities: Floats, points: Ints, count: int, pair: int) -> Floats:
    """A pair of cumulants of how many of each point's rows exist. Those of independent counts add up."""
    sums = np.zeros((count, 2))
    for row in range(len(points)):
        odd, even = _cumulants(probabilities[row], pair)
        sums[points[row], 0] += odd
        sums[points[row], 1] += even
    return sums


@kernel
def cumulants_by_row(sums: Floats, points: Ints, own: Floats, pair: int) -> Floats:
    """Two lines: the `sums` of each row's point, less what a row of its `own` probability adds."""
    lines = np.empty((2, len(points)))
    for row in range(len(points)):
        odd, even = _cumulants(own[row], pair)
        lines[0, row], lines[1, row] = sums[points[row], 0] - odd, sums[points[row], 1] - even
    return lines


@step
def _cumulants(p: float, pair: int) -> tuple[float, float]:
    """Of one row: the mean and the variance for pair 0, the third and fourth for 1, and the next for 2."""
    v = p * (1 - p)
    if pair == 0:
        return p, v
    if pair == 1:
        return v * (1 - 2 * p), v * (1 - 6 * v)
    return v * (1 - 2 * p) * (1 - 12 * v), v * (1 - 30 * v + 120 * v * v)


@kernel
def in_doubt(k: int, means: Floats, variances: Floats, slack: float) -> Bools:
    """Whether a count may fall across k from its mean more often than `slack`, by Bernstein's bound."""
    is_doubtful, limit = np.empty(len(means), np.bool_), -2 * math.log(slack)
    for row in range(len(means)):
        gap = k - means[row] if means[row] < k - 0.5 else means[row] - (k - 1)
        is_doubtful[row] = (variances[row] > 0) & (gap * gap < limit * (variances[row] + gap / 3))
    return is_doubtful


@kernel
def chances_from_cumulants(k: int, lines: Floats) -> Floats:
    """For counts with these six lines of cumulants, by inverting the characteristic function (Gil-Pelaez).

    A wide count's function dies out while its log is still close to the series. The seventh cumulant, which
    is under twice the variance, moves a chance by less than 0.0024 / deviation⁵.
    """
    chances = np.empty(lines.shape[1])
    for row in range(len(chances)):
        gap, second, third = lines[0, row] - (k - 0.5), lines[1, row], lines[2, row]
        fourth, fifth, sixth = lines[3, row], lines[4, row], lines[5, row]
        deviation, total = math.sqrt(second), 0.0
        stride = 2 * math.pi / (abs(gap) + 7 * deviation)  # counts farther than this from k would wrap round
        for j in range(int(6 / deviation / stride) + 1):
            t = (j + 0.5) * stride
            s = t * t
            size = math.exp(-s / 2 * (second - s / 12 * (fourth - s / 30 * sixth)))
            total += size * math.sin(t * (gap - s / 6 * (third - s / 20 * fifth))) / math.sin(t / 2)
        chances[row] = min(max(0.5 - total * stride / (2 * math.pi), 0.0), 1.0)
    return chances


@kernel
def chances_of_fewer(
    k: int, copies: Copies, starts: Ints, points: np.ndarray, lists: Ints, selves: Ints, places: Ints
) -> Floats:
    """For each row, among the copies of the `points` in its list, and the other copies of its own point.

    `selves` is that point, or -1 for a new row, and `places` is where the row is among the copies.
    """
    chances = np.empty(len(lists))
    gathered = np.empty(len(copies.probabilities) + _TOGETHER)
    buffers = np.empty((2, k + 3 * _TOGETHER))
    for row in range(len(lists)):
        count, last = 0, starts[lists[row] + 1]
        for i in range(starts[lists[row]], last + (selves[row] >= 0)):
            point = np.uint64(points[i] if i < last else selves[row])
            for place in range(copies.starts[point], copies.starts[point + np.uint64(1)]):
                gathered[np.uint64(count)] = copies.probabilities[np.uint64(place)]
                count += place != places[row]
        for i in range(_TOGETHER):
            gathered[count + i] = 0.0
        chances[row] = _fewer_than(k, gathered, count, buffers[0], buffers[1]) if count >= k else 1.0
    return chances


@fused
def _fewer_than(k: int, probabilities: Floats, count: int, old: Floats, new: Floats) -> float:
    """`old[_TOGETHER + j]` is the chance that exactly j exist so far, for j from `low` up to `high`."""
    low, high, old[_TOGETHER] = 0, 1, 1.0
    for i in range(0, count, _TOGETHER):
        none, one, two, three, four = _of_four(probabilities, i)
        for j in range(_TOGETHER):
            old[np.uint64(low + j)] = old[np.uint64(_TOGETHER + high + j)] = 0.0
        high = min(high + _TOGETHER, k)
        for j in range(low, high):
            new[np.uint64(j + 4)] = (
                old[np.uint64(j + 4)] * none
                + old[np.uint64(j + 3)] * one
                + old[np.uint64(j + 2)] * two
                + old[np.uint64(j + 1)] * three
                + old[np.uint64(j)] * four
            )
        while low < high and new[np.uint64(_TOGETHER + low)] < _NEGLIGIBLE:
            low += 1
        if low == high:
            return 0.0
        while new[np.uint64(_TOGETHER + high - 1)] < _NEGLIGIBLE:
            high -= 1
        old, new = new, old
    total = 0.0
    for j in range(low, high):
        total += old[_TOGETHER + j]
    return total


@fused
def _of_four(probabilities: Floats, first: int) -> tuple[float, float, float, float, float]:
    """The chances that none, one, two, three and all of four rows exist."""
    none, one, two, three, four = 1.0, 0.0, 0.0, 0.0, 0.0
    for i in range(_TOGETHER):
        p = probabilities[np.uint64(first + i)]
        q = 1 - p
        four, three = four * q + three * p, three * q + two * p
        two, one, none = two * q + one * p, one * q + none * p, none * q
    return none, one, two, three, four

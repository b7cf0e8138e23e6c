"""The chance that fewer than k of some independent rows exist: a Poisson-binomial tail."""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import fused, kernel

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


def doubt(k: int, means: Floats, variances: Floats) -> Floats:
    """At least the chance that a count falls on the other side of k from its mean (Bernstein's bound)."""
    gaps = np.where(means < k - 0.5, k - means, means - (k - 1))
    return np.where(variances > 0, np.exp(-0.5 * gaps**2 / (variances + gaps / 3)), 0.0)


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

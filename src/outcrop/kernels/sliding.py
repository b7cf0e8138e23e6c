"""Statistics of the points around each point of a series."""

import math

import numpy as np

from outcrop.arrays import Floats
from outcrop.kernels.compiled import helper, kernel


@helper
def _insert(ordered: Floats, count: int, value: float) -> None:
    while count and ordered[count - 1] > value:
        ordered[count] = ordered[count - 1]
        count -= 1
    ordered[count] = value


@kernel
def running_median(values: Floats, reach: int) -> Floats:
    """The median of the points within `reach`. At the ends the window stays whole, and stops moving."""
    count = len(values)
    width = min(2 * reach + 1, count)
    ordered, spare, medians = np.empty(width + 2), np.empty(width + 2), np.empty(count)
    ordered[0] = spare[0] = -math.inf
    ordered[width + 1] = spare[width + 1] = math.inf
    for i in range(width):
        _insert(ordered, i + 1, values[i])
    for i in range(count):
        if reach < i < count - reach:
            leaving, entering = values[i - reach - 1], values[i + reach]
            # Each place is worked out from its neighbours alone, so the loop has no branch to mispredict.
            for k in range(width):
                before, here, after = ordered[k], ordered[k + 1], ordered[k + 2]
                low, high = before if before < leaving else here, here if here < leaving else after
                raised = entering if entering > low else low
                spare[k + 1] = raised if raised < high else high
            ordered, spare = spare, ordered
        medians[i] = (ordered[(width + 1) // 2] + ordered[width // 2 + 1]) / 2
    return medians


@kernel
def running_mean(values: Floats, reach: int) -> Floats:
    """The mean of the points within `reach`. At the ends the window stays whole, and stops moving."""
    count = len(values)
    width = min(2 * reach + 1, count)
    means, total = np.empty(count), 0.0
    for i in range(width):
        total += values[i]
    for i in range(count):
        if reach < i < count - reach:
            total += values[i + reach] - values[i - reach - 1]
        means[i] = total / width
    return means


@kernel
def same_phase_median(values: Floats, lag: float, cycles: int) -> Floats:
    """The median of the `cycles` nearest other points that are a multiple of `lag` away, skipping NaN.

    It is 0 where there are fewer than three.
    """
    count = len(values)
    offsets = np.empty(4 * cycles, np.int64)
    for k in range(len(offsets)):
        offsets[k] = int((k // 2 + 1) * lag + 0.5) * (1 if k % 2 else -1)
    medians, ordered = np.empty(count), np.empty(cycles)
    for i in range(count):
        found = 0
        for offset in offsets:
            if 0 <= i + offset < count and not math.isnan(values[i + offset]):
                carried = values[i + offset]
                for k in range(found):
                    ordered[k], carried = min(ordered[k], carried), max(ordered[k], carried)
                ordered[found] = carried
                found += 1
                if found == cycles:
                    break
        medians[i] = (ordered[(found - 1) // 2] + ordered[found // 2]) / 2 if found >= 3 else 0.0
    return medians


@kernel
def running_max(values: Floats, reach: int) -> Floats:
    """The largest of the points within `reach`."""
    count = len(values)
    largest, leaders = np.empty(count), np.empty(count, np.int64)
    first = end = 0  # leaders[first:end] are the points that nothing later has beaten, largest first
    for i in range(count + reach):
        if i < count:
            while end > first and values[leaders[end - 1]] <= values[i]:
                end -= 1
            leaders[end] = i
            end += 1
        if i >= reach:
            first += leaders[first] < i - 2 * reach
            largest[i - reach] = values[leaders[first]]
    return largest

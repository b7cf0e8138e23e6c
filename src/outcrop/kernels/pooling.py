"""Medians and weighted fits within groups of cells, whole or in a moving window.

Group g holds the cells `order[starts[g]:starts[g + 1]]`. A window is a cell and the `reach` cells on each
side of it in its group; near an end it keeps its length and lies more to one side.
"""

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import helper, kernel

MOST_LEVERAGE = 0.95


@kernel
def sort_into_groups(groups: Ints, starts: Ints) -> Ints:
    """The cells group by group, keeping their order within each."""
    order = np.empty(len(groups), np.int64)
    free = starts.copy()
    for cell in range(len(groups)):
        order[free[groups[cell]]] = cell
        free[groups[cell]] += 1
    return order


@kernel
def group_medians(values: Floats, order: Ints, starts: Ints) -> Floats:
    """The cautious median of each group."""
    medians = np.empty(len(starts) - 1)
    scratch = np.empty(len(values))
    for group in range(len(medians)):
        medians[group] = _cautious_median(values, order, starts[group], starts[group + 1], scratch)
    return medians


@kernel
def window_medians(values: Floats, order: Ints, starts: Ints, reach: int, stride: int) -> Floats:
    """The cautious median of each cell's window, taken afresh whenever that has moved by `stride`."""
    medians = np.empty(len(values))
    scratch = np.empty(2 * reach + 1)
    for group in range(len(starts) - 1):
        known, median = -stride, 0.0
        for at in range(starts[group], starts[group + 1]):
            low, high = _window(at, starts[group], starts[group + 1], reach)
            if low >= known + stride:
                known, median = low, _cautious_median(values, order, low, high, scratch)
            medians[order[at]] = median
    return medians


@kernel
def group_means(values: Floats, weights: Floats, groups: Ints, count: int) -> tuple[Floats, Floats]:
    """The weighted mean of each group, or 0 where it has no weight; and its weight."""
    means, totals = np.zeros(count), np.zeros(count)
    for cell in range(len(groups)):
        means[groups[cell]] += weights[cell] * values[cell]
        totals[groups[cell]] += weights[cell]
    for group in range(count):
        means[group] /= max(totals[group], 1e-100)
    return means, totals


@kernel
def window_fits(
    values: Floats, weights: Floats, order: Ints, starts: Ints, reach: int, sloped: bool
) -> tuple[Floats, Floats]:
    """At each cell, the weighted mean or line through its window, and the precision of that estimate."""
    fits, precisions = np.empty(len(values)), np.empty(len(values))
    for group in range(len(starts) - 1):
        for at in range(starts[group], starts[group + 1]):
            low, high = _window(at, starts[group], starts[group + 1], reach)
            w = wx = wxx = wy = wxy = 0.0
            for other in range(low, high):
                weight, value, x = weights[order[other]], values[order[other]], other - at
                w += weight
                wx += weight * x
                wxx += weight * x * x
                wy += weight * value
                wxy += weight * value * x
            if (
                sloped and w * wxx - wx * wx > 0.1 * w * w
            ):  # else the weight lies on too few cells for a slope
                w, wy = w - wx * wx / wxx, wy - wx * wxy / wxx
            fits[order[at]], precisions[order[at]] = wy / w if w > 0 else 0.0, w
    return fits, precisions


@kernel
def add_leverage(known: Floats, weights: Floats, precisions: Floats, gain: Floats, doubt: Floats) -> None:
    """Allow for one more term, which is `known` with this precision, of which each cell gave its weight.

    Without the cell, its residual would grow by the factor in `gain`, and its variance by that in `doubt`.
    """
    for cell in range(len(known)):
        unknown = 1 / max(known[cell] - weights[cell], (1 - MOST_LEVERAGE) * known[cell])
        gain[cell] *= 1 + unknown * weights[cell]
        doubt[cell] *= 1 + min(unknown * precisions[cell], 1e6)


@helper
def _window(at: int, start: int, stop: int, reach: int) -> tuple[int, int]:
    low = max(min(at - reach, stop - 2 * reach - 1), start)
    return low, min(low + 2 * reach + 1, stop)


@helper
def _cautious_median(values: Floats, order: Ints, low: int, high: int, scratch: Floats) -> float:
    """Of two middle values the one nearer zero, so that an odd cell does not set a term. Skips NaN."""
    count = 0
    for at in range(low, high):
        if not np.isnan(values[order[at]]):
            scratch[count] = values[order[at]]
            count += 1
    if count < 2:
        return 0.0
    upper = _middle(scratch, count)
    if count % 2:
        return upper
    lower = scratch[0]
    for at in range(count // 2):
        lower = max(lower, scratch[at])
    return lower if abs(lower) < abs(upper) else upper


@helper
def _middle(values: Floats, count: int) -> float:
    """Hoare's selection, which leaves the smaller values before the middle one."""
    low, high, middle = 0, count - 1, count // 2
    while low < high:
        pivot, i, j = values[middle], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < middle:
            low = i
        if middle < i:
            high = j
    return values[middle]

"""Sums of squares within groups, which an exception does not inflate."""

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.kernels.compiled import kernel


@kernel
def calm_sums(
    squares: Floats, chosen: Bools, groups: Ints, count: int, far: float
) -> tuple[Floats, Floats, Floats]:
    """What each cell adds, and each group's sum and number of chosen cells.

    A cell beyond `far` deviations adds little. Its group's deviation is first estimated from the mean
    distance of all but the farthest cell, and is at least 1.
    """
    sizes, distances, farthest = np.zeros(count), np.zeros(count), np.zeros(count)
    for cell in range(len(groups)):
        if chosen[cell]:
            group, distance = groups[cell], min(np.sqrt(squares[cell]), far * far)
            sizes[group] += 1
            distances[group] += min(distance, farthest[group])
            farthest[group] = max(distance, farthest[group])
    added, sums = np.zeros(len(groups)), np.zeros(count)
    for cell in range(len(groups)):
        if chosen[cell]:
            group = groups[cell]
            deviation = max(distances[group] / (0.8 * sizes[group] + 0.2), 1.0)
            variance = deviation * deviation
            added[cell] = 3 * variance if squares[cell] > far * far * variance else squares[cell]
            sums[group] += added[cell]
    return added, sums, sizes

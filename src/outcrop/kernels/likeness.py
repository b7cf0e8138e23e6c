"""How alike rows are: 1 when equal, and falling smoothly with their Manhattan distance."""

import numpy as np

from outcrop.arrays import Floats, Singles
from outcrop.kernels.compiled import kernel

_TILE = 512


@kernel
def weighted_likeness(
    points: Singles, caps: Singles, prototypes: Singles, weights: Floats, out: Floats
) -> None:
    """out[k, i] = Σ weights[k, p] × likeness(row i, prototype p). `points` has a line for each column.

    Likeness is (1 + distance / 8) ^ -8: like exp(-distance), but it vectorises.
    """
    width, count = points.shape
    likeness = np.empty(_TILE, np.float32)
    for start in range(0, count, _TILE):
        rows = min(_TILE, count - start)
        for prototype in range(len(prototypes)):
            for i in range(rows):
                likeness[i] = 0
            for column in range(width):
                cells, value, cap = points[column, start:], prototypes[prototype, column], caps[column]
                for i in range(rows):
                    gap = abs(cells[i] - value)
                    likeness[i] += gap if gap < cap else cap
            for i in range(rows):
                root = np.float32(8) / (np.float32(8) + likeness[i])
                square = root * root
                likeness[i] = (square * square) * (square * square)
            for k in range(len(weights)):
                weight = weights[k, prototype]
                if weight != 0:
                    totals = out[k, start:]
                    for i in range(rows):
                        totals[i] += weight * likeness[i]

"""A row's mean distance to the nearest prototype in each of several draws."""

import numpy as np

from outcrop.arrays import Bools, Floats, Singles
from outcrop.kernels.compiled import kernel

_TILE = 256  # rows handled together: their columns stay in the first-level cache


@kernel
def mean_nearest(
    points: Singles, caps: Singles, prototypes: Singles, is_alone: Bools, draws: int, own: Bools, out: Floats
) -> None:
    """`points` has a line for each column, `prototypes` a line for each prototype, draw after draw.

    A column adds its squared difference, up to its cap: that is how category codes count as one mismatch.
    A row that is `own` does not meet the prototype that it alone could have given.
    """
    width, count = points.shape
    size = len(prototypes) // draws
    tile = np.empty((width, _TILE), np.float32)
    squares, nearest = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    when_equal = np.empty(_TILE, np.float32)
    far = np.float32(3e38)
    for start in range(0, count, _TILE):
        rows = min(_TILE, count - start)
        for column in range(width):
            for i in range(rows):
                tile[column, i] = points[column, start + i]
        for i in range(rows):
            when_equal[i], out[start + i] = far * own[start + i], 0.0
        for draw in range(draws):
            for i in range(rows):
                nearest[i] = far
            for prototype in range(draw * size, (draw + 1) * size):
                for i in range(rows):
                    squares[i] = 0
                for column in range(width):
                    value, cap = prototypes[prototype, column], caps[column]
                    for i in range(rows):
                        square = (tile[column, i] - value) * (tile[column, i] - value)
                        squares[i] += square if square < cap else cap
                alone = np.float32(is_alone[prototype])
                for i in range(rows):
                    square = squares[i] if squares[i] > 0 else alone * when_equal[i]
                    nearest[i] = square if square < nearest[i] else nearest[i]
            for i in range(rows):
                out[start + i] += np.sqrt(nearest[i]) / draws

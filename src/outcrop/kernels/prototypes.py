"""A row's mean distance to the nearest prototype in each of several draws."""

import numpy as np

from outcrop.arrays import Bools, Floats, Singles
from outcrop.kernels.compiled import helper, kernel

_TILE = 256  # rows handled together: their columns stay in the first-level cache
_FAR = np.float32(3e38)


@helper
def _capped(a: np.float32, b: np.float32, cap: np.float32) -> np.float32:
    square = (a - b) * (a - b)
    return square if square < cap else cap


@helper
def _squared_distances(tile: Singles, rows: int, point: Singles, caps: Singles, out: Singles) -> None:
    """Three columns to a pass, which spares most of the loads and stores of `out`."""
    for i in range(rows):
        out[i] = 0
    whole = len(point) - len(point) % 3
    for j in range(0, whole, 3):
        a, b, c, cap_a, cap_b, cap_c = point[j], point[j + 1], point[j + 2], caps[j], caps[j + 1], caps[j + 2]
        x, y, z = tile[j], tile[j + 1], tile[j + 2]
        for i in range(rows):
            out[i] += _capped(x[i], a, cap_a) + _capped(y[i], b, cap_b) + _capped(z[i], c, cap_c)
    for j in range(whole, len(point)):
        a, cap_a, x = point[j], caps[j], tile[j]
        for i in range(rows):
            out[i] += _capped(x[i], a, cap_a)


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
    for start in range(0, count, _TILE):
        rows, totals = min(_TILE, count - start), out[start:]
        for column in range(width):
            for i in range(rows):
                tile[column, i] = points[column, start + i]
        for i in range(rows):
            when_equal[i], totals[i] = _FAR * own[start + i], 0.0
        for draw in range(draws):
            for i in range(rows):
                nearest[i] = _FAR
            for prototype in range(draw * size, (draw + 1) * size):
                _squared_distances(tile, rows, prototypes[prototype], caps, squares)
                alone = np.float32(is_alone[prototype])
                for i in range(rows):
                    square = squares[i] if squares[i] > 0 else alone * when_equal[i]
                    nearest[i] = square if square < nearest[i] else nearest[i]
            for i in range(rows):
                totals[i] += np.sqrt(nearest[i]) * (1 / draws)

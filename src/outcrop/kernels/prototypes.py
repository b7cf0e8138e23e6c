"""A row's mean distance to the nearest prototype in each of several draws."""

import numpy as np
from numpy.typing import NDArray

from outcrop.arrays import Bools, Floats, Singles
from outcrop.kernels.compiled import helper, kernel

Names = NDArray[np.int32]

_TILE = 512  # rows handled together: their columns stay in the first-level cache
UNCAPPED = np.float32(1e30)
_FAR = np.float32(3e38)


@helper
def _capped(a: np.float32, b: np.float32, cap: np.float32) -> np.float32:
    square = (a - b) * (a - b)
    square = square if square > 0 else np.float32(0)  # NaN becomes 0
    return square if square < cap else cap


@helper
def _add_squares(
    tile: Singles, rows: int, point: Singles, caps: Singles, is_plain: Bools, out: Singles
) -> None:
    """Three columns to a pass, which spares most of the loads and stores of `out`."""
    whole = len(point) - len(point) % 3
    for j in range(0, whole, 3):
        a, b, c, cap_a, cap_b, cap_c = point[j], point[j + 1], point[j + 2], caps[j], caps[j + 1], caps[j + 2]
        x, y, z = tile[j], tile[j + 1], tile[j + 2]
        if is_plain[j] and is_plain[j + 1] and is_plain[j + 2]:
            for i in range(rows):
                out[i] += (x[i] - a) * (x[i] - a) + (y[i] - b) * (y[i] - b) + (z[i] - c) * (z[i] - c)
        else:
            for i in range(rows):
                out[i] += _capped(x[i], a, cap_a) + _capped(y[i], b, cap_b) + _capped(z[i], c, cap_c)
    for j in range(whole, len(point)):
        a, cap_a, x = point[j], caps[j], tile[j]
        for i in range(rows):
            out[i] += _capped(x[i], a, cap_a)


@kernel
def mean_nearest(
    points: Singles,
    selves: Names,
    caps: Singles,
    prototypes: Singles,
    names: Names,
    draws: int,
    pooled: int,
    out: Floats,
) -> None:
    """`points` has a line for each column, `prototypes` a line for each prototype, draw after draw.

    Each run of `pooled` draws also serves as one larger draw, and the two sizes count equally.
    A column adds its squared difference, up to its cap: that is how category codes count as one mismatch.
    A point's NaN matches anything. A point does not meet the prototypes whose name is its entry in `selves`.
    """
    (width, count), size = points.shape, len(prototypes) // draws
    tile, is_plain = np.empty((width, _TILE), np.float32), np.empty(width, np.bool_)
    squares, nearest = np.zeros(_TILE, np.float32), np.empty(_TILE, np.float32)
    nearest_in_pool = np.full(_TILE, _FAR)
    for start in range(0, count, _TILE):
        rows, totals, tile_selves = min(_TILE, count - start), out[start:], selves[start:]
        for column in range(width):
            is_plain[column] = caps[column] >= UNCAPPED
            for i in range(rows):
                tile[column, i] = value = points[column, start + i]
                is_plain[column] &= value == value
        for i in range(rows):
            totals[i] = 0.0
        for draw in range(draws):
            for i in range(rows):
                nearest[i] = _FAR
            for prototype in range(draw * size, (draw + 1) * size):
                _add_squares(tile, rows, prototypes[prototype], caps, is_plain, squares)
                name = names[prototype]
                for i in range(rows):
                    square = _FAR if tile_selves[i] == name else squares[i]
                    nearest[i], squares[i] = square if square < nearest[i] else nearest[i], 0
            for i in range(rows):
                totals[i] += np.sqrt(nearest[i]) * (0.5 / draws)
                nearest_in_pool[i] = nearest[i] if nearest[i] < nearest_in_pool[i] else nearest_in_pool[i]
            if (draw + 1) % pooled == 0:
                for i in range(rows):
                    totals[i] += np.sqrt(nearest_in_pool[i]) * (0.5 * pooled / draws)
                    nearest_in_pool[i] = _FAR

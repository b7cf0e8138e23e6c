"""Three measures of an arriving row against reference rows. No row's result depends on its batch."""

import math

import numpy as np

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.kernels.compiled import helper, kernel


@kernel
def remoteness(places: Singles, prototypes: Singles, caps: Singles, draws: int, own: Ints) -> Floats:
    """Each row's mean distance to the nearest prototype of each draw, over the columns that the row has.

    `prototypes` has a line for each column, and prototype p is in draw p % `draws`. A column adds its
    squared difference, up to its cap. A row does not meet the prototypes that it gave: `own` names the row
    behind each prototype, and is empty for new rows.
    """
    distances = np.empty(len(places))
    width, count = prototypes.shape
    squares, nearest = np.empty(count, np.float32), np.empty(draws, np.float32)
    gave = np.zeros(len(places), np.bool_)
    for row in own:
        gave[row] = True
    for i in range(len(places)):
        for p in range(count):
            squares[p] = 0
        for p in range(count * gave[i]):
            squares[p] = np.inf if own[p] == i else 0
        # Three columns at a time, which spares most of the reading and writing of `squares`.
        for j in range(0, width, 3):
            k, m = min(j + 1, width - 1), min(j + 2, width - 1)
            first, second, third = places[i, j], places[i, k], places[i, m]
            first_cap = _cap(first, caps[j], j < width)
            second_cap = _cap(second, caps[k], j + 1 < width)
            third_cap = _cap(third, caps[m], j + 2 < width)
            for p in range(count):
                squares[p] += (
                    _capped(prototypes[j, p] - first, first_cap)
                    + _capped(prototypes[k, p] - second, second_cap)
                    + _capped(prototypes[m, p] - third, third_cap)
                )
        for draw in range(draws):
            nearest[draw] = squares[draw]
        for start in range(draws, count, draws):
            for draw in range(draws):
                square = squares[np.uint64(start + draw)]
                nearest[draw] = square if square < nearest[draw] else nearest[draw]
        for draw in range(draws):
            nearest[draw] = np.sqrt(nearest[draw])
        total = 0.0
        for draw in range(draws):
            total += nearest[draw]
        distances[i] = total / draws
    return distances


@helper
def _cap(value: np.float32, cap: np.float32, is_used: bool) -> np.float32:
    return cap if is_used and not math.isnan(value) else np.float32(0)


@helper
def _capped(difference: np.float32, cap: np.float32) -> np.float32:
    """NaN gives the cap."""
    return difference * difference if difference * difference < cap else cap


@kernel
def stretch(places: Singles, fences: Floats) -> tuple[Floats, Ints]:
    """How many widths each row's farthest cell lies beyond its fence, and its column.

    The lines of `fences` are the low fence, its width, the high fence and its width.
    """
    stretches, columns = np.empty(len(places)), np.empty(len(places), np.int64)
    beyond, per_width = np.empty(places.shape[1]), np.empty((2, places.shape[1]))
    for j in range(len(beyond)):
        per_width[0, j], per_width[1, j] = 1 / fences[1, j], 1 / fences[3, j]
    for i in range(len(places)):
        for j in range(len(beyond)):
            below = (fences[0, j] - places[i, j]) * per_width[0, j]
            above = (places[i, j] - fences[2, j]) * per_width[1, j]
            beyond[j] = below if below > above else above
        most, blamed = 0.0, 0
        for j in range(len(beyond)):
            if beyond[j] > most:
                most, blamed = beyond[j], j
        stretches[i], columns[i] = most, blamed
    return stretches, columns


@kernel
def novelty(
    values: Floats,
    places: Singles,
    known: Floats,
    is_common: Bools,
    starts: Ints,
    if_new: Floats,
    if_blank: Floats,
) -> tuple[Floats, Ints]:
    """The surprise of each row's newest cell, and its column. A level that is not common loses its place.

    Column j has held the sorted `known[starts[j]:starts[j + 1]]`. Where that is empty, no number is new.
    """
    surprises, columns = np.empty(len(values)), np.empty(len(values), np.int64)
    for i in range(len(values)):
        most, blamed = 0.0, 0
        for j in range(values.shape[1]):
            surprise = 0.0
            if math.isnan(values[i, j]):
                surprise = if_blank[j]
            elif starts[j] < starts[j + 1]:
                low, high = starts[j], starts[j + 1]
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (middle, high) if known[middle] <= values[i, j] else (low, middle)
                if known[low] != values[i, j]:
                    surprise = if_new[j]
                elif not is_common[low]:
                    places[i, j] = np.nan
            if surprise > most:
                most, blamed = surprise, j
        surprises[i], columns[i] = most, blamed
    return surprises, columns

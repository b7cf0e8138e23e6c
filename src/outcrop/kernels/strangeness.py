"""Three measures of an arriving row against reference rows. No row's result depends on its batch."""

import math

import numpy as np

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.kernels.compiled import kernel


@kernel
def remoteness(places: Singles, prototypes: Singles, caps: Singles, draws: int, own: Ints) -> Floats:
    """Each row's mean distance to the nearest prototype of each draw, over the columns that the row has.

    `prototypes` has a line for each column, and prototype p is in draw p % `draws`. A column adds its
    squared difference, up to its cap. A row does not meet the prototypes that it gave: `own` names the row
    behind each prototype, and is empty for new rows.
    """
    distances = np.empty(len(places))
    count = prototypes.shape[1]
    squares = np.empty(count, np.float32)
    for i in range(len(places)):
        for p in range(count):
            squares[p] = 0
        for p in range(len(own)):
            squares[p] = np.inf if own[p] == i else 0
        for j in range(len(caps)):
            value, cap = places[i, j], caps[j]
            if not math.isnan(value):
                for p in range(count):
                    square = (prototypes[j, p] - value) * (prototypes[j, p] - value)
                    squares[p] += square if square < cap else cap
        total = 0.0
        for draw in range(draws):
            nearest = squares[draw]
            for other in range(1, count // draws):
                square = squares[np.uint64(draw + other * draws)]
                nearest = square if square < nearest else nearest
            total += math.sqrt(nearest)
        distances[i] = total / draws
    return distances


@kernel
def stretch(places: Singles, fences: Floats) -> tuple[Floats, Ints]:
    """How many widths each row's farthest cell lies beyond its fence, and its column.

    The lines of `fences` are the low fence, its width, the high fence and its width.
    """
    stretches, columns = np.empty(len(places)), np.empty(len(places), np.int64)
    for i in range(len(places)):
        most, blamed = 0.0, 0
        for j in range(places.shape[1]):
            below = (fences[0, j] - places[i, j]) / fences[1, j]
            above = (places[i, j] - fences[2, j]) / fences[3, j]
            beyond = below if below > above else above
            if beyond > most:
                most, blamed = beyond, j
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

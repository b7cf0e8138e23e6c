"""Three measures of an arriving row against reference rows. No row's result depends on its batch.

`places` and `prototypes` have a line for each column, and `values` a line for each row.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.kernels.compiled import helper, kernel, step
from outcrop.kernels.neighbours.lanes import (
    LANES,
    Lanes,
    absolute,
    at_most,
    full_like,
    least,
    load,
    root,
    spread,
    store,
    where_below,
)

_ALL = 2**LANES - 1
_Tail = tuple[float, float, float, float]


class _Tile(NamedTuple):
    """`LANES` rows, in the columns that can add to their distances."""

    places: Singles
    limits: Singles
    """The largest difference that counts: 0 for a blank."""
    offsets: Ints
    """Where each column starts among the flattened prototypes."""
    squares: Singles
    """The squared distances to each prototype."""


@kernel
def remoteness(places: Singles, prototypes: Singles, caps: Singles, draws: int, own: Ints) -> Floats:
    """Each row's mean distance to the nearest prototype of each draw, over the columns that the row has.

    Prototype p is in draw p % `draws`, and their count is a multiple of four. A column adds its squared
    difference, up to its cap. A row does not meet the prototypes that it gave: `own` names the row behind
    each prototype, and is empty for new rows.
    """
    (width, rows), count = places.shape, prototypes.shape[1]
    lines = np.empty((2 * width + count, LANES), np.float32)
    tile = _Tile(lines[:width], lines[width : 2 * width], np.empty(width, np.int64), lines[2 * width :])
    distances, shared = np.empty(rows), np.empty(width)
    for j in range(width):
        unlike = 0
        for p in range(count):
            unlike += prototypes[j, p] != prototypes[j, 0]
        shared[j] = np.nan if unlike else prototypes[j, 0]
    for start in range(0, rows, LANES):
        plain, used = _fill(tile, places, start, caps, shared)
        for first in range(0, count, 4):
            _measure_four(tile, plain, used, prototypes, first)
        for p in range(len(own)):
            if start <= own[p] < start + LANES:
                tile.squares[p, own[p] - start] = np.inf
        total = full_like(load(lines, 0), 0.0)
        for draw in range(draws):
            nearest = load(tile.squares, draw)
            for p in range(draw + draws, count, draws):
                nearest = least(load(tile.squares, p), nearest)
            total = total + root(nearest)
        store(tile.squares, 0, total)
        for lane in range(min(LANES, rows - start)):
            distances[start + lane] = tile.squares[0, lane] / draws
    return distances


@step
def _fill(tile: _Tile, places: Singles, start: int, caps: Singles, shared: Floats) -> tuple[int, int]:
    """Give how many leading columns need no limit, and how many are used.

    Numbers come before categories. A column in which rows and prototypes have one `shared` value is left out.
    """
    plain = used = 0
    last = places.shape[1] - 1
    for turn in range(2 * len(caps)):
        j = turn if turn < len(caps) else turn - len(caps)
        if (caps[j] < np.inf) != (turn >= len(caps)):
            continue
        if start + LANES - 1 <= last:
            store(tile.places, used, load(places[j, start:], 0))
        else:
            for lane in range(LANES):
                tile.places[used, lane] = places[j, min(start + lane, last)]
        cells = load(tile.places, used)
        zero, far = full_like(cells, 0.0), full_like(cells, np.inf)
        if at_most(absolute(cells - full_like(cells, shared[j])), zero) == _ALL:
            continue
        store(tile.limits, used, where_below(cells, far, root(spread(caps, j)), zero))
        plain += plain == used and caps[j] == np.inf and at_most(cells, far) == _ALL
        tile.offsets[used], used = j * len(tile.squares), used + 1
    return plain, used


@step
def _measure_four(tile: _Tile, plain: int, used: int, prototypes: Singles, first: int) -> None:
    """A limit that does not bind changes no bit of a sum, so a row's neighbours in the tile do not matter."""
    a = b = c = d = full_like(load(tile.squares, 0), 0.0)
    for line in range(plain):
        cells, at = load(tile.places, line), tile.offsets[line] + first
        a = a + _square(cells - spread(prototypes, at))
        b = b + _square(cells - spread(prototypes, at + 1))
        c = c + _square(cells - spread(prototypes, at + 2))
        d = d + _square(cells - spread(prototypes, at + 3))
    for line in range(plain, used):
        cells, limit, at = load(tile.places, line), load(tile.limits, line), tile.offsets[line] + first
        a = a + _square(least(absolute(cells - spread(prototypes, at)), limit))
        b = b + _square(least(absolute(cells - spread(prototypes, at + 1)), limit))
        c = c + _square(least(absolute(cells - spread(prototypes, at + 2)), limit))
        d = d + _square(least(absolute(cells - spread(prototypes, at + 3)), limit))
    store(tile.squares, first, a)
    store(tile.squares, first + 1, b)
    store(tile.squares, first + 2, c)
    store(tile.squares, first + 3, d)


@step
def _square(a: Lanes) -> Lanes:
    return a * a


@kernel
def stretch(places: Singles, fences: Floats) -> tuple[Floats, Ints]:
    """How many widths each row's farthest cell lies beyond its fence, and its column.

    The lines of `fences` are the low fence, its width, the high fence and its width.
    """
    stretches, columns = _unblamed(places.shape[1])
    for j in range(len(places)):
        low, per_low, high, per_high = fences[0, j], 1 / fences[1, j], fences[2, j], 1 / fences[3, j]
        for i in range(len(stretches)):
            below, above = (low - places[j, i]) * per_low, (places[j, i] - high) * per_high
            _blame(stretches, columns, i, below if below > above else above, j)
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
    surprises, columns = _unblamed(len(values))
    for j in range(len(places)):
        first, end, blanks = starts[j], starts[j + 1], 0
        for i in range(len(values)):
            blanks += math.isnan(places[j, i])
        for i in range(len(values) if blanks or first < end else 0):
            value, low, high = values[i, j], first, end
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if known[middle] <= value else (low, middle)
            if math.isnan(value):
                _blame(surprises, columns, i, if_blank[j], j)
            elif low < high and known[low] != value:
                _blame(surprises, columns, i, if_new[j], j)
            elif low < high and not is_common[low]:
                places[j, i] = np.nan
    return surprises, columns


@kernel
def weigh(excesses: Floats, stretches: Floats, new: Floats, remote: _Tail, extreme: _Tail) -> Floats:
    """Each row's score: the greatest of its surprises. `stretches` become surprises too."""
    scores = np.empty(len(new))
    for i in range(len(new)):
        stretches[i] = _surprise(stretches[i], extreme)
        # Below 0 for rows that are closer in than most, so that those keep their order too.
        whole = _surprise(excesses[i], remote) if excesses[i] > 0 else excesses[i] / remote[0]
        # Every row has a farthest cell, so a cell counts only once it is rare.
        cell = max(stretches[i], new[i])
        scores[i] = max(whole, min(cell, 3 * (cell - 5)))
    return scores


@step
def _surprise(size: float, tail: _Tail) -> float:
    """`Tail.surprise` of one size, which is not negative."""
    anchor, at_anchor, shift, power = tail
    if size <= anchor:
        return size * (at_anchor / anchor)
    return at_anchor + power * math.log((shift + size) / (shift + anchor))


@helper
def _unblamed(rows: int) -> tuple[Floats, Ints]:
    sizes, columns = np.empty(rows), np.empty(rows, np.int64)
    for i in range(rows):
        sizes[i], columns[i] = 0, 0
    return sizes, columns


@step
def _blame(sizes: Floats, columns: Ints, row: int, size: float, column: int) -> None:
    most, blamed = sizes[row], columns[row]
    sizes[row], columns[row] = size if size > most else most, column if size > most else blamed


@kernel
def known_values(
    values: Floats, levels: Floats, ordinary: Floats, is_category: Bools, common: float
) -> tuple[Floats, Bools, Ints, Floats, Floats]:
    """What `novelty` takes. `levels` are the categories of `values` as sorted lines, as is all of `ordinary`.

    A level is as likely to be new as a past row was to be alone with its level (Good-Turing). It is common
    when it has that share of the ordinary rows.
    """
    rows, width = values.shape
    if_new, if_blank = np.empty(width), np.empty(width)
    known, is_common = np.empty(levels.size + width), np.empty(levels.size + width, np.bool_)
    starts, changes = np.empty(width + 1, np.int64), _unblamed(width)[0]
    for i in range(rows):
        for j in range(width):
            changes[j] += abs(values[i, j] - values[0, j])
    count = category = 0
    for j in range(width):
        starts[j], singles = count, 0
        if is_category[j]:
            start = passed = 0
            for stop in range(1, rows + 1):
                if stop == rows or levels[category, stop] != levels[category, start]:
                    known[count], before = levels[category, start], passed
                    while passed < ordinary.shape[1] and ordinary[j, passed] == known[count]:
                        passed += 1
                    is_common[count] = passed - before >= common * ordinary.shape[1]
                    singles, start, count = singles + (stop - start == 1), stop, count + 1
            category += 1
        elif changes[j] == 0:
            known[count], is_common[count], count = values[0, j], True, count + 1
        if_new[j] = math.log(rows / (singles + 0.01))
        if_blank[j] = 0 if math.isnan(changes[j]) else if_new[j]
    starts[width] = count
    return known[:count], is_common[:count], starts, if_new, if_blank

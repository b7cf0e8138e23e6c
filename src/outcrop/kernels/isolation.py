"""Isolation trees, kept complete so that a walk has no branch: node i has the children 2i and 2i + 1.

Cells are unsigned keys. A number's key keeps its order, and a level's key is one bit. A row goes right when
its key, under the node's mask, is above the node's threshold. That is one test for both kinds of column.
"""

import numpy as np
from numpy.typing import NDArray

from outcrop.arrays import Bools, Floats, Hashes, Ints
from outcrop.kernels.compiled import helper, kernel
from outcrop.kernels.lean import lean_kernel, step

Columns = NDArray[np.uint32]

ALL = np.uint64(2**64 - 1)
ABREAST = 8  # rows walked together, so that no step waits for the one before
_SIGN = np.uint64(2**63)


def ordered_keys(numbers: Floats) -> Hashes:
    return numbers.view(np.uint64) ^ ((numbers.view(np.int64) >> 63).view(np.uint64) | _SIGN)


@kernel
def grow(
    values: Floats,
    is_category: Bools,
    state: Hashes,
    columns: Columns,
    thresholds: Floats,
    masks: Hashes,
    sizes: Ints,
) -> None:
    """Grow one tree on `values`, rows × columns, in which a level is the number of its bit.

    The arrays come filled for a tree that never splits: all rows go left. `state` seeds the choices.
    """
    count, width = values.shape
    rows, shuffled, starts = np.arange(count), np.arange(width), np.empty(len(sizes), np.int64)
    starts[1], sizes[1] = 0, count
    for node in range(1, len(columns)):
        start, stop = starts[node], starts[node] + sizes[node]
        middle = stop
        # Columns are drawn without replacement, until one varies.
        for tried in range(width if stop - start > 1 else 0):
            pick = tried + int(_uniform(state) * (width - tried))
            shuffled[tried], shuffled[pick] = shuffled[pick], shuffled[tried]
            column = shuffled[tried]
            low = high = values[rows[start], column]
            for i in range(start + 1, stop):
                low, high = min(low, values[rows[i], column]), max(high, values[rows[i], column])
            if low == high:
                continue
            columns[node] = column
            if is_category[column]:
                masks[node] = _split_levels(values, rows, start, stop, column, state)
            else:
                threshold = low + _uniform(state) * (high - low)
                thresholds[node] = threshold if threshold < high else low
            middle = start
            for i in range(start, stop):
                value = values[rows[i], column]
                if not (masks[node] & _bit(value) != 0 if is_category[column] else value > thresholds[node]):
                    rows[middle], rows[i] = rows[i], rows[middle]
                    middle += 1
            break
        starts[2 * node], sizes[2 * node] = start, middle - start
        starts[2 * node + 1], sizes[2 * node + 1] = middle, stop - middle


@helper
def _split_levels(values: Floats, rows: Ints, start: int, stop: int, column: int, state: Hashes) -> np.uint64:
    """A random part of the levels present. Absent levels join the side with fewer rows."""
    present = chosen = np.uint64(0)
    for i in range(start, stop):
        present |= _bit(values[rows[i], column])
    while chosen == 0 or chosen == present:
        chosen = _random(state) & present
    count = 0
    for i in range(start, stop):
        count += chosen & _bit(values[rows[i], column]) != 0
    return chosen | ~present if 2 * count < stop - start else chosen


@helper
def _bit(level: float) -> np.uint64:
    return np.uint64(1) << np.uint64(level)


@helper
def _random(state: Hashes) -> np.uint64:
    """SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def _uniform(state: Hashes) -> float:
    return float(_random(state) >> np.uint64(11)) / 2.0**53


@lean_kernel
def add_path_lengths(
    keys: Hashes, places: Columns, thresholds: Hashes, masks: Hashes | None, lengths: Floats, out: Floats
) -> None:
    """Add each row's path length in every tree to `out`.

    `keys` is groups × (columns × ABREAST), and `places` holds each node's column × ABREAST. With no
    category `masks` is None, which spares a step.
    """
    leaves = np.uint64(places.shape[1])
    block = max(2_048 // keys.shape[1], 8)  # groups that stay in the nearest cache, with one tree
    for first in range(0, len(keys), block):
        for tree in range(len(places)):
            place, threshold, length = places[tree], thresholds[tree], lengths[tree]
            for group in range(first, min(first + block, len(keys))):
                cells, total = keys[np.uint64(group)], out[np.uint64(group)]
                a = b = c = d = e = f = g = h = np.uint64(1)
                while a < leaves:
                    a = _child(a, cells, 0, place, threshold, masks, tree)
                    b = _child(b, cells, 1, place, threshold, masks, tree)
                    c = _child(c, cells, 2, place, threshold, masks, tree)
                    d = _child(d, cells, 3, place, threshold, masks, tree)
                    e = _child(e, cells, 4, place, threshold, masks, tree)
                    f = _child(f, cells, 5, place, threshold, masks, tree)
                    g = _child(g, cells, 6, place, threshold, masks, tree)
                    h = _child(h, cells, 7, place, threshold, masks, tree)
                for row, leaf in enumerate((a, b, c, d, e, f, g, h)):
                    total[row] += length[leaf - leaves]


@step
def _child(
    node: np.uint64,
    cells: Hashes,
    row: int,
    places: Columns,
    thresholds: Hashes,
    masks: Hashes | None,
    tree: int,
) -> np.uint64:
    key = cells[np.uint64(places[node]) + np.uint64(row)]
    if masks is not None:
        key &= masks[np.uint64(tree), node]
    return node + node + np.uint64(key > thresholds[node])

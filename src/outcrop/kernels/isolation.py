"""Isolation trees, kept complete so that a walk has no branch: node i has the children 2i and 2i + 1.

Cells are unsigned keys. A number's key keeps its order, and a level's key is one bit. A row goes right when
its key, under the node's mask, is above the node's threshold. That is one test for both kinds of column.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.kernels.compiled import helper, kernel
from outcrop.kernels.lean import lean_kernel, step

Columns = NDArray[np.uint32]

ALL = np.uint64(2**64 - 1)
ABREAST = 8  # rows walked together, so that no step waits for the one before
_SIGN = np.int64(-(2**63))
_UNSEEN = 63  # the bit of levels that were not fitted; the others share the bits below


def number_keys(numbers: Floats) -> Hashes:
    bits = numbers.view(np.int64)
    return (bits ^ (bits >> 63 | _SIGN)).view(np.uint64)


@kernel
def grow(
    values: Floats,
    typical: Floats,
    levels: Ints,
    rows: Ints,
    state: Hashes,
    columns: Columns,
    thresholds: Floats,
    masks: Hashes,
    sizes: Ints,
) -> None:
    """Grow one tree on some `rows` of a table. `levels` counts a category's levels, and is 0 for a number.

    The last four arrays come filled for a tree in which all rows go left. `state` seeds the choices.
    """
    width, cells = len(values), np.empty(len(rows))
    shuffled, starts = np.arange(width), np.empty(len(sizes), np.int64)
    starts[1], sizes[1] = 0, len(rows)
    for node in range(1, len(columns)):
        start, stop = starts[node], starts[node] + sizes[node]
        middle = stop
        # Columns are drawn without replacement, until one varies.
        for tried in range(width if stop - start > 1 else 0):
            pick = tried + int(_uniform(state) * (width - tried))
            shuffled[tried], shuffled[pick] = shuffled[pick], shuffled[tried]
            column, low, high = shuffled[tried], np.inf, -np.inf
            for i in range(start, stop):
                cells[i] = _cell(values[column, rows[i]], typical[column], levels[column])
                low, high = min(low, cells[i]), max(high, cells[i])
            if low == high:
                continue
            columns[node], middle = column, start
            if levels[column]:
                masks[node] = _split_levels(cells[start:stop], state)
            else:
                threshold = low + _uniform(state) * (high - low)
                thresholds[node] = threshold if threshold < high else low
            for i in range(start, stop):
                if not (masks[node] & _bit(cells[i]) != 0 if levels[column] else cells[i] > thresholds[node]):
                    rows[middle], rows[i] = rows[i], rows[middle]
                    middle += 1
            break
        starts[2 * node], sizes[2 * node] = start, middle - start
        starts[2 * node + 1], sizes[2 * node + 1] = middle, stop - middle


@helper
def _cell(value: float, typical: float, levels: int) -> float:
    """A blank as the typical value, and a level as the number of its bit."""
    value = value if value == value else typical
    if levels:
        return float(int(value) % _UNSEEN if value < levels else _UNSEEN)
    return value


@helper
def _split_levels(cells: Floats, state: Hashes) -> np.uint64:
    """A random part of the levels present. Absent levels join the side with fewer rows."""
    present = chosen = np.uint64(0)
    for cell in cells:
        present |= _bit(cell)
    while chosen == 0 or chosen == present:
        chosen = _random(state) & present
    count = 0
    for cell in cells:
        count += chosen & _bit(cell) != 0
    return chosen | ~present if 2 * count < len(cells) else chosen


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


@kernel
def as_keys(values: Floats, start: int, stop: int, typical: Floats, levels: Ints) -> Hashes:
    """Rows as groups × columns × ABREAST. The last row fills out the last group."""
    keys = np.empty(((stop - start - 1) // ABREAST + 1, len(values), ABREAST), np.uint64)
    for column in range(len(values)):
        line, fill, count = values[column, start:stop], typical[column], levels[column]
        for group in range(len(keys)):
            for row in range(ABREAST):
                cell = _cell(line[np.uint64(min(group * ABREAST + row, len(line) - 1))], fill, count)
                bits = np.float64(cell).view(np.int64)
                keys[group, column, row] = _bit(cell) if count else np.uint64(bits ^ (bits >> 63 | _SIGN))
    return keys


@kernel
def outside(values: Floats, start: int, stop: int, spans: Floats, levels: Ints) -> Floats:
    """Columns × rows: the chance that a random split of a number falls between it and its column's span."""
    chances = np.zeros((len(values), stop - start))
    for column in range(len(values)):
        line, out, low, high = values[column, start:stop], chances[column], spans[0, column], spans[1, column]
        for row in range(0 if levels[column] else len(line)):
            gap = low - line[row] if line[row] < low else line[row] - high
            out[row] = gap / (high - low + gap) if gap > 0 else 0.0
    return chances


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
                root = np.uint64(1)
                # The first step is taken apart from the loop, so that the root is read only once.
                nodes = _children(
                    (root, root, root, root, root, root, root, root), cells, place, threshold, masks, tree
                )
                reached = root + root
                while reached < leaves:
                    nodes, reached = _children(nodes, cells, place, threshold, masks, tree), reached + reached
                for row, leaf in enumerate(nodes):
                    total[row] += length[leaf - leaves]


@step
def _children(
    nodes: Any, cells: Hashes, places: Columns, thresholds: Hashes, masks: Hashes | None, tree: int
) -> Any:
    return (
        _child(nodes[0], cells, 0, places, thresholds, masks, tree),
        _child(nodes[1], cells, 1, places, thresholds, masks, tree),
        _child(nodes[2], cells, 2, places, thresholds, masks, tree),
        _child(nodes[3], cells, 3, places, thresholds, masks, tree),
        _child(nodes[4], cells, 4, places, thresholds, masks, tree),
        _child(nodes[5], cells, 5, places, thresholds, masks, tree),
        _child(nodes[6], cells, 6, places, thresholds, masks, tree),
        _child(nodes[7], cells, 7, places, thresholds, masks, tree),
    )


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

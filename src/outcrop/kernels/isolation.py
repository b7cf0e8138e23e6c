"""Growing isolation trees. Node i has the children 2i and 2i + 1, and the root is node 1.

A number goes right when it is above the node's threshold, and a level when its bit is in the node's mask.
"""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.kernels.compiled import kernel, lean_kernel, step

_UNSEEN = 63  # the bit of levels that were not fitted; the others share the bits below


class Nodes(NamedTuple):
    """Trees × nodes."""

    columns: Ints
    thresholds: Floats
    masks: Hashes
    sizes: Ints
    """How many of the tree's sample reach each node. It goes on to the leaves, and is 0 below one."""


@kernel
def grow(values: Floats, typical: Floats, levels: Ints, samples: Ints, seeds: Hashes, nodes: Nodes) -> None:
    """Grow a tree on each line of `samples`, which are rows of a table. `nodes` come as zeros.

    `levels` counts a category's levels, and is 0 for a number.
    """
    rows, shuffled = np.empty(samples.shape[1], np.int64), np.empty(len(values), np.int64)
    starts, line, state = np.empty(nodes.sizes.shape[1], np.int64), np.empty(len(rows)), seeds[:1].copy()
    for tree in range(len(samples)):
        state[0] = seeds[tree]
        for i in range(len(rows)):
            rows[i] = samples[tree, i]
        for column in range(len(values)):
            shuffled[column] = column
        _grow_tree(values, typical, levels, rows, shuffled, starts, line, state, nodes, tree)


@step
def _grow_tree(
    values: Floats,
    typical: Floats,
    levels: Ints,
    rows: Ints,
    shuffled: Ints,
    starts: Ints,
    line: Floats,
    state: Hashes,
    nodes: Nodes,
    tree: int,
) -> None:
    width, columns, sizes = len(values), nodes.columns[tree], nodes.sizes[tree]
    starts[1], sizes[1] = 0, len(rows)
    for node in range(1, len(columns)):
        start, stop = starts[node], starts[node] + sizes[node]
        # Columns are drawn without replacement, until one varies.
        for tried in range(width if stop - start > 1 else 0):
            pick = tried + int(_uniform(state) * (width - tried))
            shuffled[tried], shuffled[pick] = shuffled[pick], shuffled[tried]
            column, low, high = shuffled[tried], np.inf, -np.inf
            for i in range(start, stop):
                line[i] = value = _cell(values[column, np.uint64(rows[i])], typical[column], levels[column])
                low, high = value if value < low else low, value if value > high else high
            if low == high:
                continue
            mask, threshold, middle = np.uint64(0), 0.0, start
            if levels[column]:
                mask = _split_levels(line[start:stop], state)
            else:
                threshold = low + _uniform(state) * (high - low)
                threshold = threshold if threshold < high else low
            columns[node], nodes.masks[tree, node], nodes.thresholds[tree, node] = column, mask, threshold
            for i in range(start, stop):  # swapping every row leaves no branch to mispredict
                rows[middle], rows[i] = rows[i], rows[middle]
                middle += not _goes_right(line[i], threshold, mask)
            starts[2 * node], sizes[2 * node] = start, middle - start
            starts[2 * node + 1], sizes[2 * node + 1] = middle, stop - middle
            break


@lean_kernel
def walk(
    cells: Floats, nodes: Nodes, lengths: Floats, halvings: Floats, totals: Floats, worth: Floats
) -> None:
    """Add to `totals` the length of each row's path in each tree: its depth, and the `lengths` of its leaf.

    Unless `worth` is empty, add there the `halvings` that each cell's splits were worth beyond one each.
    Both tables go by the size of a node.
    """
    for tree in range(len(nodes.sizes)):
        sizes, columns, masks = nodes.sizes[tree], nodes.columns[tree], nodes.masks[tree]
        for row in range(len(totals)):
            node, depth = np.uint64(1), 0
            while node < len(columns) and sizes[node + node]:
                column, before = np.uint64(columns[node]), sizes[node]
                node += node + np.uint64(
                    _goes_right(cells[column, row], nodes.thresholds[tree, node], masks[node])
                )
                depth += 1
                if len(worth):
                    worth[column, row] += max(halvings[before] - halvings[sizes[node]] - 1, 0.0)
            totals[row] += depth + lengths[sizes[node]]


@step
def _goes_right(cell: float, threshold: float, mask: np.uint64) -> bool:
    return bool(mask & _bit(cell) != 0 if mask else cell > threshold)


@step
def _cell(value: float, typical: float, levels: int) -> float:
    """A blank as the typical value, and a level as the number of its bit."""
    value = value if value == value else typical
    if levels:
        return float(int(value) % _UNSEEN if value < levels else _UNSEEN)
    return value


@step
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


@step
def _bit(level: float) -> np.uint64:
    return np.uint64(1) << np.uint64(level)


@step
def _random(state: Hashes) -> np.uint64:
    """SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@step
def _uniform(state: Hashes) -> float:
    return float(_random(state) >> np.uint64(11)) / 2.0**53


@kernel
def as_cells(values: Floats, start: int, stop: int, typical: Floats, levels: Ints) -> Floats:
    """Some rows as the trees see them."""
    cells = np.empty((len(values), stop - start))
    for column in range(len(values)):
        line, out, fill, count = values[column, start:stop], cells[column], typical[column], levels[column]
        for row in range(len(line)):
            out[row] = _cell(line[row], fill, count)
    return cells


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

"""Growing isolation trees. Node i has the children 2i and 2i + 1, and the root is node 1.

A number goes right when it is above the node's threshold, and a level when its bit is in the node's mask.
"""

import numpy as np

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.kernels.compiled import helper, kernel

_UNSEEN = 63  # the bit of levels that were not fitted; the others share the bits below


@kernel
def grow(
    values: Floats,
    typical: Floats,
    levels: Ints,
    rows: Ints,
    state: Hashes,
    columns: Ints,
    thresholds: Floats,
    masks: Hashes,
    sizes: Ints,
) -> None:
    """Grow one tree on some `rows` of a table. `levels` counts a category's levels, and is 0 for a number.

    The last four arrays come as zeros; below a leaf, sizes stay so. `state` seeds the choices.
    """
    width, cells = len(values), np.empty(len(rows))
    shuffled, starts = np.arange(width), np.zeros(len(sizes), np.int64)
    starts[1], sizes[1] = 0, len(rows)
    for node in range(1, len(columns)):
        start, stop = starts[node], starts[node] + sizes[node]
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
            starts[2 * node], sizes[2 * node] = start, middle - start
            starts[2 * node + 1], sizes[2 * node + 1] = middle, stop - middle
            break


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

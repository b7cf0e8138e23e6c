"""Putting many rows through small trees, without walking them.

A walk costs some memory reads for every row at every level. Here each split is instead applied to a whole
block of rows, from the leaves up, choosing between what its two sides gave. Cells are first replaced by
their 16-bit ranks among the thresholds, which is exact, and lets one instruction choose for many rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.kernels.compiled import aligned, lean_kernel, step

Shorts = NDArray[np.int16]

MOST_RANKS = 2**15 - 1
INNER = -1
_BLOCK = 1_024  # rows whose working lines fit the nearest cache


class Splits(NamedTuple):
    """The splits of some trees, each after all those below it."""

    columns: Ints
    ranks: Shorts
    """Of each threshold in its column; -1 for a category, which uses the mask."""
    masks: Hashes
    sides: Shorts
    """The value of the left and the right child if it is a leaf, and otherwise INNER."""
    is_root: NDArray[np.bool_]
    thresholds: Floats
    """Those of column j, sorted, run from `starts[j]` to `starts[j + 1]`. A category has none."""
    starts: Ints

    @classmethod
    def of(
        cls,
        columns: Ints,
        thresholds: Floats,
        masks: Hashes,
        sides: Shorts,
        is_root: NDArray[np.bool_],
        width: int,
    ) -> "Splits":
        numbers = np.flatnonzero(masks == 0)
        numbers = numbers[np.lexsort((thresholds[numbers], columns[numbers]))]
        starts, ranks = (
            np.searchsorted(columns[numbers], np.arange(width + 1)),
            np.full(len(masks), -1, np.int16),
        )
        ranks[numbers] = np.arange(len(numbers)) - starts[columns[numbers]]
        return cls(columns, ranks, masks, sides, is_root, thresholds[numbers], starts)

    def totals(self, cells: Floats) -> Ints:
        """The sum over the trees of each row's leaf. `cells` is columns × rows."""
        out = np.zeros(cells.shape[1], np.int64)
        ranks, stack = aligned(len(cells) + 1, _BLOCK, np.int16), aligned(32, _BLOCK, np.int16)
        _add_up(self, cells, ranks, stack, np.empty(_BLOCK, np.uint32), out)
        return out


@lean_kernel
def _add_up(
    splits: Splits, cells: Floats, ranks: Shorts, stack: Shorts, places: np.ndarray, out: Ints
) -> None:
    for first in range(0, len(out), _BLOCK):
        totals = out[first : first + _BLOCK]
        count, depth = len(totals), 0
        for column in range(len(cells)):
            thresholds = splits.thresholds[splits.starts[column] : splits.starts[column + 1]]
            _rank(cells[column, first : first + count], thresholds, places, ranks[column])

        for split in range(len(splits.columns)):
            line, rank, left, right = (
                ranks[splits.columns[split]],
                splits.ranks[split],
                splits.sides[split, 0],
                splits.sides[split, 1],
            )
            if rank < 0:
                levels, line, mask = line, ranks[len(cells)], splits.masks[split]
                for row in range(count):
                    line[row] = np.int16(mask >> np.uint64(levels[row] & 63) & np.uint64(1)) - 1
            depth += 1 - (left == INNER) - (right == INNER)
            _choose(line, rank, left, right, stack[depth - 1], stack[depth], count)
            if splits.is_root[split]:
                leaves, depth = stack[0], 0
                for row in range(count):
                    totals[row] += leaves[row]


@step
def _choose(line: Shorts, rank: int, left: int, right: int, top: Shorts, above: Shorts, count: int) -> None:
    """Leave a split's choice in `top`, where its first inner side is. A second one is `above` it."""
    if left != INNER and right != INNER:
        for row in range(count):
            top[row] = right if line[row] > rank else left
    elif left != INNER:
        for row in range(count):
            held = top[row]
            top[row] = held if line[row] > rank else left
    elif right != INNER:
        for row in range(count):
            held = top[row]
            top[row] = right if line[row] > rank else held
    else:
        for row in range(count):
            held, other = top[row], above[row]
            top[row] = other if line[row] > rank else held


@step
def _rank(cells: Floats, thresholds: Floats, places: np.ndarray, out: Shorts) -> None:
    """How many thresholds each cell is above; with none, the cell itself.

    All rows take each halving together, so that no read waits for the one before.
    """
    size = len(thresholds)
    for row in range(len(cells)):
        places[row] = 0
    while size > 1:
        half = np.uint32(size // 2)
        upper, size = thresholds[half - 1 :], size - size // 2
        for row in range(len(cells)):
            places[row] += half * np.uint32(upper[places[row]] < cells[row])
    for row in range(len(cells)):
        out[row] = (
            places[row] + (thresholds[places[row]] < cells[row]) if size else min(max(cells[row], 0), 63)
        )

"""Putting many rows through small trees, without walking them.

A walk costs some memory reads for every row at every level. Here a set of rows is instead a line of bits,
one for each row of a block, and a split parts the whole block in two instructions. The leaves' values are
added in the same form, with a line for each binary digit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.kernels.compiled import aligned, lean_kernel, step
from outcrop.kernels.neighbours.lanes import LANES, Lanes, count_lanes, first_lane, load, store

Bits = NDArray[np.uint32]
Places = NDArray[np.uint32]

_BLOCK = 32 * LANES
_LEVELS = 64
_BUCKETS = 512


class Ranking(NamedTuple):
    """Finds how many of its column's thresholds a cell is above. Equal buckets narrow the search first."""

    thresholds: Floats
    """Those of column j, sorted, run from `starts[j]` to `starts[j + 1]`."""
    starts: Ints
    lows: Floats
    scales: Floats
    firsts: Places
    """Columns × buckets: the place in the column where the search starts."""
    reaches: Ints
    """How many thresholds it must cover."""

    @classmethod
    def of(cls, columns: Ints, thresholds: Floats, width: int) -> "Ranking":
        """The thresholds are sorted by column, and then by value."""
        starts = np.searchsorted(columns, np.arange(width + 1))
        lows, highs = np.append(thresholds, 0.0)[[starts[:-1], starts[1:] - 1]]
        scales = _BUCKETS / np.maximum(highs - lows, 1e-100)
        buckets = np.minimum((thresholds - lows[columns]) * scales[columns], _BUCKETS - 1).astype(np.int64)
        counts = np.bincount(columns * _BUCKETS + buckets, minlength=width * _BUCKETS).reshape(width, -1)
        reaches = counts.max(axis=1)
        firsts = np.minimum(counts.cumsum(axis=1) - counts, (np.diff(starts) - reaches)[:, None])
        return cls(thresholds, starts, lows, scales, firsts.astype(np.uint32), reaches)


class Splits(NamedTuple):
    """Some trees. Each numbers its nodes from the root, 0; its i-th split makes nodes 2i + 1 and 2i + 2."""

    ranking: Ranking
    categories: Ints
    """The columns that are split by level."""
    subsets: Ints
    """For each such split, its column's place among `categories`."""
    masks: Hashes
    """And the levels that go right."""
    nodes: Places
    """What each split parts."""
    tests: Places
    """The line that holds the rows which it sends right."""
    tree_starts: Ints
    leaves: Places
    """By tree and binary digit, the leaves whose value has that digit."""
    digit_starts: Ints
    digits: int

    @classmethod
    def of(
        cls,
        trees: Ints,
        nodes: Ints,
        columns: Ints,
        thresholds: Floats,
        masks: Hashes,
        values: Ints,
        width: int,
    ) -> "Splits":
        """Splits come tree by tree, parents first. `values` are those of their two sides, or 0 if no leaf."""
        numbers, by_level = np.flatnonzero(masks == 0), np.flatnonzero(masks)
        numbers = numbers[np.argsort(thresholds[numbers])]
        numbers = numbers[np.argsort(columns[numbers], kind="stable")]
        tests = np.empty(len(nodes), np.uint32)
        tests[np.append(numbers, by_level)] = np.arange(len(nodes))
        categories, subsets = np.unique(columns[by_level], return_inverse=True)

        tree_starts = np.searchsorted(trees, np.arange(trees[-1] + 2))
        digits = int(values.max()).bit_length()
        places, sides = np.nonzero(values.ravel() >> np.arange(digits)[:, None] & 1)
        owners = trees[sides // 2]
        leaves = (sides - 2 * tree_starts[owners] + 1).astype(np.uint32)
        counts = np.bincount(places * (trees[-1] + 1) + owners, minlength=digits * (trees[-1] + 1))
        return cls(
            Ranking.of(columns[numbers], thresholds[numbers], width),
            categories,
            subsets,
            masks[by_level],
            nodes.astype(np.uint32),
            tests,
            tree_starts,
            leaves,
            np.append(0, np.cumsum(counts)),
            digits,
        )

    def totals(self, cells: Floats) -> Ints:
        """The sum over the trees of each row's leaf. `cells` is columns × rows."""
        out, counts = np.zeros(cells.shape[1], np.int64), np.diff(self.tree_starts)
        # The last line of tests takes the rows that no split of a column sends right.
        sizes = len(self.tests) + 1, len(self.categories) * _LEVELS, 2 * int(counts.max()) + 1
        tests, levels, nodes = (aligned(size, LANES, np.uint32) for size in sizes)
        sums = aligned(self.digits + len(counts).bit_length(), LANES, np.uint32)
        _add_up(self, cells, tests, levels, nodes, sums, np.empty(_BLOCK, np.uint32), out)
        return out


@lean_kernel
def _add_up(
    splits: Splits,
    cells: Floats,
    tests: Bits,
    levels: Bits,
    nodes: Bits,
    sums: Bits,
    places: Places,
    out: Ints,
) -> None:
    for lane in range(LANES):
        nodes[0, lane] = 0xFFFFFFFF
    for first in range(0, len(out), _BLOCK):
        count = min(_BLOCK, len(out) - first)
        for lines in (tests, levels, sums):
            _clear(lines)
        for column in range(len(cells)):
            _test_numbers(splits.ranking, column, cells[column, first : first + count], places, tests)
        _test_levels(splits, cells, first, count, load(nodes, 0), levels, tests)
        for tree in range(len(splits.tree_starts) - 1):
            _add_tree(splits, tree, tests, nodes, sums)
        for digit in range(len(sums)):
            for lane in range(-(-count // 32)):
                totals, word = out[first + 32 * lane : first + 32 * lane + 32], np.int64(sums[digit, lane])
                for bit in range(len(totals)):
                    totals[bit] += (word >> bit & 1) << digit


@step
def _clear(lines: Bits) -> None:
    for line in range(len(lines)):
        store(lines, line, load(lines, line) ^ load(lines, line))


@step
def _mark(lines: Bits, line: int | np.int64, row: int) -> None:
    lines[np.uint64(line), np.uint64(row >> 5)] |= np.uint32(1 << (row & 31))


@step
def _test_numbers(ranking: Ranking, column: int, cells: Floats, places: Places, tests: Bits) -> None:
    """For each of a column's thresholds, the rows above it.

    All rows take each halving together, so that no read waits for the one before.
    """
    start, stop, size = ranking.starts[column], ranking.starts[column + 1], ranking.reaches[column]
    if not size:
        return
    thresholds, firsts = ranking.thresholds[start:stop], ranking.firsts[column]
    low, scale = ranking.lows[column], ranking.scales[column]
    for row in range(len(cells)):
        bucket = (cells[row] - low) * scale
        bucket = bucket if bucket > 0 else 0.0
        places[row] = np.int32(bucket if bucket < _BUCKETS - 1 else _BUCKETS - 1.0)
    for row in range(len(cells)):
        places[row] = firsts[places[row]]
    while size > 1:
        half = np.uint32(size // 2)
        upper, size = thresholds[half - 1 :], size - size // 2
        for row in range(len(cells)):
            places[row] += half * np.uint32(upper[places[row]] < cells[row])
    for row in range(len(cells)):
        rank = np.int64(places[row]) + (thresholds[places[row]] < cells[row])
        _mark(tests, start + rank - 1 + (rank == 0) * (len(tests) - start), row)
    above = load(tests, stop - 1)
    for line in range(stop - 2, start - 1, -1):
        above = above | load(tests, line)
        store(tests, line, above)


@step
def _test_levels(
    splits: Splits, cells: Floats, first: int, count: int, everyone: Lanes, levels: Bits, tests: Bits
) -> None:
    for place in range(len(splits.categories)):
        line = cells[splits.categories[place], first : first + count]
        for row in range(count):
            _mark(levels, place * _LEVELS + np.int64(line[row]), row)
    for split in range(len(splits.masks)):
        test, mask = len(splits.ranking.thresholds) + split, np.int64(splits.masks[split])
        # Absent levels all join one side. The other side is the shorter list.
        is_turned, chosen = count_lanes(mask) > _LEVELS // 2, load(tests, test)
        mask = ~mask if is_turned else mask
        while mask:
            chosen = chosen | load(levels, splits.subsets[split] * _LEVELS + first_lane(mask))
            mask &= mask - 1
        store(tests, test, chosen ^ everyone if is_turned else chosen)


@step
def _add_tree(splits: Splits, tree: int, tests: Bits, nodes: Bits, sums: Bits) -> None:
    start, trees = splits.tree_starts[tree], len(splits.tree_starts) - 1
    parted, lines = splits.nodes[start : splits.tree_starts[tree + 1]], splits.tests[start:]
    for split in range(len(parted)):
        rows = load(nodes, np.int64(parted[split]))
        right = rows & load(tests, np.int64(lines[split]))
        store(nodes, 2 * split + 1, rows ^ right)
        store(nodes, 2 * split + 2, right)
    carry = none = load(sums, 0) ^ load(sums, 0)
    for digit in range(len(sums)):
        ones, held, run = none, load(sums, digit), digit * trees + tree
        if digit < splits.digits:
            for place in range(splits.digit_starts[run], splits.digit_starts[run + 1]):
                ones = ones | load(nodes, np.int64(splits.leaves[np.uint64(place)]))
        store(sums, digit, held ^ ones ^ carry)
        carry = (held & ones) | (carry & (held ^ ones))

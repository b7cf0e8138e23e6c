"""Regression trees on binned columns: growing, boosting and walking.

A column has at most 64 bins, so any split, of numbers, categories or blanks, is one 64-bit mask of the
bins that go right. Trees are complete and laid out as heaps: an unsplit node has the mask 0.
"""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Bytes, Floats, Hashes, Ints
from outcrop.kernels.compiled import helper, kernel

BINS = 64
BLANK_BIN = BINS - 1

# In variances. The best of some 500 candidate splits seldom gains this much on pure noise.
_SIGNIFICANT_GAIN = 16.0
_ONE = np.uint64(1)


class Trees(NamedTuple):
    columns: Ints
    """By tree and node, the column that is split."""
    masks: Hashes


class Growth(NamedTuple):
    rounds: int
    depth: int
    smallest: int
    """The fewest rows in a leaf."""
    rate: float


class Boosted(NamedTuple):
    start: float
    trees: Trees
    clips: Floats
    """By tree, the largest residual that a row may pull with."""
    steps: Floats
    """By tree and leaf, what is added to the prediction."""
    shares: Floats
    """By tree and leaf, the part of one row's pull that went into the step."""


@kernel
def bin_numbers(values: Floats, edges: Floats, out: Bytes) -> None:
    """For each line, how many of its 63 sorted edges lie below each value. The last edge is infinite."""
    for line in range(len(values)):
        for i in range(values.shape[1]):
            value, low = values[line, i], 0
            for step in (32, 16, 8, 4, 2, 1):
                low += step * (edges[line, np.uint64(low + step - 1)] < value)
            out[line, i] = low if value == value else BLANK_BIN


@kernel
def associations(bins: Bytes, target: int, out: Floats) -> None:
    """Each column's χ² against the target, less what chance gives, for bins below 16."""
    counts = np.empty((17, 17))  # with totals in the last row and column
    for column in range(len(bins)):
        for a in range(17):
            for b in range(17):
                counts[a, b] = 0.0
        for i in range(bins.shape[1]):
            counts[bins[target, i], bins[column, i]] += 1
        for a in range(16):
            for b in range(16):
                counts[a, 16] += counts[a, b]
                counts[16, b] += counts[a, b]
        total = 0.0
        for a in range(16):
            for b in range(16):
                if counts[a, b] > 1:
                    total += counts[a, b] * (counts[a, b] - 1) / (counts[a, 16] * counts[16, b])
        out[column] = total


@helper
def _best_split(
    sums: Floats, counts: Floats, is_category: bool, smallest: int, order: Ints
) -> tuple[float, int, int]:
    """The largest fall in squared error, how many bins of `order` go left, and how many are in use."""
    used, total, count = 0, 0.0, 0.0
    for b in range(BINS):
        if counts[b]:
            at = used
            # Levels are best split in the order of their means.
            while is_category and at and sums[order[at - 1]] * counts[b] > sums[b] * counts[order[at - 1]]:
                order[at] = order[at - 1]
                at -= 1
            order[at] = b
            used, total, count = used + 1, total + sums[b], count + counts[b]
    best, cut, left_sum, left = 0.0, 0, 0.0, 0.0
    for at in range(used - 1):
        left_sum, left = left_sum + sums[order[at]], left + counts[order[at]]
        if left >= smallest and count - left >= smallest:
            gain = (left_sum - total * left / count) ** 2 * count / (left * (count - left))
            if gain > best:
                best, cut = gain, at + 1
    return best, cut, used


@helper
def _mask(order: Ints, cut: int, used: int, counts: Floats, is_category: bool) -> np.uint64:
    """Bins that this node never saw follow their neighbours, or for levels and blanks the larger side."""
    right, seen, balance = np.uint64(0), np.uint64(0), 0.0
    for at in range(used):
        bit = _ONE << np.uint64(order[at])
        seen |= bit
        balance += counts[order[at]] if at >= cut else -counts[order[at]]
        if at >= cut:
            right |= bit
    if is_category:
        return right | ~seen if balance > 0 else right
    right = ~np.uint64(0) << np.uint64((order[cut - 1] + min(order[cut], BLANK_BIN - 1)) // 2 + 1)
    return right if counts[BLANK_BIN] or balance > 0 else right & ~(_ONE << np.uint64(BLANK_BIN))


@kernel
def grow(
    bins: Bytes, is_category: Bools, target: Floats, smallest: int, noise: float, columns: Ints, masks: Hashes
) -> Ints:
    """Fill one tree, splitting only where the gain is significant, and return each row's leaf.

    `bins` has a line for each row. `noise` is the least variance that a gain is judged against.
    """
    count, width = bins.shape
    nodes = len(columns)
    rows, spare, leaves = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    starts, stops = np.empty(2 * nodes + 1, np.int64), np.empty(2 * nodes + 1, np.int64)
    sums, counts, order = np.empty((width, BINS)), np.empty((width, BINS)), np.empty(BINS, np.int64)
    for i in range(count):
        rows[i] = i
    starts[0], stops[0] = 0, count

    for node in range(nodes):
        start, stop = starts[node], stops[node]
        middle = stop
        if stop - start >= 2 * smallest and (node == 0 or masks[(node - 1) // 2]):
            for column in range(width):
                for b in range(BINS):
                    sums[column, b] = counts[column, b] = 0.0
            total = squares = 0.0
            for at in range(start, stop):
                row = np.uint64(rows[at])
                value = target[row]
                total, squares = total + value, squares + value * value
                for column in range(width):
                    sums[column, bins[row, column]] += value
                    counts[column, bins[row, column]] += 1
            variance = max((squares - total * total / (stop - start)) / (stop - start), noise)
            best = _SIGNIFICANT_GAIN * variance
            for column in range(width):
                gain, cut, used = _best_split(
                    sums[column], counts[column], is_category[column], smallest, order
                )
                gain -= is_category[column] * 0.8 * (used - 2) * variance  # sorting the levels fits noise
                if gain > best:
                    best, columns[node] = gain, column
                    masks[node] = _mask(order, cut, used, counts[column], is_category[column])
        if masks[node]:
            middle, right = start, 0
            for at in range(start, stop):
                goes_right = 1 * bool((masks[node] >> np.uint64(bins[rows[at], columns[node]])) & _ONE)
                spare[right] = rows[middle] = rows[at]
                middle, right = middle + 1 - goes_right, right + goes_right
            for at in range(right):
                rows[middle + at] = spare[at]
        starts[2 * node + 1], stops[2 * node + 1] = start, middle
        starts[2 * node + 2], stops[2 * node + 2] = middle, stop

    for leaf in range(nodes + 1):
        for at in range(starts[nodes + leaf], stops[nodes + leaf]):
            leaves[rows[at]] = leaf
    return leaves


@kernel
def walk(bins: Bytes, columns: Ints, masks: Hashes, leaves: Hashes) -> None:
    """Each row's leaf in one tree. `bins` has a line for each column. No step branches."""
    for i in range(len(leaves)):
        leaves[i] = 0
    first = 0
    while first < len(columns):
        level_columns, level_masks = columns[first:], masks[first:]
        for i in range(len(leaves)):
            node = leaves[i]
            leaves[i] = node + node + ((level_masks[node] >> bins[np.uint64(level_columns[node]), i]) & _ONE)
        first = 2 * first + 1


@kernel
def _add_trees(
    bins: Bytes,
    columns: Ints,
    masks: Hashes,
    clips: Floats,
    steps: Floats,
    shares: Floats,
    own: Floats,
    out: Floats,
) -> None:
    leaves = np.empty(len(out), np.uint64)
    for tree in range(len(clips)):
        walk(bins, columns[tree], masks[tree], leaves)
        clip, step, share = clips[tree], steps[tree], shares[tree]
        for i in range(len(out)):
            residual = own[i] - out[i]
            pull = min(max(residual, -clip), clip) if residual == residual else 0.0
            out[i] += step[leaves[i]] - share[leaves[i]] * pull


def predict(model: Boosted, bins: Bytes, own: Floats) -> Floats:
    """The sum of the trees. `own` is the target of each fitted row, whose pull is taken back, else NaN."""
    out = np.full(len(own), model.start)
    _add_trees(bins, *model.trees, model.clips, model.steps, model.shares, own, out)
    return out


def empty_trees(count: int, depth: int) -> Trees:
    shape = (count, 2**depth - 1)
    return Trees(np.zeros(shape, np.int64), np.zeros(shape, np.uint64))


def boost(bins: Bytes, is_category: Bools, target: Floats, growth: Growth) -> tuple[Boosted, Floats]:
    """Huber boosting until no split is significant, and what it leaves of `target`.

    `bins` has a line for each row. A row's own pull is left out of its residual, as `predict` leaves it out.
    """
    rounds, depth, smallest, rate = growth
    trees = empty_trees(rounds, depth)
    clips, steps, shares = np.zeros(rounds), np.zeros((rounds, 2**depth)), np.zeros((rounds, 2**depth))
    start = float(np.median(target))
    residuals = target - start
    clip, kept = float(np.quantile(np.abs(residuals), 0.98)), 0
    while kept < rounds and (clip := 4 * float(np.minimum(np.abs(residuals), clip).mean())) > 1e-150:
        pulls = np.minimum(np.maximum(residuals, -clip), clip)
        leaves = grow(
            bins, is_category, pulls, smallest, 0.02 * clip**2, trees.columns[kept], trees.masks[kept]
        )
        if not trees.masks[kept, 0]:
            break
        weights = np.bincount(leaves, clip / np.maximum(np.abs(residuals), clip), 2**depth)
        np.divide(rate, weights, out=shares[kept], where=weights > 0)
        clips[kept], steps[kept] = clip, shares[kept] * np.bincount(leaves, pulls, 2**depth)
        residuals -= steps[kept][leaves] - shares[kept][leaves] * pulls
        kept += 1
    fitted = Trees(trees.columns[:kept], trees.masks[:kept])
    return Boosted(start, fitted, clips[:kept], steps[:kept], shares[:kept]), residuals

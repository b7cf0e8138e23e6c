"""Passes over whole columns, for the rules that put a fence on each side of one."""

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import kernel, summing

_TILE = 2_048
_PRECISION = 1e9  # scores are rounded, so that binary fractions do not move a value off a fence that it is on


@summing
def _sums(values: Floats, origin: float) -> tuple[int, float, float]:
    count, total, squares = len(values), 0.0, 0.0
    for i in range(len(values)):
        gap = values[i] - origin
        total += gap
        squares += gap * gap
    if total != total:  # skipping blanks is three times the work
        count, total, squares = 0, 0.0, 0.0
        for i in range(len(values)):
            gap = values[i] - origin
            count += gap == gap
            gap = gap if gap == gap else 0.0
            total += gap
            squares += gap * gap
    return count, total, squares


@kernel
def moments(values: Floats, starts: Ints, means: Floats, deviations: Floats) -> None:
    """The mean and the standard deviation of each run of `values`, skipping blanks."""
    for run in range(len(means)):
        first, stop = starts[run], starts[run + 1]
        while first < stop - 1 and values[first] != values[first]:
            first += 1
        # Measuring from one of the values keeps a large offset from swamping the squares.
        count, total, squares = _sums(values[first:stop], values[first])
        means[run] = values[first] + total / count
        deviations[run] = np.sqrt(max(squares - total * total / count, 0.0) / max(count - 1, 1))


@kernel
def sift(values: Floats, low: float, high: float, kept: Floats) -> tuple[int, int]:
    """Copy the values from `low` to `high` into `kept`. Counts those below, and those kept."""
    below, count = 0, np.uint64(0)
    marks = np.zeros(-(-len(values) // 8) * 8, np.uint8)
    for i in range(len(values)):
        below += values[i] < low
        marks[i] = (values[i] >= low) & (values[i] <= high)
    # Few are marked. List the words of eight marks that have any, without a branch, and look only in those.
    words = marks.view(np.uint64)
    marked = np.empty(len(words), np.uint64)
    for word in range(len(words)):
        marked[count] = word
        count += np.uint64(words[word] != 0)
    total = np.uint64(0)
    for word in marked[:count]:
        for i in range(
            word * np.uint64(8), min((word + np.uint64(1)) * np.uint64(8), np.uint64(len(values)))
        ):
            kept[total] = values[i]
            total += marks[i]
    return below, int(total)


@kernel
def worst_excess(
    values: Floats, columns: Ints, groups: Ints, bounds: Floats, start: int, stop: int, out: Floats
) -> None:
    """For each row, the most spreads by which a cell lies beyond its low or high; -1 with no cell.

    `bounds` holds low, high and spread by column and group. With one group, `groups` is not read.
    """
    for first in range(start, stop, _TILE):
        last = min(first + _TILE, stop)
        worst = out[first:last]
        for i in range(len(worst)):
            worst[i] = -1.0
        for j in range(len(columns)):
            line = values[columns[j], first:last]
            if bounds.shape[2] == 1:
                low, high, scale = bounds[0, j, 0], bounds[1, j, 0], 1 / bounds[2, j, 0]
                for i in range(len(worst)):
                    below, above = low - line[i], line[i] - high
                    excess = (below if below > above else above) * scale
                    worst[i] = excess if excess > worst[i] else worst[i]
            else:
                for i, group in enumerate(groups[first:last]):
                    excess = max(bounds[0, j, group] - line[i], line[i] - bounds[1, j, group])
                    excess *= 1 / bounds[2, j, group]
                    worst[i] = excess if excess > worst[i] else worst[i]
        for i in range(len(worst)):
            worst[i] = np.rint(worst[i] * _PRECISION) / _PRECISION


@kernel
def peel(ordered: Floats, starts: Ints, counts: Ints, steps: Ints, floors: Floats, out: Floats) -> None:
    """Take the value farthest from the mean off each sorted run, `steps` times and once more.

    Each line of `out` gets that value, and the mean and the standard deviation that it was part of. Sums
    run outward from the middle, so that taking off a huge value leaves no rounding error behind.
    """
    sums, squares, line = np.empty(len(ordered)), np.empty(len(ordered)), 0
    for run in range(len(counts)):
        low, high = starts[run], starts[run] + max(counts[run], 1) - 1
        middle = (low + high) // 2
        sums[middle] = squares[middle] = 0.0
        for way, end in ((-1, low), (1, high)):
            for i in range(middle + way, end + way, way):
                gap = ordered[i] - ordered[middle]
                sums[i], squares[i] = sums[i - way] + gap, squares[i - way] + gap * gap
        for _ in range(steps[run] + 1):
            count, total = high - low + 1, sums[low] + sums[high]
            mean = ordered[middle] + total / count
            variance = max(squares[low] + squares[high] - total * total / count, 0.0) / max(count - 1, 1)
            is_high = ordered[high] - mean >= mean - ordered[low]
            out[line, 0] = ordered[high] if is_high else ordered[low]
            out[line, 1], out[line, 2] = mean, max(np.sqrt(variance), floors[run])
            low, high, line = low + (not is_high), high - is_high, line + 1

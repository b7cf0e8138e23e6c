"""The grid entropy test of a micro-cluster (Ye Fulan), with one entropy a column.

An outlier stretches its group's bounding box, and so crowds the other rows into a few cells of a grid laid
over that box. Without it they spread out, and the entropy of the cells' shares rises.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import helper, kernel

FEWEST_MEMBERS, MOST_TOGETHER = 6, 5
_CELLS = 8


class Screening(NamedTuple):
    """One entry a row."""

    deviations: Floats
    """The weighted mean distance to the rest of the row's group."""
    rises: Floats
    """For a global outlier, the entropy gained by removing it with those beside it; else 0."""
    columns: Ints
    """For a global outlier, the column that gained most; else -1."""


def screen(
    points: Floats,
    caps: Floats,
    weights: Floats,
    groups: Ints,
    *,
    most: int = MOST_TOGETHER,
    narrowest: float = 0.0,
    strictness: float = 1.0,
) -> Screening:
    """Test each group of rows. `points` has a line for each column, and no NaN; group -1 is left out.

    A column adds its squared difference to a distance up to its cap. One with a finite cap holds category
    codes, and has no grid. Up to `most` rows are removed together, so that neighbours cannot hide each
    other. A box no wider than `narrowest` shows nothing. `strictness` multiplies the rise that is needed.
    """
    deviations, rises, columns = np.zeros(len(groups)), np.zeros(len(groups)), np.full(len(groups), -1)
    members = np.argsort(groups, kind="stable")
    lines = points.take(members, axis=1).astype(np.float64, copy=False)
    limits = most, float(narrowest), float(strictness)
    _screen_groups(
        lines, caps.astype(np.float64), weights[members], groups, members, *limits, deviations, rises, columns
    )
    return Screening(deviations, rises, columns)


@kernel
def _screen_groups(
    lines: Floats,
    caps: Floats,
    weights: Floats,
    groups: Ints,
    members: Ints,
    most: int,
    narrowest: float,
    strictness: float,
    deviations: Floats,
    rises: Floats,
    columns: Ints,
) -> None:
    """`lines` and `weights` are in the order of `members`, and both are used up."""
    stop = 0
    while stop < len(members):
        start, group = stop, groups[members[stop]]
        while stop < len(members) and groups[members[stop]] == group:
            stop += 1
        if group >= 0:
            limits, found = (most, narrowest, strictness), Screening(deviations, rises, columns)
            screen_group(lines, caps, weights, start, members[start:stop], limits, found)


@helper
def screen_group(
    lines: Floats,
    caps: np.ndarray,
    weights: Floats,
    start: int,
    rows: Ints,
    limits: tuple[int, float, float],
    found: Screening,
) -> None:
    """Test `rows`, whose cells and weights stand from `start` on, and put the global outliers in front."""
    (most, narrowest, strictness), (deviations, rises, columns) = limits, found
    _measure_deviations(lines, caps, weights, start, rows, deviations)
    # The entropy of few rows is noisy, so they must show a larger rise.
    needed = strictness * (0.3 + 4 / len(rows))
    cleared, stop = int(np.int64(0)), start + len(rows)  # a literal would compile each helper twice
    while len(rows) - cleared >= FEWEST_MEMBERS:
        tried = min(most, (len(rows) - cleared) // 3)
        _bring_forward(lines, weights, start, rows, deviations, cleared, tried)
        count, rise, column = _test(lines, caps, weights, start + cleared, stop, tried, narrowest, needed)
        if count == 0 or 2 * (cleared + count) >= len(rows):
            break
        for row in rows[cleared : cleared + count]:
            rises[row], columns[row] = rise, column
        cleared += count


@helper
def _measure_deviations(
    lines: Floats, caps: Floats, weights: Floats, start: int, rows: Ints, deviations: Floats
) -> None:
    squares = np.empty(len(rows))
    for i in range(len(rows)):
        for other in range(len(rows)):
            squares[other] = 0
        for column in range(len(caps)):
            line, cap = lines[column, start : start + len(rows)], caps[column]
            value = line[i]
            for other in range(len(rows)):
                square = (line[other] - value) * (line[other] - value)
                squares[other] += square if square < cap else cap
        total, weight = 0.0, 0.0
        for other in range(len(rows)):
            if other != i:
                total += weights[start + other] * math.sqrt(squares[other])
                weight += weights[start + other]
        deviations[rows[i]] = total / weight if weight > 0 else 0.0


@helper
def _bring_forward(
    lines: Floats, weights: Floats, start: int, rows: Ints, deviations: Floats, first: int, count: int
) -> None:
    """Put the `count` most deviant rows from `first` on in front, in order."""
    for place in range(first, first + count):
        best = place
        for i in range(place + 1, len(rows)):
            if deviations[rows[i]] > deviations[rows[best]]:
                best = i
        rows[place], rows[best] = rows[best], rows[place]
        a, b = start + place, start + best
        weights[a], weights[b] = weights[b], weights[a]
        for column in range(len(lines)):
            lines[column, a], lines[column, b] = lines[column, b], lines[column, a]


@helper
def _test(
    lines: Floats,
    caps: Floats,
    weights: Floats,
    start: int,
    stop: int,
    tried: int,
    narrowest: float,
    needed: float,
) -> tuple[int, float, int]:
    """The fewest leading rows whose removal raises a column's entropy by `needed`; the rise; the column."""
    count, best, blamed = 0, 0.0, -1
    cells = np.empty(_CELLS + 1)
    for column in range(len(caps)):
        line, shares = lines[column, start:stop], weights[start:stop]
        whole = _width(line)
        # A rise is at most about the log of the ratio of the widths, which spares most grids.
        if caps[column] < np.inf or whole <= narrowest or whole < (1 + needed / 2) * _width(line[tried:]):
            continue
        before = last = _entropy(line, shares, cells)
        for removed in range(1, (count or tried) + 1):
            after = _entropy(line[removed:], shares[removed:], cells)
            # The last row removed must matter itself, or trimming any tail far enough would pass.
            if after - before > needed and after - last > needed / 2:
                if removed != count or after - before > best:
                    count, best, blamed = removed, after - before, column
                break
            last = after
    return count, best, blamed


@helper
def _box(line: Floats) -> tuple[float, float]:
    low = high = line[0]
    for value in line:
        low, high = value if value < low else low, value if value > high else high
    return low, high


@helper
def _width(line: Floats) -> float:
    low, high = _box(line)
    return high - low


@helper
def _entropy(line: Floats, weights: Floats, cells: Floats) -> float:
    """A row is shared between the two nearest cells, so that the entropy does not jump as the box moves."""
    low, high = _box(line)
    if high == low:
        return math.log(_CELLS)  # nothing is crowded
    total = 0.0
    for cell in range(len(cells)):
        cells[cell] = 0
    for i in range(len(line)):
        place = (line[i] - low) / (high - low) * (_CELLS - 1)
        cell = int(place)
        cells[cell] += weights[i] * (cell + 1 - place)
        cells[cell + 1] += weights[i] * (place - cell)
        total += weights[i]
    entropy = 0.0
    for weight in cells:
        if weight > 0:
            entropy -= weight / total * math.log(weight / total)
    return entropy

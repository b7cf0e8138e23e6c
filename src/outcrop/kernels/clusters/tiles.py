"""Measuring a tile of rows against centres."""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.kernels.compiled import helper, step
from outcrop.kernels.neighbours.lanes import (
    LANES,
    absolute,
    full_like,
    greatest,
    load,
    prefetch,
    spread,
    store,
)
from outcrop.kernels.neighbours.lanes import least as lesser

TILE = 256  # rows handled together: their columns stay in the first-level cache
LINE = TILE + LANES  # places for them. Lines a power of two apart would evict one another
STRIDE = LINE // LANES


class Cloud(NamedTuple):
    """Rows to cluster. Centres have a line each, and no blanks."""

    points: Floats
    """A line for each column."""
    weights: Floats
    is_category: Bools
    is_plain: Bools
    """Which columns are numbers without blanks."""
    slots: Ints
    """Where each column starts in a cluster's tally, and last where the cluster's weight is. A number has
    its sum and the weight of its blanks there, and a category the weight of each level."""
    is_euclidean: bool


@step
def group_at(cloud: Cloud, groups: int, row: int, stop: int) -> tuple[int, int]:
    """A row's group, and the row that ends it, or `stop` if that is sooner."""
    size = len(cloud.weights) // groups
    return row // size, min((row // size + 1) * size, stop)


@helper
def load_tile(cloud: Cloud, start: int, count: int, tile: Floats) -> None:
    for column in range(len(tile)):
        line = cloud.points[column, start : start + count]
        for i in range(count):
            tile[column, i] = line[i]


@step
def is_all_plain(cloud: Cloud) -> bool:
    is_plain = cloud.is_euclidean
    for column in range(len(cloud.points)):
        is_plain &= cloud.is_plain[column]
    return is_plain


@helper
def measure(cloud: Cloud, tile: Floats, count: int, ahead: int, centres: Floats, gaps: Floats) -> None:
    """The places just past `count` get nonsense. Meanwhile the rows from `ahead` are fetched from memory."""
    width, is_plain = len(tile), is_all_plain(cloud)
    for block in range(-(-count // LANES)):
        for one in range(0, len(centres), 2 if is_plain else 1):
            if is_plain:
                _measure_plainly(cloud, tile, block, ahead, centres, one, gaps)
                continue
            total = zero = full_like(load(tile, 0), 0.0)
            for column in range(width):
                part = absolute(load(tile, column * STRIDE + block) - spread(centres, one * width + column))
                cap = full_like(zero, 1.0 if cloud.is_category[column] else np.inf)
                part = lesser(greatest(part, zero), cap)
                total = total + (part * part if cloud.is_euclidean else part)
            store(gaps, one * STRIDE + block, total)


@step
def _measure_plainly(
    cloud: Cloud, tile: Floats, block: int, ahead: int, centres: Floats, one: int, gaps: Floats
) -> None:
    """To a centre and the next, whose sums just fill the registers."""
    width, other = len(tile), min(one + 1, len(centres) - 1)
    first = second = full_like(load(tile, 0), 0.0)
    coming = ahead + block * LANES + (one & 2) * 4
    for column in range(width):
        prefetch(cloud.points, column * len(cloud.weights) + coming)
        cells = load(tile, column * STRIDE + block)
        a, b = cells - spread(centres, one * width + column), cells - spread(centres, other * width + column)
        first, second = first + a * a, second + b * b
    store(gaps, one * STRIDE + block, first)
    store(gaps, other * STRIDE + block, second)


@step
def entry(value: float, is_category: bool) -> tuple[int, float]:
    """Where in its column's part of a tally a cell goes, and what it adds there."""
    if value != value:
        return (0, 0.0) if is_category else (1, 1.0)
    return (int(value), 1.0) if is_category else (0, value)

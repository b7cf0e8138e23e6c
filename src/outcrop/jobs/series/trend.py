"""The slow level of a series, and the lasting steps in it."""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.robust import block_medians, clipped, median, quantile, spread, trend_knots

_REACH = 8  # blocks on each side of a point that set its level
_BLOCKS = 64
_LONGEST_BLOCK = 512


class Step(NamedTuple):
    at: int
    """The first point at the new level."""
    size: float
    strength: float
    """Above 1: the size over the least that would count."""


def block_size(count: int) -> int:
    return min(max(count // _BLOCKS, 1), _LONGEST_BLOCK)


def fit_trend(values: Floats, ticks: Ints, size: int) -> Floats:
    """A running median of blocks, which a stretch of up to `_REACH` blocks does not move."""
    times, levels, slope = trend_knots(values, ticks, size, _REACH)
    # The slope is not carried out to a stray time that lies far from all the others.
    near = np.minimum(np.maximum(ticks, times[0] - 4 * size), times[-1] + 4 * size)
    return np.interp(ticks, times, levels) + slope * near


def find_steps(values: Floats, ticks: Ints, size: int) -> list[Step]:
    """Where the level jumps, and stays for longer than the trend can ignore."""
    _, levels, slope = trend_knots(values, ticks, size, _REACH)
    level = values - slope * ticks
    blocks = block_medians(level, size)
    if len(blocks) < 2 * _REACH:
        return []
    jumps = np.abs(levels[3:-1] - levels[1:-3])
    wander = quantile(np.abs(blocks[2:] - blocks[:-2]), 0.75) / 1.15
    least = max(5 * wander, spread(np.diff(level)), 1e-9 * float(jumps.max()))
    steps = []
    while jumps[block := int(jumps.argmax())] > least / 2:
        jumps[max(block - 3, 0) : block + 4] = 0
        if not 0 < block < len(blocks) - 3:  # one side has no level to measure
            continue
        before, after = median(blocks[max(block - 3, 0) : block]), median(blocks[block + 3 : block + 6])
        start, half = max(block - 2, 0) * size, (after - before) / 2
        # On a steep part of a curve, the blocks around rise as fast.
        climb = median(np.abs(np.diff(blocks[max(block - _REACH, 0) : block + _REACH])))
        if abs(2 * half) > max(least, 12 * climb):
            sides = clipped((level[start : (block + 5) * size] - before - half) / half, 1.0)
            steps.append(Step(start + int(sides.cumsum().argmin()) + 1, 2 * half, abs(2 * half) / least))
    return [step for step in steps if step.at < len(values)]

"""Putting a stream's columns on one footing, quickly enough to do it again whenever they drift."""

import math

import numpy as np

from outcrop.arrays import Bools, Floats, Singles
from outcrop.kernels.compiled import helper, kernel

_KNEE = 2.0
_FARTHEST = 1e30  # its place, squared, still fits single precision


@helper
def _squash(deviation: float) -> float:
    """A line near 0 and a square root beyond the knee, so that one far value does not outweigh a row."""
    deviation = _FARTHEST if deviation > _FARTHEST else -_FARTHEST if deviation < -_FARTHEST else deviation
    return deviation / math.sqrt(math.sqrt(1 + (deviation / _KNEE) ** 2))


@kernel
def place(values: Floats, centres: Floats, scales: Floats, gains: Floats, is_category: Bools) -> Singles:
    """`values` has a line for each row. A level keeps its code, and a blank number stays NaN."""
    places = np.empty(values.shape, np.float32)
    for i in range(len(values)):
        for j in range(len(centres)):
            number = gains[j] * _squash((values[i, j] - centres[j]) / scales[j])
            places[i, j] = values[i, j] if is_category[j] else number
    return places


@kernel
def summarise(ordered: Floats, tilt: float) -> Floats:
    """Lines of the medians, scales and kurtoses of sorted columns, whose blanks come last.

    A scale is the winsorised mean deviation: of all values at `tilt` 0, and of those that differ from the
    median at 1. It is 0 for a constant column. The kurtosis is that of the differing values' places.
    """
    summary = np.empty((3, len(ordered)))
    for j in range(len(ordered)):
        count = ordered.shape[1]
        while count and math.isnan(ordered[j, count - 1]):
            count -= 1
        line = ordered[j, :count]
        centre = line[count // 2] if count else 0.0
        scale, differing = _mean_deviation(line, centre)
        scale *= (count / max(differing, 1)) ** tilt
        second = fourth = 0.0
        for value in line:
            square = _squash((value - centre) / scale) ** 2 if value != centre else 0.0
            second, fourth = second + square, fourth + square * square
        summary[0, j], summary[1, j] = centre, scale
        summary[2, j] = differing * fourth / second**2 if second > 0 else 1.0
    return summary


@helper
def _mean_deviation(line: Floats, centre: float) -> tuple[float, int]:
    differing = 0
    for value in line:
        differing += value != centre
    if differing == 0:
        return 0.0, 0
    low, high = 0, len(line) - 1
    for _ in range(min(1 + differing // 100, differing - 1)):
        if centre - line[low] > line[high] - centre:
            low += 1
        else:
            high -= 1
    limit, total = max(centre - line[low], line[high] - centre), 0.0
    for value in line:
        total += min(abs(value - centre), limit)
    return total / len(line), differing

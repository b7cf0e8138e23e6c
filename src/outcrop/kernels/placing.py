"""Putting a stream's columns on one footing, quickly enough to do it again whenever they drift."""

import math

import numpy as np

from outcrop.arrays import Bools, Floats, Singles
from outcrop.kernels.compiled import helper, kernel

_FARTHEST = 1e18  # its square fits single precision


@helper
def _squash(deviation: float) -> np.float32:
    """A line near 0 and a square root beyond 2, so that one far value does not outweigh a row."""
    z = np.float32(
        _FARTHEST if deviation > _FARTHEST else -_FARTHEST if deviation < -_FARTHEST else deviation
    )
    return z / np.sqrt(np.sqrt(np.float32(1) + z * z * np.float32(0.25)))


@kernel
def place(values: Floats, centres: Floats, scales: Floats, gains: Floats, is_category: Bools) -> Singles:
    """`values` has a line for each row. A level keeps its code, and a blank number stays NaN."""
    places, deviations = np.empty(values.shape, np.float32), np.empty(values.shape)
    for i in range(len(values)):
        for j in range(len(centres)):
            deviations[i, j] = (values[i, j] - centres[j]) / scales[j]
    # One long loop, which runs in vectors however few the columns are.
    flat, flat_deviations = places.reshape(places.size), deviations.reshape(places.size)
    for cell in range(len(flat)):
        flat[cell] = _squash(flat_deviations[cell])
    for i in range(len(values)):
        for j in range(len(centres)):
            places[i, j] = values[i, j] if is_category[j] else gains[j] * places[i, j]
    return places


@kernel
def summarise(ordered: Floats, tilt: float) -> Floats:
    """Lines of the medians, scales and kurtoses of sorted columns, whose blanks come last.

    A scale is the winsorised mean deviation: of all values at `tilt` 0, and of those that differ from the
    median at 1. It is 0 for a constant column. The kurtosis is that of the differing values' places.
    """
    summary, places = np.empty((3, len(ordered))), np.empty(ordered.shape[1], np.float32)
    for j in range(len(ordered)):
        count = ordered.shape[1]
        while count and math.isnan(ordered[j, count - 1]):
            count -= 1
        line = ordered[j, :count]
        centre = line[count // 2] if count else 0.0
        scale, differing = _mean_deviation(line, centre)
        scale *= (count / max(differing, 1)) ** tilt
        for i in range(count):
            places[i] = _squash((line[i] - centre) / (scale or 1.0))
        second = fourth = 0.0
        for i in range(count):
            square = float(places[i]) * float(places[i])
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

"""Putting a stream's columns on one footing, quickly enough to do it again whenever they drift."""

import math

import numpy as np

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.kernels.compiled import helper, kernel, summing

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
    """From a line for each row to a line for each column. A level keeps its code, and a blank stays NaN."""
    places, line = np.empty((len(centres), len(values)), np.float32), np.empty(len(values))
    for j in range(len(centres)):
        centre, scale, gain, is_level = centres[j], scales[j], np.float32(gains[j]), is_category[j]
        differing = 0
        for i in range(len(line)):
            line[i] = values[i, j]
        for i in range(len(line)):
            places[j, i] = line[i] if is_level else 0
            differing += line[i] != centre
        for i in range(len(line) if differing and not is_level else 0):
            places[j, i] = gain * _squash((line[i] - centre) / scale)
    return places


@kernel
def copy_columns(numbers: Floats, positions: Ints, values: Floats, largest: float) -> bool:
    """Put the columns of `numbers` at `positions` in `values`, and tell whether any is beyond ±`largest`."""
    beyond = 0
    for i in range(len(values)):
        for j in range(len(positions)):
            values[i, np.uint64(positions[j])] = numbers[i, j]
            beyond += abs(numbers[i, j]) > largest
    return beyond > 0


@kernel
def summarise(ordered: Floats, tilt: float) -> Floats:
    """Lines of the medians, scales and kurtoses of sorted columns, whose blanks come last.

    A scale is the winsorised mean deviation: of all values at `tilt` 0, and of those that differ from the
    median at 1. A constant has only its own size to go by. The kurtosis is of the differing values' places.
    """
    summary = np.empty((3, len(ordered)))
    for j in range(len(ordered)):
        line = _filled(ordered[j])
        centre = line[len(line) // 2] if len(line) else 0.0
        scale, differing = _mean_deviation(line, centre)
        scale = scale * (len(line) / max(differing, 1)) ** tilt or abs(centre) or 1.0
        second, fourth = _moments(line, centre, scale) if differing else (0.0, 0.0)
        summary[0, j], summary[1, j] = centre, scale
        summary[2, j] = differing * fourth / second**2 if second > 0 else 1.0
    return summary


@kernel
def landmarks(ordered: Floats, centres: Floats, share: float) -> Floats:
    """Values in each sorted column, a line for each: the ends, the quantiles `share` and five times as far in
    from them, the 5th and 95th percentiles, and the centre plus the least step between percentiles."""
    marks = np.empty((9, len(ordered)))
    for j in range(len(ordered)):
        last = max(len(_filled(ordered[j])) - 1, 0)
        for i, inward in enumerate((0.0, share, 5 * share, 0.05)):
            rank = round(inward * last)
            marks[2 * i, j], marks[2 * i + 1, j] = ordered[j, rank], ordered[j, last - rank]
        grain, stride = np.inf, ordered.shape[1] // 100 + 1
        for i in range(stride, last + 1, stride):
            gap = ordered[j, i] - ordered[j, i - stride]
            grain = gap if 0 < gap < grain else grain
        marks[8, j] = centres[j] + (grain if grain < np.inf else 0)
    return marks


@kernel
def fences(marks: Singles, gains: Floats, is_category: Bools) -> tuple[Floats, float]:
    """From the places of `landmarks`: what `strangeness.stretch` takes, and the longest ordinary step.

    A fence stands at the near quantile, and its width is the way on to the far one. Among ties that can be
    nothing, and the next value would be endlessly far.
    """
    lines, longest = np.empty((4, len(marks))), 0.0
    for j in range(len(marks)):
        lowest, highest, far_low, far_high, low, high, _, _, step = marks[j]
        if is_category[j] or math.isnan(low):
            low = high = np.float32(np.nan)
            step = np.float32(0)
        elif far_low == low and far_high == high:
            step = max(far_low - lowest, highest - far_high) / np.float32(2)
        least, longest = max(step, 0.4 * gains[j]), max(longest, step)
        lines[0, j], lines[1, j] = low, max(low - far_low, least)
        lines[2, j], lines[3, j] = high, max(far_high - high, least)
    return lines, longest


@helper
def _filled(line: Floats) -> Floats:
    count = len(line)
    while count and math.isnan(line[count - 1]):
        count -= 1
    return line[:count]


@summing
def _moments(line: Floats, centre: float, scale: float) -> tuple[float, float]:
    second = fourth = 0.0
    for i in range(len(line)):
        square = np.float64(_squash((line[i] - centre) / scale)) ** 2
        second, fourth = second + square, fourth + square * square
    return second, fourth


@summing
def _mean_deviation(line: Floats, centre: float) -> tuple[float, int]:
    differing = 0
    for i in range(len(line)):
        differing += line[i] != centre
    if differing == 0:
        return 0.0, 0
    low, high = 0, len(line) - 1
    for _ in range(min(1 + differing // 100, differing - 1)):
        if centre - line[low] > line[high] - centre:
            low += 1
        else:
            high -= 1
    limit, total = max(centre - line[low], line[high] - centre), 0.0
    for i in range(len(line)):
        size = abs(line[i] - centre)
        total += size if size < limit else limit
    return total / len(line), differing

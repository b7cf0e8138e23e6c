"""Each window's distance to the nearest of some others, with every window cut down to eight numbers."""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints, Singles
from outcrop.kernels.compiled import helper, kernel
from outcrop.kernels.robust import median, quantile

PARTS = 8


class Windows(NamedTuple):
    """A window is `means` at its start plus each of `offsets`."""

    means: Floats
    offsets: Ints
    is_centred: bool
    """Whether its own mean is taken off."""
    faint: float
    """If above 0, it is divided by its spread plus this."""


@kernel
def scattered(starts: Ints, stride: int, count: int) -> Ints:
    """`count` starts, one from each equal share of `starts` and what lies between them.

    They fall anywhere, so that one of them lines up with a recurring shape. They are always the same.
    """
    found, state = np.empty(count, np.int64), 1
    for i in range(count):
        state = state * 48_271 % 2_147_483_647
        place = int((i + state / 2_147_483_647) * (len(starts) * stride) / count)
        found[i] = min(starts[place // stride] + place % stride, starts[-1])
    return found


@kernel
def sketches(windows: Windows, starts: Ints) -> Singles:
    """A column for each window."""
    means, offsets, is_centred, faint = windows
    found = np.empty((PARTS, len(starts)), np.float32)
    for i in range(len(starts)):
        level = squares = 0.0
        for part in range(PARTS if is_centred else 0):
            level += means[starts[i] + offsets[part]] / PARTS
        for part in range(PARTS if faint else 0):
            squares += (means[starts[i] + offsets[part]] - level) ** 2
        scale = 1 / (math.sqrt(squares / PARTS) + faint) if faint else 1.0
        for part in range(PARTS):
            found[part, i] = (means[starts[i] + offsets[part]] - level) * scale
    return found


@kernel
def nearest_distances(windows: Windows, starts: Ints, known_starts: Ints, apart: int) -> Floats:
    """From each window to the nearest known one that starts at least `apart` away. Starts are sorted."""
    count, sought, known = len(known_starts), sketches(windows, starts), sketches(windows, known_starts)
    squares, distances = np.empty(count + 1, np.float32), np.empty(len(starts))
    bits = squares.view(np.int32)
    low = high = 0
    for i in range(len(starts)):
        a, b, c, d = sought[0, i], sought[1, i], sought[2, i], sought[3, i]
        e, f, g, h = sought[4, i], sought[5, i], sought[6, i], sought[7, i]
        for k in range(count):
            front = (known[0, k] - a) ** 2 + (known[1, k] - b) ** 2 + (known[2, k] - c) ** 2
            middle = (known[3, k] - d) ** 2 + (known[4, k] - e) ** 2 + (known[5, k] - f) ** 2
            squares[k] = front + middle + ((known[6, k] - g) ** 2 + (known[7, k] - h) ** 2)
        while low < count and known_starts[low] <= starts[i] - apart:
            low += 1
        while high < count and known_starts[high] < starts[i] + apart:
            high += 1
        for k in range(low, high):
            squares[k] = math.inf
        # Positive floats order as their bits do, and a minimum of integers can use vector instructions.
        least = np.int32(0x7F800000)
        for k in range(count):
            least = min(least, bits[k])
        bits[count] = least
        distances[i] = math.sqrt(squares[count])
    return distances


@helper
def _around_oddest(distances: Floats, starts: Ints, stride: int) -> Ints:
    """Starts at and near those of the windows that are furthest from their matches, in order."""
    most, apart = min(len(starts) // 8, 512) + 1, max(stride // 4, 1)
    least = quantile(distances, 1 - most / len(starts))
    found, count = np.empty(most * (stride // apart + 1), np.int64), 0
    for i in range(len(starts)):
        if distances[i] > least:
            for start in range(starts[i] - stride // 2, starts[i] + (stride + 1) // 2, apart):
                if (found[count - 1] if count else -1) < start <= starts[-1] and count < len(found):
                    found[count] = start
                    count += 1
    return found[:count]


@kernel
def match_distances(
    means: Floats,
    starts: Ints,
    width: int,
    is_centred: bool,
    is_scaled: bool,
    draws: int,
    forgives_twins: bool,
) -> Floats:
    """From each window to the nearest of `draws` others that are not close to it in time, or else 0."""
    stride, offsets = max(width // PARTS, 1), np.empty(PARTS, np.int64)
    for part in range(PARTS):
        offsets[part] = part * stride % width
    faint = 0.0
    if is_scaled:
        plain, spreads = sketches(Windows(means, offsets, is_centred, faint), starts), np.empty(len(starts))
        for i in range(len(starts)):
            squares = 0.0
            for part in range(PARTS):
                squares += float(plain[part, i]) ** 2
            spreads[i] = math.sqrt(squares / PARTS)
        faint = 0.3 * median(spreads) + 1e-3
    windows, covered = Windows(means, offsets, is_centred, faint), len(starts) * stride
    apart = max(width, min(covered // 20, 256))
    distances = again = nearest_distances(
        windows, starts, scattered(starts, stride, min(draws, covered)), apart
    )
    if forgives_twins and draws < covered:
        again = nearest_distances(windows, starts, _around_oddest(distances, starts, stride), apart)
    for i in range(len(starts)):
        least = min(distances[i], again[i])
        distances[i] = least if least < math.inf else 0.0
    return distances


@kernel
def at_slots(distances: Floats, starts: Ints, middle: float, count: int) -> Floats:
    """Each window's distance placed `middle` after its start, with straight lines between."""
    found, after = np.empty(count), 1
    for slot in range(count):
        while after < len(starts) - 1 and starts[after] + middle < slot:
            after += 1
        share = (slot - middle - starts[after - 1]) / (starts[after] - starts[after - 1])
        found[slot] = distances[after - 1] + min(max(share, 0.0), 1.0) * (
            distances[after] - distances[after - 1]
        )
    return found

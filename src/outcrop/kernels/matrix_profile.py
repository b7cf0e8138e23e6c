"""The exact matrix profile: each window's z-normalised distance to its nearest other window.

Covariances are updated along diagonals (Zimmerman and others, 2019), a band of them at a time, so that the
inner loop runs over neighbouring memory and has no branch.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop import progress
from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import helper, kernel
from outcrop.kernels.threads import each, thread_count

_BAND = 256
_DIAGONALS_A_TASK = 8 * _BAND
_SAFE_FALL = 1e-3


class Windows(NamedTuple):
    values: Floats
    width: int
    means: Floats
    inverse_norms: Floats
    """NaN for a window that is flat or has a blank, which makes every comparison with it false."""
    half_changes: Floats
    centred_sums: Floats
    restarts: Ints
    """Windows so much fainter than earlier ones that rounding left by those would swamp them."""


def matrix_profile(values: Floats, width: int) -> tuple[Floats, Ints]:
    """Each window's distance and neighbour: infinity and -1 when it has a blank, or no match.

    Windows that start within a quarter of `width` do not count. A flat window is 0 from another flat one,
    and the root of `width` from any other.
    """
    is_blank = np.isnan(values)
    filled = np.where(is_blank, 0.0, values - (0.0 if is_blank.all() else np.nanmedian(values)))
    blanks = np.concatenate([[0], np.cumsum(is_blank)])
    is_whole = blanks[width:] == blanks[:-width]
    means, norms = _moments(filled, width)
    entering, leaving = filled[width:], filled[:-width]
    windows = Windows(
        filled,
        width,
        means,
        1 / np.where(is_whole & (norms > 0), norms, np.nan),
        np.concatenate([[0], (entering - leaving) / 2]),
        np.concatenate([[0], (entering - means[1:]) + (leaving - means[:-1])]),
        _restarts(norms),
    )
    nearest_lag = math.ceil(width / 4) + 1
    neighbours = _best_matches(windows, nearest_lag)
    distances = _distances(windows, neighbours)
    _match_flat(distances, neighbours, is_whole, norms == 0, nearest_lag, width)
    return distances, neighbours


def _best_matches(windows: Windows, nearest_lag: int) -> Ints:
    count = len(windows.means)
    best, neighbours = np.full(count, -2.0), np.full(count, -1)

    def search(lag: int) -> tuple[Floats, Ints]:
        found = best.copy(), neighbours.copy()
        for first in range(lag, min(lag + _DIAGONALS_A_TASK, count), _BAND):
            _sweep(windows, first, *found)
        return found

    # Each round starts from the best so far, so that improvements, which are slow, become rare.
    lags, threads = range(nearest_lag, count, _DIAGONALS_A_TASK), thread_count()
    for done in range(0, len(lags), threads):
        progress.advance("Comparing windows", done * (2 * len(lags) - done), len(lags) ** 2)
        for correlations, matches in each(search, lags[done : done + threads]):
            np.copyto(neighbours, matches, where=correlations > best)
            np.maximum(best, correlations, out=best)
    return neighbours


def _match_flat(
    distances: Floats, neighbours: Ints, is_whole: np.ndarray, is_flat: np.ndarray, lag: int, width: int
) -> None:
    starts = np.arange(len(distances))
    for seekers, matches, distance in (
        (is_flat, ~is_flat, math.sqrt(width)),
        (~is_flat, is_flat, math.sqrt(width)),
        (is_flat, is_flat, 0.0),
    ):
        candidates = np.flatnonzero(matches & is_whole)
        for match in (*candidates[:1], *candidates[-1:]):
            is_nearer = seekers & is_whole & (np.abs(starts - match) >= lag) & (distances > distance)
            distances[is_nearer], neighbours[is_nearer] = distance, match


@kernel
def _moments(values: Floats, width: int) -> tuple[Floats, Floats]:
    """Each window's mean, and its length once that is taken off: exactly 0 when it is flat."""
    count = len(values) - width + 1
    means, norms = np.empty(count), np.empty(count)
    for start in range(count):
        window = values[start : start + width]
        total = squares = 0.0
        for i in range(width):
            total += window[i] - window[0]
        mean = window[0] + total / width
        for i in range(width):
            squares += (window[i] - mean) ** 2
        means[start], norms[start] = mean, math.sqrt(squares)
    return means, norms


@kernel
def _restarts(norms: Floats) -> Ints:
    """Ends with a position that no window has."""
    found, count, largest = np.empty(len(norms) + 1, np.int64), 0, 0.0
    for start in range(len(norms)):
        if 0 < norms[start] < _SAFE_FALL * largest:
            found[count], largest = start, 0.0
            count += 1
        largest = max(largest, norms[start])
    found[count] = len(norms) + _BAND
    return found[: count + 1]


@helper
def _covariance(windows: Windows, one: int, other: int) -> float:
    left, right = windows.values[one:], windows.values[other:]
    total = 0.0
    for i in range(windows.width):
        total += (left[i] - windows.means[one]) * (right[i] - windows.means[other])
    return total


@kernel
def _sweep(windows: Windows, lag: int, best: Floats, neighbours: Ints) -> None:
    """Compare each window with those that start `lag` to `lag + _BAND` later."""
    count, restarts = len(best), windows.restarts
    changes, sums, inverses = windows.half_changes, windows.centred_sums, windows.inverse_norms
    covariances = np.empty(_BAND)
    next_row = next_column = 0
    for row in range(count - lag):
        first = row + lag
        size = min(_BAND, count - first)
        change, total, inverse, to_beat = changes[row], sums[row], inverses[row], best[row]
        their_changes, their_sums = changes[first:], sums[first:]
        their_inverses, their_best = inverses[first:], best[first:]
        improves = False
        for k in range(size):
            covariance = covariances[k] + (change * their_sums[k] + total * their_changes[k])
            covariances[k] = covariance
            correlation = covariance * inverse * their_inverses[k]
            improves |= correlation > (to_beat if to_beat < their_best[k] else their_best[k])

        if row == 0 or row == restarts[next_row]:
            next_row += row > 0
            for k in range(size):
                covariances[k] = _covariance(windows, row, first + k)
            improves = True
        while restarts[next_column] < first:
            next_column += 1
        pending = next_column
        while restarts[pending] < first + size:
            covariances[restarts[pending] - first] = _covariance(windows, row, restarts[pending])
            pending += 1
            improves = True

        if improves:
            for k in range(size):
                correlation = covariances[k] * inverse * their_inverses[k]
                if correlation > their_best[k]:
                    their_best[k], neighbours[first + k] = correlation, row
                if correlation > to_beat:
                    to_beat, neighbours[row] = correlation, first + k
            best[row] = to_beat


@kernel
def _distances(windows: Windows, neighbours: Ints) -> Floats:
    """Taken directly, since a correlation near 1 has lost the digits of a small distance."""
    values, means, inverses = windows.values, windows.means, windows.inverse_norms
    distances = np.empty(len(neighbours))
    for one in range(len(neighbours)):
        other, squares = neighbours[one], 0.0
        for i in range(windows.width if other >= 0 else 0):
            mine = (values[one + i] - means[one]) * inverses[one]
            squares += (mine - (values[other + i] - means[other]) * inverses[other]) ** 2
        distances[one] = math.sqrt(windows.width * squares) if other >= 0 else math.inf
    return distances

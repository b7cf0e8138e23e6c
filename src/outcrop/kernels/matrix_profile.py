"""The exact matrix profile: each window's z-normalised distance to its nearest other window.

Covariances are updated along diagonals (Zimmerman and others, 2019), two bands of them at a time, so that the
inner loop runs over neighbouring memory and has no branch.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop import progress
from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import aligned, fused, kernel, lean_kernel, step, summing
from outcrop.kernels.threads import each, thread_count

_BAND = 256
_DIAGONALS_A_TASK = 8 * _BAND
_SAFE_FALL = 1e-3


class Windows(NamedTuple):
    values: Floats
    width: int
    means: Floats
    inverse_norms: Floats
    """NaN for a window that is flat or has a blank, so that it is never a better match."""
    half_changes: Floats
    centred_sums: Floats
    next_restarts: Ints
    """From each window on, the first whose covariances are taken afresh.

    It is so much fainter than earlier ones that the rounding left by those would swamp it.
    """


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
        _next_restarts(norms),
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
        _search(windows, lag, aligned(2, _BAND, np.float64).reshape(-1), *found)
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
def _next_restarts(norms: Floats) -> Ints:
    count, largest = len(norms), 0.0
    found = np.empty(count + 1, np.int64)
    for start in range(count):
        is_restart = start == 0 or 0 < norms[start] < _SAFE_FALL * largest
        found[start] = start if is_restart else count
        largest = norms[start] if is_restart else max(largest, norms[start])
    found[count] = count
    for start in range(count - 1, -1, -1):
        found[start] = min(found[start], found[start + 1])
    return found


@summing
def _covariance(values: Floats, means: Floats, width: int, one: int, other: int) -> float:
    left, right = values[one:], values[other:]
    total = 0.0
    for i in range(width):
        total += (left[i] - means[one]) * (right[i] - means[other])
    return total


@step
def _settle(
    windows: Windows, row: int, first: int, covariances: Floats, best: Floats, neighbours: Ints
) -> None:
    """Record the matches of `row` with the windows from `first` on."""
    inverse, to_beat = windows.inverse_norms[row], best[row]
    their_inverses, their_best = windows.inverse_norms[first:], best[first:]
    for k in range(len(covariances)):
        correlation = covariances[k] * inverse * their_inverses[k]
        if correlation > their_best[k]:
            their_best[k], neighbours[first + k] = correlation, row
        if correlation > to_beat:
            to_beat, neighbours[row] = correlation, first + k
    best[row] = to_beat


@step
def _advance(
    windows: Windows, rows: tuple[int, int], first: int, bands: Floats, best: Floats
) -> tuple[bool, bool]:
    """Move both bands on by one window, and say of each whether it may hold a better match."""
    changes, sums, inverses = windows.half_changes, windows.centred_sums, windows.inverse_norms
    their_changes, their_sums = changes[first:], sums[first:]
    their_inverses, their_best = inverses[first:], best[first:]
    a, b = rows
    change_a, sum_a, inverse_a, best_a = changes[a], sums[a], inverses[a], best[a]
    change_b, sum_b, inverse_b, best_b = changes[b], sums[b], inverses[b], best[b]
    signs_a = signs_b = np.int64(0)
    for k in range(min(_BAND, len(their_best))):
        change, total, inverse, theirs = their_changes[k], their_sums[k], their_inverses[k], their_best[k]
        one = bands[k] = bands[k] + change_a * total + sum_a * change
        two = bands[_BAND + k] = bands[_BAND + k] + change_b * total + sum_b * change
        lead_a = (best_a if best_a < theirs else theirs) - one * inverse * inverse_a
        lead_b = (best_b if best_b < theirs else theirs) - two * inverse * inverse_b
        # Gathering sign bits takes fewer instructions than comparing.
        signs_a |= np.float64(lead_a).view(np.int64)
        signs_b |= np.float64(lead_b).view(np.int64)
    return bool(signs_a < 0), bool(signs_b < 0)


@fused
def _sweep(windows: Windows, lag: int, bands: Floats, best: Floats, neighbours: Ints) -> None:
    """Compare each window with those that start `lag` to `lag + 2 * _BAND` later.

    The second band runs `_BAND` rows behind the first, so that both read the same later windows.
    """
    values, means, width, restarts = windows.values, windows.means, windows.width, windows.next_restarts
    for first in range(lag, len(best)):
        size, leading = min(_BAND, len(best) - first), first - lag
        improves = _advance(windows, (leading, max(leading - _BAND, 0)), first, bands, best)
        for band in range(1 + (leading >= _BAND)):
            row = leading - band * _BAND
            if improves[band] or restarts[row] == row or restarts[first] < first + size:
                covariances = bands[band * _BAND : band * _BAND + size]
                other = first if restarts[row] == row else restarts[first]
                while other < first + size:
                    covariances[other - first] = _covariance(values, means, width, row, other)
                    other = other + 1 if restarts[row] == row else restarts[other + 1]
                _settle(windows, row, first, covariances, best, neighbours)


@lean_kernel
def _search(windows: Windows, lag: int, bands: Floats, best: Floats, neighbours: Ints) -> None:
    for k in range(len(bands)):
        bands[k] = 0
    for first in range(lag, min(lag + _DIAGONALS_A_TASK, len(best)), 2 * _BAND):
        _sweep(windows, first, bands, best, neighbours)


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

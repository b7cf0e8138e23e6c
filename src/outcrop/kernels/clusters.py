"""k-means and fuzzy c-means over numbers, levels and blanks.

Both measure a tile of rows against every centre, and add the rows to a tally from which the next centres
follow. A *gap* is what a row's filled columns add up to: the square of its distance if Euclidean.

The rows may be those of several groups of one size, one after another. In the kernels that Python calls,
centres and tallies have a first axis for these groups.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.kernels.compiled import fused, helper, kernel, summing

_TILE = 256  # rows handled together: their columns stay in the first-level cache
_ROUNDER = 1.5 * 2.0**52  # adding it leaves a whole number in a float's lowest bits
_ONE, _ROOT_HALF = (int(np.float64(each).view(np.int64)) for each in (1.0, math.sqrt(0.5)))
_LOG2_SERIES = tuple(2 / math.log(2) / odd for odd in range(15, 0, -2))
_EXP2_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(10, -1, -1))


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


@helper
def _load(cloud: Cloud, start: int, count: int, tile: Floats) -> None:
    for column in range(len(tile)):
        line = cloud.points[column, start : start + count]
        for i in range(count):
            tile[column, i] = line[i]


@summing
def _measure(cloud: Cloud, tile: Floats, count: int, centres: Floats, gaps: Floats) -> None:
    for cluster in range(len(centres)):
        for i in range(count):
            gaps[cluster, i] = 0.0
        for column in range(len(tile)):
            value = centres[cluster, column]
            if cloud.is_plain[column] and cloud.is_euclidean:
                for i in range(count):
                    gaps[cluster, i] += (tile[column, i] - value) * (tile[column, i] - value)
            else:
                cap, is_euclidean = 1.0 if cloud.is_category[column] else np.inf, cloud.is_euclidean
                for i in range(count):
                    part = abs(tile[column, i] - value)
                    part = part if part > 0 else 0.0
                    part = part if part < cap else cap
                    gaps[cluster, i] += part * part if is_euclidean else part


@helper
def _two_least(gaps: Floats, count: int, labels: Ints, least: Floats, second: Floats) -> None:
    for i in range(count):
        labels[i], least[i], second[i] = 0, gaps[0, i], np.inf
    for cluster in range(1, len(gaps)):
        for i in range(count):
            gap, best = gaps[cluster, i], least[i]
            second[i] = min(second[i], max(gap, best))
            labels[i] = cluster if gap < best else labels[i]
            least[i] = min(gap, best)


@helper
def _spans(cloud: Cloud, groups: int, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """Each group that has rows from `start` to `stop`, with where those start and stop."""
    size = len(cloud.weights) // groups
    for group in range(start // size, (stop - 1) // size + 1):
        yield group, max(start, group * size), min(stop, (group + 1) * size)


@kernel
def nearest(
    cloud: Cloud,
    centres: Floats,
    counts: Ints,
    start: int,
    stop: int,
    labels: Ints,
    least: Floats,
    second: Floats,
) -> None:
    """Each row's nearest among the first `counts` centres, its gap to it, and its gap to the next."""
    for group, first, last in _spans(cloud, len(centres), start, stop):
        _nearest(cloud, centres[group, : counts[group]], first, last, labels, least, second)


@helper
def _nearest(
    cloud: Cloud, centres: Floats, start: int, stop: int, labels: Ints, least: Floats, second: Floats
) -> None:
    tile, gaps = np.empty((len(cloud.points), _TILE)), np.empty((len(centres), _TILE))
    for first in range(start, stop, _TILE):
        count = min(_TILE, stop - first)
        _load(cloud, first, count, tile)
        _measure(cloud, tile, count, centres, gaps)
        _two_least(gaps, count, labels[first:], least[first:], second[first:])


@kernel
def recentre(cloud: Cloud, tally: Floats, centres: Floats, drift: Floats) -> None:
    """Move the centres to their tallies' means and modes.

    `drift` becomes the most that this can have cut, for a row of each cluster, the lead of its own centre.
    """
    for group in range(len(centres)):
        _recentre(cloud, tally[group], centres[group], drift[group])


@helper
def _recentre(cloud: Cloud, tally: Floats, centres: Floats, drift: Floats) -> None:
    farthest = 0.0
    for cluster in range(len(centres)):
        moved, weight = 0.0, tally[cluster, -1]
        for column in range(centres.shape[1]):
            slot, old = cloud.slots[column], centres[cluster, column]
            new = old
            if cloud.is_category[column]:
                most = 1e-9 * abs(weight)
                for level in range(cloud.slots[column + 1] - slot):
                    if tally[cluster, slot + level] > most:
                        new, most = float(level), tally[cluster, slot + level]
            elif weight > 0 and weight - tally[cluster, slot + 1] > 1e-9 * weight:
                new = tally[cluster, slot] / (weight - tally[cluster, slot + 1])
            step = min(abs(new - old), 1.0 if cloud.is_category[column] else np.inf)
            moved += step * step if cloud.is_euclidean else step
            centres[cluster, column] = new
        drift[cluster] = math.sqrt(moved) if cloud.is_euclidean else moved
        farthest = max(farthest, drift[cluster])
    for cluster in range(len(centres)):
        drift[cluster] += farthest


@kernel
def reassign(
    cloud: Cloud,
    centres: Floats,
    drift: Floats,
    start: int,
    stop: int,
    labels: Ints,
    leads: Floats,
    tally: Floats,
) -> Ints:
    """Give rows to their nearest centres, enter the moves in `tally`, and count those of each group.

    `leads` bounds how much nearer a row's own centre is than any other, so most rows need no measuring
    (Hamerly, 2010). A row starts with the label -1 and no lead.
    """
    moves = np.zeros(len(centres), np.int64)
    for group, first, last in _spans(cloud, len(centres), start, stop):
        moves[group] = _reassign(
            cloud, centres[group], drift[group], first, last, labels, leads, tally[group]
        )
    return moves


@helper
def _reassign(
    cloud: Cloud,
    centres: Floats,
    drift: Floats,
    start: int,
    stop: int,
    labels: Ints,
    leads: Floats,
    tally: Floats,
) -> int:
    points = cloud.points
    tile, gaps = np.empty((len(points), _TILE)), np.empty((len(centres), _TILE))
    rows, found = np.empty(_TILE, np.int64), np.empty(_TILE, np.int64)
    least, second = np.empty(_TILE), np.empty(_TILE)
    moves, row = 0, start
    while row < stop:
        count = int(np.int64(0))
        while row < stop and count < _TILE:
            leads[row] -= drift[labels[row]]
            rows[count] = row
            count += leads[row] <= 0
            row += 1
        for column in range(len(points)):
            for i in range(count):
                tile[column, i] = points[column, np.uint64(rows[i])]
        _measure(cloud, tile, count, centres, gaps)
        _two_least(gaps, count, found, least, second)
        if cloud.is_euclidean:
            for i in range(count):
                least[i], second[i] = math.sqrt(least[i]), math.sqrt(second[i])
        movers = 0
        for i in range(count):
            leads[rows[i]] = second[i] - least[i]
            rows[movers], found[movers] = rows[i], found[i]
            movers += found[i] != labels[rows[i]]
        _move(cloud, rows[:movers], found, labels, tally)
        moves += movers
    return moves


@helper
def _move(cloud: Cloud, rows: Ints, targets: Ints, labels: Ints, tally: Floats) -> None:
    points, weights, slots, is_category = cloud.points, cloud.weights, cloud.slots, cloud.is_category
    for i, row in enumerate(rows):
        for cluster, weight in ((labels[row], -weights[row]), (targets[i], weights[row])):
            if cluster >= 0:
                tally[cluster, -1] += weight
                for column in range(len(points)):
                    slot, share = _entry(points[column, row], is_category[column])
                    tally[cluster, slots[column] + slot] += weight * share
        labels[row] = targets[i]


@helper
def _entry(value: float, is_category: bool) -> tuple[int, float]:
    """Where in its column's part of a tally a cell goes, and what it adds there."""
    if value != value:
        return (0, 0.0) if is_category else (1, 1.0)
    return (int(value), 1.0) if is_category else (0, value)


@helper
def _draw(chances: Floats, uniform: float) -> int:
    left = 0.0
    for chance in chances:
        left += chance * uniform
    for row in range(len(chances)):
        left -= chances[row]
        if left < 0:
            return row
    return 0


@kernel
def k_means(cloud: Cloud, typical: Floats, uniforms: Floats, most_steps: int, centres: Floats) -> Floats:
    """One start: seed `centres` by greedy k-means++, iterate, and return each group's sum of weighted gaps.

    `uniforms` has a line for each centre, with a number for each candidate to try.
    """
    costs, size = np.empty(len(centres)), len(cloud.weights) // len(centres)
    points = np.empty((len(cloud.points), size))
    for group in range(len(centres)):
        _load(cloud, group * size, size, points)
        weights = cloud.weights[group * size : (group + 1) * size]
        own = Cloud(points, weights, cloud.is_category, cloud.is_plain, cloud.slots, cloud.is_euclidean)
        costs[group] = _k_means(own, typical[group], uniforms, most_steps, centres[group])
    return costs


@helper
def _k_means(cloud: Cloud, typical: Floats, uniforms: Floats, most_steps: int, centres: Floats) -> float:
    width, count = cloud.points.shape
    labels, leads = np.empty(count, np.int64), np.empty(count)
    closest, chances, gaps, spare = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    candidate, zero = np.empty((1, width)), int(np.int64(0))
    for row in range(count):
        closest[row], chances[row] = np.inf, cloud.weights[row]
    for cluster in range(len(centres)):
        best = np.inf
        for uniform in uniforms[cluster]:
            drawn = _draw(chances, uniform)
            for column in range(width):
                value = cloud.points[column, drawn]
                candidate[0, column] = value if value == value else typical[column]
            _nearest(cloud, candidate, zero, count, labels, gaps, spare)
            cost = 0.0
            for row in range(count):
                gaps[row] = min(closest[row], gaps[row] if cloud.is_euclidean else gaps[row] * gaps[row])
                cost += cloud.weights[row] * gaps[row]
            if cost < best:
                best, gaps, leads = cost, leads, gaps
                for column in range(width):
                    centres[cluster, column] = candidate[0, column]
        for row in range(count):
            closest[row], chances[row] = leads[row], cloud.weights[row] * leads[row]

    tally, drift = np.zeros((len(centres), cloud.slots[-1] + 1)), np.zeros(len(centres))
    for row in range(count):
        labels[row], leads[row] = -1, 0.0
    for _ in range(most_steps):
        if not _reassign(cloud, centres, drift, zero, count, labels, leads, tally):
            break
        _recentre(cloud, tally, centres, drift)
    _nearest(cloud, centres, zero, count, labels, gaps, spare)
    cost = 0.0
    for row in range(count):
        cost += cloud.weights[row] * gaps[row]
    return cost


@fused
def _raise(bases: Floats, exponent: float, count: int, out: Floats) -> None:
    """Powers, to 1e-12, where they are at most 1. Unlike calls of `pow`, these series run as vectors."""
    for i in range(count):
        bits = np.float64(bases[i]).view(np.int64) + (_ONE - _ROOT_HALF)
        twos = np.int64((bits >> 52) | 0x4330000000000000).view(np.float64) - (2.0**52 + 1023)
        fraction = np.int64((bits & (2**52 - 1)) + _ROOT_HALF).view(np.float64)
        ratio, series = (fraction - 1) / (fraction + 1), 0.0
        for term in _LOG2_SERIES:
            series = series * (ratio * ratio) + term
        out[i] = exponent * (twos + ratio * series) if bases[i] > 0 else -np.inf
    for i in range(count):
        shifted = np.float64(out[i] + _ROUNDER)
        rest, series = out[i] - (shifted - _ROUNDER), 0.0
        for term in _EXP2_SERIES:
            series = series * rest + term
        power = series * np.int64((shifted.view(np.int64) << 52) + _ONE).view(np.float64)
        out[i] = power if out[i] > -900 else 0.0


@helper
def _share(
    cloud: Cloud, tile: Floats, count: int, centres: Floats, m: float, ratios: Floats, shares: Floats
) -> None:
    """Memberships, as `shares` of their sum, which is the last line of `shares`.

    They come from `ratios` of the least squared distance to each, which are at most 1: nothing overflows.
    """
    _measure(cloud, tile, count, centres, ratios)
    clusters, is_euclidean = len(centres), cloud.is_euclidean
    least = shares[clusters]
    for i in range(count):
        least[i] = ratios[0, i]
    for cluster in range(1, clusters):
        for i in range(count):
            least[i] = min(least[i], ratios[cluster, i])
    for cluster in range(clusters):
        line, out = ratios[cluster], shares[cluster]
        for i in range(count):
            ratio = least[i] / line[i]
            ratio = ratio if ratio < 1 else 1.0
            line[i] = out[i] = ratio if is_euclidean else ratio * ratio
        if m != 2:
            _raise(line, 1 / (m - 1), count, out)
    total = least
    for i in range(count):
        total[i] = 0.0
    for cluster in range(clusters):
        out = shares[cluster]
        for i in range(count):
            total[i] += out[i]


@summing
def _add_tile(cloud: Cloud, tile: Floats, count: int, pulls: Floats, tally: Floats) -> None:
    for cluster in range(len(tally)):
        total = 0.0
        for i in range(count):
            total += pulls[cluster, i]
        tally[cluster, -1] += total
        for column in range(len(tile)):
            first, is_category = cloud.slots[column], cloud.is_category[column]
            if cloud.is_plain[column]:
                total = 0.0
                for i in range(count):
                    total += pulls[cluster, i] * tile[column, i]
                tally[cluster, first] += total
            else:
                for i in range(count):
                    slot, share = _entry(tile[column, i], is_category)
                    tally[cluster, first + slot] += pulls[cluster, i] * share


@kernel
def fuzzy_step(
    cloud: Cloud,
    centres: Floats,
    earlier: Floats,
    m: float,
    tolerance: float,
    start: int,
    stop: int,
    is_done: Bools,
    tally: Floats,
) -> Bools:
    """Add rows to `tally` by their memberships to the power m. True where none moved since `earlier`.

    No membership is kept. The earlier ones are worked out again, but only until one is seen to have moved.
    """
    is_settled = np.ones(len(centres), np.bool_)
    for group, first, last in _spans(cloud, len(centres), start, stop):
        if not is_done[group]:
            is_settled[group] = _fuzzy_step(
                cloud, centres[group], earlier[group], m, tolerance, first, last, tally[group]
            )
    return is_settled


@helper
def _fuzzy_step(
    cloud: Cloud,
    centres: Floats,
    earlier: Floats,
    m: float,
    tolerance: float,
    start: int,
    stop: int,
    tally: Floats,
) -> bool:
    clusters = len(centres)
    tile, ratios = np.empty((len(cloud.points), _TILE)), np.empty((clusters, _TILE))
    shares, before = np.empty((clusters + 1, _TILE)), np.empty((clusters + 1, _TILE))
    factors, is_settled = np.empty(_TILE), tolerance > 0
    for first in range(start, stop, _TILE):
        count = min(_TILE, stop - first)
        _load(cloud, first, count, tile)
        if is_settled:
            _share(cloud, tile, count, earlier, m, ratios, before)
        _share(cloud, tile, count, centres, m, ratios, shares)
        totals, weights = shares[clusters], cloud.weights[first:]
        for cluster in range(clusters if is_settled else 0):
            for i in range(count):
                moved = abs(shares[cluster, i] / totals[i] - before[cluster, i] / before[clusters, i])
                is_settled &= moved < tolerance
        # share ** m is share × ratio, so one more power for each row is enough.
        if m == 2:
            for i in range(count):
                factors[i] = 1 / (totals[i] * totals[i])
        else:
            _raise(totals, -m, count, factors)
        for cluster in range(clusters):
            for i in range(count):
                ratios[cluster, i] *= shares[cluster, i] * factors[i] * weights[i]
        _add_tile(cloud, tile, count, ratios, tally)
    return is_settled


@kernel
def memberships(cloud: Cloud, centres: Floats, m: float, start: int, stop: int, out: Floats) -> None:
    """A line of `out` for each cluster."""
    clusters = centres.shape[1]
    tile, ratios = np.empty((len(cloud.points), _TILE)), np.empty((clusters, _TILE))
    shares = np.empty((clusters + 1, _TILE))
    for group, low, high in _spans(cloud, len(centres), start, stop):
        for first in range(low, high, _TILE):
            count = min(_TILE, high - first)
            _load(cloud, first, count, tile)
            _share(cloud, tile, count, centres[group], m, ratios, shares)
            for cluster in range(clusters):
                for i in range(count):
                    out[cluster, first + i] = shares[cluster, i] / shares[clusters, i]

"""Nearest centres, and k-means."""

import math

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.clusters.tiles import (
    LINE,
    STRIDE,
    TILE,
    Cloud,
    entry,
    is_all_plain,
    load_tile,
    measure,
    spans,
)
from outcrop.kernels.compiled import helper, kernel, step
from outcrop.kernels.neighbours.lanes import (
    LANES,
    full_like,
    greatest,
    load,
    prefetch,
    spread,
    store,
    where_below,
)
from outcrop.kernels.neighbours.lanes import least as lesser

_WIDE = 8  # columns from which measuring by products pays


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
    for group, first, last in spans(cloud, len(centres), start, stop):
        _nearest(cloud, centres[group, : counts[group]], first, last, labels, least, second)


@helper
def _nearest(
    cloud: Cloud, centres: Floats, start: int, stop: int, labels: Ints, least: Floats, second: Floats
) -> None:
    tile, gaps = np.empty((len(cloud.points), LINE)), np.empty((len(centres), LINE))
    best = np.empty((3, LINE))
    for first in range(start, stop, TILE):
        count = min(TILE, stop - first)
        load_tile(cloud, first, count, tile)
        measure(cloud, tile, count, first + count, centres, gaps)
        _two_least(gaps, count, best)
        own_labels, own_least, own_second = labels[first:], least[first:], second[first:]
        for i in range(count):
            own_labels[i], own_least[i], own_second[i] = np.int32(best[0, i]), best[1, i], best[2, i]


@helper
def _two_least(gaps: Floats, count: int, best: Floats) -> None:
    """The lines of `best` become each row's nearest centre, its gap to it, and its gap to the next."""
    for block in range(-(-count // LANES)):
        least = load(gaps, block)
        label, second = full_like(least, 0.0), full_like(least, np.inf)
        for cluster in range(1, len(gaps)):
            gap = load(gaps, cluster * STRIDE + block)
            label = where_below(gap, least, full_like(gap, float(cluster)), label)
            least, second = lesser(gap, least), lesser(greatest(gap, least), second)
        store(best, block, label)
        store(best, STRIDE + block, least)
        store(best, 2 * STRIDE + block, second)


@helper
def _two_least_by_products(
    cloud: Cloud,
    tile: Floats,
    count: int,
    ahead: int,
    centres: Floats,
    norms: Floats,
    gaps: Floats,
    best: Floats,
) -> bool:
    """For plain columns, by |x|² + |c|² − 2 x·c, which is half the work. False if rounding may decide."""
    width, zero = len(tile), full_like(load(tile, 0), 0.0)
    for block in range(-(-count // LANES)):
        own = zero
        for column in range(width):
            own = own + load(tile, column * STRIDE + block) * load(tile, column * STRIDE + block)
        store(best, 3 * STRIDE + block, own)
        for one in range(0, len(centres), 2):
            other, first, second = min(one + 1, len(centres) - 1), zero, zero
            for column in range(width):
                prefetch(cloud.points, column * len(cloud.weights) + ahead + block * LANES + (one & 2) * 4)
                cells = load(tile, column * STRIDE + block)
                first = first + cells * spread(centres, one * width + column)
                second = second + cells * spread(centres, other * width + column)
            store(gaps, one * STRIDE + block, own + spread(norms, one) - (first + first))
            store(gaps, other * STRIDE + block, own + spread(norms, other) - (second + second))
    _two_least(gaps, count, best)
    is_clear = True
    for i in range(count):
        best[1, i] = best[1, i] if best[1, i] > 0 else 0.0
        is_clear &= best[2, i] - best[1, i] > 1e-11 * (best[3, i] + best[2, i])
    return is_clear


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
            way = min(abs(new - old), 1.0 if cloud.is_category[column] else np.inf)
            moved += way * way if cloud.is_euclidean else way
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
    for group, first, last in spans(cloud, len(centres), start, stop):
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
    tile, gaps = np.empty((len(points), LINE)), np.empty((len(centres), LINE))
    rows, best, norms = np.empty(TILE, np.int64), np.empty((4, LINE)), np.zeros(len(centres))
    least, second, by_products = best[1], best[2], len(points) >= _WIDE and is_all_plain(cloud)
    for cluster in range(len(centres) if by_products else 0):
        for value in centres[cluster]:
            norms[cluster] += value * value
    moves, row = 0, start
    while row < stop:
        count = int(np.int64(0))
        while row < stop and count < TILE:
            leads[row] -= drift[labels[row]]
            rows[count] = row
            count += leads[row] <= 0
            row += 1
        for column in range(len(points)):
            for i in range(count):
                tile[column, i] = points[column, np.uint64(rows[i])]
        by_products = by_products and _two_least_by_products(
            cloud, tile, count, row, centres, norms, gaps, best
        )
        if not by_products:
            measure(cloud, tile, count, row, centres, gaps)
            _two_least(gaps, count, best)
        if cloud.is_euclidean:
            for i in range(count):
                least[i], second[i] = math.sqrt(least[i]), math.sqrt(second[i])
        for i in range(count):
            leads[rows[i]] = second[i] - least[i]
            if labels[rows[i]] != int(best[0, i]):
                if labels[rows[i]] >= 0:
                    _enter(cloud, tile, i, -cloud.weights[rows[i]], tally[labels[rows[i]]])
                _enter(cloud, tile, i, cloud.weights[rows[i]], tally[int(best[0, i])])
                labels[rows[i]] = int(best[0, i])
                moves += 1
    return moves


@step
def _enter(cloud: Cloud, tile: Floats, place: int, weight: float, tally: Floats) -> None:
    tally[-1] += weight
    for column in range(len(tile)):
        slot, share = entry(tile[column, place], cloud.is_category[column])
        tally[np.uint64(cloud.slots[column] + slot)] += weight * share


@kernel
def k_means(cloud: Cloud, typical: Floats, uniforms: Floats, most_steps: int, centres: Floats) -> Floats:
    """One start: seed `centres` by greedy k-means++, iterate, and return each group's sum of weighted gaps.

    `uniforms` has a line for each centre, with a number for each candidate to try.
    """
    costs, size = np.empty(len(centres)), len(cloud.weights) // len(centres)
    points = np.empty((len(cloud.points), size))
    for group in range(len(centres)):
        load_tile(cloud, group * size, size, points)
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

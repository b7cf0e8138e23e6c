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
    group_at,
    is_all_plain,
    load_tile,
    measure,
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
_STRAYS = 0.02  # the most of a column's values that are too few to place a centre among blanks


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
    tile, best = np.empty((len(cloud.points), LINE)), np.empty((3, LINE))
    gaps = np.empty((centres.shape[1], LINE))
    while start < stop:
        group, end = group_at(cloud, len(centres), start, min(start + TILE, stop))
        count = end - start
        load_tile(cloud, start, count, tile)
        measure(cloud, tile, count, end, centres[group, : counts[group]], gaps)
        _two_least(gaps[: counts[group]], count, best)
        for i in range(count):
            row = np.uint64(start + i)
            labels[row], least[row], second[row] = np.int32(best[0, i]), best[1, i], best[2, i]
        start = end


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
    gaps: Floats,
    best: Floats,
) -> bool:
    """For plain columns, by |x|² + |c|² − 2 x·c, which is half the work. False if rounding may decide."""
    width, zero = len(tile), full_like(load(tile, 0), 0.0)
    for cluster in range(len(centres)):
        gaps[cluster, -1] = 0.0  # its |c|² is kept where no row's gap goes
        for column in range(width):
            gaps[cluster, -1] += centres[cluster, column] * centres[cluster, column]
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
            store(gaps, one * STRIDE + block, own + full_like(own, gaps[one, -1]) - (first + first))
            store(gaps, other * STRIDE + block, own + full_like(own, gaps[other, -1]) - (second + second))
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
        farthest = 0.0
        for cluster in range(centres.shape[1]):
            sums, centre, moved = tally[group, cluster], centres[group, cluster], 0.0
            for column in range(len(centre)):
                slot, new, weight = cloud.slots[column], centre[column], sums[-1]
                if cloud.is_category[column]:
                    most = 1e-9 * abs(weight)
                    for level in range(cloud.slots[column + 1] - slot):
                        if sums[slot + level] > most:
                            new, most = float(level), sums[slot + level]
                elif weight > 0 and weight - sums[slot + 1] > 1e-9 * weight:
                    new = _mean(tally[group], cluster, slot)
                way = min(abs(new - centre[column]), 1.0 if cloud.is_category[column] else np.inf)
                moved += way * way if cloud.is_euclidean else way
                centre[column] = new
            drift[group, cluster] = math.sqrt(moved) if cloud.is_euclidean else moved
            farthest = max(farthest, drift[group, cluster])
        for cluster in range(centres.shape[1]):
            drift[group, cluster] += farthest


@step
def _mean(tally: Floats, cluster: int, slot: int) -> float:
    """A cluster's mean of one number. If a few strays would set it, it leans on the mean of all rows.

    Rows with a blank are near any value. They would gather round a stray, and make its cluster look large.
    """
    total, weight = tally[cluster, slot], tally[cluster, -1]
    filled = weight - tally[cluster, slot + 1]
    if 2 * filled < weight:
        all_total = all_filled = all_weight = 0.0
        for sums in tally:
            all_total, all_weight = all_total + sums[slot], all_weight + sums[-1]
            all_filled += sums[-1] - sums[slot + 1]
        # The values that it lacks to be half as full as the table, fading out as its own cease to be few.
        lacking = max(weight * all_filled / all_weight / 2 - filled, 0.0)
        borrowed = lacking * max(1 - filled / (_STRAYS * all_filled), 0.0)
        total, filled = total + borrowed * all_total / all_filled, filled + borrowed
    return float(total / filled)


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
    points, moves = cloud.points, np.zeros(len(centres), np.int64)
    tile, gaps = np.empty((len(points), LINE)), np.empty((centres.shape[1], LINE))
    rows, best = np.empty(TILE, np.int64), np.empty((4, LINE))
    by_products, row = len(points) >= _WIDE and is_all_plain(cloud), start
    while row < stop:
        (group, end), count = group_at(cloud, len(centres), row, stop), int(np.int64(0))
        own = centres[group]
        while row < end and count < TILE:
            at = np.uint64(row)
            leads[at] -= drift[group, labels[at]]
            rows[np.uint64(count)] = row
            count += leads[at] <= 0
            row += 1
        for column in range(len(points)):
            for i in range(count):
                tile[column, i] = points[column, np.uint64(rows[i])]
        by_products = by_products and _two_least_by_products(cloud, tile, count, row, own, gaps, best)
        if not by_products:
            measure(cloud, tile, count, row, own, gaps)
            _two_least(gaps, count, best)
        for i in range(count if cloud.is_euclidean else 0):
            best[1, i], best[2, i] = math.sqrt(best[1, i]), math.sqrt(best[2, i])
        moves[group] += _move(cloud, tile, rows[:count], best, labels, leads, tally[group])
    return moves


@step
def _move(
    cloud: Cloud, tile: Floats, rows: Ints, best: Floats, labels: Ints, leads: Floats, tally: Floats
) -> int:
    moves = 0
    for i in range(len(rows)):
        row, nearest = np.uint64(rows[i]), np.int64(best[0, i])
        leads[row] = best[2, i] - best[1, i]
        if labels[row] == nearest:
            continue
        for cluster, weight in ((labels[row], -cloud.weights[row]), (nearest, cloud.weights[row])):
            if cluster >= 0:
                tally[cluster, -1] += weight
                for column in range(len(tile)):
                    slot, share = entry(tile[column, i], cloud.is_category[column])
                    tally[cluster, np.uint64(cloud.slots[column] + slot)] += weight * share
        labels[row], moves = nearest, moves + 1
    return moves


@kernel
def k_means(cloud: Cloud, typical: Floats, uniforms: Floats, most_steps: int, centres: Floats) -> Floats:
    """One start: seed `centres` by greedy k-means++, iterate, and return each group's sum of weighted gaps.

    `uniforms` has a line for each centre, with a number for each candidate to try.
    """
    (width, count), groups, zero = cloud.points.shape, len(centres), int(np.int64(0))
    costs, size, clusters = np.zeros(groups), count // groups, centres.shape[1]
    labels, leads, counts = np.empty(size, np.int64), np.empty(size), np.empty(1, np.int64)
    closest, chances, gaps, spare = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    points, candidate = np.empty((width, size)), np.empty((1, 1, width))
    for group in range(groups):
        load_tile(cloud, group * size, size, points)
        weights, own = cloud.weights[group * size : (group + 1) * size], centres[group : group + 1]
        rows = Cloud(points, weights, cloud.is_category, cloud.is_plain, cloud.slots, cloud.is_euclidean)
        for row in range(size):
            closest[row], chances[row] = np.inf, weights[row]
        counts[0] = 1
        for cluster in range(clusters):
            best = np.inf
            for uniform in uniforms[cluster]:
                drawn = _draw(chances, uniform)
                for column in range(width):
                    value = points[column, drawn]
                    candidate[0, 0, column] = value if value == value else typical[group, column]
                nearest(rows, candidate, counts, zero, size, labels, gaps, spare)
                cost = 0.0
                for row in range(size):
                    gaps[row] = min(closest[row], gaps[row] if cloud.is_euclidean else gaps[row] * gaps[row])
                    cost += weights[row] * gaps[row]
                if cost < best:
                    best, gaps, leads = cost, leads, gaps
                    for column in range(width):
                        own[0, cluster, column] = candidate[0, 0, column]
            for row in range(size):
                closest[row], chances[row] = leads[row], weights[row] * leads[row]

        tally, drift = np.zeros((1, clusters, cloud.slots[-1] + 1)), np.zeros((1, clusters))
        for row in range(size):
            labels[row], leads[row] = -1, 0.0
        for _ in range(most_steps):
            if not reassign(rows, own, drift, zero, size, labels, leads, tally)[0]:
                break
            recentre(rows, tally, own, drift)
        counts[0] = clusters
        nearest(rows, own, counts, zero, size, labels, gaps, spare)
        for row in range(size):
            costs[group] += weights[row] * gaps[row]
    return costs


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

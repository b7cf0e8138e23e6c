"""Memberships, and tallies weighted by them."""

import math

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.kernels.clusters.tiles import (
    LINE,
    STRIDE,
    TILE,
    Cloud,
    entry,
    group_at,
    load_tile,
    measure,
)
from outcrop.kernels.compiled import fused, helper, kernel, summing
from outcrop.kernels.neighbours.lanes import (
    LANES,
    full_like,
    load,
    store,
)
from outcrop.kernels.neighbours.lanes import least as lesser

_ROUNDER = 1.5 * 2.0**52  # adding it leaves a whole number in a float's lowest bits
_ONE, _ROOT_HALF = (int(np.float64(each).view(np.int64)) for each in (1.0, math.sqrt(0.5)))
_LOG2_SERIES = tuple(2 / math.log(2) / odd for odd in range(15, 0, -2))
_EXP2_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(10, -1, -1))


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
    clusters, is_settled = centres.shape[1], np.ones(len(centres), np.bool_)
    tile, ratios = np.empty((len(cloud.points), LINE)), np.empty((clusters, LINE))
    shares, before = np.empty((clusters + 1, LINE)), np.empty((clusters + 1, LINE))
    factors, totals, end = np.empty(TILE), shares[clusters], start
    while end < stop:
        first = end
        group, end = group_at(cloud, len(centres), first, min(first + TILE, stop))
        if is_done[group]:
            continue
        count, weights, is_still = end - first, cloud.weights[first:], is_settled[group] and tolerance > 0
        load_tile(cloud, first, count, tile)
        if is_still:
            measure(cloud, tile, count, end, earlier[group], ratios)
            _share(cloud, count, m, ratios, before)
        measure(cloud, tile, count, end, centres[group], ratios)
        _share(cloud, count, m, ratios, shares)
        for cluster in range(clusters if is_still else 0):
            for i in range(count):
                moved = abs(shares[cluster, i] / totals[i] - before[cluster, i] / before[clusters, i])
                is_still &= moved < tolerance
        is_settled[group] = is_still
        # share ** m is share × ratio, so one more power for each row is enough.
        if m == 2:
            for i in range(count):
                factors[i] = weights[i] / (totals[i] * totals[i])
        else:
            _raise(totals, -m, count, factors)
            for i in range(count):
                factors[i] *= weights[i]
        for cluster in range(clusters):
            for i in range(count):
                ratios[cluster, i] *= shares[cluster, i] * factors[i]
        _add_tile(cloud, tile, count, ratios, tally[group])
    return is_settled


@kernel
def memberships(cloud: Cloud, centres: Floats, m: float, start: int, stop: int, out: Floats) -> None:
    """A line of `out` for each cluster."""
    clusters = centres.shape[1]
    tile, ratios = np.empty((len(cloud.points), LINE)), np.empty((clusters, LINE))
    shares = np.empty((clusters + 1, LINE))
    while start < stop:
        group, end = group_at(cloud, len(centres), start, min(start + TILE, stop))
        load_tile(cloud, start, end - start, tile)
        measure(cloud, tile, end - start, end, centres[group], ratios)
        _share(cloud, end - start, m, ratios, shares)
        for cluster in range(clusters):
            for i in range(end - start):
                out[cluster, start + i] = shares[cluster, i] / shares[clusters, i]
        start = end


@helper
def _share(cloud: Cloud, count: int, m: float, ratios: Floats, shares: Floats) -> None:
    """Memberships, as `shares` of their sum, which is the last line of `shares`.

    `ratios` come as gaps, and become those of the least squared distance to each. They are at most 1, so
    nothing overflows.
    """
    clusters, blocks, one = len(ratios), -(-count // LANES), full_like(load(ratios, 0), 1.0)
    for block in range(blocks):
        least = load(ratios, block)
        for cluster in range(1, clusters):
            least = lesser(least, load(ratios, cluster * STRIDE + block))
        for cluster in range(clusters):
            ratio = lesser(least / load(ratios, cluster * STRIDE + block), one)
            ratio = ratio if cloud.is_euclidean else ratio * ratio
            store(ratios, cluster * STRIDE + block, ratio)
            store(shares, cluster * STRIDE + block, ratio)
    for cluster in range(clusters if m != 2 else 0):
        _raise(ratios[cluster], 1 / (m - 1), count, shares[cluster])
    for block in range(blocks):
        total = load(shares, block)
        for cluster in range(1, clusters):
            total = total + load(shares, cluster * STRIDE + block)
        store(shares, clusters * STRIDE + block, total)


@summing
def _add_tile(cloud: Cloud, tile: Floats, count: int, pulls: Floats, tally: Floats) -> None:
    last = len(tally) - 1
    for cluster in range(len(tally)):
        total = 0.0
        for i in range(count):
            total += pulls[cluster, i]
        tally[cluster, -1] += total
    for column in range(len(tile)):
        first, is_category = cloud.slots[column], cloud.is_category[column]
        if not cloud.is_plain[column]:
            for cluster in range(len(tally)):
                for i in range(count):
                    slot, share = entry(tile[column, i], is_category)
                    tally[cluster, first + slot] += pulls[cluster, i] * share
            continue
        for cluster in range(0, len(tally), 4):  # four sums share each load of a cell
            a = b = c = d = 0.0
            for i in range(count):
                a += pulls[cluster, i] * tile[column, i]
                b += pulls[min(cluster + 1, last), i] * tile[column, i]
                c += pulls[min(cluster + 2, last), i] * tile[column, i]
                d += pulls[min(cluster + 3, last), i] * tile[column, i]
            for offset, total in enumerate((a, b, c, d)):
                if cluster + offset <= last:
                    tally[cluster + offset, first] += total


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

"""The first stage of Entropy: a table split into micro-clusters that no outlier shapes."""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.clusters import Cloud
from outcrop.methods.clusters.search import nearest, refine, starting_centres, subset
from outcrop.table.space import Space

_NORMAL = NormalDist()
_SAMPLE = 20_000
_ROWS_A_SEED = 20
_MOST_SEEDS = 72
_TOUCHING = 3.0  # centres this many radii apart may be merged
DISTANT = 6.5
"""A row this many spreads beyond its micro-cluster's radius is a tiny, distant micro-cluster of its own."""


class Shapes(NamedTuple):
    """Of the distances from each micro-cluster's rows to its centre."""

    radii: Floats
    """The median."""
    spreads: Floats
    """The standard deviation, read from quantiles."""

    def beyond(self, spreads: float) -> Floats:
        return self.radii + spreads * self.spreads


def shapes_of(labels: Ints, distances: Floats, weights: Floats, count: int) -> Shapes:
    """Measured twice, the second time without the distant rows and with an eye to long tails."""
    order = distances.argsort()
    order = order[labels[order].astype(np.int16).argsort(kind="stable")]
    labels, distances, weights = labels[order], distances[order], weights[order]
    lasts = labels.searchsorted(np.arange(count), "right") - 1

    def measured(weights: Floats, sizes: np.ndarray, tails: Floats) -> Shapes:
        places = weights.cumsum().searchsorted(sizes.cumsum() + 1e-6 - [0.5 * sizes, tails * sizes])
        radii, far = distances[np.minimum(places, lasts)]
        spreads = (far - radii) / [-_NORMAL.inv_cdf(tail) for tail in tails.tolist()]
        # No smooth cluster's distances spread much more than their median: outliers have done that.
        np.minimum(spreads, 1.2 * radii, out=spreads, where=radii > 0)
        # Few rows, or ties, can make a micro-cluster look tighter than it is.
        pooled = (spreads @ sizes or distances @ weights) / sizes.sum() or 1.0
        return Shapes(radii, np.maximum(np.maximum(spreads, radii / 8), pooled))

    rough = measured(weights, np.bincount(labels, weights, count), np.full(count, 0.3))
    weights = weights * (distances < rough.beyond(DISTANT)[labels])
    sizes = np.bincount(labels, weights, count)
    return measured(weights, sizes, np.maximum(10 / np.maximum(sizes, 40), 0.005))


def micro_clusters(space: Space, cloud: Cloud, seed: int) -> Floats:
    """Seed many centres, merge the closest, and refine the rest as k-means does."""
    if len(cloud.weights) > _SAMPLE:
        cloud = subset(cloud, np.sort(np.random.default_rng(seed).choice(len(cloud.weights), _SAMPLE, False)))
    count = min(len(cloud.weights) // _ROWS_A_SEED + 1, _MOST_SEEDS)
    seeds = starting_centres(space, cloud, max(count, 3), 1, seed)
    centres = _without_tiny(space, cloud, _merged(space, cloud, seeds, count // 6 + 1))
    for _ in range(2):
        found = nearest(space, cloud, centres)
        reaches = shapes_of(found.labels, found.distances, cloud.weights, len(centres)).beyond(DISTANT)
        near = subset(cloud, np.flatnonzero(found.distances < reaches[found.labels]))
        centres = _without_tiny(space, cloud, refine(near, centres, 4)[0])
    return centres


def rounding(space: Space, cloud: Cloud, centres: Floats) -> Space:
    """The space in which micro-clusters are round.

    A column's spread over the table is mostly that between clusters, and in those units a row can leave its
    own cluster unnoticed.
    """
    labels, distances, _ = nearest(space, cloud, centres)
    is_near = distances < shapes_of(labels, distances, cloud.weights, len(centres)).beyond(2)[labels]
    offsets = np.nan_to_num(cloud.points[:, is_near] - centres[labels[is_near]].T)[~space.is_category]
    within = np.sqrt(np.average(np.square(offsets), axis=1, weights=cloud.weights[is_near]))
    if not within.any():
        return space
    factors = np.ones(len(space.unit))
    factors[~space.is_category] = np.maximum(within / within.max(), 0.04)
    return replace(space, unit=space.unit * factors, typical=space.typical / factors)


def _merged(space: Space, cloud: Cloud, centres: Floats, fewest: int) -> Floats:
    """Join the two closest that touch, until `fewest` are left. The heavier one's centre stands for both."""
    found, count = nearest(space, cloud, centres), len(centres)
    sizes = np.bincount(found.labels, cloud.weights, count)
    radii = shapes_of(found.labels, found.distances, cloud.weights, count).radii
    gaps = space.distances(centres.T[:, :, None], centres.T[:, None])
    gaps[(gaps > _TOUCHING * (radii[:, None] + radii)) | np.tri(count, dtype=bool)] = np.inf
    is_left = np.ones(count, bool)
    while is_left.sum() > fewest and np.isfinite(gaps.min()):
        light, heavy = sorted(divmod(int(gaps.argmin()), count), key=lambda each: sizes[each])
        sizes[heavy] += sizes[light]
        gaps[light], gaps[:, light], is_left[light] = np.inf, np.inf, False
    return centres[is_left]


def _without_tiny(space: Space, cloud: Cloud, centres: Floats) -> Floats:
    """Their rows go to the nearest that is left, and are outliers there if they are distant."""
    if len(centres) == 1:
        return centres
    sizes = np.bincount(nearest(space, cloud, centres).labels, cloud.weights, len(centres))
    return centres[sizes >= min(max(math.sqrt(sizes.sum()) / 2, 3), sizes.max())]

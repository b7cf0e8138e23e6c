"""Finding centres by k-means, and how many to find. Centres are points of a `Space`, a line each."""

import math
from typing import NamedTuple

import numpy as np

from outcrop import progress
from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.kernels import clusters
from outcrop.kernels.clusters import Cloud
from outcrop.kernels.threads import each, over_ranges
from outcrop.table.encoded import Table
from outcrop.table.space import Space

RANGE = 40_000
_SAMPLE = 5_000  # rows on which starts compete
_SURVEY = 2_000  # rows on which numbers of clusters compete
_MOST_CLUSTERS = 20
_STEPS = 30  # enough to tell a good start from a bad one


class Nearest(NamedTuple):
    labels: Ints
    distances: Floats
    second: Floats
    """The distance to the second nearest centre."""


def cloud_of(space: Space, table: Table) -> Cloud:
    points = space.place(table)
    weights = np.ones(len(table)) if table.weights is None else table.weights
    slots = np.cumsum([0, *(max(len(column.levels), 2) for column in table.columns)])
    is_plain = ~space.is_category & ~np.isnan(points.sum(axis=1))
    return Cloud(points, weights, space.is_category, is_plain, slots, space.metric == "euclidean")


def subset(cloud: Cloud, rows: Ints) -> Cloud:
    return cloud._replace(points=cloud.points.take(rows, axis=1), weights=cloud.weights[rows])


def new_tally(cloud: Cloud, centres: Floats) -> Floats:
    return np.zeros((len(centres), cloud.slots[-1] + 1))


def nearest(space: Space, cloud: Cloud, centres: Floats) -> Nearest:
    """With distances as `Space.distances` defines them."""
    width, count = cloud.points.shape
    labels, both = np.empty(count, np.int64), np.empty((2, count))

    def measure(start: int, stop: int) -> None:
        gaps = both[:, start:stop]
        clusters.nearest(cloud, centres, start, stop, labels, both[0], both[1])
        if not cloud.is_plain.all():
            blanks = np.isnan(cloud.points[~cloud.is_plain, start:stop]).sum(axis=0)
            gaps *= width / np.maximum(width - blanks, 1)
        if space.metric == "gower":
            gaps /= width
        elif cloud.is_euclidean:
            np.sqrt(gaps, out=gaps)

    over_ranges(measure, count, RANGE, "Scoring")
    return Nearest(labels, both[0], both[1])


def starting_centres(space: Space, cloud: Cloud, count: int | None, starts: int, seed: int) -> Floats:
    """The best of several k-means runs on a sample. With no `count`, it is chosen too."""
    if not cloud.weights.any():
        raise InputError("Every probability is 0, so there are no rows to cluster.")
    progress.advance("Finding clusters")
    rng = np.random.default_rng(seed)
    count = min(count or _best_count(space, _sample(cloud, _SURVEY, rng), rng), len(cloud.weights))
    return _best_start(space, _sample(cloud, max(_SAMPLE, 20 * count), rng), count, starts, rng)


def refine(cloud: Cloud, centres: Floats, most_steps: int) -> tuple[Floats, int]:
    """Lloyd's iterations over all rows, until none changes its cluster. Also gives how many there were."""
    count, centres = len(cloud.weights), centres.copy()
    labels, leads = np.full(count, -1), np.zeros(count)
    tally, drift = new_tally(cloud, centres), np.zeros(len(centres))

    def reassign(start: int, stop: int) -> tuple[int, Floats]:
        changes = np.zeros_like(tally)
        return clusters.reassign(cloud, centres, drift, start, stop, labels, leads, changes), changes

    for step in range(most_steps):
        progress.advance("Clustering", step, most_steps)
        moves, changes = zip(*over_ranges(reassign, count, 2 * RANGE), strict=True)
        if not any(moves):
            return centres, step
        tally += sum(changes)
        clusters.recentre(cloud, tally, centres, drift)
    return centres, most_steps


def largest_first(space: Space, cloud: Cloud, centres: Floats) -> tuple[Floats, Floats, Nearest]:
    """The centres of the clusters that have rows, the weight of each, and where the rows go."""
    found = nearest(space, cloud, centres)
    sizes = np.bincount(found.labels, cloud.weights, len(centres)).astype(float)
    order = np.argsort(-sizes, kind="stable")
    if not sizes.all() or ((found.distances == found.second).any() and (np.diff(order) < 0).any()):
        # A row between two centres goes to the first, so the new order may move it.
        return largest_first(space, cloud, centres[order[: np.count_nonzero(sizes)]])
    return centres[order], sizes[order], found._replace(labels=np.argsort(order)[found.labels])


def _sample(cloud: Cloud, size: int, rng: np.random.Generator) -> Cloud:
    if len(cloud.weights) <= size:
        return cloud
    real = np.flatnonzero(cloud.weights > 0)
    return subset(cloud, np.sort(rng.choice(real, min(size, len(real)), replace=False, shuffle=False)))


def _best_start(space: Space, cloud: Cloud, count: int, starts: int, rng: np.random.Generator) -> Floats:
    uniforms = rng.random((starts, count, 2 + int(math.log(count))))
    centres = np.empty((starts, count, len(cloud.points)))
    costs = each(
        lambda start: clusters.k_means(cloud, space.typical, uniforms[start], _STEPS, centres[start]),
        range(starts),
    )
    # Starts that reach the same clusters differ only by rounding, which must not pick among them.
    return centres[next(start for start, cost in enumerate(costs) if cost <= min(costs) * (1 + 1e-6))]


def _best_count(space: Space, cloud: Cloud, rng: np.random.Generator) -> int:
    """The number of clusters with the best silhouette. A larger number must win clearly."""
    most = min(math.isqrt(len(cloud.weights)), _MOST_CLUSTERS)
    best, best_width = min(most, 2), 0.0
    for count in range(2, most + 1 if most > 2 else 0):
        progress.advance("Counting clusters", count, most)
        if (width := _silhouette(space, cloud, _best_start(space, cloud, count, 2, rng))) > best_width + 0.02:
            best, best_width = count, width
    return best


def _silhouette(space: Space, cloud: Cloud, centres: Floats) -> float:
    """How much nearer rows are to their own centre than to the next.

    Tiny clusters are left out, or one outlier against all other rows would be the perfect clustering.
    """
    found = nearest(space, cloud, centres)
    sizes = np.bincount(found.labels, minlength=len(centres))
    is_large = sizes > max(2, len(found.labels) / 100)
    if is_large.sum() < 2:
        return 0.0
    weights = cloud.weights * is_large[found.labels]
    if not is_large.all():
        found = nearest(space, cloud, centres[is_large])
    widths = (found.second - found.distances) / np.maximum(found.second, 1e-300)
    return float(weights @ widths / (weights.sum() or 1))

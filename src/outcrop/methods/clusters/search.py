"""Finding centres by k-means, and how many to find. Centres are points of a `Space`, a line each.

For the groups of a batch, which lie one after another in the cloud, centres and their figures have a first
axis more, and the space has an entry for each group. A label then counts on through all the groups' centres.
"""

import math
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from outcrop import progress
from outcrop.arrays import Bools, Floats, Ints
from outcrop.errors import InputError
from outcrop.kernels import clusters
from outcrop.kernels.clusters import Cloud
from outcrop.kernels.threads import each, over_ranges
from outcrop.table.batch import alike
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


def with_levels(cloud: Cloud, points: Floats) -> Cloud:
    """The same rows, with their levels numbered in another way."""
    counts = np.where(cloud.is_category, np.fmax.reduce(points, axis=1) + 1, 0).astype(np.int64)
    return cloud._replace(points=points, slots=np.cumsum([0, *np.maximum(counts, 2)]))


def subset(cloud: Cloud, rows: Ints) -> Cloud:
    return cloud._replace(points=cloud.points.take(rows, axis=1), weights=cloud.weights[rows])


def stacked(centres: Floats) -> Floats:
    """A view with an axis for groups, as the kernels want."""
    return centres.reshape(-1, *centres.shape[-2:])


def even_range(rows: int) -> int:
    """Rows in each piece of an iteration. Threads wait for one another after it, so pieces are equal."""
    return math.ceil(rows / math.ceil(rows / (2 * RANGE))) if rows else 1


def new_tally(cloud: Cloud, centres: Floats) -> Floats:
    return np.zeros((*centres.shape[:-1], cloud.slots[-1] + 1))


def totals(labels: Ints, values: Floats | None, centres: Floats) -> Floats:
    """For each centre, the sum of its rows' values."""
    return np.bincount(labels, values, centres[..., 0].size).astype(float).reshape(centres.shape[:-1])


def nearest(space: Space, cloud: Cloud, centres: Floats, among: Bools | None = None) -> Nearest:
    """With distances as `Space.distances` defines them. Only the centres `among` count, if it is given."""
    (width, count), centres = cloud.points.shape, stacked(centres)
    labels, both = np.empty(count, np.int64), np.empty((2, count))
    counts, order = np.full(len(centres), centres.shape[1]), None
    if among is not None:
        counts = among.reshape(len(centres), -1).sum(axis=1)
        centres, order = _sorted(centres, ~among.reshape(len(centres), -1))

    def measure(start: int, stop: int) -> None:
        gaps = both[:, start:stop]
        clusters.nearest(cloud, centres, counts, start, stop, labels, both[0], both[1])
        if not cloud.is_plain.all():
            blanks = np.isnan(cloud.points[~cloud.is_plain, start:stop]).sum(axis=0)
            gaps *= width / np.maximum(width - blanks, 1)
        if space.metric == "gower":
            gaps /= width
        elif cloud.is_euclidean:
            np.sqrt(gaps, out=gaps)

    over_ranges(measure, count, RANGE, "Scoring")
    if len(centres) > 1:
        labels += np.arange(count) // (count // len(centres)) * centres.shape[1]
    return Nearest(labels if order is None else order[labels], both[0], both[1])


def starting_centres(space: Space, cloud: Cloud, count: int | None, starts: int, seed: int) -> Floats:
    """The best of several k-means runs on a sample. With no `count`, it is chosen too."""
    if not cloud.weights.any():
        raise InputError("Every probability is 0, so there are no rows to cluster.")
    progress.advance("Finding clusters")
    rng = np.random.default_rng(seed)
    count = min(count or int(_best_counts(space, _sample(cloud, _SURVEY, rng), rng)[0]), len(cloud.weights))
    return _best_start(space, _sample(cloud, max(_SAMPLE, 20 * count), rng), count, starts, rng)[0]


def starting_centres_by_group(
    space: Space, cloud: Cloud, count: int | None, starts: int, seed: int
) -> Iterator[tuple[Ints, Floats]]:
    """For a batch: groups that get equally many, with their `starting_centres`."""
    rng, rows = np.random.default_rng(seed), np.arange(len(cloud.weights)).reshape(len(_typical(space)), -1)
    counts = np.full(len(rows), min(count, rows.shape[1])) if count else _best_counts(space, cloud, rng)
    for groups in alike(counts):
        part = space.take(groups), subset(cloud, rows[groups].ravel())
        yield groups, _best_start(*part, int(counts[groups[0]]), starts, deepcopy(rng))


def refine(cloud: Cloud, centres: Floats, most_steps: int) -> tuple[Floats, Ints]:
    """Lloyd's iterations over all rows, until none changes its cluster. Also gives how many there were."""
    count, moving = len(cloud.weights), stacked(centres).copy()
    labels, leads = np.full(count, -1), np.zeros(count)
    tally, drift = new_tally(cloud, moving), np.zeros(moving.shape[:2])
    steps = np.zeros(len(moving), np.int64)

    def reassign(start: int, stop: int) -> tuple[Ints, Floats]:
        changes = np.zeros_like(tally)
        return clusters.reassign(cloud, moving, drift, start, stop, labels, leads, changes), changes

    for step in range(most_steps):
        progress.advance("Clustering", step, most_steps)
        moves, changes = zip(*over_ranges(reassign, count, even_range(count)), strict=True)
        if not (has_moved := np.any(moves, axis=0)).any():
            break
        steps += has_moved
        tally += sum(changes)
        clusters.recentre(cloud, tally, moving, drift)
    return moving.reshape(centres.shape), steps


def largest_first(space: Space, cloud: Cloud, centres: Floats) -> tuple[Floats, Floats, Nearest]:
    """The centres of the clusters that have rows, the weight of each, and where the rows go.

    In a batch, a group with fewer such clusters than another keeps some empty ones, last.
    """
    found = nearest(space, cloud, centres)
    sizes = totals(found.labels, cloud.weights, centres)
    centres, order = _sorted(centres, -sizes)
    count = int(np.max(np.count_nonzero(sizes, axis=-1)))
    is_tied = (found.distances == found.second).reshape(len(stacked(centres)), -1).any(axis=1)
    if count < sizes.shape[-1] or (np.diff(order.reshape(len(is_tied), -1))[is_tied] < 0).any():
        # A row between two centres goes to the first, so the new order may move it.
        return largest_first(space, cloud, centres[..., :count, :].copy())
    return (
        centres,
        sizes.ravel()[order].reshape(sizes.shape),
        found._replace(labels=np.argsort(order)[found.labels]),
    )


def _sorted(centres: Floats, keys: np.ndarray) -> tuple[Floats, Ints]:
    """Each group's centres by their keys, and the labels that they had."""
    order = np.argsort(keys, kind="stable").reshape(-1, keys.shape[-1])
    order = (order + keys.shape[-1] * np.arange(len(order))[:, None]).ravel()
    return centres.reshape(len(order), -1)[order].reshape(centres.shape), order


def _typical(space: Space) -> Floats:
    """Groups × columns."""
    return np.atleast_2d(space.typical.T).copy()


def _sample(cloud: Cloud, size: int, rng: np.random.Generator) -> Cloud:
    if len(cloud.weights) <= size:
        return cloud
    real = np.flatnonzero(cloud.weights > 0)
    return subset(cloud, np.sort(rng.choice(real, min(size, len(real)), replace=False, shuffle=False)))


def _best_start(space: Space, cloud: Cloud, count: int, starts: int, rng: np.random.Generator) -> Floats:
    uniforms, typical = rng.random((starts, count, 2 + int(math.log(count)))), _typical(space)
    centres = np.empty((starts, len(typical), count, len(cloud.points)))
    costs = np.array(
        each(
            lambda start: clusters.k_means(cloud, typical, uniforms[start], _STEPS, centres[start]),
            range(starts),
        )
    )
    # Starts that reach the same clusters differ only by rounding, which must not pick among them.
    return centres[np.argmax(costs <= costs.min(axis=0) * (1 + 1e-6), axis=0), np.arange(len(typical))]


def _best_counts(space: Space, cloud: Cloud, rng: np.random.Generator) -> Ints:
    """For each group, the number of clusters with the best silhouette. A larger number must win clearly."""
    groups = len(_typical(space))
    most = min(math.isqrt(len(cloud.weights) // groups), _MOST_CLUSTERS)
    best, best_widths = np.full(groups, min(most, 2)), np.zeros(groups)
    for count in range(2, most + 1 if most > 2 else 0):
        progress.advance("Counting clusters", count, most)
        widths = _silhouettes(space, cloud, _best_start(space, cloud, count, 2, rng))
        wins = widths > best_widths + 0.02
        best[wins], best_widths[wins] = count, widths[wins]
    return best


def _silhouettes(space: Space, cloud: Cloud, centres: Floats) -> Floats:
    """For each group, how much nearer rows are to their own centre than to the next.

    Tiny clusters are left out, or one outlier against all other rows would be the perfect clustering.
    """
    found = nearest(space, cloud, centres)
    is_large = totals(found.labels, None, centres) > max(2, len(found.labels) / len(centres) / 100)
    has_two = is_large.sum(axis=1) >= 2
    weights = (cloud.weights * (is_large & has_two[:, None]).ravel()[found.labels]).reshape(len(centres), -1)
    if not is_large[has_two].all():
        found = nearest(space, cloud, centres, is_large | ~has_two[:, None])
    widths = (found.second - found.distances) / np.maximum(found.second, 1e-300)
    return (weights * widths.reshape(weights.shape)).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300)

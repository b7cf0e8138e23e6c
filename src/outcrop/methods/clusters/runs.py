"""One run of a clustering method from start to end, on a table or on a batch of groups."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.kernels.clusters import Cloud
from outcrop.kernels.keys import keys_of, locate
from outcrop.methods.clusters import search
from outcrop.table.batch import Batch, alike
from outcrop.table.encoded import Table
from outcrop.table.space import Space


class Run(NamedTuple):
    """Largest cluster first, and none is empty. For a batch, the figures have a first axis for its groups."""

    table: Table
    space: Space
    cloud: Cloud
    points: Floats
    sizes: Floats
    found: search.Nearest
    iterations: Ints


class Plan(NamedTuple):
    clusters: int | None
    starts: int
    seed: int
    improve: Callable[[Cloud, Floats], tuple[Floats, Ints]]
    """Takes starting centres. Gives the final ones, and the number of iterations."""

    def run(self, table: Table, space: Space) -> Run:
        cloud = search.cloud_of(space, table)
        points = search.starting_centres(space, cloud, self.clusters, self.starts, self.seed)
        points, iterations = self.improve(cloud, points[_are_distinct(points[None])[0]])
        return Run(table, space, cloud, *search.largest_first(space, cloud, points), iterations)

    def run_batch(self, batch: Batch, of_rows: Space) -> Iterator[tuple[Ints, Run]]:
        """Groups stay together while they have equally many clusters."""
        cloud, space = search.cloud_of(of_rows, batch), of_rows.take(slice(None, None, batch.size))
        # The search sees levels as each group would number them, which keeps its tallies short.
        is_level = batch.is_category[:, None]
        ranked = search.with_levels(
            cloud, np.where(is_level, batch.levels.cells.reshape(batch.width, -1), cloud.points)
        )
        ranked_space = replace(space, typical=np.where(is_level, 0.0, space.typical))

        def finish(groups: Ints, points: Floats, iterations: Ints) -> Iterator[tuple[Ints, Run]]:
            own = space.take(groups), search.subset(cloud, batch.rows_of(groups))
            points, sizes, found = search.largest_first(*own, points)
            if sizes.all():
                yield groups, Run(batch.only(groups), *own, points, sizes, found, iterations)
                return
            for some, kept in _by_count(points, sizes > 0):
                yield from finish(groups[some], kept, iterations[some])

        for alike_in_count, starts in search.starting_centres_by_group(ranked_space, ranked, *self[:3]):
            for some, points in _by_count(starts, _are_distinct(starts)):
                groups = alike_in_count[some]
                points, iterations = self.improve(search.subset(ranked, batch.rows_of(groups)), points)
                for j in np.flatnonzero(batch.is_category):
                    points[..., j] = batch.levels.codes[j, groups[:, None], points[..., j].astype(np.int64)]
                yield from finish(groups, points, iterations)


def _are_distinct(centres: Floats) -> Bools:
    """Which differ from the earlier ones of their group. Centres that start together would stay together."""
    groups, count, width = centres.shape
    keys = keys_of([np.arange(groups, dtype=float).repeat(count), *centres.reshape(-1, width).T.copy()])
    return (locate(keys, keys) == np.arange(len(keys))).reshape(groups, count)


def _by_count(centres: Floats, is_kept: Bools) -> Iterator[tuple[Ints, Floats]]:
    """The groups that keep equally many centres, with those centres."""
    for some in alike(is_kept.sum(axis=1)):
        yield some, centres[some][is_kept[some]].reshape(len(some), -1, centres.shape[2])

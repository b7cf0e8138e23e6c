"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.files.store import stored
from outcrop.kernels.neighbours.graphs import farthest, mean_among, mean_reach
from outcrop.methods.base import Task, setting
from outcrop.methods.distance import (
    NeighbourDetector,
    _NeighbourMethod,
    among_copies,
    neighbour_cut,
    never_zero,
    times_as_isolated,
)
from outcrop.table.encoded import Table
from outcrop.table.neighbours import Queries


class LOF(_NeighbourMethod):
    """Rows that lie in a thinner crowd than their neighbours do. Use it when clusters differ in density.

    A score near 1 is ordinary. Neighbours are distinct rows, which keeps densities finite among copies.
    """

    k: int = setting(20, "How many neighbours a row is compared with.", least=1, most=1_000)

    def fit(self, table: Table, task: Task) -> "LocalDensities":
        neighbours = self.neighbours(table)
        own = neighbours.own
        graph = neighbours.nearest(own, self.k)
        k_distances = farthest(graph)
        reaches = never_zero(reaches := mean_reach(graph, k_distances), reaches)
        factors = among_copies(reaches * mean_among(graph, 1 / reaches), neighbours, own, graph)
        scores, k = own.by_row(factors), max(graph.points.shape[1], 1)
        return LocalDensities(
            neighbours, k, scores, neighbour_cut(scores, task), own.by_row(k_distances), own.by_row(reaches)
        )


@stored("local_densities")
@dataclass(frozen=True)
class LocalDensities(NeighbourDetector):
    rule = "local density"

    k_distances: Floats
    reaches: Floats
    """Each fitted row's mean reachability distance: one over its local density."""

    def score(self, queries: Queries) -> Floats:
        graph = self.neighbours.nearest(queries, self.k)
        among_rows = graph._replace(points=self.neighbours.first_rows[graph.points].astype(np.int32))
        reaches = never_zero(mean_reach(among_rows, self.k_distances), self.reaches)
        factors = reaches * (1 / self.reaches[among_rows.points]).mean(axis=1)
        return among_copies(factors, self.neighbours, queries, graph)

    def remark(self, scores: Floats) -> pl.Series:
        return times_as_isolated(scores)

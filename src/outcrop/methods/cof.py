"""The connectivity-based outlier factor (Tang, Chen, Fu and Cheung, 2002)."""

from dataclasses import dataclass

import polars as pl

from outcrop.arrays import Floats
from outcrop.files.store import stored
from outcrop.kernels.neighbours.graphs import mean_among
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


class COF(_NeighbourMethod):
    """Rows that are loosely linked to their neighbours. Use it when normal rows form lines or thin shapes.

    A score near 1 is ordinary. Neighbours are distinct rows, which keeps scores finite among copies.
    """

    k: int = setting(20, "How many neighbours a row is chained through.", least=1, most=1_000)

    def fit(self, table: Table, task: Task) -> "Chains":
        neighbours = self.neighbours(table)
        own = neighbours.own
        graph = neighbours.nearest(own, self.k)
        lengths = never_zero(lengths := neighbours.chaining_distances(own, graph), lengths)
        theirs = never_zero(mean_among(graph, lengths), lengths)
        scores = own.by_row(among_copies(lengths / theirs, neighbours, own, graph))
        return Chains(
            neighbours,
            max(graph.points.shape[1], 1),
            scores,
            neighbour_cut(scores, task),
            own.by_row(lengths),
        )


@stored("chains")
@dataclass(frozen=True)
class Chains(NeighbourDetector):
    rule = "connectivity"

    lengths: Floats
    """Each fitted row's average chaining distance."""

    def score(self, queries: Queries) -> Floats:
        graph = self.neighbours.nearest(queries, self.k)
        lengths = never_zero(self.neighbours.chaining_distances(queries, graph), self.lengths)
        theirs = self.lengths[self.neighbours.first_rows[graph.points]].mean(axis=1)
        return among_copies(lengths / theirs, self.neighbours, queries, graph)

    def remark(self, scores: Floats) -> pl.Series:
        return times_as_isolated(scores)

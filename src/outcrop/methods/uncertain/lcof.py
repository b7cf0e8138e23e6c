"""The connectivity-based outlier factor, with more weight on each row's outlying columns (Lin Xue)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.cuts import Cut
from outcrop.kernels.neighbours.crowds import entropy_drops, optics
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Task, setting
from outcrop.methods.batching import Scanned, _Batching
from outcrop.methods.distance import (
    NeighbourDetector,
    among_copies,
    neighbour_cut,
    never_zero,
    scan_by_neighbours,
    times_as_isolated,
)
from outcrop.methods.uncertain.likely import Weighed, _WeighingMethod
from outcrop.table.batch import Batch
from outcrop.table.encoded import Table
from outcrop.table.neighbours import Graph, Queries

_VALLEY = 1.25  # reachability up to this many times the neighbours' core distance is inside a cluster
_UNUSUAL = 0.02  # the share of rows that have an outlying column
_EMPHASIS = 2.0  # the weight of such a column


class LCOF(_WeighingMethod, _Batching):
    """Rows loosely linked to their neighbours in particular columns. Use it when rows form thin shapes.

    A score near 1 is ordinary, and no row deep inside a cluster scores more.
    """

    k: int = setting(10, "How many neighbours a row is chained through.", least=1, most=200)

    def takes_batches(self, size: int, are_weighed: bool) -> bool:
        return not are_weighed

    def scan_batch(self, batch: Batch, task: Task) -> Iterator[Scanned]:
        return scan_by_neighbours(self, batch, task, most=batch.size)

    def fit_likely(self, table: Table, weights: Floats, task: Task) -> "WeightedChains":
        neighbours = self.neighbours(table)
        own, weighed = neighbours.own, Weighed(neighbours, weights)
        graph = weighed.nearest(own, self.k)
        lengths = never_zero(lengths := neighbours.chaining_distances(own, graph), lengths)
        cores, is_deep = _valleys(weighed, graph)
        drops = _drops(weighed, own, graph, np.flatnonzero(~is_deep))
        largest = np.zeros((table.lines.shape[1], len(is_deep) // table.lines.shape[1]))
        largest.ravel()[~is_deep] = drops.max(axis=1)
        by_group = np.maximum(np.quantile(largest, 1 - _UNUSUAL, axis=1), 0.0)
        unusual = by_group.item() if len(by_group) == 1 else by_group.repeat(largest.shape[1])[~is_deep, None]

        k, of_rows = (
            max(graph.points.shape[1], 1),
            (lengths[own.of_row], cores[own.of_row], is_deep[own.of_row]),
        )
        unscored = WeightedChains(neighbours, k, np.empty(0), Cut(0, 0), weights, unusual, *of_rows)
        scores = unscored.factors(weighed, own, graph, lengths, is_deep, drops)[own.of_row]
        return replace(unscored, scores=scores, cut=neighbour_cut(scores[weights >= 0.5], task))


def _valleys(weighed: Weighed, graph: Graph) -> tuple[Floats, Bools]:
    """Core distances, and which points lie well inside a valley of the reachability plot."""
    neighbours, k = weighed.neighbours, graph.points.shape[1]
    if not k:
        return np.zeros(len(graph.points)), np.ones(len(graph.points), bool)
    progress.advance("Ordering rows")
    cores = np.sort(graph.distances, axis=1)[:, min(k - 1, 1)].copy()
    # A row with a blank cannot see what is wrong with a neighbour in that column, so it vouches for none.
    leads = np.where(np.isnan(neighbours.own.points).any(axis=1), np.inf, cores)
    order, reaches = optics(graph, leads, neighbours.first_rows, np.argsort(neighbours.first_rows))
    # A few strays side by side make a valley too, but each of them comes just after its wall.
    plot, walls = pl.Series(reaches[order]), np.empty(len(order))
    walls[order] = plot.rolling_max(k // 2 + 1, min_samples=1).to_numpy()
    return cores, walls <= _VALLEY * weighed.mean(graph, cores)


def _drops(weighed: Weighed, queries: Queries, graph: Graph, which: Ints) -> Floats:
    """Queries × columns: the entropy that each of `which` brings to its neighbourhood."""
    neighbours = weighed.neighbours
    drops = np.empty((len(which), len(neighbours.rows)))
    fitted = neighbours.own.points, weighed.weights, neighbours.space.is_category

    def run(start: int, stop: int) -> None:
        some = which[start:stop]
        entropy_drops(queries.points.take(some, 0), graph.points.take(some, 0), *fitted, drops[start:stop])

    over_ranges(run, len(which), 8_192, "Weighing columns")
    return drops


@stored("weighted_chains")
@dataclass(frozen=True)
class WeightedChains(NeighbourDetector):
    rule = "weighted connectivity"

    weights: Floats
    unusual_drop: float | Floats
    """A column is outlying for a row whose removal lowers its entropy by more. In a batch, by row."""
    lengths: Floats
    """Each fitted row's average chaining distance, with all columns alike."""
    cores: Floats
    is_deep: Bools

    def score(self, queries: Queries) -> Floats:
        weighed, rows = Weighed(self.neighbours, self.weights), self.neighbours.first_rows
        graph = weighed.nearest(queries, self.k)
        lengths = never_zero(self.neighbours.chaining_distances(queries, graph), self.lengths)
        # A new row is deep if a deep neighbour reaches it.
        theirs = rows[graph.points]
        reaches = np.where(self.is_deep[theirs], np.maximum(self.cores[theirs], graph.distances), np.inf)
        is_deep = reaches.min(axis=1) <= _VALLEY * weighed.mean(graph, self.cores[rows])
        drops = _drops(weighed, queries, graph, np.flatnonzero(~is_deep))
        return self.factors(weighed, queries, graph, lengths, is_deep, drops)

    def factors(
        self, weighed: Weighed, queries: Queries, graph: Graph, lengths: Floats, is_deep: Bools, drops: Floats
    ) -> Floats:
        """`drops` has a line for each query that is not deep."""
        theirs = weighed.mean(graph, self.lengths[self.neighbours.first_rows])
        factors, is_outlying = lengths / never_zero(theirs, self.lengths), drops > self.unusual_drop + 1e-9
        # Stretching every column alike would change no factor.
        is_uneven = is_outlying.any(axis=1) & ~is_outlying.all(axis=1)
        if len(some := np.flatnonzero(~is_deep)[is_uneven]):
            stretch = np.where(is_outlying[is_uneven], _EMPHASIS, 1.0)
            among = Graph(graph.distances[some], graph.points[some])
            factors[some] = self._stretched(weighed, queries.take(some), among, stretch)
        factors = np.where(is_deep, np.minimum(factors, 1), factors)
        return among_copies(factors, self.neighbours, queries, graph)

    def _stretched(self, weighed: Weighed, queries: Queries, graph: Graph, stretch: Floats) -> Floats:
        """The factors with each query's chain, and its neighbours' chains, under that query's weights."""
        neighbours = self.neighbours
        members = neighbours.own.take(graph.points.ravel())
        around, theirs = weighed.nearest(members, self.k), np.empty(graph.points.shape)
        for place, each in enumerate(members.of_row.reshape(theirs.shape).T):
            asked = Queries(members.points[each], members.selves[each], each)
            chains = Graph(around.distances[each], around.points[each])
            theirs[:, place] = neighbours.chaining_distances(asked, chains, stretch)
        usual = np.average(theirs, axis=1, weights=weighed.weights[graph.points])
        return neighbours.chaining_distances(queries, graph, stretch) / never_zero(usual, self.lengths)

    def remark(self, scores: Floats) -> pl.Series:
        return times_as_isolated(scores)

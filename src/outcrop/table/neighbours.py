"""The one way to ask for neighbours.

Equal rows are searched once, as one *point* with a number of copies, so duplication costs nothing. Answers
are therefore about points: `Queries.by_row` takes them back to rows.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.kernels.keys import keys_of
from outcrop.kernels.neighbours.distinct import Distinct, gathered
from outcrop.kernels.neighbours.graphs import Graph, chain, count_copies
from outcrop.kernels.neighbours.huddles import Huddles
from outcrop.kernels.neighbours.index import Index, Lists, near_together
from outcrop.kernels.neighbours.measure import Ruler
from outcrop.kernels.neighbours.sums import sums_within
from outcrop.kernels.threads import over_ranges
from outcrop.table.batch import Batch
from outcrop.table.encoded import Table
from outcrop.table.space import Space

__all__ = ["Graph", "Lists", "Neighbours", "Queries", "distinct_counts"]

R = TypeVar("R")

_STAGE = "Finding neighbours"


class Queries(NamedTuple):
    """The distinct rows of a table, in an order that keeps near ones together."""

    points: Floats
    """Points × columns."""
    selves: Ints
    """The fitted point that each is, and will not find; -1 for new rows."""
    of_row: Ints
    """Each row's point."""

    def by_row(self, values: Floats) -> Floats:
        """From a value for each point, one for each row."""
        return gathered(values, self.of_row)

    def take(self, points: Ints) -> "Queries":
        """Some of the points, as if each were a row."""
        distinct, of_row = np.unique(points, return_inverse=True)
        return Queries(self.points[distinct], self.selves[distinct], of_row)


@stored("neighbours")
class Neighbours:
    """Fitted rows, ready to be searched. Of equally distant points, the earlier row is nearer."""

    _fields = ("space", "rows")  # all that is saved: the rest is built again from them

    def __init__(self, space: Space, rows: Floats) -> None:
        """`rows` are as `space.place` gives them."""
        self.space, self.rows = space, rows
        distinct, ruler = Distinct.of(rows), _ruler(space)
        self._index = index = Index(
            distinct.points, distinct.first_rows, ruler, space.is_category, space.typical
        )
        self.own = Queries(index.points, np.arange(len(index)), distinct.positions(index.order))
        self.first_rows = index.fitted.ranks
        self.has_copies = distinct.of_row is not None
        self.copies = np.bincount(self.own.of_row) if self.has_copies else np.ones(len(index), np.int64)
        self._measuring = index.fitted.exact, index.caps, ruler
        self.size, self._distinct = rows.shape[1], len(index)  # the rows and the points that a query may find

    @classmethod
    def fit(cls, table: Table, space: Space) -> "Neighbours":
        if isinstance(table, Batch):
            return _WithinGroups(space, space.place(table), table.size)
        return cls(space, space.place(table))

    def queries(self, table: Table, own: bool) -> Queries:
        if own:
            return self.own
        distinct = Distinct.of(self.space.place(table))
        order = near_together(distinct.points, self.space.typical)
        return Queries(gathered(distinct.points, order), np.full(len(order), -1), distinct.positions(order))

    def nearest(self, queries: Queries, k: int, *, copies: bool = False) -> Graph:
        """Each query's `k` nearest points, in no order; fewer only if the table has no more.

        With `copies` they are its nearest rows instead: a point appears once for each copy.
        """
        shape = len(queries.points), self._most(queries, k, copies)
        graph = Graph(np.empty(shape), np.empty(shape, np.int32))

        def gather(part: slice, found: Graph) -> None:
            graph.distances[part], graph.points[part] = found

        self.each_nearest(gather, queries, k, copies=copies)
        return graph

    def each_nearest(
        self,
        work: Callable[[slice, Graph], R],
        queries: Queries,
        k: int,
        *,
        copies: bool = False,
        floor: float = 0.0,
        whole: bool = False,
    ) -> list[R]:
        """`work(part, graph)` on the pool, for each part of what `nearest` would give.

        A query is dropped once its k-th distance is sure to be under `floor`. Its points are then -1, and
        its distances a bound on the k-th. With `whole`, the points are scanned without the tree.
        """
        find = self._finder(queries, floor, whole)
        points, rows = self._most(queries, k, False), self._most(queries, k, copies)

        def run(start: int, stop: int) -> R:
            graph = find(part := slice(start, stop), points)
            if copies and self.has_copies:
                graph = self._with_copies(graph, queries.selves[part], rows)
            return work(part, graph)

        return over_ranges(run, len(queries.points), self._range_size(len(queries.points), points), _STAGE)

    def each_within(
        self, work: Callable[[slice, Lists], R], queries: Queries, radius: float | Floats
    ) -> list[R]:
        """`work(part, lists)` on the pool, with the other points within `radius`, inclusive, of each query.

        Memory stays bounded because the lists are reused: `work` must not keep them. A fitted query's own
        other copies are not listed.
        """
        search = self._index.search(queries.points, queries.selves)

        def run(start: int, stop: int) -> list[R]:
            return [work(part, lists) for part, lists in search.within(start, stop, float(radius))]

        parts = over_ranges(
            run, len(queries.points), min(self._range_size(len(queries.points), 1), 512), _STAGE
        )
        return [result for results in parts for result in results]

    def sums_within(self, queries: Queries, radius: float | Floats, values: Floats, enough: float) -> Floats:
        """Each query's sums of two `values` a point, over the points within `radius`, itself included.

        A query's sums may be left unfinished once the first passes `enough`.
        """
        return sums_within(self._index, queries.points, float(radius), values, enough)

    def chaining_distances(self, queries: Queries, graph: Graph, weights: Floats | None = None) -> Floats:
        """The average length of the shortest chain from each query through its neighbours in `graph`.

        `weights`, queries × columns, multiply each column's differences along that query's chain.
        """
        (exact, caps, ruler), k, width = self._measuring, graph.points.shape[1], len(self.rows)
        out = np.empty(len(queries.points))

        def run(start: int, stop: int) -> None:
            part = slice(start, stop)
            # Ties between links go by place, so the places must not depend on the search.
            by_row = np.argsort(self.first_rows[graph.points[part]], axis=1)
            members = np.take_along_axis(graph.points[part], by_row, axis=1)
            stretch = (
                np.ones((stop - start, width)) if weights is None else np.ascontiguousarray(weights[part])
            )
            local = np.empty((k + 3, max(width, k)))
            chain(queries.points[part], members, exact, stretch, caps, ruler, local, out[part])

        over_ranges(
            run, len(queries.points), 20_000_000 // (k * k * (width + 8) + 1_000) + 1, "Chaining neighbours"
        )
        return out

    def partition_bounds(self, k: int) -> Floats:
        """For each fitted point, a bound on its k-th distance that takes no search."""
        return self._index.partition_bounds(k)

    def _finder(self, queries: Queries, floor: float, whole: bool) -> Callable[[slice, int], Graph]:
        search = self._index.search(queries.points, queries.selves, whole=whole)
        return lambda part, k: search.nearest(part, k, floor)[0]

    def _most(self, queries: Queries, k: int, copies: bool) -> int:
        are_fitted = bool(len(queries.points) and queries.selves[0] >= 0)
        return min(k, (self.size if copies else self._distinct) - are_fitted)

    def _with_copies(self, graph: Graph, selves: Ints, k: int) -> Graph:
        out = Graph(np.empty((len(selves), k)), np.empty((len(selves), k), np.int32))
        count_copies(graph, selves, self.copies, self.first_rows, out)
        return out

    def _range_size(self, queries: int, k: int) -> int:
        """Queries in one piece of work: few enough to stop soon if it has to measure every pair."""
        slowest = 2e10 / (self._distinct * len(self.rows)) if len(self.rows) > 5 else np.inf
        return 16 * max(int(min(slowest, 100_000 / max(k, 20), max(queries / 16, 64))) // 16, 1)


class _WithinGroups(Neighbours):
    """The rows of a batch. Only they can be queries, and none finds more points than the poorest group has.

    A radius may be given for each group.
    """

    def __init__(self, space: Space, rows: Floats, size: int) -> None:
        self.space, self.rows, every = space, rows, np.arange(rows.shape[1])
        points, first_rows, of_row = Distinct.of(rows, every // size)
        self.own = Queries(points, every[: len(points)], every if of_row is None else of_row)
        self.first_rows = every if first_rows is None else first_rows
        self.has_copies, self.copies = of_row is not None, np.bincount(self.own.of_row)
        ruler, counts = _ruler(space), np.bincount(groups := self.first_rows // size)
        exact = points if ruler.is_gower else space.filled(rows).T[self.first_rows]
        self._measuring = exact, (caps := np.where(space.is_category, 1.0, np.inf)), ruler
        self.size, self._distinct = size, int(counts.min())
        self._huddles = Huddles(points, exact, groups, np.append(0, np.cumsum(counts)), caps, ruler)

    def _finder(self, queries: Queries, floor: float, whole: bool) -> Callable[[slice, int], Graph]:
        return lambda part, k: self._huddles.nearest(queries.selves[part], k)

    def each_within(
        self, work: Callable[[slice, Lists], R], queries: Queries, radius: float | Floats
    ) -> list[R]:
        graph, is_within = self._within(queries, radius)
        starts = np.append(0, np.cumsum(is_within.sum(axis=1)))
        return [
            work(slice(0, len(is_within)), Lists(starts, graph.distances[is_within], graph.points[is_within]))
        ]

    def sums_within(self, queries: Queries, radius: float | Floats, values: Floats, enough: float) -> Floats:
        graph, is_within = self._within(queries, radius)
        return values[queries.selves] + (is_within[:, None].astype(float) @ values[graph.points])[:, 0]

    def _within(self, queries: Queries, radius: float | Floats) -> tuple[Graph, Bools]:
        graph, groups = self.nearest(queries, self.size), self._huddles.groups
        return graph, graph.distances <= np.broadcast_to(radius, groups[-1] + 1)[groups[queries.selves], None]


def distinct_counts(batch: Batch) -> Ints:
    """How many different rows each group has."""
    keys = np.sort(keys_of(batch.values).reshape(-1, batch.size))
    return 1 + (keys[:, 1:] != keys[:, :-1]).sum(axis=1)


def _ruler(space: Space) -> Ruler:
    return Ruler(space.metric == "euclidean", space.metric == "gower")

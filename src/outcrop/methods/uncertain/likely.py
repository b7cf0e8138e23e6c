"""How Density and LCOF weigh rows: an unlikely row is a poor neighbour, and a very unlikely one is none."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.errors import InputError
from outcrop.files.store import stored
from outcrop.findings.finding import Judgement
from outcrop.kernels.neighbours.crowds import keep_likeliest
from outcrop.kernels.neighbours.graphs import mean_among
from outcrop.methods.base import Detector, Task, setting
from outcrop.methods.distance import _DistanceMethod
from outcrop.table.encoded import Table
from outcrop.table.neighbours import Graph, Neighbours, Queries
from outcrop.table.space import Metric

_FAINTEST = 20  # a row that weighs less than one over this is not learnt from


class _UncertainMethod(_DistanceMethod):
    weighs_rows: ClassVar[bool] = True

    _: KW_ONLY
    # Gower's distance would hide a wild number, and ignore `scale`.
    metric: Metric | Literal["auto"] = setting("euclidean", "How rows are compared.")


class _WeighingMethod(_UncertainMethod):
    @abstractmethod
    def fit_likely(self, table: Table, weights: Floats, task: Task) -> Detector:
        """`weights` are at most 1, which a row of the usual probability has."""

    def fit(self, table: Table, task: Task) -> Detector:
        weights = _relative_weights(table)
        if (is_likely := weights >= 1 / _FAINTEST).all():
            return self.fit_likely(table, weights, task)
        if is_likely.sum() < 2:
            raise InputError("All rows but one have a probability near 0, so there is nothing to compare.")
        rows = np.flatnonzero(is_likely)
        return AmongLikely(self.fit_likely(table.take(rows), weights[rows], task), is_likely)


def _relative_weights(table: Table) -> Floats:
    """Probabilities over that of a typical real row. Halving them all, or adding zeros, changes nothing."""
    if table.weights is None:
        return np.ones(len(table))
    if not table.weights.any():
        raise InputError("Every probability is 0, so there are no rows to compare.")
    shares = table.weights / table.weights.max()
    return np.minimum(shares / np.average(shares, weights=shares), 1)


@stored("among_likely")
@dataclass(frozen=True)
class AmongLikely(Detector):
    """Fitted to the likely rows alone. It judges the others as it would new rows."""

    detector: Detector
    is_likely: Bools

    @property
    def holds_rows(self) -> bool:
        return self.detector.holds_rows

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        if not own:
            return self.detector.judge(table)
        sides = np.flatnonzero(self.is_likely), np.flatnonzero(~self.is_likely)
        parts = self.detector.judge(table.take(sides[0]), own=True), self.detector.judge(table.take(sides[1]))
        places = np.argsort(np.concatenate(sides), kind="stable")

        def explain(rows: Ints) -> pl.DataFrame:
            frames = []
            for part, side in zip(parts, sides, strict=True):
                if len(asked := rows[np.isin(rows, side)]):
                    found = part.explain(np.searchsorted(side, asked))
                    frames.append(found.with_columns(row=side[found["row"].to_numpy()]))
            return pl.concat(frames)

        scores = np.concatenate([part.scores for part in parts])[places]
        extras = {
            name: np.concatenate([part.extras[name] for part in parts])[places] for name in parts[0].extras
        }
        return replace(parts[0], scores=scores, explain=explain, extras=extras)


class Weighed:
    """Fitted points, each with the weight of its rows."""

    def __init__(self, neighbours: Neighbours, weights: Floats) -> None:
        self.neighbours = neighbours
        self.masses: Floats = np.bincount(neighbours.own.of_row, weights).astype(np.float64, copy=False)
        self.weights = np.minimum(self.masses, 1)
        self._are_certain = bool((self.weights == 1).all())

    def nearest(self, queries: Queries, k: int, widening: int = 2) -> Graph:
        """The k likeliest of the nearest points whose weights add up to k."""
        if self._are_certain:
            return self.neighbours.nearest(queries, k)
        others = len(self.weights) - (queries.selves[0] >= 0)
        shape = len(queries.points), min(k, others)
        graph = Graph(np.empty(shape), np.empty(shape, np.int32))

        def keep(part: slice, wide: Graph) -> Bools:
            out = Graph(graph.distances[part], graph.points[part])
            return keep_likeliest(wide, self.weights, self.neighbours.first_rows, out)

        short = np.flatnonzero(np.concatenate(self.neighbours.each_nearest(keep, queries, widening * k)))
        if len(short) and widening * k < others:
            graph.distances[short], graph.points[short] = self.nearest(queries.take(short), k, 2 * widening)
        return graph

    def mean(self, graph: Graph, values: Floats) -> Floats:
        """The weighted mean value of each query's neighbours; 0 if it has none."""
        if self._are_certain or not graph.points.size:
            return mean_among(graph, values)
        return mean_among(graph, values * self.weights) / mean_among(graph, self.weights)

    def mean_distance(self, graph: Graph) -> Floats:
        if self._are_certain or not graph.points.size:
            return np.einsum("ij->i", graph.distances) / max(graph.points.shape[1], 1)
        totals = np.einsum("ij,ij->i", graph.distances, self.weights[graph.points])
        return totals / (mean_among(graph, self.weights) * graph.points.shape[1])

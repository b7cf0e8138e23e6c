"""The distance to the k-th nearest row (Ramaswamy, Rastogi and Shim, 2000)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.kernels.neighbours.graphs import farthest
from outcrop.methods.base import Task, setting
from outcrop.methods.distance import NeighbourDetector, _NeighbourMethod, neighbour_cut
from outcrop.methods.top import Algorithm, find_top
from outcrop.table.encoded import Table
from outcrop.table.neighbours import Graph, Neighbours, Queries

Aggregate = Literal["kth", "mean"]


class KNN(_NeighbourMethod):
    """Rows that are far from their nearest rows. A good first choice, and very quick when given a top.

    In a scan with `top`, only the top rows are sure to have exact scores. Others may keep a bound.
    """

    k: int = setting(
        5, "How many neighbours count. Fewer rows than this can be odd together.", least=1, most=10_000
    )
    aggregate: Aggregate = setting("kth", "Score by the k-th distance, or by the mean of all k.")
    algorithm: Algorithm | Literal["auto"] = setting(
        "auto", "How a scan with top leaves rows out. All agree."
    )

    divides: ClassVar[bool] = False

    def fit(self, table: Table, task: Task) -> "Distances":
        neighbours, k = self.neighbours(table), self._k_among(size := table.lines.shape[2])
        scores = neighbours.own.by_row(_measure(neighbours, k, self.aggregate, neighbours.own)[0])
        medians = np.partition(scores.reshape(-1, size), size // 2)[:, size // 2]
        usual = medians.item() if len(medians) == 1 else medians.repeat(size)
        return Distances(neighbours, k, scores, neighbour_cut(scores, task), self.aggregate, usual)

    def scan(self, table: Table, task: Task) -> Judgement:
        if task.top is None or (self.algorithm == "auto" and task.top > len(table) / 50):
            return super().scan(table, task)
        neighbours, k = self.neighbours(table), self._k_among(len(table))
        measure = partial(_measure, neighbours, k, self.aggregate)
        top = find_top(
            neighbours, measure, k, task.top, "partition" if self.algorithm == "auto" else self.algorithm
        )
        scores = neighbours.own.by_row(top.scores)
        detector = Distances(neighbours, k, scores, Cut(top.cutoff, 0.0), self.aggregate, usual=0.0)
        return replace(
            detector.judge(table, own=True),
            details={"pruning": top.pruning},
            notes=(top.note,),
            in_full=lambda: neighbours.own.by_row(measure(neighbours.own)[0]),
        )

    def _k_among(self, rows: int) -> int:
        """With too few rows, half of them count. By all, an outlier would tie with the row at the far end."""
        return self.k if self.k < rows else rows // 2


@stored("neighbour_distances")
@dataclass(frozen=True)
class Distances(NeighbourDetector):
    rule = "distance"
    counts_copies = True

    aggregate: Aggregate
    usual: float | Floats
    """The median score of the fitted rows, or in a batch of each row's group; 0 where it is not known."""

    def score(self, queries: Queries) -> Floats:
        return _measure(self.neighbours, self.k, self.aggregate, queries)[0]

    def remarks(self, scores: Floats, rows: Ints) -> pl.Series:
        usual = np.broadcast_to(self.usual, len(scores))[rows]
        remarks = self.remark(scores[rows] / np.where(usual > 0, usual, 1))
        return remarks.zip_with(pl.Series(usual > 0), pl.Series([""]))

    def remark(self, scores: Floats) -> pl.Series:
        return "; they are " + phrases.fixed(scores, 1) + " times as far off as is usual"


def _measure(
    neighbours: Neighbours,
    k: int,
    aggregate: Aggregate,
    queries: Queries,
    floor: float = 0.0,
    whole: bool = False,
) -> tuple[Floats, Bools]:
    """Each query's score and whether it is exact. Under `floor` it may be only a bound."""
    scores, is_exact = np.empty(len(queries.points)), np.empty(len(queries.points), bool)

    def note(part: slice, graph: Graph) -> None:
        # Sorted, so that equal distances give an equal sum.
        scores[part] = (
            farthest(graph) if aggregate == "kth" else np.sort(graph.distances, axis=1).mean(axis=1)
        )
        is_exact[part] = graph.points[:, -1] >= 0

    neighbours.each_nearest(note, queries, k, copies=True, floor=floor, whole=whole)
    return scores, is_exact

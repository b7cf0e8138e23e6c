"""What the distance methods share: their settings, and the shape of a detector that asks for neighbours."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.findings.tails import tail_cut
from outcrop.methods.base import Detector, Method, Task, setting
from outcrop.methods.batching import Scanned, _Batching
from outcrop.methods.contrast import contrast
from outcrop.table.batch import Batch, alike
from outcrop.table.encoded import Table
from outcrop.table.neighbours import Graph, Neighbours, Queries, distinct_counts
from outcrop.table.space import Metric, Scale, Space


class _DistanceMethod(Method):
    _: KW_ONLY
    metric: Metric | Literal["auto"] = setting(
        "auto", "How rows are compared. auto is gower if there are categories, and otherwise euclidean."
    )
    scale: Scale = setting("robust", "How numbers are put on one scale. Gower always divides by the range.")

    def space(self, table: Table) -> Space:
        return Space.fit(table, self.metric, self.scale)

    def neighbours(self, table: Table) -> Neighbours:
        return Neighbours.fit(table, self.space(table))


class _NeighbourMethod(_DistanceMethod, _Batching):
    """Scores a row by its `k` nearest, and cuts by `neighbour_cut`."""

    if TYPE_CHECKING:
        k: int = 0
    divides: ClassVar[bool] = True
    """Whether scores are ratios of distances."""
    _: KW_ONLY
    # Under Gower's distance no number adds more than a level does, so even a wild one does not stand out.
    metric: Metric | Literal["auto"] = setting("euclidean", "How rows are compared.")

    def scan_batch(self, batch: Batch, task: Task) -> Iterator[Scanned]:
        return scan_by_neighbours(self, batch, task, most=self.k, divides=self.divides)


def scan_by_neighbours(
    method: _DistanceMethod, batch: Batch, task: Task, most: int, divides: bool = True
) -> Iterator[Scanned]:
    """Groups go together if a row has equally many neighbours, up to `most`, and all or none have copies."""
    counts = distinct_counts(batch)
    kinds = 2 * np.minimum(counts, most + 1) + (counts < batch.size)
    if divides and np.isnan(batch.values).any() and len(varied := np.flatnonzero(counts > 1)):
        # `never_zero` looks at all the rows that it is given, so a group that may need it goes alone.
        neighbours = method.neighbours(batch.only(varied))
        gaps = neighbours.own.by_row(neighbours.nearest(neighbours.own, 1).distances)
        alone = varied[~gaps.reshape(len(varied), -1).all(axis=1)]
        kinds[alone] = -1 - alone
    for groups in alike(kinds):
        judgement = method.scan(batch.only(groups), task)
        lines = judgement.scores.reshape(len(groups), -1)
        yield Scanned(groups, judgement, [neighbour_cut(line, task) for line in lines])


@dataclass(frozen=True)
class NeighbourDetector(Detector):
    """Scores a row by its neighbours, and explains it by how it differs from them."""

    rule: ClassVar[str]
    counts_copies: ClassVar[bool] = False
    """Whether the `k` neighbours are rows, and not distinct points."""

    neighbours: Neighbours
    k: int
    scores: Floats
    """Of the fitted rows."""
    cut: Cut

    @abstractmethod
    def score(self, queries: Queries) -> Floats:
        """For each point of new rows."""

    @abstractmethod
    def remark(self, scores: Floats) -> pl.Series:
        """What each score says, to end a reason with."""

    def remarks(self, scores: Floats, rows: Ints) -> pl.Series:
        return self.remark(scores[rows])

    @property
    def holds_rows(self) -> bool:
        return True

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        queries = self.neighbours.queries(table, own)
        scores = self.scores if own else queries.by_row(self.score(queries))

        def explain(rows: Ints) -> pl.DataFrame:
            asked = queries.take(queries.of_row[rows])
            found = contrast(self.neighbours, table.take(rows), asked, self.k, self.counts_copies)
            reasons = found.reasons + self.remarks(scores, rows)
            return phrases.findings(
                rows, kind=found.kinds, rule=self.rule, column=found.columns, reason=reasons
            )

        return Judgement(scores, self.cut, explain)


def neighbour_cut(scores: Floats, task: Task) -> Cut:
    """On a lattice many rows tie and the tail says little. There a row must also score twice the usual."""
    sample = scores[:: len(scores) // 5_000 + 1]
    usual = float(np.sort(sample)[len(sample) // 2])
    # Among few rows it matters which scores tie, and the order of a sum must not decide that.
    is_few = len(scores) < 1_000 and usual > 1e-100
    cut = tail_cut(np.rint(scores * (1e9 / usual)) * (usual / 1e9) if is_few else scores, task.share)
    is_lattice = np.count_nonzero(np.abs(sample - usual) <= 1e-6 * usual) > max(len(sample) / 10, 2)
    return Cut(2 * usual, usual / 4) if is_lattice and cut.level < 2 * usual else cut


def among_copies(factors: Floats, neighbours: Neighbours, queries: Queries, graph: Graph) -> Floats:
    """Local factors of distinct points, made to count copies.

    Each other copy of a row fills one of its k places, with a neighbour that is exactly as dense as it is.
    """
    k = max(graph.points.shape[1], 1)
    if queries.selves[0] >= 0:
        copies = neighbours.copies[queries.selves] - 1
    else:
        copies = ((graph.distances == 0) * (neighbours.copies[graph.points] - 1)).max(axis=1)
    if np.isnan(queries.points.min()):
        copies[np.isnan(queries.points).all(axis=1)] = k  # a wholly blank row is like every other
    return factors * (1 - (shares := np.minimum(copies / k, 1))) + shares


def never_zero(distances: Floats, fitted: Floats) -> Floats:
    """Distinct rows can be at no distance where they differ only by blanks. They count as typical."""
    if distances.all():
        return distances
    return np.where(distances > 0, distances, np.median(fitted[fitted > 0]) if fitted.any() else 1.0)


def times_as_isolated(factors: Floats) -> pl.Series:
    return "; it is " + phrases.fixed(factors, 1) + " times as isolated as they are"

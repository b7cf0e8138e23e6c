"""Outliers from k-means, by the rules of Nowak-Brzezińska and Turos (2014)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.details import Details
from outcrop.findings.finding import Judgement
from outcrop.kernels.clusters import Cloud
from outcrop.kernels.threads import each
from outcrop.methods.base import Detector, Task, setting
from outcrop.methods.batching import Scanned, _Batching
from outcrop.methods.clusters import search
from outcrop.methods.clusters.centres import Centres, digits, small_limit
from outcrop.methods.clusters.per_column import EachColumn
from outcrop.methods.clusters.runs import Plan, Run
from outcrop.methods.distance import _DistanceMethod
from outcrop.table.batch import Batch
from outcrop.table.encoded import Table
from outcrop.table.space import Space

_MOST_CLUSTERS = 1_000


class KMeans(_DistanceMethod, _Batching):
    """For tables that fall into clusters. Finds rows unlike their cluster, and small or outlying clusters."""

    clusters: int | None = setting(
        None, "How many clusters. By default it is chosen.", least=1, most=_MOST_CLUSTERS
    )
    p: float = setting(0.2, "By what share a similarity may fall short of the mean.", above=0, most=1)
    rule: Literal["cluster", "classic"] = setting(
        "cluster", "Judge rows within their cluster and clusters too, or only rows, against all rows."
    )
    per_column: bool = setting(False, "Cluster each column alone, to find wrong cells.")
    starts: int = setting(8, "How many starts compete.", least=1, most=1_000)
    max_iter: int = setting(300, "The most iterations over all rows.", least=1)

    weighs_rows: ClassVar[bool] = True

    def fit(self, table: Table, task: Task) -> Detector:
        if not self.per_column:
            return self._fitted(self._run(table, self.clusters, task), task)
        # Alone, a category's clusters are its levels.
        counts = [self.clusters or min(len(column.levels), _MOST_CLUSTERS) for column in table.columns]
        runs = (self._run(_filled(table.select([j])), count or None, task) for j, count in enumerate(counts))
        return EachColumn(tuple(self._fitted(run, task) for run in runs))

    def scan(self, table: Table, task: Task) -> Judgement:
        if self.per_column:
            return super().scan(table, task)
        return self._judged(self._run(table, self.clusters, task), task)

    def takes_batches(self, size: int, are_weighed: bool) -> bool:
        return not self.per_column

    def scan_batch(self, batch: Batch, task: Task) -> Iterator[Scanned]:
        for groups, run in self._plan(self.clusters, task).run_batch(batch, self.space(batch)):
            judgement = self._judged(run, task)
            yield Scanned(groups, judgement, [judgement.cut] * len(groups))

    def _plan(self, count: int | None, task: Task) -> Plan:
        return Plan(count, self.starts, task.seed, partial(search.refine, most_steps=self.max_iter))

    def _run(self, table: Table, count: int | None, task: Task) -> Run:
        return self._plan(count, task).run(table, self.space(table))

    def _judged(self, run: Run, task: Task) -> Judgement:
        return self._fitted(run, task).judge_cloud(run.table, run.cloud, run.found)

    def _fitted(self, run: Run, task: Task) -> "Clusters":
        totals = search.totals(run.found.labels, run.cloud.weights * run.found.distances, run.points)
        diagonal, is_classic, sizes = _diagonal(run), self.rule == "classic", run.sizes
        if is_classic:
            totals = np.broadcast_to(totals.sum(axis=-1, keepdims=True), sizes.shape)
        means = totals / (sizes.sum(axis=-1, keepdims=True) if is_classic else sizes)
        judges_clusters = not (is_classic or task.trusted)
        centres = Centres.of(run, (sizes <= small_limit(sizes)) & judges_clusters)
        kinship = 1 - _mean_distances(run.space, run.points) / diagonal if judges_clusters else None
        return Clusters(centres, diagonal, 1 - means / diagonal, kinship, self.p, is_classic)


def _filled(table: Table) -> Table:
    return table.take(np.flatnonzero(~np.isnan(table.values[0])))


def _diagonal(run: Run) -> float | Floats:
    """The distance between opposite corners of the box around the rows; for a batch, a column of them."""
    if run.space.metric == "gower":
        return 1.0
    lines = run.cloud.points.reshape(run.table.lines.shape)
    low, high = np.array(
        each(lambda line: (np.fmin.reduce(line, 1), np.fmax.reduce(line, 1)), list(lines))
    ).swapaxes(0, 1)
    diagonals = np.where((lengths := run.space.distances(low, high)) > 0, lengths, 1.0)
    return diagonals[:, None] if isinstance(run.table, Batch) else diagonals.item()


def _mean_distances(space: Space, centres: Floats) -> Floats:
    """From each centre to the others."""
    points, count = np.moveaxis(centres, -1, 0), centres.shape[-2]
    blocks = np.array_split(points, min(points.size * count // 2**20 + 1, count), axis=-1)
    totals = [space.distances(block[..., None], points[..., None, :]).sum(axis=-1) for block in blocks]
    return np.concatenate(totals, axis=-1) / max(count - 1, 1)


@stored("clusters")
@dataclass(frozen=True)
class Clusters(Detector):
    """A row scores the share by which its similarity to its centre falls short of the mean.

    The rows of a small or an influential cluster score p, and more the further they lie.
    """

    centres: Centres
    diagonal: float | Floats
    similarities: Floats
    """For each cluster, the mean that its rows are held to."""
    kinship: Floats | None
    """Each centre's mean similarity to the other centres, where clusters are judged."""
    p: float
    is_classic: bool

    @property
    def holds_rows(self) -> bool:
        return bool((self.centres.sizes <= 2).any())

    @property
    def is_influential(self) -> Bools:
        if self.kinship is None:
            return np.zeros(self.similarities.shape, bool)
        means = self.kinship.mean(axis=-1, keepdims=True)
        return self.kinship < (1 - self.p * digits(self.centres.sizes)) * means - 1e-12

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        cloud = search.cloud_of(self.centres.space, table)
        return self.judge_cloud(table, cloud, search.nearest(self.centres.space, cloud, self.centres.points))

    def judge_cloud(self, table: Table, cloud: Cloud, found: search.Nearest) -> Judgement:
        centres, cut = self.centres, Cut(math.nextafter(self.p, math.inf), self.p / 4)
        labels, distances, _ = found
        diagonals = np.broadcast_to(self.diagonal, self.similarities.shape).take(labels)
        similarities = 1 - distances / diagonals
        scores = 1 - similarities / np.maximum(self.similarities, 1e-9).take(labels)
        is_odd = centres.is_small | self.is_influential
        compared = labels
        if is_odd.any():
            compared, far = centres.reference(cloud, labels, distances, is_odd)
            scores = np.where(is_odd.take(labels), np.maximum(scores, cut.level + far / diagonals), scores)

        def explain(rows: Ints) -> pl.DataFrame:
            return self._findings(table.take(rows), rows, labels[rows], compared[rows], similarities[rows])

        details = {
            "centres": lambda: centres.frame(
                table.columns, is_influential=self.is_influential, similarity=self.similarities
            ),
            "run": centres.run,
        }
        return Judgement(
            scores, cut, explain, {"cluster": centres.numbers(labels)}, Details(details), self._notes()
        )

    def _findings(
        self, table: Table, rows: Ints, labels: Ints, compared: Ints, similarities: Floats
    ) -> pl.DataFrame:
        centres = self.centres
        columns, expected, contrast = centres.contrast(table, compared)
        is_small, is_influential = centres.is_small.take(labels), self.is_influential.take(labels)
        reason = pl.format(
            "{}; its similarity to that centre is {}, and the mean {} is {}",
            contrast,
            phrases.fixed(similarities, 2),
            pl.lit("of all rows" if self.is_classic else "in the cluster"),
            phrases.fixed(self.similarities.take(labels), 2),
        )
        if self.kinship is not None:
            apart = pl.format(
                "it is in {}, whose similarity to the other clusters is {} where the mean is {}; {}",
                centres.names(labels),
                phrases.fixed(self.kinship.take(labels), 2),
                phrases.fixed(np.take(self.kinship.mean(axis=-1), labels // centres.count), 2),
                contrast,
            )
            small = pl.format("it is in the small {}; {}", centres.names(labels), contrast)
            reason = (
                pl.when(pl.Series(is_small))
                .then(small)
                .when(pl.Series(is_influential))
                .then(apart)
                .otherwise(reason)
            )
        is_group = (is_small | is_influential) & (centres.sizes.take(labels) > 1)
        return phrases.findings(
            rows,
            kind=np.where(is_group, "collective", "global"),
            rule=np.select(
                [is_small, is_influential], ["small cluster", "influential cluster"], "influential row"
            ),
            column=columns,
            reason=reason,
            expected=expected,
        )

    def _notes(self) -> tuple[str, ...]:
        count, j = self.centres.count, int(digits(self.centres.sizes).max())
        if self.kinship is None or (count > 2 and self.p * j < 1):
            return ()
        why = "it needs three clusters" if count < 3 else f"p times the {j} digits of the row count reaches 1"
        return (f"The rule for influential clusters is inactive: {why}.",)

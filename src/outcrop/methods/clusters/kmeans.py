"""Outliers from k-means, by the rules of Nowak-Brzezińska and Turos (2014)."""

import math
from dataclasses import dataclass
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
from outcrop.methods.base import Detector, Task, setting
from outcrop.methods.clusters import search
from outcrop.methods.clusters.centres import Centres, digits, small_limit
from outcrop.methods.clusters.per_column import EachColumn
from outcrop.methods.distance import _DistanceMethod
from outcrop.table.encoded import Table
from outcrop.table.space import Space

_MOST_CLUSTERS = 1_000


class KMeans(_DistanceMethod):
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
            return self._fit(table, self.clusters, task)[0]
        # Alone, a category's clusters are its levels.
        counts = [self.clusters or min(len(column.levels), _MOST_CLUSTERS) for column in table.columns]
        parts = (_filled(table.select([j])) for j in range(table.width))
        return EachColumn(
            tuple(self._fit(part, count or None, task)[0] for part, count in zip(parts, counts, strict=True))
        )

    def scan(self, table: Table, task: Task) -> Judgement:
        if self.per_column:
            return super().scan(table, task)
        fitted, cloud, found = self._fit(table, self.clusters, task)
        return fitted.judge_cloud(table, cloud, found)

    def _fit(self, table: Table, count: int | None, task: Task) -> tuple["Clusters", Cloud, search.Nearest]:
        space = self.space(table)
        cloud = search.cloud_of(space, table)
        points = search.starting_centres(space, cloud, count, self.starts, task.seed)
        points, iterations = search.refine(cloud, points, self.max_iter)
        points, sizes, found = search.largest_first(space, cloud, points)
        totals = np.bincount(found.labels, cloud.weights * found.distances)

        diagonal, is_classic = _diagonal(space, cloud), self.rule == "classic"
        means = np.full(len(sizes), totals.sum() / sizes.sum()) if is_classic else totals / sizes
        judges_clusters = not (is_classic or task.trusted)
        is_small = (sizes <= small_limit(sizes)) & judges_clusters
        is_small[0] = False
        kinship = _kinship(space, points, diagonal) if judges_clusters else None
        centres = Centres(space, points, sizes, is_small, iterations)
        return Clusters(centres, diagonal, 1 - means / diagonal, kinship, self.p, is_classic), cloud, found


def _filled(table: Table) -> Table:
    return table.take(np.flatnonzero(~np.isnan(table.values[0])))


def _diagonal(space: Space, cloud: Cloud) -> float:
    """The distance between opposite corners of the box around the rows."""
    if space.metric == "gower":
        return 1.0
    corners = (reduce(cloud.points, axis=1, keepdims=True) for reduce in (np.fmin.reduce, np.fmax.reduce))
    return float(space.distances(*corners)[0]) or 1.0


def _kinship(space: Space, points: Floats, diagonal: float) -> Floats:
    """Each centre's mean similarity to the others."""
    blocks = np.array_split(points, points.size * len(points) // 2**20 + 1)
    totals = np.concatenate(
        [space.distances(block.T[:, :, None], points.T[:, None]).sum(axis=1) for block in blocks]
    )
    return 1 - totals / max(len(points) - 1, 1) / diagonal


@stored("clusters")
@dataclass(frozen=True)
class Clusters(Detector):
    """A row scores the share by which its similarity to its centre falls short of the mean.

    The rows of a small or an influential cluster score p, and more the further they lie.
    """

    centres: Centres
    diagonal: float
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
            return np.zeros(len(self.similarities), bool)
        return self.kinship < (1 - self.p * digits(self.centres.sizes.sum())) * self.kinship.mean() - 1e-12

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        cloud = search.cloud_of(self.centres.space, table)
        return self.judge_cloud(table, cloud, search.nearest(self.centres.space, cloud, self.centres.points))

    def judge_cloud(self, table: Table, cloud: Cloud, found: search.Nearest) -> Judgement:
        centres, cut = self.centres, Cut(math.nextafter(self.p, math.inf), self.p / 4)
        labels, distances, _ = found
        scores = 1 - (1 - distances / self.diagonal) / np.maximum(self.similarities, 1e-9)[labels]
        is_odd = centres.is_small | self.is_influential
        compared = labels
        if is_odd.any():
            compared, far = centres.reference(cloud, labels, distances, is_odd)
            scores = np.where(is_odd[labels], np.maximum(scores, cut.level + far / self.diagonal), scores)

        def explain(rows: Ints) -> pl.DataFrame:
            return self._findings(table.take(rows), rows, labels[rows], compared[rows], distances[rows])

        details = {
            "centres": lambda: centres.frame(
                table.columns, is_influential=self.is_influential, similarity=self.similarities
            ),
            "run": centres.run,
        }
        return Judgement(scores, cut, explain, {"cluster": labels}, Details(details), self._notes())

    def _findings(
        self, table: Table, rows: Ints, labels: Ints, compared: Ints, distances: Floats
    ) -> pl.DataFrame:
        centres = self.centres
        columns, expected, contrast = centres.contrast(table, compared)
        is_small, is_influential = centres.is_small[labels], self.is_influential[labels]
        reason = pl.format(
            "{}; its similarity to that centre is {}, and the mean {} is {}",
            contrast,
            phrases.fixed(1 - distances / self.diagonal, 2),
            pl.lit("of all rows" if self.is_classic else "in the cluster"),
            phrases.fixed(self.similarities[labels], 2),
        )
        if self.kinship is not None:
            apart = pl.format(
                "it is in {}, whose similarity to the other clusters is {} where the mean is {}; {}",
                centres.names(labels),
                phrases.fixed(self.kinship[labels], 2),
                pl.lit(f"{self.kinship.mean():.2f}"),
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
        is_group = (is_small | is_influential) & (centres.sizes[labels] > 1)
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
        count, j = len(self.similarities), digits(self.centres.sizes.sum())
        if self.kinship is None or (count > 2 and self.p * j < 1):
            return ()
        why = "it needs three clusters" if count < 3 else f"p times the {j} digits of the row count reaches 1"
        return (f"The rule for influential clusters is inactive: {why}.",)

"""Fuzzy c-means (Bezdek, 1981)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.details import Details
from outcrop.findings.finding import Judgement
from outcrop.findings.tails import tail_cut
from outcrop.kernels import clusters
from outcrop.kernels.clusters import Cloud
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Detector, Task, setting
from outcrop.methods.batching import Scanned, _Batching
from outcrop.methods.clusters import search
from outcrop.methods.clusters.centres import Centres, small_limit
from outcrop.methods.clusters.runs import Plan, Run
from outcrop.methods.distance import _DistanceMethod
from outcrop.table.batch import Batch
from outcrop.table.encoded import Table
from outcrop.table.space import Metric

_STARTS = 4
_SMALL_SHARE = 0.05  # of the rows that a cluster would have if all were equal


class FuzzyCMeans(_DistanceMethod, _Batching):
    """For clusters that overlap. Finds small clusters, and rows far from every large one."""

    clusters: int | None = setting(None, "How many clusters. By default it is chosen.", least=1, most=1_000)
    m: float | None = setting(
        None, "How soft the clusters are. By default 1 + 2 / columns, and at most 2.", above=1, most=50
    )
    tolerance: float = setting(1e-4, "Stop once no membership moves by this much.", least=0, most=1)
    max_iter: int = setting(300, "The most iterations. With 0, the result shows the start.", least=0)
    _: KW_ONLY
    metric: Metric | Literal["auto"] = setting("euclidean", "How rows are compared.")

    weighs_rows: ClassVar[bool] = True

    def fit(self, table: Table, task: Task) -> "FuzzyClusters":
        return self._fitted(self._plan(table, task).run(table, self.space(table)), task)[0]

    def scan(self, table: Table, task: Task) -> Judgement:
        return self._judged(self._plan(table, task).run(table, self.space(table)), task)[0]

    def scan_batch(self, batch: Batch, task: Task) -> Iterator[Scanned]:
        for groups, run in self._plan(batch, task).run_batch(batch, self.space(batch)):
            yield Scanned(groups, *self._judged(run, task))

    def _plan(self, table: Table, task: Task) -> Plan:
        return Plan(self.clusters, _STARTS, task.seed, partial(self._iterate, m=self._softness(table)))

    def _softness(self, table: Table) -> float:
        # Above this m, the centres of shapeless data all slide to its mean.
        return self.m or min(1 + 2 / table.width, 2.0)

    def _judged(self, run: Run, task: Task) -> tuple[Judgement, list[Cut]]:
        fitted, cuts = self._fitted(run, task)
        return fitted.judge_cloud(run.table, run.cloud, run.found, cuts), cuts

    def _fitted(self, run: Run, task: Task) -> tuple["FuzzyClusters", list[Cut]]:
        """Also gives each group's cut."""
        limit = np.maximum(small_limit(run.sizes), _SMALL_SHARE * run.sizes.mean(axis=-1, keepdims=True))
        centres = Centres.of(run, (run.sizes <= limit) & (not task.trusted))
        shape = run.table.lines.shape[1:]
        weights, distances = run.cloud.weights.reshape(shape), run.found.distances.reshape(shape)
        is_usual = ~centres.is_small.take(run.found.labels).reshape(shape)
        is_usual &= weights >= weights.max(axis=1, keepdims=True) / 10
        usual = (line[kept] for line, kept in zip(distances, is_usual, strict=True))
        cuts = [tail_cut(line, task.share) if len(line) else Cut(1.0, 0.25) for line in usual]
        return FuzzyClusters(centres, self._softness(run.table), cuts[0]), cuts

    def _iterate(self, cloud: Cloud, start: Floats, m: float) -> tuple[Floats, Ints]:
        centres, earlier = search.stacked(start).copy(), search.stacked(start).copy()
        drift, is_done = np.empty(centres.shape[:2]), np.zeros(len(centres), bool)
        iterations, rows = np.zeros(len(centres), np.int64), len(cloud.weights)

        def step(first: int, stop: int) -> tuple[Bools, Floats]:
            tally, tolerance = search.new_tally(cloud, centres), self.tolerance if iteration else 0.0
            return clusters.fuzzy_step(
                cloud, centres, earlier, m, tolerance, first, stop, is_done, tally
            ), tally

        for iteration in range(self.max_iter):
            progress.advance("Clustering", iteration, self.max_iter)
            settled, tallies = zip(*over_ranges(step, rows, search.even_range(rows)), strict=True)
            if np.all(settled, axis=0, out=is_done).all():
                break
            iterations += ~is_done
            earlier[:] = centres
            # With an empty tally, a centre stays where it is.
            clusters.recentre(cloud, np.add.reduce(tallies) * ~is_done[:, None, None], centres, drift)
        return centres.reshape(start.shape), iterations


@stored("fuzzy_clusters")
@dataclass(frozen=True)
class FuzzyClusters(Detector):
    """A row scores its distance to the nearest large centre; in a small cluster, at least the cut."""

    centres: Centres
    m: float
    cut: Cut

    @property
    def holds_rows(self) -> bool:
        return bool(self.centres.is_small.any())

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        cloud = search.cloud_of(self.centres.space, table)
        found = search.nearest(self.centres.space, cloud, self.centres.points)
        return self.judge_cloud(table, cloud, found, [self.cut])

    def judge_cloud(self, table: Table, cloud: Cloud, found: search.Nearest, cuts: list[Cut]) -> Judgement:
        centres = self.centres
        labels, distances, _ = found
        large, scores = labels, distances
        if centres.is_small.any():
            large, distances = centres.reference(cloud, labels, distances, centres.is_small)
            levels = np.array(cuts)[labels // centres.count, 0]
            scores = np.where(centres.is_small.take(labels), np.maximum(distances, levels), distances)

        def explain(rows: Ints) -> pl.DataFrame:
            columns, _, contrast = centres.contrast(table.take(rows), large[rows])
            is_small = centres.is_small.take(labels[rows])
            small = pl.format("it is in the small {}; {}", centres.names(labels[rows]), contrast)
            far = pl.format("{}, the nearest large cluster", contrast)
            return phrases.findings(
                rows,
                kind=np.where(is_small & (centres.sizes.take(labels[rows]) > 1), "collective", "global"),
                rule=np.where(is_small, "small cluster", "far from centres"),
                column=columns,
                reason=pl.when(pl.Series(is_small)).then(small).otherwise(far),
            )

        details = {
            "centres": lambda: centres.frame(table.columns),
            "memberships": lambda: self._memberships(cloud),
            "run": lambda: centres.run().with_columns(m=self.m),
        }
        return Judgement(scores, self.cut, explain, {"cluster": centres.numbers(labels)}, Details(details))

    def _memberships(self, cloud: Cloud) -> pl.DataFrame:
        points, count = search.stacked(self.centres.points), len(cloud.weights)
        out = np.empty((self.centres.count, count))
        over_ranges(
            lambda start, stop: clusters.memberships(cloud, points, self.m, start, stop, out),
            count,
            search.RANGE,
        )
        return pl.DataFrame({"row": np.arange(count), **{f"cluster_{j}": line for j, line in enumerate(out)}})

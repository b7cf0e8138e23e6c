"""Fuzzy c-means (Bezdek, 1981)."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Floats, Ints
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
from outcrop.methods.clusters import search
from outcrop.methods.clusters.centres import Centres, small_limit
from outcrop.methods.distance import _DistanceMethod
from outcrop.table.encoded import Table
from outcrop.table.space import Metric

_STARTS = 4
_SMALL_SHARE = 0.05  # of the rows that a cluster would have if all were equal


class FuzzyCMeans(_DistanceMethod):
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
        return self._fit(table, task)[0]

    def scan(self, table: Table, task: Task) -> Judgement:
        fitted, cloud, found = self._fit(table, task)
        return fitted.judge_cloud(table, cloud, found)

    def _fit(self, table: Table, task: Task) -> tuple["FuzzyClusters", Cloud, search.Nearest]:
        space = self.space(table)
        cloud = search.cloud_of(space, table)
        # Above this m, the centres of shapeless data all slide to its mean.
        m = self.m or min(1 + 2 / table.width, 2.0)
        points = search.starting_centres(space, cloud, self.clusters, _STARTS, task.seed)
        points, iterations = self._iterate(cloud, _distinct(points), m)

        points, sizes, found = search.largest_first(space, cloud, points)
        distances = found.distances
        is_small = (sizes <= max(small_limit(sizes), _SMALL_SHARE * sizes.mean())) & (not task.trusted)
        is_small[0] = False
        if is_small.any() or table.weights is not None:
            distances = distances[~is_small[found.labels] & (cloud.weights >= cloud.weights.max() / 10)]
        cut = tail_cut(distances) if len(distances) else Cut(1.0, 0.25)
        return FuzzyClusters(Centres(space, points, sizes, is_small, iterations), m, cut), cloud, found

    def _iterate(self, cloud: Cloud, centres: Floats, m: float) -> tuple[Floats, int]:
        earlier, drift = centres.copy(), np.empty(len(centres))

        def step(start: int, stop: int) -> tuple[bool, Floats]:
            tally, tolerance = search.new_tally(cloud, centres), self.tolerance if iteration else 0.0
            return clusters.fuzzy_step(cloud, centres, earlier, m, tolerance, start, stop, tally), tally

        for iteration in range(self.max_iter):
            progress.advance("Clustering", iteration, self.max_iter)
            settled, tallies = zip(*over_ranges(step, len(cloud.weights), 2 * search.RANGE), strict=True)
            if all(settled):
                return centres, iteration
            earlier[:] = centres
            clusters.recentre(cloud, np.add.reduce(tallies), centres, drift)
        return centres, self.max_iter


def _distinct(centres: Floats) -> Floats:
    """Centres that start together would stay together."""
    return np.array(list(dict.fromkeys(map(tuple, centres.tolist()))))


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
        return self.judge_cloud(table, cloud, search.nearest(self.centres.space, cloud, self.centres.points))

    def judge_cloud(self, table: Table, cloud: Cloud, found: search.Nearest) -> Judgement:
        centres = self.centres
        labels, distances, _ = found
        large, scores = labels, distances
        if centres.is_small.any():
            large, distances = centres.reference(cloud, labels, distances, centres.is_small)
            scores = np.where(centres.is_small[labels], np.maximum(distances, self.cut.level), distances)

        def explain(rows: Ints) -> pl.DataFrame:
            columns, _, contrast = centres.contrast(table.take(rows), large[rows])
            is_small = centres.is_small[labels[rows]]
            small = pl.format("it is in the small {}; {}", centres.names(labels[rows]), contrast)
            far = pl.format("{}, the nearest large cluster", contrast)
            return phrases.findings(
                rows,
                kind=np.where(is_small & (centres.sizes[labels[rows]] > 1), "collective", "global"),
                rule=np.where(is_small, "small cluster", "far from centres"),
                column=columns,
                reason=pl.when(pl.Series(is_small)).then(small).otherwise(far),
            )

        details = {
            "centres": lambda: centres.frame(table.columns),
            "memberships": lambda: self._memberships(cloud),
            "run": lambda: centres.run().with_columns(m=self.m),
        }
        return Judgement(scores, self.cut, explain, {"cluster": labels}, Details(details))

    def _memberships(self, cloud: Cloud) -> pl.DataFrame:
        points, count = self.centres.points, len(cloud.weights)
        out = np.empty((len(points), count))
        over_ranges(
            lambda start, stop: clusters.memberships(cloud, points, self.m, start, stop, out),
            count,
            search.RANGE,
        )
        return pl.DataFrame({"row": np.arange(count), **{f"cluster_{j}": line for j, line in enumerate(out)}})

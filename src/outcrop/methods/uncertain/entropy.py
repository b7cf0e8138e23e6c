"""Global and local outliers of micro-clusters, by the entropy of a grid over each (Ye Fulan)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.details import Details
from outcrop.findings.finding import Judgement
from outcrop.findings.wording import counted
from outcrop.kernels.clusters import Cloud
from outcrop.kernels.entropy import screen
from outcrop.methods.base import Detector, Task, setting
from outcrop.methods.clusters.centres import Centres
from outcrop.methods.clusters.search import Nearest, cloud_of, largest_first, nearest
from outcrop.methods.uncertain.likely import _WeighingMethod
from outcrop.methods.uncertain.micro_clusters import DISTANT, micro_clusters, rounding, shapes_of
from outcrop.table.encoded import Table
from outcrop.table.space import Space

_APART = 4.5  # spreads beyond the radius; nearer rows are the micro-cluster's own tail
_TOGETHER = 12  # rows whose removal is tested at once
_TESTED = 256  # rows of a micro-cluster that the test looks at


class Entropy(_WeighingMethod):
    """Rows that stretch their micro-cluster out of shape. Use it to count the strays around a few clusters.

    A score is the row's distance from its centre, over the distance at which outliers begin there.
    """

    local: int = setting(0, "How many local outliers to add, from micro-clusters with a global one.", least=0)

    def fit_likely(self, table: Table, weights: Floats, task: Task) -> "MicroClusters":
        space, weighed = self.space(table), Table(table.columns, table.values, weights)
        if self.scale == "robust" and space.metric != "gower" and table.width > 1:
            cloud = cloud_of(space, weighed)
            space = rounding(space, cloud, micro_clusters(space, cloud, task.seed))
        cloud = cloud_of(space, weighed)
        points = micro_clusters(space, cloud, task.seed)
        points, _, found = largest_first(space, cloud, points)
        labels, distances, count = found.labels, found.distances, len(points)
        shapes = shapes_of(labels, distances, weights, count)

        distant, apart = (shapes.beyond(task.deviations(each)) for each in (DISTANT, _APART))
        stretches = _stretching(space, cloud, found, distances < distant[labels]) & (
            distances >= apart[labels]
        )
        global_limits = np.minimum(distant, _just_below(found, stretches, count))
        is_global = distances >= global_limits[labels]
        is_uncleared = np.bincount(labels, is_global, count) > 0
        left = np.flatnonzero(is_uncleared[labels] & ~is_global & (distances > 0))
        is_local = np.zeros(len(table), bool)
        is_local[left[np.argsort(-distances[left], kind="stable")[: self.local]]] = True

        sizes = np.bincount(labels, table.weights, count).astype(np.float64)
        centres = Centres(space, points, sizes, np.zeros(count, bool), 0)
        limits = np.minimum(global_limits, _just_below(found, is_local, count))
        return MicroClusters(
            centres, shapes.radii, distant, global_limits, limits, self.local - int(is_local.sum())
        )


def _stretching(space: Space, cloud: Cloud, found: Nearest, is_member: Bools) -> Bools:
    """The rows that the entropy test removes. Of a large micro-cluster it sees the farthest, and a sample."""
    tested = []
    for label in np.unique(found.labels):
        rows = np.flatnonzero(is_member & (found.labels == label))
        if len(rows) > _TESTED:
            farthest = rows[np.argpartition(found.distances[rows], -2 * _TOGETHER)[-2 * _TOGETHER :]]
            rows = np.union1d(rows[:: len(rows) // _TESTED + 1], farthest)
        tested.append(rows)
    rows, caps = np.concatenate(tested), np.where(space.is_category, 1.0, np.inf)
    points = space.filled(cloud.points[:, rows])
    stretches = np.zeros(len(is_member), bool)
    stretches[rows] = screen(points, caps, cloud.weights[rows], found.labels[rows], most=_TOGETHER).rises > 0
    return stretches


def _just_below(found: Nearest, is_chosen: Bools, count: int) -> Floats:
    """For each micro-cluster, a distance that its chosen rows just reach; infinite if it has none."""
    least = np.full(count, np.inf)
    np.minimum.at(least, found.labels[is_chosen], found.distances[is_chosen])
    return least * (1 - 1e-9)


@stored("micro_clusters")
@dataclass(frozen=True)
class MicroClusters(Detector):
    """Each array holds a distance from each centre."""

    centres: Centres
    radii: Floats
    distant_limits: Floats
    global_limits: Floats
    """Lower than the last where the entropy test removed rows."""
    limits: Floats
    """Lower again where there are local outliers."""
    locals_missing: int

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        space = self.centres.space
        labels, distances, _ = nearest(space, cloud_of(space, table), self.centres.points)

        def explain(rows: Ints) -> pl.DataFrame:
            theirs, far = labels[rows], distances[rows]
            columns, _, words = self.centres.contrast(table.take(rows), theirs)
            limits = self.limits, self.global_limits, self.distant_limits
            grades = sum((far >= each[theirs]).astype(np.int64) for each in limits)
            kinds, rules, endings = (pl.Series(each).gather(grades) for each in zip(*_GRADES, strict=True))
            radii = self.radii[theirs]
            ratios = phrases.fixed(far / np.where(radii > 0, radii, np.inf), 1)
            remarks = ("; it is " + ratios + " times as far from there as the median row").zip_with(
                pl.Series(radii > 0), pl.Series(["; most rows there are equal"])
            )
            return phrases.findings(
                rows, kind=kinds, rule=rules, column=columns, reason=words + remarks + endings
            )

        details = Details({"centres": lambda: self.centres.frame(table.columns)})
        note = (
            f"{counted(self.locals_missing, 'local outlier')} could not be chosen: "
            "they come only from micro-clusters that have a global outlier."
        )
        notes = (note,) if own and self.locals_missing else ()
        return Judgement(
            distances / self.limits[labels], Cut(1.0, 0.15), explain, {"cluster": labels}, details, notes
        )


_GRADES = (
    ("contextual", "deviation", ""),
    ("contextual", "local outlier", ", and among the farthest that are not global outliers"),
    ("global", "entropy", ", which stretches the cluster out of shape"),
    ("global", "tiny cluster", ", too far to belong"),
)

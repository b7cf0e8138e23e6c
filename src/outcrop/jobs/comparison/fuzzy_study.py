"""The study of Circioroabă (2018): fuzzy c-means on five representations of a labelled series."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.findings.finding import Judgement
from outcrop.jobs.comparison.datasets import Dataset
from outcrop.jobs.comparison.trials import Conditions
from outcrop.jobs.evaluation import judge_flags
from outcrop.jobs.series.columns import read_series
from outcrop.jobs.series.representations import CASES, study_case
from outcrop.methods.base import Task
from outcrop.methods.clusters import FuzzyCMeans

COLUMNS = {
    "case": pl.Int64,
    "clusters": pl.Int64,
    "cluster": pl.Int64,
    "centre": pl.Float64,
    "size": pl.Int64,
    "is_smallest": pl.Boolean,
    "is_best_by_labels": pl.Boolean,
}
_RUNS = list(itertools.product(range(1, len(CASES) + 1), (2, 3, 4)))
_BINS = 20


@dataclass(frozen=True)
class Subject:
    """The points of one series that have a value."""

    rows: Ints
    values: Floats
    labels: pl.Series
    seed: int

    @classmethod
    def of(cls, dataset: Dataset, given: Conditions) -> "Subject":
        table = read_series(
            dataset.source, ignore=dataset.ignore, types=given.types, reading=given.reading
        ).data.table
        if table.width > 1:
            raise InputError(f"The fuzzy study takes one column of values, and there are {table.width}.")
        rows = np.flatnonzero(~np.isnan(table.values[0]))
        if len(rows) < 4 or not dataset.labels.gather(rows).count():
            raise InputError("The fuzzy study needs labels, and at least 4 values.")
        return cls(rows, table.values[0, rows], dataset.labels.gather(rows), given.seed)

    def lines(self) -> Iterator[dict[str, Any]]:
        """The figures of each cluster of each run, were that cluster the anomalies."""
        is_known, truth = self.labels.is_not_null().to_numpy(), self.labels.drop_nulls().to_numpy()
        for case, clusters in _RUNS:
            started = time.perf_counter()
            judgement = self._cluster(case, clusters)
            seconds, labels = time.perf_counter() - started, np.asarray(judgement.extras["cluster"])
            centres = judgement.details["centres"].to_series(-1)
            sizes = np.bincount(labels, minlength=len(centres))
            figures = [judge_flags(labels[is_known] == cluster, truth) for cluster in range(len(sizes))]
            best = max(range(len(sizes)), key=lambda each: (figures[each]["f1"], figures[each]["accuracy"]))
            for cluster, size in enumerate(sizes.tolist()):
                described = (
                    case,
                    clusters,
                    cluster,
                    centres[cluster],
                    size,
                    cluster == sizes.argmin().item(),
                    cluster == best,
                )
                yield {
                    "method": FuzzyCMeans.name,
                    "settings": f"clusters={clusters}, m=20, representation=case{case}",
                    **dict(zip(COLUMNS, described, strict=True)),
                    **figures[cluster],
                    "seconds": seconds,
                }

    def statistics(self) -> dict[str, Any]:
        values = self.values
        least, first, middle, third, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
        bins = np.minimum((values - least) / ((most - least) or 1) * _BINS, _BINS - 1).astype(np.int64)
        return {
            "points": len(values),
            "mean": float(values.mean()),
            "std": float(values.std(ddof=1)),
            "min": least,
            "q1": first,
            "median": middle,
            "q3": third,
            "max": most,
            "range": most - least,
            "histogram": np.bincount(bins, minlength=_BINS).tolist(),
            # |mean(v) − s| is then a line in v, which clusters as v does.
            "case3_is_case1": not 0 < values.mean() < 1,
        }

    def memberships(self) -> Iterator[pl.DataFrame]:
        """They are many and seldom wanted, so the clustering is done again for them."""
        for case, clusters in _RUNS:
            shares = self._cluster(case, clusters).details["memberships"].with_columns(row=self.rows)
            yield shares.select(
                pl.lit(case, pl.Int64).alias("case"), pl.lit(clusters, pl.Int64).alias("clusters"), pl.all()
            )

    def _cluster(self, case: int, clusters: int) -> Judgement:
        method = FuzzyCMeans(clusters=clusters, m=20, max_iter=1_000, scale="none")
        return method.scan(study_case("value", self.values, CASES[case - 1]), Task(seed=self.seed))


def study_notes(statistics: pl.DataFrame) -> list[str]:
    alike, count = statistics["case3_is_case1"].sum(), len(statistics)
    return [
        "Case 5 is case 2 on another scale, so their clusters are the same. Case 3 is case 1 "
        f"on another scale unless the mean lies between 0 and 1. It is so in {alike:,} of {count:,} series.",
        "The best cluster is chosen with the labels, so no method could promise its figures.",
    ]

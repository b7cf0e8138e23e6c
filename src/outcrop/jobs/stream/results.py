"""The lines of `.rows` for one batch."""

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.findings.finding import Finding
from outcrop.jobs.stream.scorer import CUT

_WORDS = ("kind", "rule", "column", "reason")


class Results:
    """Filled in key by key. Rows are counted from the start of the batch."""

    def __init__(self, first: int, count: int) -> None:
        self.first = first
        self.scores, self.is_judged = np.zeros(count), np.zeros(count, bool)
        self.clusters = np.full(count, -1)
        self.findings: list[Finding] = []

    def add_misfit(self, finding: Finding) -> None:
        """A cell that cannot be read is certainly wrong, and is its row's main finding."""
        self.scores[finding.row] = max(self.scores[finding.row], 2 * CUT.level)
        self.findings.append(finding)

    def frame(self, with_clusters: bool) -> pl.DataFrame:
        count = len(self.scores)
        is_outlier = np.zeros(count, bool)
        words: dict[str, list[str | None]] = {name: [None] * count for name in _WORDS}
        for row in np.flatnonzero(~self.is_judged).tolist():
            words["rule"][row] = "warm-up"
        for finding in self.findings:
            is_outlier[finding.row] = True
            for name in _WORDS:
                words[name][finding.row] = getattr(finding, name)
        columns = [
            pl.Series("row", np.arange(self.first, self.first + count)),
            pl.Series("score", self.scores),
            pl.Series("is_outlier", is_outlier),
            *(pl.Series(name, texts, dtype=pl.String) for name, texts in words.items()),
        ]
        return pl.DataFrame([*columns, cluster_column(self.clusters)] if with_clusters else columns)


def cluster_column(labels: Ints) -> pl.Series:
    return pl.Series("cluster", [None if label < 0 else label for label in labels.tolist()], dtype=pl.Int64)

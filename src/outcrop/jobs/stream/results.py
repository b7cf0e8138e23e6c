"""The lines of `.rows` for one batch."""

from functools import lru_cache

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
        is_outlier[[finding.row for finding in self.findings]] = True
        columns = [
            pl.Series("row", np.arange(self.first, self.first + count)),
            pl.Series("score", self.scores),
            pl.Series("is_outlier", is_outlier),
            *(self._words() if self.findings or not self.is_judged.all() else _no_words(count)),
        ]
        return pl.DataFrame([*columns, cluster_column(self.clusters)] if with_clusters else columns)

    def _words(self) -> list[pl.Series]:
        words: dict[str, list[str | None]] = {name: [None] * len(self.scores) for name in _WORDS}
        for row in np.flatnonzero(~self.is_judged).tolist():
            words["rule"][row] = "warm-up"
        for finding in self.findings:
            for name in _WORDS:
                words[name][finding.row] = getattr(finding, name)
        return [pl.Series(name, texts, dtype=pl.String) for name, texts in words.items()]


@lru_cache(maxsize=2)
def _no_words(count: int) -> list[pl.Series]:
    return [pl.Series(name, [None] * count, dtype=pl.String) for name in _WORDS]


def cluster_column(labels: Ints) -> pl.Series:
    return pl.Series("cluster", np.where(labels < 0, np.nan, labels), nan_to_null=True).cast(pl.Int64)

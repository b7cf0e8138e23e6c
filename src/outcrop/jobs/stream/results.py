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
        is_quiet = not self.findings and self.is_judged.all()
        columns = [pl.Series("score", self.scores), *(_quiet(count) if is_quiet else self._verdicts())]
        columns += [cluster_column(self.clusters)] if with_clusters else []
        rows = pl.Series("row", np.arange(self.first, self.first + count))
        return rows.to_frame().hstack(columns, in_place=True)

    def _verdicts(self) -> list[pl.Series]:
        is_outlier = np.zeros(len(self.scores), bool)
        is_outlier[[finding.row for finding in self.findings]] = True
        words: dict[str, list[str | None]] = {name: [None] * len(self.scores) for name in _WORDS}
        for row in (~self.is_judged).nonzero()[0].tolist():
            words["rule"][row] = "warm-up"
        for name, texts in words.items():
            for finding in self.findings:
                texts[finding.row] = getattr(finding, name)
        columns = [pl.Series(name, texts, dtype=pl.String) for name, texts in words.items()]
        return [pl.Series("is_outlier", is_outlier), *columns]


@lru_cache(maxsize=2)
def _quiet(count: int) -> list[pl.Series]:
    """`is_outlier` and the words of a batch without a finding."""
    words = [pl.Series(name, [None] * count, dtype=pl.String) for name in _WORDS]
    return [pl.Series("is_outlier", np.zeros(count, bool)), *words]


def cluster_column(labels: Ints) -> pl.Series:
    column, unlabelled = pl.Series("cluster", labels), (labels < 0).nonzero()[0]
    return column.scatter(pl.Series(unlabelled.astype(np.uint32)), None) if len(unlabelled) else column

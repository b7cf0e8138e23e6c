"""Cuts that depend on all the scores: a count of rows, or a false discovery rate."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from outcrop.arrays import Floats
from outcrop.findings.cuts import CutOptions, benjamini_hochberg_level, conformal_p_values
from outcrop.jobs.table import TableModel
from outcrop.scale.scoring import Scoring
from outcrop.scale.table import FileTable
from outcrop.scale.workers import Workers


def overall_cut(
    table: FileTable, model: TableModel, cut: CutOptions, scoring: Scoring, workers: Workers
) -> CutOptions | float:
    """`cut` itself if a batch can apply it alone. Else its level, from a finished part or a further pass."""
    count = cut.count(table.rows)
    if count is None and cut.fdr is None:
        return cut
    for part in scoring.output.finished_parts()[:1]:
        if receipt := scoring.output.receipt(part):
            return receipt.cut
    if count:
        parts = workers.map(partial(scoring.highest, count), table.batches, "Ranking")
        return _least_of_highest(parts, count)
    assert cut.fdr is not None and model.reference is not None
    parts = workers.map(partial(scoring.significant, cut.fdr), table.batches, "Ranking")
    scores = np.concatenate(list(parts))
    # The rows left out have the highest p-values, so they count only towards the number of tests.
    fdr = cut.fdr * len(scores) / table.rows
    return benjamini_hochberg_level(scores, conformal_p_values(scores, model.reference), fdr)


def _least_of_highest(parts: Iterable[Floats], count: int) -> float:
    kept: list[Floats] = []
    for scores in parts:
        kept.append(scores)
        if sum(map(len, kept)) > 2 * count:
            kept = [np.partition(np.concatenate(kept), -count)[-count:].copy()]
    return float(np.partition(np.concatenate(kept), -count)[-count])

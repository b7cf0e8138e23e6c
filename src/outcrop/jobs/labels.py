"""Re-ranking a finished scan by what the user knows of some rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.findings.cuts import CutOptions
from outcrop.findings.finding import Judgement
from outcrop.findings.outcome import Outcome
from outcrop.methods.base import Detector
from outcrop.methods.lesson import LEARNT, Lesson, Taught
from outcrop.table.encoded import Prepared


def with_labels(outcome: Outcome, cut: CutOptions) -> Outcome:
    """The outcome as the table's own column of labels changes it, if it has one."""
    if outcome.data.labels is None:
        return outcome
    outcome = with_verdicts(outcome, {})
    return replace(outcome, cut=cut.level(outcome.judgement.scores, outcome.judgement.cut))


def with_verdicts(outcome: Outcome, verdicts: Mapping[int, bool]) -> Outcome:
    """Learn afresh from the table's labels and from `verdicts`, which replace any earlier ones."""
    untaught = outcome.untaught or outcome
    table, given = untaught.data.table, untaught.data.labels
    labels = np.full(len(table), np.nan) if given is None else given.copy()
    if strays := [row for row in verdicts if not 0 <= row < len(table)]:
        raise InputError(f"There is no row {strays[0]}: rows count from 0 to {len(table) - 1}.")
    labels[list(verdicts)] = list(verdicts.values())
    if np.isnan(labels).all():
        return untaught
    lesson = Lesson.fit(table, untaught.judgement, labels)
    judgement = _obeying(lesson.apply(table, untaught.judgement), labels, lesson.outlook.typical)
    return replace(
        untaught,
        data=replace(untaught.data, labels=labels),
        judgement=judgement,
        untaught=untaught,
    )


def taught(detector: Detector, data: Prepared) -> Detector:
    """The detector with what the table's labels teach, for a model."""
    if data.labels is None or np.isnan(data.labels).all():
        return detector
    own = detector.judge(data.table, own=True)
    return Taught(detector, Lesson.fit(data.table, own, data.labels))


def _obeying(judgement: Judgement, labels: Floats, typical: float) -> Judgement:
    """A labelled row falls on its label's side of the cut, whatever was learnt and however it is moved."""
    scores, (level, step) = judgement.scores, judgement.cut
    outliers, normal = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    scores[outliers] = np.maximum(scores[outliers], level + 8 * step)
    scores[normal] = np.minimum(scores[normal], typical)

    def explain(rows: Ints) -> pl.DataFrame:
        findings = judgement.explain(rows)
        is_marked = pl.Series(labels[findings["row"].to_numpy()] == 1)
        marked = pl.when(pl.col("rule") == LEARNT).then(pl.lit("")).otherwise("; " + pl.col("reason"))
        return findings.with_columns(
            reason=pl.when(is_marked).then("marked as an outlier" + marked).otherwise("reason")
        )

    return replace(judgement, explain=explain)

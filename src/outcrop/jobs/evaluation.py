"""Judging a result against known labels."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.errors import InputError
from outcrop.table.labels import read_labels


@dataclass(frozen=True)
class Evaluation:
    """Rankings are None when the labels are all of one kind."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    accuracy: float
    precision: float
    recall: float
    f1: float
    roc_auc: float | None
    average_precision: float | None

    @property
    def confusion(self) -> pl.DataFrame:
        """The confusion matrix."""
        return pl.DataFrame(
            {
                "label": ["outlier", "normal"],
                "flagged": [self.true_positives, self.false_positives],
                "not_flagged": [self.false_negatives, self.true_negatives],
            }
        )


@dataclass(frozen=True)
class SeriesEvaluation(Evaluation):
    """The other figures still count points: finding one point of an event does not credit the rest."""

    events_labelled: int
    events_found: int
    """Runs of labelled points that hold a flag."""
    false_alarms: int
    """Reported events that hold normal points and no outlier."""


def evaluate_rows(scores: Floats, flags: Bools, labels: pl.Series) -> Evaluation:
    from sklearn.metrics import average_precision_score, roc_auc_score

    if len(labels) != len(scores):
        raise InputError(f"There are {len(labels):,} labels for {len(scores):,} rows.")
    known = read_labels(labels)
    if not known.count():
        raise InputError("No row has a label.")
    is_known = known.is_not_null().to_numpy()
    truth, scores = known.drop_nulls().to_numpy(), scores[is_known]
    has_both = truth.any() and not truth.all()
    return Evaluation(
        **judge_flags(flags[is_known], truth),
        roc_auc=float(roc_auc_score(truth, scores)) if has_both else None,
        average_precision=float(average_precision_score(truth, scores)) if has_both else None,
    )


def judge_flags(flags: Bools, truth: Bools) -> dict[str, Any]:
    """The confusion matrix, and the figures that follow from it. A share of nothing is 0."""
    quiet, false_alarms, missed, found = np.bincount(2 * truth + flags, minlength=4).tolist()
    return {
        "true_positives": found,
        "false_positives": false_alarms,
        "false_negatives": missed,
        "true_negatives": quiet,
        "accuracy": (found + quiet) / len(truth),
        "precision": found / max(found + false_alarms, 1),
        "recall": found / max(found + missed, 1),
        "f1": 2 * found / max(2 * found + false_alarms + missed, 1),
    }


def evaluate_events(
    by_rows: Evaluation, events: Ints, groups: Sequence[Ints], labels: pl.Series
) -> SeriesEvaluation:
    """`events` has each row's event, or -1. `groups` has the rows of each series in order of time."""
    known = read_labels(labels)
    is_outlier, is_normal = known.fill_null(False).to_numpy(), (~known).fill_null(False).to_numpy()
    labelled = found = 0
    for rows in groups:
        marks = is_outlier[rows]
        runs = np.cumsum(np.diff(marks, prepend=False) & marks)
        labelled += int(runs.max(initial=0))
        found += len(np.unique(runs[marks & (events[rows] >= 0)]))
    false_alarms = np.setdiff1d(events[is_normal & (events >= 0)], events[is_outlier])
    return SeriesEvaluation(
        **asdict(by_rows), events_labelled=labelled, events_found=found, false_alarms=len(false_alarms)
    )

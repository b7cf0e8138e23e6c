"""Judging a result against known labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats
from outcrop.errors import InputError
from outcrop.table.column import as_text

_LABELS = dict.fromkeys(["1", "true", "yes", "y", "outlier", "anomaly"], True) | dict.fromkeys(
    ["0", "false", "no", "n", "normal", "inlier"], False
)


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


def read_labels(labels: pl.Series) -> pl.Series:
    """True for an outlier, False for a normal row, and null where it is not known."""
    texts = (
        as_text(labels.fill_nan(None) if labels.dtype.is_float() else labels)
        .str.strip_chars()
        .str.to_lowercase()
    )
    known = texts.replace_strict(_LABELS, default=None, return_dtype=pl.Boolean)
    if len(strange := texts.filter(known.is_null() & (texts != ""))):
        raise InputError(
            f'Labels must be 1 for an outlier, 0 for a normal row, or blank, but one is "{strange[0]}".'
        )
    return known


def evaluate_rows(scores: Floats, flags: Bools, labels: pl.Series) -> Evaluation:
    from sklearn.metrics import average_precision_score, roc_auc_score

    if len(labels) != len(scores):
        raise InputError(f"There are {len(labels):,} labels for {len(scores):,} rows.")
    known = read_labels(labels)
    if not known.count():
        raise InputError("No row has a label.")
    is_known = known.is_not_null().to_numpy()
    truth, scores, flags = known.drop_nulls().to_numpy(), scores[is_known], flags[is_known]
    quiet, false_alarms, missed, found = np.bincount(2 * truth + flags, minlength=4).tolist()
    has_both = truth.any() and not truth.all()
    return Evaluation(
        true_positives=found,
        false_positives=false_alarms,
        false_negatives=missed,
        true_negatives=quiet,
        accuracy=(found + quiet) / len(truth),
        precision=found / max(found + false_alarms, 1),
        recall=found / max(found + missed, 1),
        f1=2 * found / max(2 * found + false_alarms + missed, 1),
        roc_auc=float(roc_auc_score(truth, scores)) if has_both else None,
        average_precision=float(average_precision_score(truth, scores)) if has_both else None,
    )

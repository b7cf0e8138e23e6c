"""Judging results against labels."""

from typing import Any

from outcrop.api.result import Result
from outcrop.errors import InputError
from outcrop.files.memory import from_memory
from outcrop.jobs.evaluation import Evaluation, evaluate_rows
from outcrop.table.roles import USED


def evaluate(found: Result, truth: Any) -> Evaluation:
    """Compare a result with labels: 1 for an outlier, 0 for a normal row, blank for unknown.

    `truth` is a sequence with a label for each row, or the name of a column that the scan ignored.
    """
    data, scores = found.outcome.data, found.outcome.judgement.scores
    if isinstance(truth, str):
        labels = data.source.frame[data.source.column(truth)]
        if data.schema.roles[labels.name] in USED:
            raise InputError(
                f'The scan saw the labels in "{labels.name}". Scan again, with that column in ignore.'
            )
    else:
        labels = from_memory(truth).frame.to_series()
    return evaluate_rows(scores, scores >= found.cut, labels)

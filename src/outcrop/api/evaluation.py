"""Judging results against labels."""

from typing import Any

import polars as pl

from outcrop.api.files_result import FilesResult
from outcrop.api.result import Result
from outcrop.api.series import SeriesResult
from outcrop.errors import InputError
from outcrop.files.memory import from_memory
from outcrop.files.source import find_column
from outcrop.jobs.answers import truth_of
from outcrop.jobs.evaluation import Evaluation, evaluate_events, evaluate_rows
from outcrop.table.roles import USED


def evaluate(found: Result | pl.DataFrame, truth: Any) -> Evaluation:
    """Compare a result with labels: 1 for an outlier, 0 for a normal row, blank for unknown.

    `truth` is a sequence with a label for each row, or the name of a column that the scan ignored.
    For a series, the events found and the false alarms are counted too.
    `found` may also be a result's rows, or those that a stream returned.
    """
    if isinstance(found, pl.DataFrame):
        if isinstance(truth, str) or not {"score", "is_outlier"} <= set(found.columns):
            raise InputError("Give a result, or its rows and a sequence with a label for each.")
        labels = from_memory(truth).frame.to_series()
        return evaluate_rows(found["score"].to_numpy(), found["is_outlier"].to_numpy(), labels)
    if isinstance(truth, str):
        name = find_column(truth, list(found.roles))
        if found.roles[name] in USED:
            raise InputError(f'The scan saw the labels in "{name}". Scan again, with that column in ignore.')
        labels = (
            found.column(name)
            if isinstance(found, FilesResult)
            else truth_of(found.outcome.data.source, name)
        )
    else:
        labels = from_memory(truth).frame.to_series()
    scores = found.scores() if isinstance(found, FilesResult) else found.outcome.exact.judgement.scores
    evaluation = evaluate_rows(scores, scores >= found.cut, labels)
    if isinstance(found, SeriesResult):
        return evaluate_events(evaluation, found.merged.numbers, found.merged.series.groups, labels)
    return evaluation

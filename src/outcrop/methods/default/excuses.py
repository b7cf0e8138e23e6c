"""Predictions that only just fail.

Between two clusters a prediction jumps from one to the other, and a row at the fringe of the first looks
as if it should be in the second. Moving one predictor to its own expected value then clears the row, which
is no odder than that predictor was. A blank predictor moves for nothing.
"""

from functools import cache

import numpy as np

from outcrop.arrays import Floats
from outcrop.methods.default.expectation import by_column, usual_values
from outcrop.methods.default.view import Check, View

_MOVE_COST = 1.5  # there are several predictors to try, so one may help by luck


def excused_surprises(checks: tuple[Check, ...], view: View, least: float) -> Floats:
    """As `column_surprises`, but a surprise above `least` is cut down to that of its best excuse."""
    each = [check.surprise(view) for check in checks]
    plain, excused = np.zeros((2, *view.values.shape))
    for check, surprises in zip(checks, each, strict=True):
        np.maximum(plain[check.column], surprises, out=plain[check.column])
    checks_of, is_blank = by_column(checks, len(view.columns)), np.isnan(view.values)

    @cache
    def usual(column: int) -> Floats:
        guesses = usual_values(checks_of[column], view)
        # Some level always fits, so a level that is given stays.
        is_kept = view.is_category[column] & ~is_blank[column]
        return np.where(is_kept, view.values[column], guesses)

    for check, surprises in zip(checks, each, strict=True):
        rows = np.flatnonzero(surprises > least)
        movable = [j for j in check.predictors if not view.is_category[j] or is_blank[j, rows].any()]
        if len(rows) and movable:
            trials = view.take(np.tile(rows, len(movable)))
            for trial, j in enumerate(movable):
                trials.values[j, trial * len(rows) : (trial + 1) * len(rows)] = usual(j)[rows]
            costs = _MOVE_COST * plain[:, rows][movable] + check.surprise(trials).reshape(-1, len(rows))
            surprises[rows] = np.minimum(surprises[rows], costs.min(axis=0))
        np.maximum(excused[check.column], surprises, out=excused[check.column])
    return excused

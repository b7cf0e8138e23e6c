"""Predictions that only just fail.

Between two clusters a prediction jumps from one to the other, and a row at the fringe of the first looks
as if it should be in the second. Moving one predictor to its own expected value then clears the row, which
is no odder than that predictor was. A rare blank moves for nothing.
"""

from functools import cache

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.methods.default.expectation import by_column, usual_values
from outcrop.methods.default.identities import Identity
from outcrop.methods.default.view import Check, View

_MOVE_COST = 1.5  # there are several predictors to try, so one may help by luck


def excused_surprises(checks: tuple[Check, ...], view: View, least: float) -> Floats:
    """As `column_surprises`, but a surprise above `least` is cut down to that of its best excuse."""
    each = [check.surprise(view) for check in checks]
    plain, excused = np.zeros((2, *view.values.shape))
    for check, surprises in zip(checks, each, strict=True):
        np.maximum(plain[check.column], surprises, out=plain[check.column])
    checks_of, can_move = by_column(checks, len(view.columns)), _can_move(view)

    @cache
    def usual(column: int) -> Floats:
        guesses = usual_values(checks_of[column], view)
        return np.where(can_move[column] & ~np.isnan(guesses), guesses, view.values[column])

    _yield_to_identities(checks, view, each)
    for check, surprises in zip(checks, each, strict=True):
        rows = np.flatnonzero(surprises > least)
        if len(rows) and (movable := [j for j in check.predictors if can_move[j, rows].any()]):
            trials = view.take(np.tile(rows, len(movable)))
            for trial, j in enumerate(movable):
                trials.values[j, trial * len(rows) : (trial + 1) * len(rows)] = usual(j)[rows]
            costs = _MOVE_COST * plain[:, rows][movable] + check.surprise(trials).reshape(-1, len(rows))
            surprises[rows] = np.minimum(surprises[rows], costs.min(axis=0))
        np.maximum(excused[check.column], surprises, out=excused[check.column])
    return excused


def _yield_to_identities(checks: tuple[Check, ...], view: View, each: list[Floats]) -> None:
    """A prediction has nothing to add where an identity among the same columns holds."""
    for identity in (check for check in checks if isinstance(check, Identity) and check.is_strict):
        columns = {identity.column, *identity.formula.inputs.tolist()}
        holds = identity.formula.misses(view, identity.column) <= 1
        for check, surprises in zip(checks, each, strict=True):
            if check.predictors and columns >= {check.column, *check.predictors}:
                surprises[holds] = 0


def _can_move(view: View) -> Bools:
    """Numbers, and blanks that mean nothing. A level stays, since some level always fits."""
    is_blank = np.isnan(view.values)
    is_seldom_blank = ~np.isin(np.arange(len(view.columns)), view.lens.often_blank)
    return np.where(is_blank, is_seldom_blank[:, None], ~view.is_category[:, None])

"""Which cell is wrong. One makes its neighbours look wrong too, so each suspect is mended in turn."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.methods.default.expectation import repaired_values
from outcrop.methods.default.identities import Identity
from outcrop.methods.default.view import Check, View, column_surprises

_SUSPECTS = 4
_SUSPICIOUS = 6.0  # a cell that is less surprising than this would have no reason to show


class Accusation(NamedTuple):
    """The rows that name one column, and what that column's checks say of them."""

    rows: Ints
    view: View
    checks: list[Check]
    surprises: Floats
    has_fired: Bools


class Verdict(NamedTuple):
    columns: Ints
    mended: View
    surprises: Floats
    """What is left at each cell of the mended rows."""


class Blame(NamedTuple):
    checks: tuple[Check, ...]
    cell_cut: float

    def culprits(self, view: View, surprises: Floats) -> Verdict:
        """For each row, the column whose repair leaves the least surprise."""
        ranked = np.argsort(-surprises, axis=0, kind="stable")[:_SUSPECTS]
        strengths = np.take_along_axis(surprises, ranked, axis=0)
        rank, row = np.nonzero(strengths >= np.minimum(strengths[0], _SUSPICIOUS))
        columns = ranked[rank, row]
        mended = self._mended(view.take(row), columns)
        left = column_surprises(self.checks, mended)

        costs, trials = np.full(ranked.shape, np.inf), np.zeros(ranked.shape, np.int64)
        costs[rank, row] = left.sum(axis=0) + _alibis(view)[columns]
        trials[rank, row] = np.arange(len(row))
        best = trials[costs.argmin(axis=0), np.arange(len(view))]
        return Verdict(columns[best], mended.take(best), left[:, best])

    def accusations(self, view: View, columns: Ints) -> Iterator[Accusation]:
        for column in np.unique(columns):
            rows = np.flatnonzero(columns == column)
            part, checks = view.take(rows), [check for check in self.checks if check.column == column]
            surprises = np.array([check.surprise(part) for check in checks])
            has_fired = surprises >= np.minimum(0.8 * surprises.max(axis=0), self.cell_cut)
            yield Accusation(rows, part, checks, surprises, has_fired)

    def _mended(self, view: View, columns: Ints) -> View:
        values = view.values.copy()
        for rows, part, checks, _, has_fired in self.accusations(view, columns):
            values[checks[0].column, rows] = repaired_values(checks, part, has_fired)
        mended = replace(view, values=values, is_placeholder=view.is_placeholder & np.isnan(values))
        # A total that was worked out from the wrong cell is worked out again.
        for check in self.checks:
            if isinstance(check, Identity) and check.column > check.formula.inputs.max():
                follows = np.isin(columns, check.formula.inputs) & (check.surprise(view) == 0)
                values[check.column, follows] = check.expected(mended)[follows]
        return mended


def _alibis(view: View) -> Floats:
    """What counts against blaming each column when the evidence is even.

    Among many levels, some level always fits. And later columns tend to follow from earlier ones.
    """
    levels = np.array([len(column.counts) for column in view.columns])
    return np.log(np.maximum(levels, 1)) + np.linspace(1, 0, len(levels))

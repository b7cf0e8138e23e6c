"""From scores to sentences: which cell is to blame, or else what sets the whole row apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.findings.finding import Finding, as_frame
from outcrop.kernels.threads import over_ranges
from outcrop.methods.default.blend import RAMP, Blend
from outcrop.methods.default.expectation import ranks, repaired_values
from outcrop.methods.default.knobs import K
from outcrop.methods.default.row_reasons import group_sizes, row_findings
from outcrop.methods.default.rows import Remoteness
from outcrop.methods.default.view import Check, View, column_surprises

_SUSPECTS = 4  # cells of a row that are tried as the culprit
_MOST_CELLS = 3
# When several checks fire, the one that is easiest to verify gives the reason.
_CLEAREST = (
    "placeholder",
    "spelling",
    "identity",
    "sign",
    "extreme",
    "group range",
    "combination",
    "prediction",
    "fraction",
    "rare level",
)


@dataclass(frozen=True)
class Explainer:
    remoteness: Remoteness | None
    checks: tuple[Check, ...]
    blend: Blend
    view_of: Callable[[Ints], View]
    remote_rows: Ints
    """The rows that are far enough out to be members of an isolated group."""

    def explain(self, rows: Ints) -> pl.DataFrame:
        parts = over_ranges(
            lambda start, stop: self._findings(rows[start:stop]), len(rows), 4_096, "Explaining"
        )
        return as_frame(finding for part in parts for finding in part)

    def _findings(self, rows: Ints) -> list[Finding]:
        view = self.view_of(rows)
        surprises = column_surprises(self.checks, view)
        worst = surprises.max(axis=0)
        is_cell, sizes = worst > 0, np.ones(len(rows), np.int64)
        if self.remoteness:
            sizes = group_sizes(self.remoteness, view, self.view_of(self.remote_rows[:2_000]))
            is_cell = worst > np.minimum(
                self.blend.cell_cut - RAMP, np.maximum(self.remoteness.surprise(view), 1) + 3
            )
        by_cell = list(self._cell_findings(view.take(at := np.flatnonzero(is_cell)), surprises[:, at], at))

        by_cell.sort(key=lambda finding: finding.kind != "global")  # the plainer fault leads its row

        # One wrong cell that several rows share does not make them a group.
        cell_counts = np.bincount([finding.row for finding in by_cell], minlength=len(rows))
        is_lone_cell = (cell_counts == 1) & (sizes < 10)
        sizes[is_lone_cell] = 1
        at = np.flatnonzero(~is_cell | (sizes > 1))
        by_row = row_findings(self.remoteness, view.take(at), sizes[at], at)
        return [finding._replace(row=int(rows[finding.row])) for finding in (*by_row, *by_cell)]

    def _cell_findings(self, view: View, surprises: Floats, rows: Ints) -> Iterator[Finding]:
        """One wrong cell makes its neighbours look wrong too. So mend it, and see what is still odd."""
        mended, remaining = view, surprises
        for _ in range(_MOST_CELLS):
            if not len(rows):
                return
            columns, mended, remaining = self._culprits(mended, remaining)
            yield from self._describe(view, columns, mended.values[columns, np.arange(len(rows))], rows)
            surprises[columns, np.arange(len(rows))] = 0
            remaining = np.minimum(remaining, surprises)
            again = np.flatnonzero(remaining.max(axis=0) >= self.blend.cell_cut)
            view, mended, rows = view.take(again), mended.take(again), rows[again]
            surprises, remaining = surprises[:, again], remaining[:, again]

    def _culprits(self, view: View, surprises: Floats) -> tuple[Ints, View, Floats]:
        """For each row, the column whose repair leaves the least surprise; the repaired rows; what is left."""
        ranked = np.argsort(-surprises, axis=0, kind="stable")[:_SUSPECTS]
        strength = np.take_along_axis(surprises, ranked, axis=0)
        rank, row = np.nonzero(
            strength >= np.minimum(strength[0], np.maximum(K.susp * np.minimum(strength[0], 20), K.suspmin))
        )
        columns, trials = ranked[rank, row], view.take(row)
        values = trials.values.copy()
        values[columns, np.arange(len(row))] = self._expected(trials, columns)
        trials = replace(trials, values=values, is_placeholder=trials.is_placeholder & np.isnan(values))
        left = column_surprises(self.checks, trials)
        cost = np.full(ranked.shape, np.inf)
        cost[rank, row] = (
            left.sum(axis=0)
            - K.blame_own * np.log(strength[rank, row])
            + K.blame_cat * view.is_category[columns]
        )
        trial = np.zeros(ranked.shape, np.int64)
        trial[rank, row] = np.arange(len(row))
        best = trial[cost.argmin(axis=0), np.arange(len(view))]
        return columns[best], trials.take(best), left[:, best]

    def _by_column(self, view: View, columns: Ints) -> Iterator[tuple[Ints, View, list[Check], Floats]]:
        """The rows that name each column, with that column's checks and their surprises."""
        for column in np.unique(columns):
            at = np.flatnonzero(columns == column)
            part, checks = view.take(at), [check for check in self.checks if check.column == column]
            yield at, part, checks, np.array([check.surprise(part) for check in checks])

    def _fired(self, surprises: Floats) -> Bools:
        return surprises >= np.minimum(0.8 * surprises.max(axis=0), self.blend.cell_cut)

    def _expected(self, view: View, columns: Ints) -> Floats:
        expected = np.empty(len(view))
        for at, part, checks, surprises in self._by_column(view, columns):
            expected[at] = repaired_values(checks, part, self._fired(surprises))
        return expected

    def _describe(self, view: View, columns: Ints, expected: Floats, rows: Ints) -> Iterator[Finding]:
        for at, part, checks, surprises in self._by_column(view, columns):
            scores = self.blend.cell_scores(surprises.max(axis=0))
            speaker = np.where(self._fired(surprises), ranks(checks, _CLEAREST), np.inf).argmin(axis=0)
            for index in np.unique(speaker):
                check, among = checks[index], np.flatnonzero(speaker == index)
                name = view.columns[check.column].name
                for i, reason in zip(among, check.reasons(part.take(among)), strict=True):
                    yield Finding(
                        rows[at[i]], check.kind, check.rule, name, reason, scores[i], expected[at[i]]
                    )

"""From scores to sentences: a cell's fault where there is one, or else what sets the whole row apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.findings.finding import Finding, as_frame
from outcrop.kernels.threads import over_ranges
from outcrop.methods.default.blame import Blame, Verdict
from outcrop.methods.default.blend import RAMP, Blend
from outcrop.methods.default.excuses import excused_surprises
from outcrop.methods.default.expectation import ranks
from outcrop.methods.default.row_reasons import group_sizes, row_findings
from outcrop.methods.default.rows import Remoteness
from outcrop.methods.default.view import Check, View

_MOST_CELLS = 3
_MOST_REMOTE = 2_000
# When several checks fire, the one that is easiest to verify gives the reason.
_CLEAREST = (
    "placeholder",
    "spelling",
    "format",
    "identity",
    "sign",
    "extreme",
    "bound",
    "order",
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

    @property
    def blame(self) -> Blame:
        return Blame(self.checks, self.blend.cell_cut)

    def explain(self, rows: Ints) -> pl.DataFrame:
        parts = over_ranges(
            lambda start, stop: self._findings(rows[start:stop]), len(rows), 2_048, "Explaining"
        )
        return as_frame(finding for part in parts for finding in part)

    def _findings(self, rows: Ints) -> list[Finding]:
        view = self.view_of(rows)
        surprises = excused_surprises(self.checks, view, self.blend.suspicious)
        worst = surprises.max(axis=0)
        has_cell, sizes = worst > 0, np.ones(len(rows), np.int64)
        if self.remoteness:
            sizes = group_sizes(self.remoteness, view, self.view_of(self.remote_rows[:_MOST_REMOTE]))
            outweighs_row = np.maximum(self.remoteness.surprise(view) * self.blend.row_gain, 1) + RAMP
            has_cell = worst > np.minimum(self.blend.suspicious, outweighs_row)

        by_cell: list[Finding] = []
        if len(at := np.flatnonzero(has_cell)):
            verdict = self.blame.culprits(view.take(at), surprises[:, at])
            by_cell += self._cell_findings(rows[at], view.take(at), surprises[:, at], verdict)
            by_cell.sort(key=lambda finding: finding.kind != "global")  # the plainer fault leads its row
            # One wrong cell that a few rows share does not make them a group.
            sizes[at[(verdict.surprises.max(axis=0) < self.blend.cut - 1) & (sizes[at] < 10)]] = 1

        at = np.flatnonzero(~has_cell | (sizes > 1))
        return [*row_findings(self.remoteness, view.take(at), sizes[at], rows[at]), *by_cell]

    def _cell_findings(
        self, rows: Ints, view: View, surprises: Floats, verdict: Verdict
    ) -> Iterator[Finding]:
        """The culprit of each row, and then any other cell that is odd both before and after the repair."""
        for found in range(1, _MOST_CELLS + 1):
            culprits = verdict.columns, np.arange(len(rows))
            yield from self._describe(rows, view, verdict.columns, verdict.mended.values[culprits])
            surprises[culprits] = 0
            left = np.minimum(verdict.surprises, surprises)
            again = np.flatnonzero(left.max(axis=0) >= self.blend.cell_cut)
            if found == _MOST_CELLS or not len(again):
                return
            rows, view, surprises = rows[again], view.take(again), surprises[:, again]
            verdict = self.blame.culprits(verdict.mended.take(again), left[:, again])

    def _describe(self, rows: Ints, view: View, columns: Ints, expected: Floats) -> Iterator[Finding]:
        for at, part, checks, surprises, has_fired in self.blame.accusations(view, columns):
            scores = self.blend.cell_scores(surprises.max(axis=0))
            speakers = np.where(has_fired, ranks(checks, _CLEAREST), np.inf).argmin(axis=0)
            for speaker in np.unique(speakers):
                check, among = checks[speaker], np.flatnonzero(speakers == speaker)
                name = view.columns[check.column].name
                for i, reason in zip(among, check.reasons(part.take(among)), strict=True):
                    yield Finding(
                        rows[at[i]], check.kind, check.rule, name, reason, scores[i], expected[at[i]]
                    )

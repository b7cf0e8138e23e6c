"""The default method's settings, its fitted form, and how the two views make one score."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.files.store import stored
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.kernels.keys import keys_of, locate
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Detector, Method, Task, setting
from outcrop.methods.default.blend import Blend
from outcrop.methods.default.cells import fit_checks
from outcrop.methods.default.excuses import excused_surprises
from outcrop.methods.default.expectation import by_column, usual_values
from outcrop.methods.default.explain import Explainer
from outcrop.methods.default.rows import Remoteness
from outcrop.methods.default.view import Check, Lens, View, column_surprises
from outcrop.table.encoded import Table

LookFor = Literal["both", "rows", "cells"]

_BLOCK, _BLOCK_CELLS = 65_536, 4_000_000
_SAMPLE = 20_000


class Default(Method):
    """Finds wrong cells and odd rows together, with nothing to set. Start here."""

    look_for: LookFor = setting("both", "Narrow the search to whole rows, or to single cells.")

    weighs_rows: ClassVar[bool] = True

    def fit(self, table: Table, task: Task) -> "Inspector":
        rng = np.random.default_rng(task.seed)
        sampled = _sampled(table, rng)
        lens = Lens.fit(sampled)
        sample = lens.view(sampled, np.ones(len(sampled), bool))
        population = task.population(len(table))
        blend, remoteness = Blend.of(population, table.width), None
        if self.look_for != "cells":
            remoteness, surprises = Remoteness.fit(sample, task.trusted, rng)
            blend = blend if task.trusted else blend.allowing_for_rows(surprises)
        checks = () if self.look_for == "rows" else fit_checks(sample, task.seed)
        if task.trusted:
            blend = blend.trusting(column_surprises(checks, sample).max(axis=0))
        elif population > 2 * len(sample):
            blend = blend.allowing_for_cells(
                column_surprises(checks, sample).max(axis=0), len(sample) / population
            )
        keys = np.zeros(0, np.uint64) if sampled is table else keys_of(sampled.values)
        return Inspector(lens, remoteness, checks, blend, keys)


def _sampled(table: Table, rng: np.random.Generator) -> Table:
    """The rows to learn from. Of uncertain rows, one possible world."""
    rows = np.arange(len(table))
    if table.weights is not None:
        exists = rng.random(len(table)) * table.weights.max() < table.weights
        rows = rows[exists] if exists.sum() >= 3 else rows
    if len(rows) > _SAMPLE:
        rows = np.sort(rng.choice(rows, _SAMPLE, replace=False))
    return table if len(rows) == len(table) else table.take(rows)


@stored("inspector")
@dataclass(frozen=True)
class Inspector(Detector):
    lens: Lens
    remoteness: Remoteness | None
    checks: tuple[Check, ...]
    blend: Blend
    sampled: Hashes
    """The keys of the rows that were fitted on, when they were not all the rows."""

    @property
    def holds_rows(self) -> bool:
        return True

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        def view_of(rows: Ints | slice) -> View:
            return self.view(table.take(rows), own)

        def survey(start: int, stop: int) -> tuple[Floats, Floats]:
            view = view_of(slice(start, stop))
            rows = (
                self.remoteness.surprise(view) * self.blend.row_gain
                if self.remoteness
                else np.zeros(len(view))
            )
            return rows, column_surprises(self.checks, view).max(axis=0)

        def reconsider(start: int, stop: int) -> None:
            rows = suspects[start:stop]
            worst[rows] = excused_surprises(self.checks, view_of(rows), self.blend.suspicious).max(axis=0)

        size = max(min(-(-len(table) // 2), _BLOCK, _BLOCK_CELLS // table.width), 1_024)
        remoteness, worst = np.hstack(over_ranges(survey, len(table), size, "Scoring"))
        suspects = np.flatnonzero(worst > self.blend.suspicious)
        over_ranges(reconsider, len(suspects), 2_048)
        scores = self.blend.scores(remoteness, worst) if self.remoteness else self.blend.cell_scores(worst)

        remote = np.flatnonzero(remoteness > self.blend.cut - 2)
        explainer = Explainer(self.remoteness, self.checks, self.blend, view_of, remote)
        return Judgement(scores, Cut(self.blend.cut, 1.5), explainer.explain)

    def expected(self, table: Table, own: bool) -> Floats:
        """What the rest of its row suggests for every cell, blank or not, laid out as `table.values`."""

        def guess(start: int, stop: int) -> Floats:
            view = self.view(table.take(slice(start, stop)), own)
            return np.array([usual_values(checks, view) for checks in by_column(self.checks, table.width)])

        return np.hstack(over_ranges(guess, len(table), _BLOCK, "Predicting"))

    def view(self, table: Table, own: bool) -> View:
        is_own = np.full(len(table), own)
        if own and len(self.sampled):
            is_own = locate(self.sampled, keys_of(table.values)) >= 0
        return self.lens.view(table, is_own)

"""What ZScore, IQR and Grubbs share: a cell scores how many spreads it lies beyond a low or a high value."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Floats, Ints
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import FINDINGS, Judgement
from outcrop.kernels.fences import worst_excess
from outcrop.kernels.threads import each, over_ranges
from outcrop.methods.base import GroupedDetector, Method, Task
from outcrop.methods.rules.numeric import notes_on_others, numeric_columns, without_numbers
from outcrop.table.column import Column
from outcrop.table.encoded import Table
from outcrop.table.runs import Runs

_RANGE = 131_072


class _Rule(Method):
    def fit(self, table: Table, task: Task) -> GroupedDetector:
        return self.fit_groups(table, np.array([0, len(table)]), task)

    def fit_groups(self, table: Table, starts: Ints, task: Task) -> GroupedDetector:
        progress.advance("Measuring the columns")
        positions = numeric_columns(table)
        return self.fit_columns(
            positions,
            [table.columns[j] for j in positions],
            [Runs(table.values[j], starts) for j in positions],
            task,
        )

    @abstractmethod
    def fit_columns(
        self, positions: Ints, columns: list[Column], runs: list[Runs], task: Task
    ) -> GroupedDetector: ...


class Cells(NamedTuple):
    """Some cells of one column, with the figures of each one's group."""

    column: Column
    values: Floats
    scores: Floats
    groups: Ints
    bounds: Floats

    def figure(self, figures: Floats) -> pl.Series | pl.Expr:
        """For each cell, its group's figure in words."""
        if len(figures) == 1:
            return pl.lit(phrases.statistic(self.column, figures).item())
        if len(figures) < len(self.groups):
            return phrases.statistic(self.column, figures).gather(self.groups)
        return phrases.statistic(self.column, figures[self.groups])


@dataclass(frozen=True)
class Fences(GroupedDetector):
    columns: Ints
    bounds: Floats
    """Low, high, spread and the expected value, each by column and group."""
    cut: Cut

    rule: ClassVar[str]

    @abstractmethod
    def words(self, cells: Cells, position: int) -> pl.Expr:
        """What follows "price is 149.00" in a reason."""

    def judge_groups(self, table: Table, groups: Ints, *, own: bool) -> Judgement:
        scores = np.empty(len(table))

        def score(start: int, stop: int) -> None:
            worst_excess(table.values, self.columns, groups, self.bounds, start, stop, scores)

        def explain(rows: Ints) -> pl.DataFrame:
            among, worst = groups[rows] if len(groups) else np.zeros(len(rows), np.int64), scores[rows]
            parts = each(
                lambda j: self._findings(table, j, rows, among, worst), range(len(self.columns)), "Explaining"
            )
            mains, others = zip(*parts, strict=True) if parts else ((), ())
            return pl.concat([*mains, *others, without_numbers(table, rows[worst == -1])])

        over_ranges(score, len(table), _RANGE, "Scoring")
        return Judgement(scores, self.cut, explain, notes=notes_on_others(table, self.rule))

    def excess(self, position: int, values: Floats, groups: Ints) -> Floats:
        """The scores of one column's cells."""
        scores, bounds = np.empty(len(values)), self.bounds[:, position : position + 1].copy()
        worst_excess(values[None], np.zeros(1, np.int64), groups, bounds, 0, len(values), scores)
        return scores

    def _findings(
        self, table: Table, position: int, rows: Ints, groups: Ints, worst: Floats
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """One column's cells that are the worst of their rows, and its others that reach the cut."""
        column, values = (
            table.columns[self.columns[position]],
            table.values[self.columns[position]].take(rows),
        )
        scores = self.excess(position, values, groups)
        mains = np.flatnonzero((scores >= worst) & (scores > -1))
        at = np.append(mains, np.flatnonzero((scores < worst) & (scores >= self.cut.level)))
        if not len(at):
            return FINDINGS.to_frame(), FINDINGS.to_frame()
        cells = Cells(column, values[at], scores[at], groups[at], self.bounds[:, position])
        reason = pl.concat_str(
            pl.lit(f"{column.name} is "), phrases.show(column, cells.values), self.words(cells, position)
        )
        found = phrases.findings(
            rows[at],
            kind="global",
            rule=self.rule,
            column=column.name,
            reason=reason,
            cell_score=cells.scores,
            expected=column.rounded(cells.bounds[3, cells.groups]),
        )
        return found[: len(mains)], found[len(mains) :]


def stacked(bounds: list[tuple[Floats, ...]], columns: list[Column]) -> Floats:
    """Each column's figures as `Fences.bounds`. Where all values are equal, the spread is the rounding's."""
    if not bounds:
        return np.zeros((4, 0, 1))
    figures = np.array(bounds).transpose(1, 0, 2).copy()
    least = np.maximum([[column.step] for column in columns], 1e-9 * np.abs(figures[3]) + 1e-100)
    figures[2] = np.where(figures[2] > 1e-100, figures[2], least)
    return figures


def side(is_above: np.ndarray, above: str = "above", below: str = "below") -> pl.Series:
    return pl.Series([below, above]).gather(is_above.astype(np.uint32))

"""The default method for groups that are too small to learn from one at a time.

Each number is restated by its group's centre and spread, and one detector learns from all the groups.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Explainer, Judgement
from outcrop.findings.tails import chance_level
from outcrop.findings.wording import counted
from outcrop.kernels.threads import each
from outcrop.methods.base import Detector, GroupedDetector, Task
from outcrop.methods.default import Default
from outcrop.methods.groups.baselines import Fixed, Level
from outcrop.methods.groups.merge import on_scale, strongest
from outcrop.table.column import Column
from outcrop.table.encoded import Table
from outcrop.table.placeholders import find_placeholder
from outcrop.table.runs import Runs

_WRONG_IN_ANY_GROUP = ("placeholder", "spelling", "identity", "rare level")


@stored("pooled")
@dataclass(frozen=True)
class Pooled(GroupedDetector):
    levels: tuple[Level, ...]
    fixed: tuple[Fixed, ...]
    placeholders: Floats
    within: Detector | None
    """Of the restated table."""
    across: Detector | None
    """Of the table as it is, for the faults that no group excuses."""
    cut: Cut

    @classmethod
    def fit(cls, method: Default, table: Table, starts: Ints, task: Task) -> "Pooled":
        pooled = cls.of_fixed(table, starts, task)
        placeholders, fixed = pooled.placeholders, {found.column for found in pooled.fixed}

        def level(j: int) -> Level:
            return Level.fit(j, table.columns[j], Runs(_without(placeholders[j], table.values[j]), starts))

        numbers = [j for j in range(table.width) if j not in fixed and not table.is_category[j]]
        pooled = replace(pooled, levels=tuple(each(level, numbers, "Measuring the groups")))
        if len(fixed) < table.width:
            groups = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
            pooled = replace(pooled, within=method.fit(pooled._restated(table, groups, own=True), task))
        if method.look_for != "rows":
            plain = Default(look_for="cells").fit(table, task)
            if checks := tuple(check for check in plain.checks if check.rule in _WRONG_IN_ANY_GROUP):
                pooled = replace(pooled, across=replace(plain, checks=checks))
        return pooled

    @classmethod
    def of_fixed(cls, table: Table, starts: Ints, task: Task) -> "Pooled":
        """Only for the columns that are fixed within groups."""
        placeholders = np.array(
            [find_placeholder(*pair) for pair in zip(table.columns, table.values, strict=True)]
        )

        def fit(j: int) -> Fixed | None:
            return Fixed.fit(j, Runs(_without(placeholders[j], table.values[j]), starts))

        fixed = tuple(filter(None, each(fit, range(table.width), "Measuring the groups")))
        return cls((), fixed, placeholders, None, None, Cut(chance_level(task.population(len(table))), 1.5))

    @property
    def holds_rows(self) -> bool:
        return True

    def judge_groups(self, table: Table, groups: Ints, *, own: bool) -> Judgement:
        views: list[tuple[Floats, Explainer]] = []
        if self.across:
            plain = self.across.judge(table, own=own)
            scores = on_scale(plain.scores, plain.cut, self.cut)
            views.append((np.where(scores >= self.cut.at(8), scores, -1e9), partial(_across, plain.explain)))
        for fixed in self.fixed:
            is_broken = fixed.is_broken(
                _without(self.placeholders[fixed.column], table.values[fixed.column]), groups
            )
            views.append((fixed.surprise * is_broken - 1.0, partial(_exceptions, fixed, table, groups)))
        if self.within:
            restated = self._restated(table, groups, own)
            within = self.within.judge(restated, own=own)
            views.append(
                (
                    on_scale(within.scores, within.cut, self.cut),
                    lambda rows: self._reworded(within.explain(rows), table, groups),
                )
            )
        return strongest(views, self.cut)  # the plainer views come first

    def _restated(self, table: Table, groups: Ints, own: bool) -> Table:
        columns, values = list(table.columns), table.values.copy()
        for level in self.levels:
            j = level.column
            columns[j] = Column(columns[j].name, "number")
            values[j] = level.relative(_without(self.placeholders[j], values[j]), groups, own)
        kept = sorted(set(range(table.width)) - {fixed.column for fixed in self.fixed})
        return Table(tuple(columns), values, table.weights).select(kept)

    def _reworded(self, findings: pl.DataFrame, table: Table, groups: Ints) -> pl.DataFrame:
        """Findings on the restated table, in the user's units."""
        levels, parts = {level.column: level for level in self.levels}, []
        positions = {column.name: j for j, column in enumerate(table.columns)}
        for (name,), part in findings.with_row_index("place").group_by("column"):
            j, rows, expected = positions[name], part["row"].to_numpy(), part["expected"].to_numpy()
            column, values = table.columns[j], table.values[j, rows]
            words = [pl.lit(f"{name} is "), pl.lit(phrases.show(column, values))]
            has_guess = ~np.isnan(expected)
            if level := levels.get(j):
                expected = column.rounded(level.absolute(expected, groups[rows]))
                low, high = level.usual[:, groups[rows]]
                words.append(pl.lit(_usual(column, low, high)))
                has_guess &= (part["rule"] != "extreme").to_numpy()
            words.append(
                _when(has_guess, "; the rest of its row suggests {}", phrases.about(column, expected))
            )
            words.append(_when(part["cell_score"].is_null().to_numpy(), "; the row as a whole is unusual"))
            parts.append(part.with_columns(reason=pl.concat_str(words), expected=expected))
        return pl.concat(parts).sort("place").drop("place")


def _across(explain: Explainer, rows: Ints) -> pl.DataFrame:
    return explain(rows).with_columns(reason=pl.col("reason") + " (counting all groups)")


def _exceptions(fixed: Fixed, table: Table, groups: Ints, rows: Ints) -> pl.DataFrame:
    column, among = table.columns[fixed.column], groups[rows]
    reason = pl.format(
        "{} is {}; it is {} in {} of the group",
        pl.lit(column.name),
        phrases.show(column, table.values[fixed.column, rows]),
        phrases.show(column, fixed.values[among]),
        pl.Series([counted(count, "row") for count in fixed.counts[among].tolist()]),
    )
    return phrases.findings(
        rows,
        kind="contextual",
        rule="fixed in group",
        column=column.name,
        reason=reason,
        cell_score=pl.lit(fixed.surprise - 1),
        expected=fixed.values[among],
    )


def _without(placeholder: float, values: Floats) -> Floats:
    return np.where(values == placeholder, np.nan, values)


def _usual(column: Column, lows: Floats, highs: Floats) -> pl.Series:
    def words(low: float, high: float) -> str:
        if low == high:
            return f"; its median is {column.about(low)}"
        return f"; it is usually {column.between(low, high)}" if low < high else ""

    return pl.Series(map(words, lows.tolist(), highs.tolist()))


def _when(is_said: np.ndarray, template: str, *parts: pl.Series) -> pl.Expr:
    return pl.when(pl.Series(is_said)).then(pl.format(template, *parts)).otherwise(pl.lit(""))

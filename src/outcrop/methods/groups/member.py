"""A detector of one group, which sees the group as a table of its own."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.finding import Judgement
from outcrop.methods.base import Detector, Method, Task
from outcrop.table.column import Column
from outcrop.table.encoded import Table


@dataclass(frozen=True)
class Scanner(Detector):
    """Stands in for a detector that will only judge its own rows, which many methods do quicker in one go."""

    method: Method
    task: Task

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        return self.method.scan(table, self.task)


@stored("group_member")
@dataclass(frozen=True)
class Member(Detector):
    """Columns that are blank in the group are left out, and levels are ranked and counted within it."""

    detector: Detector
    columns: tuple[int, ...]
    levels: tuple[tuple[tuple[int, int], ...], ...]
    """For each of `columns`, the group's levels with their counts, commonest first."""

    @classmethod
    def fit(cls, method: Method, table: Table, task: Task, *, keep: bool) -> "Member":
        """Without `keep`, it can judge only these rows."""
        columns = tuple(np.flatnonzero(~np.isnan(table.values).all(axis=1)).tolist())
        levels = tuple(_ranked(table.values[j]) if table.columns[j].is_category else () for j in columns)
        scanner = cls(Scanner(method, task), columns, levels)
        return replace(scanner, detector=method.fit(scanner._local(table)[0], task)) if keep else scanner

    @property
    def holds_rows(self) -> bool:
        return self.detector.holds_rows

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        local, codes = self._local(table)
        judgement = self.detector.judge(local, own=own)

        def explain(rows: Ints) -> pl.DataFrame:
            findings = judgement.explain(rows)
            expected = [
                codes[name][int(value)] if name in codes and value >= 0 else value
                for name, value in zip(findings["column"], findings["expected"].to_numpy(), strict=True)
            ]
            return findings.with_columns(expected=pl.Series(expected, dtype=pl.Float64, strict=False))

        return replace(judgement, explain=explain) if codes else judgement

    def _local(self, table: Table) -> tuple[Table, dict[str, list[int]]]:
        """The group's own table, and the codes that its levels have in the whole one."""
        if len(self.columns) == table.width and not any(self.levels):
            return table, {}
        table = table.select(self.columns)
        columns, codes = list(table.columns), {}
        for j, levels in enumerate(self.levels):
            if levels:
                columns[j], codes[columns[j].name] = _recode(columns[j], dict(levels), table.values[j])
        return Table(tuple(columns), table.values, table.weights), codes


def _ranked(values: Floats) -> tuple[tuple[int, int], ...]:
    return tuple(Counter(values[values >= 0].astype(np.int64).tolist()).most_common())


def _recode(column: Column, counts: dict[int, int], values: Floats) -> tuple[Column, list[int]]:
    """Change `values` to the group's codes. Levels that are new to the group come last."""
    places, is_filled = {code: place for place, code in enumerate(counts)}, values >= 0
    values[is_filled] = [
        places.setdefault(code, len(places)) for code in values[is_filled].astype(np.int64).tolist()
    ]
    levels = tuple(column.levels[code] for code in places)
    return Column(column.name, column.role, levels=levels, counts=np.array(list(counts.values()))), list(
        places
    )

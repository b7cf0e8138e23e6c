"""Deciding what becomes of each outlier and each blank."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.memory import plain_cells
from outcrop.files.writer import defused
from outcrop.findings.wording import counted, listed
from outcrop.jobs.cleaning.plan import Blanks, Outliers, Plan
from outcrop.jobs.cleaning.spelling import as_cells, placed, typed_as_cells
from outcrop.methods import Default
from outcrop.methods.base import FEWEST_ROWS, Task
from outcrop.methods.groups.grouping import Grouping
from outcrop.table.column import as_text
from outcrop.table.encoded import Prepared
from outcrop.table.placeholders import find_placeholder

LOG = pl.Schema({"row": pl.Int64, "column": pl.String, "old": pl.String, "new": pl.String, "why": pl.String})


class Mender:
    """Treat the outliers first, so that they bend none of the values that blanks are filled with."""

    def __init__(self, data: Prepared, by: Sequence[int], seed: int) -> None:
        self.data, self.by, self.seed = data, by, seed
        self.source, self.notes = data.source, list(data.source.notes)
        self.positions = {column.name: j for j, column in enumerate(data.table.columns)}
        self.values = data.table.values.copy()
        """With each suspect cell blank."""
        self.is_kept = np.ones(len(data.table), bool)
        self.cells = {cells.name: cells for cells in self.source.original}
        self.is_blank = {cells.name: cells.is_null().to_numpy(writable=True) for cells in self.source.frame}
        for misfit in self.source.misfits:
            self.is_blank[misfit.column][misfit.row] &= not misfit.text
        self.changes: list[pl.DataFrame] = []
        self.drops: list[pl.DataFrame] = []

    def blank_codes(self, codes: Sequence[float]) -> None:
        for column, values in zip(self.data.table.columns, self.values, strict=True):
            if column.role == "number" and len(rows := np.flatnonzero(np.isin(values, codes))):
                self._blank(column.name, rows, _each('blanked: a code for "missing"', rows))
                values[rows] = np.nan

    def so_far(self) -> Prepared:
        return replace(self.data, table=replace(self.data.table, values=self.values))

    def treat_outliers(self, findings: pl.DataFrame, way: Outliers) -> None:
        """A row with no suspect cell has the cell that is most to blame treated."""
        if way == "drop":
            for (name,), part in findings.unique("row", keep="first").group_by("column"):
                self._drop(name, part["row"].to_numpy(), "dropped the row: " + part["reason"])
            return
        findings = findings.filter(~pl.col("rule").is_in(["ragged line", "not judged"]))
        is_suspect = pl.col("cell_score").is_not_null()
        findings = findings.filter(is_suspect | ~is_suspect.any().over("row")).unique(
            ["row", "column"], keep="first"
        )
        parts = {name: part for (name,), part in findings.group_by("column") if name in self.positions}
        for name, part in parts.items():
            self.values[self.positions[name], part["row"].to_numpy()] = np.nan
        for name, part in parts.items():
            rows, expected = part["row"].to_numpy(), part["expected"].to_numpy()
            if way == "blank":
                self._blank(name, rows, "blanked: " + part["reason"])
                continue
            expected = np.where(part["cell_score"].is_null().to_numpy(), np.nan, expected)
            if np.isnan(expected).any():
                expected = np.where(np.isnan(expected), self._expected[self.positions[name], rows], expected)
            self._put(name, rows, expected, "replaced with the expected value: " + part["reason"])

    def treat_blanks(self, plan: Plan) -> None:
        for name in (name for name, way in plan.ways.items() if way == "drop"):
            rows = self._blanks(name)
            self._drop(name, rows, _each(f"dropped the row: {name} is blank", rows))
        for name, cell in plan.given.items():
            if len(rows := self._blanks(name)):
                cells = typed_as_cells(self.source, cell).new_from_index(0, len(rows))
                self._change(name, rows, cells, _each("filled with the given value", rows))
        for name, way in plan.ways.items():
            if way != "drop" and len(rows := self._blanks(name)):
                self._fill(name, rows, way)
        left = [
            name
            for name, role in self.data.schema.roles.items()
            if role != "ignored" and len(self._blanks(name))
        ]
        if left and (plan.ways or plan.given):
            count = counted(sum(len(self._blanks(name)) for name in left), "blank")
            self.notes.append(f"Left {count} in {listed(left if len(left) < 7 else [*left[:5], 'others'])}.")

    def table(self) -> pl.DataFrame:
        return pl.DataFrame(list(self.cells.values())).filter(self.is_kept)

    def log(self) -> pl.DataFrame:
        """A line for each changed cell of the rows that were kept, and for each row that was not."""
        changes = pl.concat([LOG.to_frame(), *self.changes])
        if len({lines["column"][0] for lines in self.changes}) < len(self.changes):
            merged = pl.first("old"), pl.last("new"), pl.col("why").str.join("; then ")
            changes = changes.group_by("row", "column", maintain_order=True).agg(*merged)
        changes = changes.filter(self.is_kept[changes["row"].to_numpy()])
        place = pl.col("column").cast(pl.Enum(list(self.cells)))
        return pl.concat([changes, *self.drops]).sort("row", place)

    def _blanks(self, name: str) -> Ints:
        return np.flatnonzero(self.is_blank[name] & self.is_kept)

    def _fill(self, name: str, rows: Ints, way: Blanks) -> None:
        if name not in self.positions:
            cells = (
                self.cells[name].filter(self.source.frame[name].is_not_null()).new_from_index(0, len(rows))
            )
            self._change(name, rows, cells, _each("filled with the column's only value", rows))
        elif way == "expected":
            expected = self._expected[self.positions[name], rows]
            self._put(
                name, rows, expected, _each("filled with the value expected from the rest of the row", rows)
            )
        else:
            column, known = self.data.table.columns[self.positions[name]], self.values[self.positions[name]]
            if not np.isnan(code := find_placeholder(column, known)):
                self.notes.append(
                    f'In {name}, {column.show(code)} looks like a code for "missing", but counts as a value. '
                    "Set --missing if it is one."
                )
            values, is_own = self._typical(self.positions[name], rows, way)
            whys = pl.Series([f"filled with the column's {way}", f"filled with its group's {way}"])
            self._put(name, rows, values, whys.gather(is_own.astype(np.uint32)))

    def _typical(self, position: int, rows: Ints, way: Blanks) -> tuple[Floats, Bools]:
        """Each row's group's figure or, failing that, the column's; and which of the two it is."""
        value = pl.col("value").drop_nulls()
        figure = {"mean": value.mean(), "median": value.median(), "mode": value.mode().min()}[way]
        cells = pl.Series(
            "value", np.where(self.is_kept, self.values[position], np.nan), nan_to_null=True
        ).to_frame()
        within = np.full(len(rows), np.nan)
        if self.by:
            groups = Grouping.of(self.data.table.select(self.by)).numbers
            within = (
                cells.with_columns(group=groups).select(figure.over("group")).to_series().to_numpy()[rows]
            )
        return np.where(np.isnan(within), cells.select(figure).to_numpy()[0], within), ~np.isnan(within)

    @cached_property
    def _expected(self) -> Floats:
        table = self.so_far().table.take(kept := np.flatnonzero(self.is_kept))
        expected = np.full(self.values.shape, np.nan)
        if len(table) >= FEWEST_ROWS:
            expected[:, kept] = (
                Default(look_for="cells").fit(table, Task(seed=self.seed)).expected(table, own=True)
            )
        return expected

    def _put(self, name: str, rows: Ints, values: Floats, whys: pl.Series) -> None:
        """Write encoded values, where there is one and it is not already there."""
        position = self.positions[name]
        is_there = (values == self.data.table.values[position, rows]) & ~self.is_blank[name][rows]
        at = ~np.isnan(values) & ~is_there
        cells = as_cells(self.source, self.data.table.columns[position], values[at])
        self._change(name, rows[at], cells, whys.filter(at))

    def _change(self, name: str, rows: Ints, cells: pl.Series, whys: pl.Series) -> None:
        if len(rows):
            self.changes.append(self._lines(name, rows, _shown(cells), whys))
            self.cells[name] = placed(self.cells[name], rows, cells)
            self.is_blank[name][rows] = False

    def _blank(self, name: str, rows: Ints, whys: pl.Series) -> None:
        at = ~self.is_blank[name][rows]
        self._change(name, rows[at], self.cells[name].clear(int(at.sum())), whys.filter(at))
        self.is_blank[name][rows] = True

    def _drop(self, name: str, rows: Ints, whys: pl.Series) -> None:
        self.drops.append(self._lines(name, rows, None, whys))
        self.is_kept[rows] = False

    def _lines(self, name: str, rows: Ints, new: pl.Series | None, whys: pl.Series) -> pl.DataFrame:
        old = _shown(self.source.original[name].gather(rows))
        lines = pl.DataFrame({"row": rows}).with_columns(
            column=pl.lit(name), old=old, new=pl.lit(new), why=whys
        )
        return lines.cast(LOG)


def apostrophes(cells: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """Log lines for the cells that a CSV file cannot hold as they are. `rows` are places in the input."""
    why, lines = pl.lit("marked as text, or a spreadsheet would run it as a formula"), [LOG.to_frame()]
    kinds = (pl.String, pl.Categorical, pl.Enum)
    texts = pl.DataFrame([each.cast(pl.String) for each in cells if each.dtype in kinds])
    for old, new in zip(texts, defused(texts), strict=True):
        if (is_changed := old != new).any():
            pairs = pl.DataFrame({"row": rows, "old": old, "new": new}).filter(is_changed)
            lines.append(pairs.with_columns(column=pl.lit(old.name), why=why).select(LOG.names()))
    return pl.concat(lines)


def _shown(cells: pl.Series) -> pl.Series:
    cells = cells if cells.dtype.is_decimal() else plain_cells(cells)
    return as_text(cells.fill_nan(None) if cells.dtype.is_float() else cells)


def _each(why: str, rows: Ints) -> pl.Series:
    return pl.repeat(why, len(rows), eager=True)

"""The one set of columns that all the files are read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from outcrop.files.cells import CellType
from outcrop.files.memory import from_memory
from outcrop.files.options import Reading
from outcrop.files.source import Misfit, Source, match_column
from outcrop.scale import lossless
from outcrop.scale.stores import LINE, RAGGED_COLUMN, RAGGED_REASON
from outcrop.scale.styles import with_other_mark, with_other_order

ROW, FILE, FILE_ROW = "\0row", "\0file", "\0file_row"


@dataclass(frozen=True, kw_only=True)
class Shape:
    schema: Mapping[str, pl.DataType]
    reading: Reading
    has_types: bool
    has_lines: bool
    separator: str | None
    other_marks: Mapping[str, Sequence[str]]
    """For a column of numbers, the files whose decimal mark is not that of `reading`."""
    other_orders: Sequence[str]
    """The files that put day and month the other way round."""
    written: Mapping[str, pl.DataType]
    """The columns of text that a type holds without loss."""

    def source(self, cells: pl.DataFrame) -> Source:
        """From what a batch has read. Its text is not yet typed."""
        original = pl.DataFrame([column for column in cells if column.name in self.schema])
        source = from_memory(original)
        misfits: list[Misfit] = []
        if self.has_lines and cells[RAGGED_REASON].count():
            ragged = cells.select(pl.int_range(pl.len()), RAGGED_COLUMN, RAGGED_REASON).drop_nulls()
            misfits = [
                Misfit(row, match_column(name, list(self.schema)) or name, "", reason)
                for row, name, reason in ragged.iter_rows()
            ]
        return replace(
            source,
            frame=pl.DataFrame([self._restyled(column, cells[FILE]) for column in source.frame]),
            labels=cells[LINE].alias("line") if self.has_lines else cells[FILE_ROW].alias("row"),
            misfits=tuple(misfits),
            separator=self.separator,
            decimal=self.reading.decimal or ".",
            has_types=self.has_types,
        )

    def places(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Where each row lies: among all the rows, and in its file."""
        names = (ROW, FILE, FILE_ROW, LINE) if self.has_lines else (ROW, FILE, FILE_ROW)
        return pl.DataFrame([cells[name].alias(name.lstrip("\0")) for name in names])

    def typed(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The user's cells for a format that has types."""
        return cells.with_columns(
            lossless.typed(each, self.written[each.name]) for each in cells if each.name in self.written
        )

    def _restyled(self, column: pl.Series, files: pl.Series) -> pl.Series:
        marks = self.other_marks.get(column.name, ())
        for others, restyle in ((marks, with_other_mark), (self.other_orders, with_other_order)):
            if others and column.dtype == pl.String:
                restyled = pl.select(restyle(pl.lit(column))).to_series()
                column = restyled.zip_with(files.is_in(others), column).alias(column.name)
        return column


def where(places: pl.DataFrame) -> pl.Series:
    """may.csv line 12, or may.parquet row 10."""
    words = pl.format("{} row {}", "file", "file_row")
    if "line" in places.columns:
        words = pl.format("{} line {}", "file", "line").fill_null(words)
    return places.select(where=words).to_series()


def cell_type(dtype: pl.DataType) -> CellType:
    if dtype.is_numeric() or dtype == pl.Duration:
        return "number"
    return "time" if dtype.is_temporal() else "boolean" if dtype == pl.Boolean else "text"

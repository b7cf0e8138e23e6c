"""The one set of columns that all the files are read into, and where they really clash."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from outcrop.files.cells import CellType
from outcrop.files.memory import from_memory
from outcrop.files.options import Reading
from outcrop.files.source import Misfit, Source, match_column
from outcrop.scale.stores import LINE, RAGGED_COLUMN, RAGGED_REASON, Outline, reading_file
from outcrop.scale.styles import Style, usual, with_other_mark, with_other_order

ROW, FILE, FILE_ROW = "\0row", "\0file", "\0file_row"

Held = list[tuple[Outline, str]]
"""The stores that hold a column, each with its own name for it."""


@dataclass(frozen=True)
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

    def source(self, cells: pl.DataFrame) -> Source:
        """From what a batch has read. Its text is not yet typed."""
        original = cells.select(pl.nth(i) for i, name in enumerate(cells.columns) if name in self.schema)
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
        places = cells.select(row=ROW, file=FILE, file_row=FILE_ROW)
        return places.with_columns(line=cells[LINE]) if self.has_lines else places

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


def agree(outlines: Sequence[Outline], reading: Reading) -> tuple[Shape, dict[str, str]]:
    """The shape and, for each column on which the files clash, the clash in words. It is read as text."""
    columns: dict[str, Held] = {}
    for outline in outlines:
        for name in outline.schema:
            known = name if name in columns else match_column(name, [*columns.keys() - outline.schema.keys()])
            columns.setdefault(known or name, []).append((outline, name))
    schema, clashes = {}, {}
    for name, held in columns.items():
        schema[name], clash = _common_type(name, held)
        if clash := clash or _missing(name, held, outlines):
            clashes[name] = clash
    for outline in outlines:
        schema |= {key: pl.String() for key, _ in outline.store.file.partition if key not in schema}

    by_file = defaultdict(list)
    for outline in outlines:
        by_file[outline.store.file.name].append(outline.style)
    styles = {name: Style.joined(each) for name, each in by_file.items()}
    decimal, other_marks = usual({name: each.marks for name, each in styles.items() if not reading.decimal})
    day_first, other_orders = usual(
        {n: each.orders for n, each in styles.items() if reading.day_first is None}
    )
    reading = replace(
        reading,
        decimal=reading.decimal or decimal,  # type: ignore[arg-type]
        day_first=day_first if reading.day_first is None else reading.day_first,
    )

    def has_other_mark(outline: Outline, name: str) -> bool:
        if outline.schema[name].is_numeric():  # cast to text, it has a point
            return reading.decimal == ","
        file = outline.store.file.name
        return file in other_marks and name in styles[file].numbers

    marks = {
        name: sorted({outline.store.file.name for outline, own in held if has_other_mark(outline, own)})
        for name, held in columns.items()
        if schema[name] == pl.String
    }
    has_types = all(outline.has_types for outline in outlines)
    has_lines = any(outline.store.block for outline in outlines)
    return Shape(schema, reading, has_types, has_lines, outlines[0].separator, marks, other_orders), clashes


def _common_type(name: str, held: Held) -> tuple[pl.DataType, str | None]:
    held = [(outline, own) for outline, own in held if outline.schema[own] != pl.Null]
    if len({_kind(*each) for each in held} - {None}) > 1:
        # A writer that meets only blanks gives their column any type.
        held = [each for each in held if _has_values(*each)]
    files = {_kind(outline, own): outline.store.file.name for outline, own in reversed(held)}
    kinds = [f"{kind} in {file}" for kind, file in files.items() if kind]
    if len(kinds) > 1 and len({file for kind, file in files.items() if kind}) > 1:
        return pl.String(), f'Column "{name}" holds {min(kinds)}, but {max(kinds)}.'
    dtypes = list(dict.fromkeys(outline.schema[own] for outline, own in held))
    if len(dtypes) == 1:
        return dtypes[0], None
    if dtypes and (all(each.is_numeric() for each in dtypes) or all(each.is_temporal() for each in dtypes)):
        if any(getattr(each, "time_zone", None) for each in dtypes):
            return pl.Datetime("us", "UTC"), None
        empties = [pl.DataFrame(schema={"": each}) for each in dtypes]
        return pl.concat(empties, how="vertical_relaxed").dtypes[0], None
    return pl.String(), None


def _kind(outline: Outline, name: str) -> str | None:
    """What a column holds, as far as it could clash. None if it could be anything."""
    dtype = outline.schema[name]
    if dtype == pl.String and outline.store.block:
        return "text" if name in outline.style.words else "numbers" if name in outline.style.numbers else None
    if dtype.is_numeric():
        return "numbers"
    if dtype in (pl.String, pl.Categorical, pl.Enum) or (dtype == pl.Boolean and outline.store.block):
        return "text"
    if dtype in (pl.Date, pl.Datetime):
        return "times with a zone" if getattr(dtype, "time_zone", None) else "dates"
    return f"values of type {dtype.base_type()}"


def _has_values(outline: Outline, name: str) -> bool:
    with reading_file(outline.store.file.name):
        cells = outline.store.scan()
        if name not in (names := cells.collect_schema().names()):  # a field of a struct
            return True
        return bool(cells.select(pl.nth(names.index(name)).count()).collect().item())


def _missing(name: str, held: Held, outlines: Sequence[Outline]) -> str | None:
    """JSON leaves out blank fields, and one line that is too long makes a numbered column."""
    if len(held) == len(outlines) or re.fullmatch(r"column_\d+", name):
        return None
    having = {outline.store.file.name for outline, _ in held}
    for outline in outlines:
        file, is_json = outline.store.file, outline.has_types and outline.store.block is not None
        if file.name not in having and not is_json and name not in dict(file.partition):
            return f'Column "{name}" is in {held[0][0].store.file.name}, but not in {file.name}.'
    return None

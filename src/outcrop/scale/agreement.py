"""Settling one shape for all the files, and finding where they really clash."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import polars as pl

from outcrop.files.options import Reading
from outcrop.files.source import match_column
from outcrop.scale import lossless
from outcrop.scale.shape import Shape
from outcrop.scale.stores import Outline, flattened, reading_file
from outcrop.scale.styles import Style, usual

Held = list[tuple[Outline, str]]
"""The stores that hold a column, each with its own name for it."""


def agree(outlines: Sequence[Outline], reading: Reading) -> tuple[Shape, dict[str, str]]:
    """The shape and, for each column on which the files clash, the clash in words. It is read as text."""
    columns, schema, clashes = _matched(outlines), {}, {}
    for name, held in columns.items():
        schema[name], clash = _common_type(name, held)
        if clash := clash or _missing(name, held, outlines):
            clashes[name] = clash
    for outline in outlines:
        schema |= {key: pl.String() for key, _ in outline.store.file.partition if key not in schema}

    styles = _file_styles(outlines)
    decimal, other_marks = usual({file: style.marks for file, style in styles.items()}, reading.decimal)
    day_first, other_orders = usual({file: style.orders for file, style in styles.items()}, reading.day_first)

    def has_other_mark(outline: Outline, name: str) -> bool:
        if outline.schema[name].is_numeric():  # cast to text, it has a point
            return decimal == ","
        file = outline.store.file.name
        return file in other_marks and name in styles[file].numbers

    texts = {name: held for name, held in columns.items() if schema[name] == pl.String}
    marks = {
        name: sorted({outline.store.file.name for outline, own in held if has_other_mark(outline, own)})
        for name, held in texts.items()
    }
    written = {
        name: lossless.common_type(outline.lossless.get(own, pl.String()) for outline, own in held)
        for name, held in texts.items()
    }
    # Where a comma is the decimal mark, 1.500 is not one and a half.
    unsafe = (pl.String, pl.Float64) if decimal == "," or other_marks else (pl.String,)
    shape = Shape(
        schema=schema,
        reading=replace(reading, decimal=decimal, day_first=day_first),
        has_types=all(outline.has_types for outline in outlines),
        has_lines=any(outline.store.block for outline in outlines),
        separator=outlines[0].separator,
        other_marks=marks,
        other_orders=sorted(other_orders),
        written={name: dtype for name, dtype in written.items() if dtype not in unsafe},
    )
    return shape, clashes


def _matched(outlines: Sequence[Outline]) -> dict[str, Held]:
    """Each column under the name that it first has."""
    columns: dict[str, Held] = {}
    for outline in outlines:
        for name in outline.schema:
            known = name if name in columns else match_column(name, [*columns.keys() - outline.schema.keys()])
            columns.setdefault(known or name, []).append((outline, name))
    return columns


def _file_styles(outlines: Sequence[Outline]) -> dict[str, Style]:
    by_file = groupby(outlines, lambda outline: outline.store.file.name)
    return {file: Style.joined(outline.style for outline in blocks) for file, blocks in by_file}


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
        common: pl.DataType = pl.Datetime("us", "UTC")
        if not any(getattr(each, "time_zone", None) for each in dtypes):
            empties = [pl.DataFrame(schema={"": each}) for each in dtypes]
            common = pl.concat(empties, how="vertical_relaxed").dtypes[0]
        if not any(_loses_digits(*each, common) for each in held):
            return common, None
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
    return _has_any(outline, name, pl.first().is_not_null())


def _loses_digits(outline: Outline, name: str, common: pl.DataType) -> bool:
    """As long ids would beside a file where a blank made them floats, or nanoseconds beside microseconds."""
    dtype, cells = outline.schema[name], pl.first()
    if common.is_float() and dtype in (pl.Int64, pl.UInt64, pl.Int128, pl.Decimal):
        return _has_any(outline, name, cells.cast(pl.Float64).abs() >= 2**53)
    is_recast = getattr(dtype, "time_unit", None) != getattr(common, "time_unit", None)
    return (
        is_recast
        and dtype == pl.Datetime
        and _has_any(outline, name, cells.cast(common).cast(dtype) != cells)
    )


def _has_any(outline: Outline, name: str, test: pl.Expr) -> bool:
    with reading_file(outline.store.file.name):
        cells = outline.store.scan()
        if name in (names := cells.collect_schema().names()):
            column = cells.select(pl.nth(names.index(name)))
        else:  # a field of a struct
            column = flattened(cells.collect())[name].to_frame().lazy()
        return bool(column.select(test.any()).collect(engine="streaming").item())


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

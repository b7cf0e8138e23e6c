"""New values as cells of the user's own table: of its type, and spelt as its other cells are."""

import re
from itertools import product

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.files.source import Source
from outcrop.table.column import Column, as_text
from outcrop.table.decoding import decoded

_DAYS = [
    mark.join(order)
    for year in ("%Y", "%y")
    for day, month in (("%d", "%m"), ("%-d", "%-m"), ("%d", "%b"), ("%-d", "%b"), ("%-d", "%B"))
    for order in ((year, month, day), (day, month, year), (month, day, year))
    for mark in ("-", "/", ".", " ", "")
]
_CLOCKS = ["%H:%M:%S", "%H:%M", "%-H:%M", "%H.%M.%S", "%-I:%M %p", "%-I:%M:%S %p"]


def as_cells(source: Source, column: Column, values: Floats) -> pl.Series:
    """Cells for encoded `values`. NaN gives a blank."""
    original = source.original[column.name]
    if column.is_category:
        return original.gather(_donors(source.frame[column.name], decoded(column, values)))
    return typed_as_cells(source, decoded(column, values))


def typed_as_cells(source: Source, values: pl.Series) -> pl.Series:
    """A number keeps its fraction, even if the column then has to become one of floats."""
    typed, original = source.frame[values.name], source.original[values.name]
    if original.dtype == pl.Null:
        return values
    if original.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _as_texts(source, values)
    if typed.dtype.is_temporal():
        return _as_times(values, typed).cast(original.dtype)
    cells = values.cast(original.dtype, strict=False)
    is_whole = original.dtype.is_integer() and values.dtype.is_numeric()
    return values.cast(pl.Float64) if is_whole and not cells.eq_missing(values).all() else cells


def placed(original: pl.Series, rows: np.ndarray, cells: pl.Series) -> pl.Series:
    """`original` with `cells` at `rows`, in a type that holds both."""
    if original.dtype == pl.Categorical or (original.dtype == pl.Enum and _are_levels(cells, original.dtype)):
        cells = cells.cast(original.dtype)
    places = np.arange(len(original))
    places[rows] = len(original) + np.arange(len(rows))
    return pl.concat([original.cast(cells.dtype), cells]).gather(places)


def _are_levels(cells: pl.Series, kind: pl.DataType) -> bool:
    return cells.cast(kind, strict=False).null_count() == cells.null_count()


def _donors(typed: pl.Series, levels: pl.Series) -> pl.Series:
    """For each level, a row that has it."""
    firsts = as_text(typed).to_frame("text").with_row_index().drop_nulls().unique("text", keep="first")
    return levels.replace_strict(firsts["text"], firsts["index"], default=None, return_dtype=pl.UInt32)


def _as_times(values: pl.Series, typed: pl.Series) -> pl.Series:
    zone = getattr(typed.dtype, "time_zone", None)
    if zone and not getattr(values.dtype, "time_zone", None):
        values = values.cast(pl.Datetime).dt.replace_time_zone(zone)
    return values.cast(typed.dtype)


def _as_texts(source: Source, values: pl.Series) -> pl.Series:
    typed = source.frame[values.name]
    is_read = typed.is_not_null()
    samples = source.original[values.name].cast(pl.String).filter(is_read).head(200).str.strip_chars()
    if typed.dtype.is_temporal() and values.dtype.is_temporal():
        times = _as_times(values, typed)
        if samples.str.contains(r"^\d{5}(\.\d+)?$").all():  # a spreadsheet's day numbers
            return as_text(times.cast(pl.Datetime).dt.epoch("s") / 86_400 + 25_569)
        layout = _layout(typed.filter(is_read).head(200), samples)
        return times.dt.to_string(layout)
    if not (typed.dtype.is_numeric() and values.dtype.is_numeric()):
        return as_text(values)
    texts = _digits(values, samples.str.extract(rf"[{source.decimal}](\d+)"))
    texts = texts.str.replace(".", source.decimal, literal=True)
    if unit := source.units.get(values.name):
        sample = next(text for text in (*samples, unit) if unit in text)
        before, after = re.match(r"[-+−(]?([^\d-]*)", sample), re.search(r"\d([^\d()]*)\)?$", sample)
        return (before[1] if before else "") + texts + (after[1] if after else "")
    return texts


def _digits(values: pl.Series, fractions: pl.Series) -> pl.Series:
    """Without an exponent, and with zeros up to the number of decimals that all the samples have."""
    widths = fractions.str.len_chars().fill_null(0)
    least = int(widths[0]) if widths.n_unique() == 1 else 0

    def text(value: float) -> str:
        whole, _, fraction = np.format_float_positional(float(f"{value:.15g}") + 0.0, trim="-").partition(".")
        return f"{whole}.{fraction.ljust(least, '0')}".removesuffix(".")

    distinct = values.drop_nulls().unique()
    return values.replace_strict(
        distinct, [text(value) for value in distinct], default=None, return_dtype=pl.String
    )


def _layout(times: pl.Series, texts: pl.Series) -> str | None:
    """The way in which these times were written, if it is a common one. Otherwise ISO 8601 serves."""
    if times.is_empty() or times.dtype == pl.Duration:
        return None
    first, layouts = texts[0].casefold(), _CLOCKS
    if times.dtype != pl.Time:
        days = [day for day in _DAYS if first.startswith(times.head(1).dt.to_string(day)[0].casefold())]
        layouts = (
            days if times.dtype == pl.Date else ["".join(parts) for parts in product(days, " T", _CLOCKS)]
        )
    texts = texts.str.to_lowercase()
    matches = {layout: (times.dt.to_string(layout).str.to_lowercase() == texts).sum() for layout in layouts}
    best = max(matches, key=matches.__getitem__, default=None)
    return best if best and matches[best] > len(texts) / 2 else None

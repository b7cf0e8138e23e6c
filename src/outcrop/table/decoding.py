"""Encoded values back to the cells that they stand for."""

import polars as pl

from outcrop.arrays import Floats
from outcrop.table.column import Column


def decoded(column: Column, values: Floats) -> pl.Series:
    """Levels as their names, times as times, and numbers as they are."""
    cells = pl.Series(column.name, values).fill_nan(None)
    if column.is_category:
        return pl.Series(column.name, column.levels, pl.String).gather(cells.cast(pl.Int64))
    if column.style in ("plain", "year"):
        return cells
    if column.style == "date":
        return (cells / column.step).round().cast(pl.Int32, strict=False).cast(pl.Date)
    ticks = (cells * 1e6).round().cast(pl.Int64, strict=False)
    if column.style == "clock":
        return (ticks * 1_000).cast(pl.Time, strict=False)
    return ticks.cast(pl.Duration("us") if column.style == "duration" else pl.Datetime("us", column.zone))

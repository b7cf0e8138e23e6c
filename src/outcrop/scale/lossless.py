"""Text that is written back with a type. All parts share one schema, so every block must allow that type."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

# Narrowest first. Leading zeros and more than fifteen digits would be lost in a number.
_SPELLINGS: Mapping[pl.DataType, str] = {
    pl.Int64(): r"^-?(0|[1-9][0-9]{0,14})$",
    pl.Float64(): r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9][0-9]?)?$",
    pl.Date(): r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$",
    pl.Datetime("us"): r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?$",
}


def lossless_type(cells: pl.Series) -> pl.DataType:
    """The narrowest type that holds all of these cells. Null if they are all blank."""
    if not cells.count():
        return pl.Null()
    first = cells[cells.is_not_null().arg_max() or 0]
    for dtype, spelling in _SPELLINGS.items():
        is_spelt = re.match(spelling, first) and cells.str.contains(spelling).all()
        if is_spelt and (dtype.is_numeric() or typed(cells, dtype).count() == cells.count()):
            return dtype
    return pl.String()


def common_type(dtypes: Iterable[pl.DataType]) -> pl.DataType:
    found = set(dtypes) - {pl.Null()}
    if found == {pl.Int64(), pl.Float64()}:
        return pl.Float64()
    return found.pop() if len(found) == 1 and found <= _SPELLINGS.keys() else pl.String()


def typed(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Date:
        return cells.str.to_date("%Y-%m-%d", strict=False)
    if dtype == pl.Datetime:
        return cells.str.replace("T", " ").str.to_datetime(
            "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False
        )
    return cells.cast(dtype)

"""Wording for very many findings at once. `show` and `about` give what they give in `Column`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.findings.finding import FINDINGS
from outcrop.table.column import Column

_FEW = 500  # below this many values, Python is quicker than Polars


def show(column: Column, values: Floats) -> pl.Series:
    return _texts(column, values, column.show, digits=7)


def about(column: Column, values: Floats) -> pl.Series:
    return _texts(column, values, column.about, digits=4)


def statistic(column: Column, values: Floats) -> pl.Series:
    """A mean or a spread, which may need more decimals than the column has for sums with it to work out."""
    if column.style == "duration" or column.decimals is None:
        return about(column, values)
    texts = about(replace(column, decimals=column.decimals + 2), values)
    return texts.str.replace(r"\.00$|(\.\d*?)00?$", "${1}")


def fixed(values: Floats, decimals: int) -> pl.Series:
    """Figures such as scores, which have no column."""
    return about(Column("", "number", decimals=decimals), values)


def by_column(
    phrase: Callable[[Column, Floats], pl.Series], columns: Sequence[Column], positions: Ints, values: Floats
) -> pl.Series:
    """`show` or `about` for values that each belong to the column at their position."""
    order = np.argsort(positions, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(positions[order])) + 1)
    texts = pl.concat([phrase(columns[positions[part[0]]], values[part]) for part in parts])
    return texts.gather(np.argsort(order))


def names(columns: Sequence[Column], positions: Ints) -> pl.Series:
    return pl.Series([column.name for column in columns]).gather(positions)


def findings(rows: Ints, **fields: pl.Series | pl.Expr | np.ndarray | str) -> pl.DataFrame:
    """`FINDINGS` from whole columns. A string is the same for every row."""
    given = {"cell_score": None, "expected": np.nan, **fields}
    columns = {name: each if isinstance(each, pl.Expr) else pl.lit(each) for name, each in given.items()}
    return pl.DataFrame({"row": rows}).with_columns(**columns).select(FINDINGS.names()).cast(FINDINGS)


def _texts(column: Column, values: Floats, one: Callable[[float], str], digits: int) -> pl.Series:
    if len(values) < _FEW:
        return pl.Series([one(value) for value in values.tolist()], dtype=pl.String)
    codes = pl.Series(values)
    distinct = codes.head(4 * _FEW).unique()
    if column.is_category or column.style != "plain" or len(distinct) < _FEW:
        distinct = codes.unique()
        return codes.replace_strict(distinct, [one(value) for value in distinct], return_dtype=pl.String)

    sizes = np.abs(values)
    if column.decimals is None:
        is_plain = (sizes >= 1e-3) & (sizes < 10.0 ** (digits - 1))
        texts = codes.round_sig_figs(digits).cast(pl.String).str.strip_suffix(".0")
    else:
        rounded = column.rounded(values)
        is_plain = (sizes < 1e15 / 10**column.decimals) & ((rounded == values) | (one == column.about))
        kind = pl.Decimal(38, column.decimals)
        texts = pl.Series(np.where(is_plain, rounded, 0)).cast(kind).cast(pl.String)
    if len(large := np.flatnonzero(is_plain & (sizes >= 999))):
        texts.scatter(large, _with_commas(texts.gather(large)))
    others = np.flatnonzero(~is_plain)
    return texts.scatter(others, [one(value) for value in values[others].tolist()]) if len(others) else texts


def _with_commas(texts: pl.Series) -> pl.Series:
    whole, fraction = texts.str.splitn(".", 2).struct.unnest()
    grouped = whole.str.reverse().str.replace_all(r"\d{3}\B", "${0},").str.reverse()
    return grouped + ("." + fraction).fill_null("")

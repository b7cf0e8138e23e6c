"""Wording for very many findings at once. `show` and `about` give what they give in `Column`."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.findings.finding import FINDINGS
from outcrop.table.column import Column, number

_FEW = 500  # below this many values, Python is quicker than Polars


def show(column: Column, values: Floats) -> pl.Series:
    if len(values) < _FEW or column.is_category or column.style != "plain":
        return _each_distinct(column.show, values)
    sizes = np.abs(values)
    is_plain = (sizes >= 1e-3) & (sizes < 1e6)
    if column.decimals is None:
        texts = _significant_texts(values, 7)
    else:
        is_plain &= column.rounded(values) == values
        texts = _decimal_texts(values * is_plain, column.decimals)
        texts = texts.str.strip_chars_end("0").str.strip_suffix(".") if column.decimals > 3 else texts
    return _finished(texts, values, is_plain, column.show)


def about(column: Column, values: Floats) -> pl.Series:
    if len(values) < _FEW or column.is_category or column.style != "plain" or column.decimals is not None:
        return _each_distinct(column.about, values)
    is_plain = (np.abs(values) >= 1e-3) & (np.abs(values) < 1_000)
    return _finished(_significant_texts(values, 4), values, is_plain, column.about)


def statistic(column: Column, values: Floats) -> pl.Series:
    """A mean or a spread, which may need more decimals than the column has for sums with it to work out."""

    def text(value: float) -> str:
        if column.style == "duration" or not math.isfinite(value):
            return column.about(value)
        digits = len(f"{abs(value):.0f}") + (2 if column.decimals else 1)
        return number(value, min(max(digits, 4), 7)).replace(",", "" if column.style == "year" else ",")

    return _each_distinct(text, values)


def fixed(values: Floats, decimals: int) -> pl.Series:
    """Figures such as scores, which have no column."""

    def text(value: float) -> str:
        return f"{value:z,.{decimals}f}" if abs(value) < 1e6 else number(value)

    if len(values) < _FEW:
        return _each_distinct(text, values)
    is_plain = np.abs(values) < 1e6
    return _finished(_decimal_texts(values * is_plain, decimals), values, is_plain, text)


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


def _each_distinct(text: Callable[[float], str], values: Floats) -> pl.Series:
    if len(values) < _FEW:
        return pl.Series([text(value) for value in values.tolist()], dtype=pl.String)
    distinct, places = np.unique(values, return_inverse=True)
    return pl.Series([text(value) for value in distinct.tolist()]).gather(places)


def _significant_texts(values: Floats, digits: int) -> pl.Series:
    return pl.Series(values).round_sig_figs(digits).cast(pl.String).str.strip_suffix(".0")


def _decimal_texts(values: Floats, decimals: int) -> pl.Series:
    return pl.Series(np.round(values, decimals)).cast(pl.Decimal(38, decimals), strict=False).cast(pl.String)


def _finished(texts: pl.Series, values: Floats, is_plain: Bools, text: Callable[[float], str]) -> pl.Series:
    """With thousands marks, and with Python's wording of the values that are not plain."""
    if len(large := np.flatnonzero(is_plain & (np.abs(values) >= 999))):
        texts.scatter(large, _with_commas(texts.gather(large)))
    others = np.flatnonzero(~is_plain)
    return texts.scatter(others, _each_distinct(text, values[others])) if len(others) else texts


def _with_commas(texts: pl.Series) -> pl.Series:
    whole, fraction = texts.str.splitn(".", 2).struct.unnest()
    grouped = whole.str.reverse().str.replace_all(r"\d{3}\B", "${0},").str.reverse()
    return grouped + ("." + fraction).fill_null("")

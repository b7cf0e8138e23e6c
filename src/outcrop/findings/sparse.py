"""A long column of text that is null in nearly every row."""

import numpy as np
import polars as pl

from outcrop.arrays import Ints

_LONG = 200_000  # rows that repay importing Arrow
_VIEW = "V16"  # Arrow's handle on one text


def scattered(texts: pl.Series, rows: Ints, count: int) -> pl.Series:
    """`count` nulls, but for `texts` at the distinct `rows`."""
    if count < _LONG or not len(rows):
        return texts.clear(count).scatter(rows, texts)
    import pyarrow as pa

    # Polars would write every null. NumPy's zeros come from the system ready, and in large pages.
    given = texts.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    _, handles, *letters = given.buffers()
    views, is_filled = np.zeros(count, _VIEW), np.zeros(count, bool)
    views[rows] = np.frombuffer(handles, _VIEW)[given.offset : given.offset + len(rows)]
    is_filled[rows] = texts.is_not_null().to_numpy()
    buffers = [pa.py_buffer(np.packbits(is_filled, bitorder="little")), pa.py_buffer(views), *letters]
    return pl.Series(texts.name, pa.Array.from_buffers(given.type, count, buffers))

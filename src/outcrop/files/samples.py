"""The cells by which the columns of text are typed."""

from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.files import blanks

_SAMPLE = 1_000


class Samples:
    """Filled cells from all through each column. They are searched together, as each search has a price."""

    def __init__(self, columns: list[pl.Series]) -> None:
        self._columns = columns
        self._counts: dict[str, dict[str, int]] = {}

    def of(self, name: str) -> pl.Series:
        return self.each[name]

    def count(self, name: str, pattern: str) -> int:
        """How many of the column's sampled cells match."""
        if pattern not in self._counts:
            matches = np.flatnonzero(self.together.str.contains(pattern).fill_null(False).to_numpy())
            counts = np.diff(np.searchsorted(matches, self._bounds))
            self._counts[pattern] = dict(zip(self.each, counts.tolist(), strict=True))
        return self._counts[pattern][name]

    @cached_property
    def each(self) -> dict[str, pl.Series]:
        starts = zip(self._spreads, self._bounds.tolist(), strict=False)
        return {cells.name: _filled(self.together.slice(start, len(cells))) for cells, start in starts}

    @cached_property
    def together(self) -> pl.Series:
        cells = pl.concat([spread.alias("") for spread in self._spreads], rechunk=True)
        return blanks.blank_out(cells.str.strip_chars(), blanks.IN_VALUES)

    @cached_property
    def _spreads(self) -> list[pl.Series]:
        return [spread_of(column) for column in self._columns]

    @cached_property
    def _bounds(self) -> Ints:
        return np.cumsum([0, *map(len, self._spreads)])


def spread_of(cells: pl.Series) -> pl.Series:
    filled = _filled(cells)
    return filled[np.arange(0, len(filled), len(filled) // _SAMPLE + 1)] if len(filled) >= _SAMPLE else filled


def _filled(cells: pl.Series) -> pl.Series:
    return cells.drop_nulls() if cells.has_nulls() else cells

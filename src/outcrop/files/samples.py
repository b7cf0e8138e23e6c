"""The cells by which the columns of text are typed."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

import polars as pl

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
            matches = self._apart(self.together.str.contains(pattern))
            self._counts[pattern] = {each: int(part.sum()) for each, part in matches}
        return self._counts[pattern][name]

    @cached_property
    def each(self) -> dict[str, pl.Series]:
        return {name: _filled(part) for name, part in self._apart(self.together)}

    @cached_property
    def together(self) -> pl.Series:
        cells = pl.concat([spread.alias("") for spread in self._spreads], rechunk=True)
        return blanks.blank_out(cells.str.strip_chars(), blanks.IN_VALUES)

    @cached_property
    def _spreads(self) -> list[pl.Series]:
        return [spread_of(column) for column in self._columns]

    def _apart(self, cells: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        for spread, stop in zip(self._spreads, accumulate(map(len, self._spreads)), strict=True):
            yield spread.name, cells.slice(stop - len(spread), len(spread))


def spread_of(cells: pl.Series) -> pl.Series:
    filled = _filled(cells)
    return filled.gather_every(len(filled) // _SAMPLE + 1) if len(filled) >= _SAMPLE else filled


def _filled(cells: pl.Series) -> pl.Series:
    return cells.drop_nulls() if cells.has_nulls() else cells

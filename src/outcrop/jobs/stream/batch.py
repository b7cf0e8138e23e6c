"""One batch as it was given, and its probabilities."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.errors import InputError
from outcrop.files import limits, numbers
from outcrop.files.memory import from_memory
from outcrop.files.options import Reading
from outcrop.files.reader import Data, open_source
from outcrop.files.source import Source, match_column, unique_names
from outcrop.table.probability import read_probabilities


class Batch(NamedTuple):
    source: Source
    is_records: bool = False
    """Records leave out what they lack, so an absent column is blank and no mistake."""

    @classmethod
    def of(cls, data: Data, reading: Reading) -> "Batch":
        if isinstance(data, Mapping) and not any(np.ndim(cell) for cell in data.values()):
            data = [data]
        if isinstance(data, pl.DataFrame) and _needs_no_change(data):
            source = Source(frame=data, original=data)
        elif hasattr(data, "__len__") and not isinstance(data, str):
            source = from_memory(data)
        else:
            source = open_source(data, reading)
        limits.check_width(source.frame.width)
        return cls(source, isinstance(data, list) and bool(data) and isinstance(data[0], Mapping))

    @property
    def rows(self) -> int:
        return self.source.frame.height

    def cells(self, name: str) -> pl.Series:
        frame = self.source.frame
        if (match := match_column(name, frame.columns)) is not None:
            return frame.get_column(match)
        if not self.is_records:
            raise InputError(f'The stream needs the column "{name}", which this batch lacks.')
        return pl.Series(name, dtype=pl.String).extend_constant(None, frame.height)

    def weights(self, name: str | None, first_row: int) -> Floats:
        if name is None:
            return np.ones(self.rows)
        weights = _shares(self.cells(name))
        for _, error in self._refusals(name, weights, first_row):
            raise error
        return weights

    def refusals(self, name: str) -> dict[int, InputError]:
        """What is wrong with each row whose probability cannot be used."""
        return dict(self._refusals(name, _shares(self.cells(name)), 0))

    def _refusals(self, name: str, weights: Floats, first_row: int) -> Iterator[tuple[int, InputError]]:
        for row in np.flatnonzero(~((weights >= 0) & (weights <= 1))).tolist():
            labels = self.source.labels
            label = pl.Series("row", [first_row + row]) if labels is None else labels[row : row + 1]
            cell = self.cells(name)[row : row + 1].to_frame(name)
            alone = Source(frame=pl.DataFrame({name: weights[row : row + 1]}), original=cell)
            try:
                read_probabilities(replace(alone, labels=label), name)
            except InputError as error:
                yield row, error


def _needs_no_change(frame: pl.DataFrame) -> bool:
    return all(map(_is_plain, set(map(type, frame.dtypes)))) and _are_usable(tuple(frame.columns))


@lru_cache(maxsize=8)
def _are_usable(names: tuple[str, ...]) -> bool:
    return tuple(unique_names(names)) == names


@cache
def _is_plain(dtype: type[pl.DataType]) -> bool:
    return dtype.is_float() or dtype.is_integer() or dtype.is_temporal() or dtype in (pl.String, pl.Boolean)


def _shares(cells: pl.Series) -> Floats:
    """No probability has a thousands mark, so a comma can only be the decimal one."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).to_numpy(writable=True)
    texts = cells.cast(pl.String)
    values = numbers.parse(texts.str.replace(",", ".", literal=True), ".", "%").to_numpy()
    return np.where(texts.str.contains("%", literal=True).fill_null(False).to_numpy(), values / 100, values)

"""The unit of all work: a run of rows, from one file or from several small ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.errors import InputError
from outcrop.files.source import match_column
from outcrop.scale.shape import FILE, FILE_ROW, ROW, Shape
from outcrop.scale.stores import LINE, RAGGED_COLUMN, RAGGED_REASON, Outline, Store, flattened, reading_file

_OF_LINES = {LINE: pl.Int64(), RAGGED_COLUMN: pl.String(), RAGGED_REASON: pl.String()}


@dataclass(frozen=True)
class Piece:
    store: Store
    start: int
    size: int
    row: int
    """The position of its first row among all the rows."""
    file_row: int

    def read(self, wanted: Mapping[str, pl.DataType], rows: Ints | None) -> pl.DataFrame:
        with reading_file(self.store.file.name):
            lazy = self.store.scan()
            lazy = (lazy if rows is None else lazy.with_row_index(ROW)).slice(self.start, self.size)
            schema = lazy.collect_schema()
            positions = pl.int_range(self.size, eager=True) if rows is None else pl.Series(rows)
            if len(positions) < self.size:  # as a filter, which lets the reader skip the other rows
                is_taken = pl.col(ROW).is_in((positions + self.start).cast(pl.UInt32).implode())
                lazy = lazy.filter(is_taken)
            if wanted.keys() <= schema.keys():
                lazy = lazy.select(pl.nth(i) for i, name in enumerate(schema) if name in wanted)
            cells = flattened(lazy.collect())
            if cells.height != len(positions):
                raise InputError("The file holds fewer rows than its footer says.")
            return pl.DataFrame(
                [
                    *(self._column(cells, name, dtype) for name, dtype in wanted.items()),
                    (positions + self.row).alias(ROW),
                    _repeated(FILE, self.store.file.name, cells.height),
                    (positions + self.file_row).alias(FILE_ROW),
                ]
            )

    def _column(self, cells: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
        if (own := match_column(name, cells.columns)) is None:
            value = dict(self.store.file.partition).get(name)
            column = _repeated(name, value, cells.height)
        else:
            column = cells[own].alias(name)
        if column.dtype == dtype:
            return column
        return column.cast(dtype) if column.count() else pl.Series(name, dtype=dtype).clear(cells.height)


@dataclass(frozen=True)
class Batch:
    number: int
    pieces: Sequence[Piece]
    shape: Shape

    @property
    def name(self) -> str:
        """Its files, as they follow "in"."""
        first, last = (self.pieces[i].store.file.name for i in (0, -1))
        return first if first == last else f"the files from {first} to {last}"

    def read(self, columns: Collection[str] | None = None, rows: Ints | None = None) -> pl.DataFrame:
        """The cells for `Shape.source` and `Shape.places`. `rows` are sorted positions among all the rows."""
        wanted = {name: dtype for name, dtype in self.shape.schema.items() if not columns or name in columns}
        wanted |= _OF_LINES if self.shape.has_lines else {}
        if rows is None:
            return pl.concat(piece.read(wanted, None) for piece in self.pieces)
        shares = zip(self.pieces, split_at(rows, [piece.row for piece in self.pieces]), strict=True)
        return pl.concat(piece.read(wanted, own - piece.row) for piece, own in shares if len(own))


def split_at(rows: Ints, firsts: Sequence[int]) -> list[Ints]:
    """Sorted rows, divided among runs that start at `firsts`."""
    return np.split(rows, np.searchsorted(rows, firsts[1:]))


def make_batches(outlines: Sequence[Outline], shape: Shape, most: int) -> list[Batch]:
    """At most `most` rows each. They depend on the files alone, and not on who will work on them."""
    packs: list[list[Piece]] = []
    row = file_row = room = 0
    for before, outline in pairwise([None, *outlines]):
        assert outline
        file_row = file_row if before and before.store.file == outline.store.file else 0
        start = 0
        for size in _sizes(outline.runs, most):
            if size > room:
                packs.append([])
                room = most
            packs[-1].append(Piece(outline.store, start, size, row, file_row))
            start, row, file_row, room = start + size, row + size, file_row + size, room - size
    return [Batch(number, pieces, shape) for number, pieces in enumerate(packs)]


def _sizes(runs: Sequence[int], most: int) -> Iterator[int]:
    """Short runs joined, and long ones divided evenly."""
    size = 0
    for run in runs:
        if size and size + run > most:
            yield size
            size = 0
        if run > most:
            count = -(-run // most)
            yield from ((run + i) // count for i in range(count))
        else:
            size += run
    if size:
        yield size


def _repeated(name: str, text: str | None, count: int) -> pl.Series:
    return pl.repeat(text, count, dtype=pl.String, eager=True).alias(name)

"""A cube's facts, summed a batch at a time. Memory follows the number of cells, and not of facts."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from outcrop.files.cells import CellType, with_types
from outcrop.files.source import Source
from outcrop.files.writer import PathLike, beside
from outcrop.jobs.cube.facts import FACTS, KEY, TOTAL, Layout, base_cells
from outcrop.scale.batches import Batch
from outcrop.scale.joining import write_joined
from outcrop.scale.shape import cell_type, where
from outcrop.scale.stores import naming
from outcrop.scale.table import FileTable
from outcrop.scale.workers import Workers
from outcrop.table.roles import chosen_roles

_LOOSE_LINES = 1_000_000


class Summed(NamedTuple):
    """Base cells, and what had to be left out of them."""

    cells: pl.DataFrame
    blanks: int
    misfits: int
    first_misfit: str

    @classmethod
    def of(cls, source: Source, layout: Layout, place: Callable[[int], str] | None = None) -> "Summed":
        used = (layout.measure, *layout.columns)
        misfits = [each for each in source.misfits if not each.text or each.column in used]
        first = f"{(place or source.row_name)(misfits[0].row)}, {misfits[0].reason}" if misfits else ""
        has_amounts = layout.measure and layout.aggregate != "count"
        blanks = source.frame[layout.measure].null_count() if layout.measure and has_amounts else 0
        return cls(base_cells(source.frame, layout), blanks, len(misfits), first)


@dataclass(frozen=True)
class FileFacts:
    table: FileTable
    layout: Layout
    types: Mapping[str, CellType]
    """As in the sample. Text is left out: it is tidied once it has been summed."""
    fractional: Collection[str]

    @classmethod
    def of(
        cls, table: FileTable, sample: Source, layout: Layout, types: Mapping[str, str] | None
    ) -> "FileFacts":
        used, chosen = _used(layout), chosen_roles(sample, None, types)
        table.check_clashes(used, excused=chosen)
        dtypes = {name: sample.frame[name].dtype for name in used}
        wanted = {name: cell_type(dtype) for name, dtype in dtypes.items() if dtype != pl.String}
        return cls(table, layout, wanted, [name for name in used if dtypes[name].is_float()])

    def summed(self) -> Summed:
        stack: list[pl.DataFrame] = []
        blanks, misfits, first = 0, 0, ""
        for part in Workers().map(self._sum, self.table.batches, "Summing the facts"):
            stack.append(part.cells)
            blanks, misfits, first = blanks + part.blanks, misfits + part.misfits, first or part.first_misfit
            if sum(map(len, stack[1:])) > len(stack[0]) + _LOOSE_LINES:
                stack = [_merged(stack)]
        return Summed(_merged(stack), blanks, misfits, first)

    def whole(self) -> Source:
        """The cube's columns of all the facts, in memory."""
        return self._typed("the files", self.table.whole(_used(self.layout)))

    def write(self, path: PathLike, results: Callable[[Source], pl.DataFrame]) -> None:
        def joined(batch: Batch) -> pl.DataFrame:
            source = self._typed(batch.name, batch.shape.source(batch.read()))
            return beside(source.original, results(source))

        write_joined(Workers().map(joined, self.table.batches, "Writing"), path, self.table)

    def _sum(self, batch: Batch) -> Summed:
        cells = batch.read(_used(self.layout))
        source = self._typed(batch.name, batch.shape.source(cells))
        return Summed.of(source, self.layout, lambda row: where(batch.shape.places(cells[row]))[0])

    def _typed(self, name: str, source: Source) -> Source:
        with naming(name):
            some = pl.DataFrame([source.frame[name] for name in self.types])
            typed = with_types(replace(source, frame=some), self.table.shape.reading, self.types)
        # Members are keyed by a hash, which must not depend on whether a batch holds only whole numbers.
        alike = [each.cast(pl.Float64) if each.name in self.fractional else each for each in typed.frame]
        return replace(typed, frame=source.frame.with_columns(alike))


def sample_facts(table: FileTable) -> Source:
    return replace(table.sample(None, 0, Workers()), notes=tuple(table.notes))


def _used(layout: Layout) -> list[str]:
    return [*layout.columns, *filter(None, [layout.measure])]


def _merged(stack: list[pl.DataFrame]) -> pl.DataFrame:
    lines = pl.concat(stack, how="vertical_relaxed").group_by(KEY, maintain_order=True)
    return lines.agg(pl.exclude(TOTAL, FACTS).first(), pl.sum(TOTAL, FACTS))

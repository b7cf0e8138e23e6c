"""Many files as one table, which is only ever read a batch at a time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.errors import InputError
from outcrop.files.options import Reading
from outcrop.files.source import Source, find_column, match_column
from outcrop.findings.wording import counted
from outcrop.scale.agreement import agree
from outcrop.scale.batches import Batch, make_batches, split_at
from outcrop.scale.inputs import InputFile, Inputs, Paths, find_inputs
from outcrop.scale.shape import Shape, where
from outcrop.scale.stores import Outline, outline_stores, reading_file, scratch_folder
from outcrop.scale.text import Block, cut_blocks
from outcrop.scale.workers import Workers

_BATCH_CELLS, _MOST_BATCH_ROWS = 4_000_000, 500_000
_BLOCK_BYTES, _LEAST_BLOCK_BYTES, _BYTES_A_ROW = 2**23, 2**14, 50
_SAMPLE_CELLS, _LEAST_SAMPLE_ROWS, _SAMPLE_ROWS = 5_000_000, 5_000, 100_000
_MOST_NOTES = 8


@dataclass(frozen=True)
class FileTable:
    inputs: Inputs
    shape: Shape
    batches: Sequence[Batch]
    rows: int
    clashes: Mapping[str, str]
    notes: Sequence[str]

    @classmethod
    def open(
        cls,
        inputs: Inputs,
        reading: Reading | None,
        folder: Path,
        workers: Workers,
        batch_rows: int | None = None,
    ) -> "FileTable":
        """Copies of text files are kept in `folder`."""
        workers.check_sees(inputs.files[0].path, "Every worker needs the input files under the same path.")
        reading = reading or Reading()
        size = min(max((batch_rows or _BLOCK_BYTES) * _BYTES_A_ROW, _LEAST_BLOCK_BYTES), _BLOCK_BYTES)
        cuts = workers.map(partial(_jobs, reading, size), inputs.files, "Opening")
        jobs = [job for each in cuts for job in each]
        found = workers.map(partial(outline_stores, folder), jobs, "Reading")
        outlines = [outline for each in found for outline in each if sum(outline.runs)]
        if not outlines:
            raise InputError("The files have no rows.")
        shape, clashes = agree(outlines, reading)
        most = batch_rows or min(_BATCH_CELLS // len(shape.schema), _MOST_BATCH_ROWS)
        rows = sum(sum(outline.runs) for outline in outlines)
        return cls(
            inputs, shape, make_batches(outlines, shape, most), rows, clashes, _notes(inputs, outlines)
        )

    @classmethod
    def at(cls, paths: Paths, reading: Reading | None) -> "FileTable":
        """For work on this machine that writes no parts."""
        return cls.open(find_inputs(paths), reading, scratch_folder(), Workers())

    @property
    def header(self) -> Source:
        """The columns, without rows."""
        none = pl.DataFrame(schema=self.shape.schema)
        return Source(frame=none, original=none)

    def whole(self, columns: Collection[str] | None = None) -> Source:
        """All the rows in memory, each called by its file and its place there."""
        cells = pl.concat(list(Workers().map(lambda batch: batch.read(columns), self.batches, "Reading")))
        return replace(
            self.shape.source(cells), labels=where(self.shape.places(cells)), notes=tuple(self.notes)
        )

    def columns(self, names: str | Iterable[str] | None) -> list[str]:
        """The columns that the user means. Commas part names, unless a column has them in its own."""
        known = list(self.shape.schema)
        given = [names] if isinstance(names, str) else names or ()
        parts = ([text] if match_column(text, known) else str(text).split(",") for text in given)
        return list(dict.fromkeys(find_column(name.strip(), known) for each in parts for name in each))

    def check_clashes(self, used: Collection[str] | None = None, excused: Collection[str] = ()) -> None:
        """A clash does no harm in a column that is not used, or whose role the user has set."""
        for name, clash in self.clashes.items():
            if name not in excused and (used is None or name in used):
                advice = " Leave it out with --ignore, or say how to read it with --types." * (used is None)
                raise InputError(clash + advice)

    def take(self, rows: Ints, workers: Workers, columns: Collection[str] | None = None) -> pl.DataFrame:
        """The cells of these rows, which are sorted, as `Batch.read` gives them."""
        shares = zip(
            self.batches, split_at(rows, [batch.pieces[0].row for batch in self.batches]), strict=True
        )
        jobs = [(batch, own) for batch, own in shares if len(own)]
        return pl.concat(list(workers.map(partial(_take, columns), jobs, "Sampling")), rechunk=True)

    def draw(self, count: int, seed: int) -> Ints:
        """Every row is as likely as any other, however the rows are divided into files."""
        if count >= self.rows:
            return np.arange(self.rows)
        return np.sort(np.random.default_rng(seed).choice(self.rows, count, replace=False))

    def sample(self, count: int | None, seed: int, workers: Workers) -> Source:
        fitting = min(max(_SAMPLE_CELLS // len(self.shape.schema), _LEAST_SAMPLE_ROWS), _SAMPLE_ROWS)
        return self.shape.source(self.take(self.draw(count or fitting, seed), workers))


def _jobs(reading: Reading, size: int, file: InputFile) -> list[tuple[InputFile, Sequence[Block]]]:
    """The blocks of a plain file can be parsed side by side, but those of a packed one only in turn."""
    with reading_file(file.name):
        if (kind := file.format) == "parquet":
            return [(file, ())]
        blocks = cut_blocks(file, reading, size)
    return [(file, blocks)] if kind == "gzip" else [(file, [block]) for block in blocks]


def _take(columns: Collection[str] | None, job: tuple[Batch, Ints]) -> pl.DataFrame:
    batch, rows = job
    cells = batch.read(columns, rows)
    # Gathered text still points into the whole batch's, and would keep it all in memory.
    return pl.DataFrame.deserialize(cells.serialize())


def _notes(inputs: Inputs, outlines: Sequence[Outline]) -> list[str]:
    files: dict[str, dict[str, None]] = {}
    for outline in outlines:
        for note in outline.notes:
            files.setdefault(note, {})[outline.store.file.name] = None
    notes = [
        f"In {next(iter(names)) if len(names) == 1 else counted(len(names), 'file')}: {note}"
        for note, names in files.items()
    ]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"Left out {counted(len(notes) - _MOST_NOTES, 'more such note')}."]
    filled = {outline.store.file.name for outline in outlines}
    if empty := [file.name for file in inputs.files if file.name not in filled]:
        notes.append(f"Skipped {counted(len(empty), 'file')} with no rows, such as {empty[0]}.")
    return [*inputs.notes, *notes]

"""Inputs as Parquet, from which any rows and columns can be read: the user's file, or a copy of its text."""

import atexit
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from outcrop.errors import InputError, blaming_input
from outcrop.files import limits
from outcrop.files.memory import from_memory
from outcrop.files.source import Source
from outcrop.scale.inputs import InputFile
from outcrop.scale.lossless import lossless_type
from outcrop.scale.styles import Style
from outcrop.scale.text import Block, read_blocks

# The names of our own columns among the user's.
LINE, RAGGED_COLUMN, RAGGED_REASON = "\0line", "\0ragged column", "\0ragged reason"

_LARGEST_ROW_GROUP, _RUN_CELLS = 2**28, 1_000_000


@dataclass(frozen=True)
class Store:
    file: InputFile
    block: Block | None = None
    copy: Path | None = None
    """Quicker to read, for as long as the scan's own files last."""

    def scan(self) -> pl.LazyFrame:
        if self.copy and self.copy.exists():
            return scan_parquet(self.copy)
        self.file.check_unchanged()
        if self.block is None:
            return scan_parquet(self.file.path)
        (source,) = filter(None, read_blocks(self.file, [self.block]))
        return _with_lines(source).lazy()


class Outline(NamedTuple):
    """What a store holds."""

    store: Store
    schema: dict[str, pl.DataType]
    runs: Sequence[int]
    """The sizes of the runs of rows that are cheapest to read together."""
    style: Style
    notes: Sequence[str] = ()
    has_types: bool = True
    separator: str | None = None
    lossless: Mapping[str, pl.DataType] = {}
    """For a format without types, the narrowest that would hold each column."""


def outline_stores(folder: Path, job: tuple[InputFile, Sequence[Block]]) -> list[Outline]:
    """Look into a Parquet file, or parse blocks of another file and keep copies of them in `folder`."""
    file, blocks = job
    with reading_file(file.name):
        if not blocks:
            return [_of_parquet(file, folder)]
        outlines = []
        for block, source in zip(blocks, read_blocks(file, blocks), strict=True):
            if source is not None and not source.frame.is_empty():
                outlines.append(_of_text(Store(file, block, _new_copy(folder)), source))
        return outlines


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say in which file a fault lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {name}: {error}") from error


@contextmanager
def reading_file(name: str) -> Iterator[None]:
    with blaming_input(f"Cannot read {name}"), naming(name):
        yield


def scratch_folder() -> Path:
    """It lasts until Python exits, since a lazy frame can outlive the result that it came from."""
    folder = Path(tempfile.mkdtemp(prefix="outcrop-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def scan_parquet(paths: Path | list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False)


def flattened(cells: pl.DataFrame) -> pl.DataFrame:
    """Under the names that `scan` gives, with a column for each field of a struct."""
    return from_memory(cells).original


def _new_copy(folder: Path) -> Path:
    return folder / f"{secrets.token_hex(8)}.copy"


def _of_parquet(file: InputFile, folder: Path) -> Outline:
    from pyarrow.parquet import ParquetFile, ParquetWriter, read_metadata

    store = Store(file)
    schema = flattened(store.scan().collect_schema().to_frame()).schema
    limits.check_width(len(schema))
    footer = read_metadata(file.path)
    if any(footer.row_group(i).total_byte_size > _LARGEST_ROW_GROUP for i in range(footer.num_row_groups)):
        # Polars loads a whole row group for any slice of it, but Arrow can go through it page by page.
        store = Store(file, copy=_new_copy(folder))
        theirs = ParquetFile(file.path, buffer_size=2**16, pre_buffer=False)
        with theirs, ParquetWriter(store.copy, theirs.schema_arrow) as ours:
            for run in theirs.iter_batches(_RUN_CELLS // len(schema)):
                ours.write_batch(run)
        footer = read_metadata(store.copy)
    runs = [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
    return Outline(store, dict(schema), runs, Style.of(store.scan(), footer.num_rows))


def _of_text(store: Store, source: Source) -> Outline:
    assert store.copy
    frame = source.frame
    limits.check_width(frame.width)
    try:
        _with_lines(source).write_parquet(store.copy, compression="lz4", statistics=False)
    except OSError as error:
        raise InputError(f"Cannot write a working copy in {store.copy.parent}: {error}.") from error
    style = Style.of(frame.lazy(), frame.height)
    types = {} if source.has_types else {cells.name: lossless_type(cells) for cells in frame}
    return Outline(
        store,
        dict(frame.schema),
        [frame.height],
        style,
        source.notes,
        source.has_types,
        source.separator,
        types,
    )


def _with_lines(source: Source) -> pl.DataFrame:
    ragged = [
        pl.Series(name, dtype=pl.String).clear(source.frame.height) for name in (RAGGED_COLUMN, RAGGED_REASON)
    ]
    if source.misfits:
        rows, columns, _, reasons = map(list, zip(*source.misfits, strict=True))
        ragged = [each.scatter(rows, texts) for each, texts in zip(ragged, (columns, reasons), strict=True)]
    return source.frame.with_columns(pl.lit(source.labels).cast(pl.Int64).alias(LINE), *ragged)

"""One file from many batches, with only one of them in memory at a time."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from outcrop.errors import InputError
from outcrop.files.source import Source
from outcrop.files.writer import PathLike, atomically, check_format, write_table
from outcrop.scale.output import check_file
from outcrop.scale.table import FileTable

_EXCEL_ROWS = 1_048_575


def check_fits(path: PathLike, table: FileTable) -> None:
    if check_format(path) == ".xlsx" and table.rows > _EXCEL_ROWS:
        raise InputError(f"{table.rows:,} rows are too many for an Excel sheet. Write CSV or Parquet.")


def write_joined(frames: Iterable[pl.DataFrame], path: PathLike, table: FileTable) -> None:
    """In the format that the name gives. CSV follows the style of the inputs."""
    check_file(path, table.inputs)
    check_fits(path, table)
    suffix, shape, empty = check_format(path), table.shape, pl.DataFrame()
    if suffix not in (".csv", ".tsv"):
        frames = map(shape.typed, frames)
    if suffix == ".xlsx":
        write_table(pl.concat(frames), path)
        return
    style = Source(
        frame=empty, original=empty, separator=shape.separator, decimal=shape.reading.decimal or "."
    )
    with atomically(path) as draft:
        if suffix == ".parquet":
            _write_parquet(iter(frames), draft)
            return
        with tempfile.TemporaryDirectory(prefix="outcrop-") as folder, draft.open("wb") as whole:
            for number, frame in enumerate(frames):
                write_table(frame, piece := Path(folder, f"batch{suffix}"), style, header=not number)
                with piece.open("rb") as written:
                    shutil.copyfileobj(written, whole)


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(frames).to_arrow()
    with ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(frame.to_arrow())

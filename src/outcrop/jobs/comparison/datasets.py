"""The labelled files of a comparison: finding them, and setting their answers aside."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from outcrop.errors import InputError
from outcrop.files.options import Reading
from outcrop.files.paths import user_path
from outcrop.files.reader import Data, open_source
from outcrop.files.source import Source, loosely, match_column, unique_names
from outcrop.jobs.answers import answer_columns, label_columns, truth_of
from outcrop.jobs.series.columns import is_time_name

DataKind = Literal["table", "series"]

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".jsonl")


@dataclass(frozen=True)
class Dataset:
    source: Source
    kind: DataKind
    labels: pl.Series
    ignore: list[str]

    @classmethod
    def read(
        cls,
        data: Data,
        truth: str | None,
        kind: DataKind | None,
        ignore: Iterable[str],
        reading: Reading | None,
    ) -> "Dataset":
        source = open_source(data, reading)
        if truth is None and not (labels := label_columns(source)):
            raise InputError("No column is named as labels are, such as is_outlier. Name one with --truth.")
        truth = source.column(labels[0] if truth is None else truth)
        columns = source.frame.columns
        asked = filter(None, (match_column(name, columns) for name in ignore))
        hidden = list(dict.fromkeys([truth, *answer_columns(source), *asked]))
        kind = kind or _kind_of([name for name in columns if name not in hidden])
        return cls(source, kind, truth_of(source, truth), hidden)


def _kind_of(columns: list[str]) -> DataKind:
    """A series is one column beside its time, or one called "value"."""
    others = [name for name in columns if not is_time_name(name)]
    return "series" if len(others) == 1 and (len(columns) == 2 or loosely(others[0]) == "value") else "table"


def gather(data: Any) -> tuple[dict[str, Data], list[str]]:
    """Each input by a name of its own, with folders opened, and notes on what was skipped."""
    if isinstance(data, Mapping):
        return {str(name): each for name, each in data.items()}, []
    found: list[tuple[str, Data]] = []
    notes = []
    for place, given in enumerate(data if isinstance(data, list | tuple) else [data], 1):
        if not isinstance(given, str | os.PathLike):
            found.append((f"table {place}", given))
        elif (folder := user_path(given)).is_dir():
            for path in _files_in(folder):
                name = path.relative_to(folder).as_posix()
                if loosely(path.name.split(".")[0]).endswith("benchmarkall"):
                    notes.append(f"Skipped {name}, which repeats the other files of its folder.")
                else:
                    found.append((name, path))
        else:
            found.append((os.fspath(given), given))
    if not found:
        raise InputError(f"There is no file to compare on. Their names end in {', '.join(_SUFFIXES)}.")
    names = unique_names(name for name, _ in found)
    return {name: each for name, (_, each) in zip(names, found, strict=True)}, notes


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.name.lower().removesuffix(".gz").endswith(_SUFFIXES) and path.is_file() and not is_hidden:
            yield path

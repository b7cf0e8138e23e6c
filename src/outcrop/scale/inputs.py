"""Which files a folder, a glob or a list stands for."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from outcrop.errors import InputError, blaming_input
from outcrop.files.reader import format_of
from outcrop.files.writer import PathLike
from outcrop.findings.wording import counted

Paths = PathLike | Iterable[PathLike]

UNFINISHED = "_UNFINISHED"
"""The folder that an output holds until its last part is written."""

_TABLE_NAME = re.compile(r"(?i)\.(parquet|parq|pq|csv|tsv|jsonl|ndjson|json|xlsx|xls)(\.gz)?$")
_PARQUET_NAME = re.compile(r"(?i)\.(parquet|parq|pq)$")
_WILDCARD = re.compile(r"[*?[]")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# An in-memory scan of a file of this size would take about 2 GB.
_LARGE_BYTES, _LARGE_CELLS = {"text": 150 * 2**20, "gzip": 30 * 2**20}, 50_000_000


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str
    """Its path from the folder that holds all the files."""
    stamp: tuple[int, int]
    """Its size and time of change, when it was found."""
    partition: tuple[tuple[str, str | None], ...]
    """The columns that folders such as year=2025 stand for."""

    @property
    def format(self) -> Literal["gzip", "parquet", "excel", "text"]:
        # A Parquet file whose start is damaged must not pass for text.
        return "parquet" if _PARQUET_NAME.search(self.name) else _format(self.path)

    def check_unchanged(self) -> None:
        if _stamp(self.path) != self.stamp:
            raise InputError("The file has changed since the scan began.")


class Inputs(NamedTuple):
    files: list[InputFile]
    given: list[Path]
    """The files, folders and globs as the user named them."""
    notes: list[str]

    def would_take(self, path: Path) -> bool:
        """Whether a file at `path` would be among the inputs of a later scan."""
        for given in self.given:
            root = _root(given)
            if path.is_relative_to(root.resolve()):
                inner, pattern = path.relative_to(root.resolve()).parts, given.relative_to(root).parts
                if "**" in pattern or (len(inner) >= len(pattern) and all(map(_matches, inner, pattern))):
                    return True
        return False


def is_many(data: object) -> bool:
    """Whether `data` is a folder, a glob or a list of paths."""
    if isinstance(data, list | tuple):
        # A list of words is a column of text.
        are_paths = bool(data) and all(isinstance(each, str | os.PathLike) for each in data)
        return are_paths and bool(isinstance(data[0], os.PathLike) or _TABLE_NAME.search(data[0]))
    if not isinstance(data, str | os.PathLike):
        return False
    path = Path(data).expanduser()
    try:
        return path.is_dir() or _root(path) != path
    except OSError:
        return False  # the reader will say what is wrong with it


def is_large(data: object) -> bool:
    """Whether `data` is a file that is better not read into memory whole."""
    if not isinstance(data, str | os.PathLike):
        return False
    try:
        if not (path := Path(data).expanduser()).is_file():
            return False
        if (kind := _format(path)) != "parquet":
            return kind in _LARGE_BYTES and path.stat().st_size > _LARGE_BYTES[kind]
        if path.stat().st_size < 2**20:  # not worth the import
            return False
        from pyarrow.parquet import read_metadata

        footer = read_metadata(path)
    except (OSError, ValueError):
        return False
    return bool(footer.num_rows * footer.num_columns > _LARGE_CELLS)


def needs_batches(data: object, labels: str | None = None) -> bool:
    """Labels need all their rows at once, so with them even a large file is read whole."""
    return is_many(data) or (labels is None and is_large(data))


def find_inputs(paths: Paths) -> Inputs:
    """The files in the order given. Those of a folder or glob go by name, with 2 before 10."""
    named = (
        [paths] if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable) else list(paths)
    )
    if not named or not all(isinstance(each, str | os.PathLike) for each in named):
        raise InputError("Give a folder, a glob, a file or a list of them. For a table in memory, use scan.")
    given = [Path(os.path.abspath(Path(each).expanduser())) for each in named]  # noqa: PTH100 (keeps links)
    with blaming_input("Cannot look for the files"):
        return _found(given, named)


def _found(given: list[Path], named: list[PathLike]) -> Inputs:
    found: dict[Path, Path] = {}
    skipped: list[Path] = []
    for each, shown in zip(given, named, strict=True):
        is_named_exactly = each.is_file() or (_root(each) != each and re.search(r"\.\w+$", each.name))
        tables: list[Path] = []
        for path in sorted(_expand(each), key=_natural):
            (tables if is_named_exactly or _is_table(path) else skipped).append(path)
        if not tables:
            hint = f" For files such as {skipped[-1].name}, give a glob." if skipped else ""
            raise InputError(f"No table was found at {shown}.{hint}")
        for path in tables:
            found.setdefault(path.resolve(), path)
    roots = [each.parent if each.is_file() else _root(each) for each in given]
    top = Path(os.path.commonpath(roots))
    files = [_input_file(path, path.relative_to(top)) for path in found.values()]
    notes = [
        f"Skipped {counted(len(skipped), 'file')} of another kind, such as {p.name}." for p in skipped[:1]
    ]
    return Inputs(files, given, notes)


def _root(path: Path) -> Path:
    """The part of a glob before its first wildcard. A name that exists, such as "logs [old]", holds none."""
    steps = [*reversed(path.parents), path]
    return [*takewhile(lambda step: not _WILDCARD.search(step.name) or step.exists(), steps)][-1]


def _matches(name: str, pattern: str) -> bool:
    return Path(name).match(pattern)


def _expand(path: Path) -> Iterator[Path]:
    root = _root(path)
    pattern = str(Path(glob.escape(str(root)), path.relative_to(root)))
    matches = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    seen: set[Path] = set()  # a link may lead back up
    for match in matches:
        if not match.is_dir():
            _check_finished(match.parent)
            yield match
            continue
        for folder, inner, names in os.walk(match, onerror=_refuse, followlinks=True):
            _check_finished(Path(folder))
            seen.add(Path(folder).resolve())
            shown = (name for name in inner if not name.startswith((".", "_")) or "=" in name)
            inner[:] = sorted(name for name in shown if Path(folder, name).resolve() not in seen)
            yield from (Path(folder, name) for name in names if not name.startswith((".", "~$", "_SUCCESS")))


def _refuse(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _check_finished(folder: Path) -> None:
    if (folder / UNFINISHED).is_dir():
        raise InputError(f"{folder} is the unfinished output of a scan. Finish it with --resume first.")


def _is_table(path: Path) -> bool:
    return bool(_TABLE_NAME.search(path.name)) or (
        not path.name.startswith("_") and path.is_file() and _format(path) == "parquet"
    )


def _format(path: Path) -> Literal["gzip", "parquet", "excel", "text"]:
    try:
        with path.open("rb") as stream:
            return format_of(stream.read(8))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _natural(path: Path) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path.as_posix()))]


def _input_file(path: Path, name: Path) -> InputFile:
    pairs = (part.split("=", 1) for part in name.parent.parts if "=" in part)
    partition = tuple((key, None if value == _NO_PARTITION else unquote(value)) for key, value in pairs)
    return InputFile(path, name.as_posix(), _stamp(path), partition)


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return status.st_size, status.st_mtime_ns

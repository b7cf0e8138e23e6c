"""Findings as JSON Lines, and the place that they are written to."""

import json
import mmap
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from outcrop.errors import InputError
from outcrop.files.source import unique_names

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?")


class Journal:
    def __init__(self, file: BinaryIO, path: Path | None) -> None:
        self._file, self._path = file, path

    def write(self, records: list[dict[str, Any]]) -> None:
        if records:
            with _writing(self._path):
                self._file.write("".join(json.dumps(record) + "\n" for record in records).encode())
                self._file.flush()

    def secure(self) -> int:
        """Make sure that what was written is on the disk, and give its size."""
        if self._path is None or not self._path.is_file():
            return 0
        with _writing(self._path):
            os.fsync(self._file.fileno())
            return self._path.stat().st_size


@contextmanager
def open_journal(path: Path | None, keep: float) -> Iterator[Journal]:
    """Standard output, or the file with the whole lines in its first `keep` bytes left in place."""
    if path is None:
        yield Journal(sys.stdout.buffer, None)
        return
    with _writing(path):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as old, mmap.mmap(old.fileno(), 0, access=mmap.ACCESS_READ) as content:
                size = content.rfind(b"\n", 0, int(min(keep, len(content)))) + 1
            os.truncate(path, size)
        file = path.open("ab")
    with file:
        yield Journal(file, path)


@contextmanager
def _writing(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path or 'the findings'}: {error.strerror}.") from error


def beside(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """The user's fields as they were, followed by ours, renamed where a name is taken."""
    if theirs.keys().isdisjoint(ours):
        return {**theirs, **ours}
    names = unique_names((f"outcrop_{name}" if name in theirs else name for name in ours), theirs)
    return {**theirs, **dict(zip(names, ours.values(), strict=True))}


@lru_cache(maxsize=1_024)
def as_written(cell: str | None, is_number: bool) -> str | float | None:
    """A cell of delimited text, which becomes a number only where nothing is lost."""
    text = (cell or "").strip()
    if not (match := is_number and _PLAIN_NUMBER.fullmatch(text)):
        return text or None
    return float(text) if match.lastindex else int(text)

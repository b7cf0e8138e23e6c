"""Verdicts on disk: one JSON file for each data file, found again by the hash of its bytes."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from outcrop.errors import InputError
from outcrop.files.reader import read_bytes
from outcrop.files.source import Source
from outcrop.files.writer import atomically

FORMAT_VERSION = 1

_writing = threading.Lock()


@dataclass(frozen=True)
class VerdictFile:
    """Read afresh for each change, so that two tabs or two apps on one file keep each other's verdicts."""

    folder: Path
    name: str
    sha256: str

    @property
    def path(self) -> Path:
        return self.folder / f"{self.sha256}.json"

    def load(self, source: Source, sheet: str | None) -> dict[int, bool]:
        """Whether each judged row is an outlier, by its position, in the order of judging."""
        stored = {each["line"]: each["is_outlier"] for each in self._read() if each["sheet"] == sheet}
        lines = _lines(source)
        positions = lines.is_in(list(stored)).arg_true()
        row_on = dict(zip(lines.gather(positions), positions, strict=True))
        return {row_on[line]: is_outlier for line, is_outlier in stored.items() if line in row_on}

    def record(self, source: Source, sheet: str | None, row: int, is_outlier: bool | None) -> None:
        """Set a row's verdict, or take it back with None."""
        line = _lines(source)[row]
        with _writing:
            verdicts = [each for each in self._read() if (each["sheet"], each["line"]) != (sheet, line)]
            if is_outlier is not None:
                verdicts.append({"sheet": sheet, "line": line, "is_outlier": is_outlier})
            self._write(verdicts)

    def _read(self) -> list[Mapping[str, Any]]:
        if not self.path.exists():
            return []
        try:
            document = json.loads(read_bytes(self.path))
        except (ValueError, RecursionError):
            document = None
        match document:
            case {"version": int(version)} if version > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format version {version}, and this Outcrop reads up to "
                    f"{FORMAT_VERSION}. Upgrade Outcrop."
                )
            case {"format": "outcrop verdicts", "verdicts": list(verdicts)} if all(
                map(_is_verdict, verdicts)
            ):
                return verdicts
        raise InputError(f"The verdicts in {self.path} are damaged. Mend that file, or move it away.")

    def _write(self, verdicts: list[Mapping[str, Any]]) -> None:
        about = {"format": "outcrop verdicts", "version": FORMAT_VERSION, "file": self.name}
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep verdicts in {self.folder}: {error.strerror}.") from error
        with atomically(self.path) as draft:
            draft.write_text(json.dumps({**about, "sha256": self.sha256, "verdicts": verdicts}, indent=1))


def _lines(source: Source) -> pl.Series:
    """Unlike its position, a row's line stays the same when the header is taken from elsewhere."""
    return pl.int_range(1, source.frame.height + 1, eager=True) if source.labels is None else source.labels


def _is_verdict(entry: object) -> bool:
    match entry:
        case {"sheet": str() | None, "line": int(line), "is_outlier": bool()}:
            return 0 <= line < 2**63
    return False

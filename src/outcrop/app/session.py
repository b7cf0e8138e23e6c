"""One open file: its columns, its latest run and the work in hand."""

import hashlib
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from outcrop import progress
from outcrop.app.choices import Choices
from outcrop.app.run import Run
from outcrop.app.verdicts import VerdictFile
from outcrop.app.work import Work
from outcrop.errors import InputError
from outcrop.files.options import Reading
from outcrop.files.reader import open_source
from outcrop.files.source import Source
from outcrop.table.encoded import typed_source
from outcrop.table.roles import Role


@dataclass(frozen=True)
class Opened:
    reading: Reading
    source: Source
    roles: Mapping[str, Role]
    """As inferred. Empty if the columns cannot be typed until the user corrects one."""

    @classmethod
    def of(cls, path: Path, reading: Reading) -> "Opened":
        source = open_source(path, reading)
        progress.advance("Looking at the columns")
        try:
            return cls(reading, source, typed_source(source, reading)[1])
        except InputError:
            return cls(reading, source, {})


class Session:
    def __init__(self, path: Path, name: str, verdict_folder: Path, choices: Choices) -> None:
        """`path` is the app's own copy, and `name` is what the user calls the file."""
        self.path, self.name, self.choices = path, name, choices
        with path.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        self._stored = VerdictFile(verdict_folder, Path(name).name, digest)
        self._lock = threading.Lock()
        self.opened: Opened | None = None
        self.run: Run | None = None
        self.work = Work(lambda work: self._do(work, choices))

    def start(self, choices: Choices) -> None:
        """Run a job in place of any that is running. The last result stays until this one is ready."""
        with self._lock:
            self.work.cancel()
            self.choices = choices
            self.work = Work(lambda work: self._do(work, choices))

    def move_cut(self, cut: Choices) -> None:
        self.start(self.finished().choices.with_cut(cut))

    def judge(self, edition: str, row: int, is_outlier: bool | None) -> None:
        """Store a verdict, and re-rank. None takes the row's verdict back."""
        with self._lock:
            run = self.finished()
            if edition != run.edition or not run.is_table:
                raise InputError("This page shows an earlier run. Reload it.")
            if not 0 <= row < run.source.frame.height:
                raise InputError(f"There is no row {row}.")
            self._stored.record(run.source, run.choices.sheet, row, is_outlier)
            self.run = self._with_verdicts(run)

    def finished(self) -> Run:
        if self.run is None:
            raise InputError("There is no result yet.")
        return self.run

    def _do(self, work: Work, choices: Choices) -> None:
        opened, last = self.opened, self.run
        if opened is None or opened.reading != choices.reading:
            opened = Opened.of(self.path, choices.reading)
            choices = choices.among(opened.source.frame.columns)
            with self._lock:
                if work.is_cancelled:
                    return
                self.opened, self.choices = opened, choices
        if last and last.is_table and last.choices.with_cut(choices) == choices:
            run = replace(last, choices=choices)
        else:
            progress.advance("Scanning")
            run = Run.of(choices, opened.source, self.path.name)
        with self._lock:
            if not work.is_cancelled:
                self.run = self._with_verdicts(run)

    def _with_verdicts(self, run: Run) -> Run:
        return run.ranked(self._stored.load(run.source, run.choices.sheet)) if run.is_table else run

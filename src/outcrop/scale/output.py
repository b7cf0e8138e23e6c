"""Where the parts go, how an unfinished output is known, and when it may be resumed."""

import json
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from outcrop.errors import InputError
from outcrop.files.writer import PathLike, atomically, check_format, check_target
from outcrop.scale.inputs import UNFINISHED, Inputs
from outcrop.scale.stores import reading_file, scratch_folder

_PART = re.compile(r"part-\d+\.parquet")
_KEY = "outcrop"
_ROW_GROUP = 131_072

Fingerprint = Mapping[str, str]
"""The inputs and every setting that the parts depend on, each as text."""


class Receipt(NamedTuple):
    """What a part says of itself. It lies in the part's footer, so there is never one without the other."""

    fingerprint: Fingerprint
    cut: float
    flagged: int
    notes: list[str]
    names: dict[str, str]
    """For each of the result's columns, its name beside the user's."""


@dataclass(frozen=True)
class Output:
    folder: Path
    fingerprint: Fingerprint
    is_kept: bool
    """Whether the parts are what the user asked for, and so hold the user's columns too."""
    file: Path | None = None
    """The one file that the user asked for, to be made from the parts."""

    @classmethod
    def choose(cls, out: PathLike | None, inputs: Inputs, fingerprint: Fingerprint) -> "Output":
        if out is None:
            return cls(scratch_folder(), fingerprint, False)
        target = Path(out).expanduser().resolve()
        if names_folder(out):
            if target.exists() and not target.is_dir():
                raise InputError(f"Cannot write parts into {out}: it is a file.")
            if not target.parent.is_dir():
                raise InputError(f"Cannot write {out}: there is no folder {target.parent}.")
            _check_outside(target / "part-000000.parquet", inputs, out)
            return cls(target, fingerprint, True)
        check_file(out, inputs)
        return cls(target.with_name(f"{target.name}.unfinished"), fingerprint, False, target)

    @property
    def work(self) -> Path:
        """Holds the scan's own files, and marks the output as unfinished."""
        return self.folder / UNFINISHED

    @property
    def copies(self) -> Path:
        return self.work / "copies"

    def part(self, number: int) -> Path:
        return self.folder / f"part-{number:06}.parquet"

    def receipt(self, part: Path) -> Receipt | None:
        """None if the part is not yet written."""
        if not part.exists():
            return None
        with reading_file(str(part)):
            footer = pl.read_parquet_metadata(part)
        if _KEY not in footer:
            raise InputError(f"{part} is not part of a scan. Choose a new or empty folder.")
        receipt = Receipt(**json.loads(footer[_KEY]))
        self._check(receipt.fingerprint)
        return receipt

    def write(self, number: int, rows: pl.DataFrame, receipt: Receipt) -> None:
        """The draft lies in `work`, so a writer that is killed leaves nothing among the parts."""
        whole, footer = self.work / f"{secrets.token_hex(8)}.whole", {_KEY: json.dumps(receipt._asdict())}
        with atomically(whole) as draft:
            rows.write_parquet(draft, compression="snappy", row_group_size=_ROW_GROUP, metadata=footer)
        whole.replace(self.part(number))

    def finished_parts(self) -> list[Path]:
        return sorted(path for path in self.folder.iterdir() if _PART.fullmatch(path.name))

    @contextmanager
    def opened(self, resume: bool) -> Iterator[None]:
        """The folder is unfinished until the block ends well. Bad input before any part leaves no trace."""
        is_new, plan = not self.folder.exists(), self.work / "plan.json"
        try:
            if not is_new:
                self._check_usable(resume, plan)
            self.work.mkdir(parents=True, exist_ok=resume)
        except OSError as error:
            raise InputError(f"Cannot write {self.folder}: {error.strerror}.") from error
        shutil.rmtree(self.copies, ignore_errors=True)
        self.copies.mkdir(exist_ok=True)
        with atomically(plan) as draft:
            draft.write_text(json.dumps(self.fingerprint, indent=2), "utf-8")
        try:
            yield
        except InputError:
            if not self.finished_parts():
                shutil.rmtree(self.work, ignore_errors=True)
                if is_new:
                    with suppress(OSError):
                        self.folder.rmdir()
            raise
        if self.is_kept or self.file:  # in a scratch folder, the copies of text serve later questions
            shutil.rmtree(self.work)

    def _check_usable(self, resume: bool, plan: Path) -> None:
        names = [path.name for path in self.folder.iterdir() if not path.name.startswith(".")]
        if others := [name for name in names if name != UNFINISHED and not _PART.fullmatch(name)]:
            raise InputError(
                f"{self.folder} holds other files, such as {others[0]}. Choose a new or empty folder."
            )
        if UNFINISHED in names and not resume:
            raise InputError(
                f"{self.folder} holds an unfinished scan. Finish it with --resume, or remove it."
            )
        if names and not resume:
            raise InputError(
                f"{self.folder} already holds parts. Remove them, or choose a new or empty folder."
            )
        if plan.exists():
            self._check(json.loads(plan.read_text("utf-8")))
        for part in self.finished_parts()[:1]:
            self.receipt(part)

    def _check(self, earlier: Fingerprint) -> None:
        for name in {**self.fingerprint, **earlier}:
            if (was := earlier.get(name)) != (now := self.fingerprint.get(name)):
                change = (
                    f"The {name} changed"
                    if name in ("input files", "model")
                    else f"{name} was {was}, and is now {now}"
                )
                raise InputError(f"Cannot resume {self.folder}. {change}. Remove it to start again.")


def names_folder(out: PathLike) -> bool:
    path = Path(out).expanduser()
    return path.is_dir() or not (path.suffix or str(out) == "-")


def check_file(path: PathLike, inputs: Inputs) -> None:
    check_format(path)
    _check_outside(check_target(path, [file.path for file in inputs.files]).resolve(), inputs, path)


def _check_outside(target: Path, inputs: Inputs, shown: PathLike) -> None:
    if inputs.would_take(target):
        raise InputError(
            f"{shown} lies among the inputs, so a later scan would read it. Choose a place outside."
        )

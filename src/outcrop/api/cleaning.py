"""Mending a table, with a record of every change."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outcrop.api import display
from outcrop.api.result import records
from outcrop.api.tables import choose_method, prepare_groups
from outcrop.errors import InputError
from outcrop.files.cells import with_types
from outcrop.files.options import Reading
from outcrop.files.reader import Data
from outcrop.files.source import unique_names
from outcrop.files.writer import PathLike, as_given, check_format, check_target, write_table
from outcrop.findings.cuts import CutOptions
from outcrop.findings.wording import counted
from outcrop.jobs.cleaning.mending import Mender, apostrophes
from outcrop.jobs.cleaning.plan import Blanks, Outliers, Plan, cell_type, choice, codes_of
from outcrop.jobs.table import scan_table
from outcrop.methods import Method
from outcrop.methods.default.method import LookFor
from outcrop.methods.foreign import Estimator
from outcrop.table.column import as_text


class Cleaned:
    """A mended copy of a table. Nothing is on disk until `write`."""

    def __init__(self, mender: Mender, reading: Reading) -> None:
        self._source, self._reading = mender.source, reading
        self._cells, self._is_kept = mender.table(), mender.is_kept
        self.log = mender.log()
        """A line for each changed cell and each dropped row. `row` is the position in the input, from 0."""
        self.notes = mender.notes

    @cached_property
    def table(self) -> pl.DataFrame:
        """The rows that are left. A text file's columns are typed, as by `read`."""
        return self._with_index(self._cells if self._source.has_types else self._typed)

    def write(self, path: PathLike, log: PathLike | None = None) -> Path:
        """Write the table, and the log: by default NAME.changes.csv beside it. Returns the log's path."""
        source, log = self._source, log_path(path, log, self._source.path)
        cells = as_given(
            replace(source, frame=self._cells if source.has_types else self._typed, original=self._cells),
            check_format(path),
        )
        cells, lines = self._with_index(cells), self.log
        if check_format(path) in (".csv", ".tsv"):
            lines = pl.concat([lines, apostrophes(cells, np.flatnonzero(self._is_kept))]).sort(
                "row", maintain_order=True
            )
        if source.labels is not None:
            name = unique_names([source.labels.name], lines.columns)[0]
            lines = lines.with_columns(source.labels.gather(lines["row"]).alias(name))
        # The log goes first, so that there is never a cleaned file without one.
        write_table(lines, log, source)
        write_table(cells, path, source, header=source.has_header)
        return log

    def headline(self) -> str:
        rows, dropped = len(self._is_kept), len(self._is_kept) - len(self._cells)
        if self.log.is_empty():
            return f"{counted(rows, 'row')}. Nothing changed."
        changed = counted(len(self.log) - dropped, "cell")
        return f"{counted(rows, 'row')}. Changed {changed} and dropped {counted(dropped, 'row')}."

    def listing(self, n: int = 20) -> display.Listing:
        shown, labels = self.log.head(n), self._source.labels
        names = shown["row"] if labels is None else labels.gather(shown["row"])
        lines = shown.with_columns(row=as_text(names)).fill_null("").rows()
        header = (names.name, *shown.columns[1:])
        return display.Listing(self.headline(), header, lines, len(self.log) - len(shown), notes=self.notes)

    def to_dict(self) -> dict[str, Any]:
        counts = {"row_count": len(self._is_kept), "kept_count": len(self._cells)}
        return {**counts, "notes": self.notes, "log": records(self.log)}

    @cached_property
    def _typed(self) -> pl.DataFrame:
        """Each column as it was read before. Fewer rows might suggest another type, or leave one open."""
        source = self._source
        wanted = {cells.name: cell_type(cells) for cells in source.frame if not cells.dtype.is_temporal()}
        both = pl.concat([self._cells, source.original])
        return with_types(replace(source, frame=both), self._reading, wanted).frame.head(len(self._cells))

    def _with_index(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A pandas index that has a name is data, and becomes the first column."""
        labels = self._source.labels
        if labels is None or labels.name in ("index", "line", *frame.columns):
            return frame
        return labels.filter(self._is_kept).to_frame().hstack(frame)

    def __repr__(self) -> str:
        return display.as_text(self.listing(10))

    def _repr_html_(self) -> str:
        return display.as_html(self.listing(10))


def log_path(out: PathLike, log: PathLike | None, *inputs: PathLike | None) -> Path:
    """Where the log goes, once it is certain that both files can be written."""
    check_format(out)
    table = check_target(out, inputs)
    target = check_target(log or table.with_suffix(".changes.csv"), inputs)
    check_format(target)
    if target.resolve() == table.resolve():
        raise InputError(f"The table and its log cannot both be written to {table}.")
    return target


def clean(
    data: Data,
    *,
    blanks: Blanks | Mapping[str, Blanks] | None = None,
    fill: Any = None,
    missing: float | Iterable[float] = (),
    outliers: Outliers | None = None,
    method: Method | Estimator | str | None = None,
    look_for: LookFor | None = None,
    by: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    sensitivity: float | None = None,
    top: int | None = None,
    contamination: float | None = None,
    reading: Reading | None = None,
    seed: int = 0,
) -> Cleaned:
    """Treat a table's outliers and then its blanks. With no option, nothing changes.

    Parameters
    ----------
    blanks
        Fill with the "mean", "median", "mode" or the value "expected" from the rest of the row, or
        "drop" the row. A mapping gives each column its own way.
    fill
        A value for the blanks of every column of its type, or a mapping from columns to values.
    missing
        Numbers that stand for a blank, such as -999. They are blanked before anything else is done.
    outliers
        "drop" their rows, "blank" their suspect cells, or replace those with the "expected" value.
    by
        Judge outliers, and take means, medians and modes, within these groups.

    The other options are those of `scan`.
    """
    chosen, reading = choose_method(method, look_for), reading or Reading()
    cut = CutOptions(sensitivity=sensitivity, top=top, contamination=contamination)
    if outliers is None and (method is not None or look_for or cut.given()):
        raise InputError("A method or a cut only finds outliers. Say what to do with them: set outliers.")
    way = None if outliers is None else choice(outliers, Outliers, "outliers")
    prepared, groups = prepare_groups(data, reading, ignore, types, by)
    plan, mender = Plan.of(prepared, blanks, fill, reading), Mender(prepared, groups, seed)
    mender.blank_codes(codes_of(missing))
    if way:
        outcome = scan_table(mender.so_far(), chosen, cut, seed, groups)
        mender.notes += outcome.judgement.notes
        mender.treat_outliers(outcome.findings(np.flatnonzero(outcome.judgement.scores >= outcome.cut)), way)
    mender.treat_blanks(plan)
    return Cleaned(mender, reading)

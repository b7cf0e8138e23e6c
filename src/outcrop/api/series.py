"""Scanning time series."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from outcrop.api import display
from outcrop.api.result import Result, records
from outcrop.api.tables import choose_method
from outcrop.files.options import Reading
from outcrop.files.reader import Data
from outcrop.files.writer import PathLike
from outcrop.findings.cuts import CutOptions
from outcrop.findings.outcome import Outcome
from outcrop.findings.patterns import Pattern
from outcrop.findings.wording import counted, listed
from outcrop.jobs.series.columns import Names, read_series
from outcrop.jobs.series.events import Events
from outcrop.jobs.series.scan import Plan, scan_lines
from outcrop.jobs.series.survey import seasons_in_words, series_patterns
from outcrop.methods import Method
from outcrop.report.series import series_sections
from outcrop.report.summary import Section
from outcrop.scale.inputs import Inputs, is_many
from outcrop.scale.output import check_file
from outcrop.scale.series import series_source, spread_over
from outcrop.scale.table import FileTable
from outcrop.scale.workers import ClientLike, workers_of
from outcrop.table.column import as_text


class SeriesResult(Result):
    """A result whose outliers are merged into `events`."""

    def __init__(self, outcome: Outcome, stretches: Events, inputs: Inputs | None = None) -> None:
        super().__init__(outcome)
        self.merged, self._inputs = stretches, inputs

    @property
    def events(self) -> pl.DataFrame:
        """The odd stretches, strongest first."""
        return self._events

    def write(self, path: PathLike) -> None:
        if self._inputs:
            check_file(path, self._inputs)
        super().write(path)

    def headline(self) -> str:
        series, count = self.merged.series, len(self.merged.stretches)
        names = [column.name for column in series.data.table.columns]
        points = f"{counted(len(series.data.table), 'point')} of "
        points += listed(names) if len(names) <= 3 else counted(len(names), "channel")
        if series.by:
            points += f" in {counted(len(series.groups), 'series', 'series')}"
        found = counted(count, "event") if count else "No events found"
        return f"{points}{seasons_in_words(self.merged.lines)}. {found}."

    def listing(self, n: int = 20) -> display.Listing:
        """The `n` strongest events as people are shown them."""
        by, events = self.merged.series.by, self.events
        shown = [*events.head(n)[:, : 1 + len(by)], *events.head(n).select("kind", "reason")]
        return display.Listing(
            self.headline(),
            ("event", *by, "kind", "why"),
            list(zip(*(as_text(column).fill_null("") for column in shown), strict=True)),
            max(len(events) - n, 0),
            [pattern.reason for pattern in self._patterns],
            self.notes,
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"events": records(self.events)}

    def _sections(self) -> list[Section]:
        return series_sections(self.merged, self.events)

    @cached_property
    def _events(self) -> pl.DataFrame:
        series, stretches, scores = self.merged.series, self.merged.stretches, self.merged.scores
        ends = [(rows[0], rows[-1], rows[scores[rows].argmax()], len(rows)) for rows in stretches]
        first, last, peak, points = np.array(ends, np.int64).reshape(-1, 4).T
        told = self.outcome.rows(self._findings, peak)
        events = pl.DataFrame(
            {
                "event": told["event"],
                "start": series.times.gather(first),
                "end": series.times.gather(last),
                "points": points,
                **told.select("kind", "rule", "column", "score", "reason").to_dict(),
            }
        )
        return series.beside_keys(events, first, 1)

    @cached_property
    def _patterns(self) -> list[Pattern]:
        return series_patterns(self.merged.series)


def scan_series(
    data: Data,
    *,
    value: Names = None,
    time: str | None = None,
    by: Names = None,
    method: Method | str | None = None,
    representation: str | int | None = None,
    window: int | None = None,
    ignore: Names = None,
    types: Mapping[str, str] | None = None,
    sensitivity: float | None = None,
    top: int | None = None,
    contamination: float | None = None,
    reading: Reading | None = None,
    client: "ClientLike | None" = None,
    seed: int = 0,
) -> SeriesResult:
    """Find the odd stretches of one or many time series, and say why each is odd.

    Parameters
    ----------
    data
        A path, or a pandas, Polars, Arrow or NumPy table. The files of a folder or a glob are one table.
    value
        The column or columns to scan. By default, every column of numbers.
    time
        The column of times. By default it is found, and without one the rows are taken as they come.
    by
        The column or columns that name each series of a table that holds many.
    method
        "discords" for the matrix profile, or one of `outcrop.methods` or its name.
    representation
        What a table method is given: "residuals", "windows", "values", or "case1" to "case5".
    window
        The points in a window, for discords and for the representation "windows".
    ignore, types, sensitivity, top, contamination, reading, seed
        As in `scan`. `top` and `contamination` count points, not events.
    client
        A Dask client, a scheduler's address, or "local". Its workers share out the series.
    """
    plan = Plan.of(choose_series_method(method), representation, window, seed)
    cut = CutOptions(sensitivity=sensitivity, top=top, contamination=contamination)
    data = FileTable.at(data, reading) if is_many(data) else data
    inputs = None
    if isinstance(data, FileTable):
        data, reading, inputs = series_source(data, ignore, types), data.shape.reading, data.inputs
    series = read_series(data, value, time, by, ignore, types, reading)
    with workers_of(client) as workers:
        return SeriesResult(*scan_lines(series, plan, cut, spread_over(workers)), inputs)


def choose_series_method(method: Method | str | None) -> Method | Literal["discords"]:
    return (
        "discords"
        if isinstance(method, str) and method.lower() == "discords"
        else choose_method(method, None)
    )

"""What a scan learnt of the series themselves: their seasons, and the faults of the export."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from outcrop.arrays import Bools
from outcrop.findings.patterns import Pattern
from outcrop.findings.wording import counted, listed
from outcrop.jobs.series.columns import SeriesTable
from outcrop.jobs.series.events import channels_in_words
from outcrop.jobs.series.line import Judged
from outcrop.jobs.series.timeline import season_name
from outcrop.table.column import number
from outcrop.table.encoded import Table


def seasons_in_words(lines: Sequence[Judged]) -> str:
    """The seasons of a lone series, as they follow its name: ", which repeats every day and every week"."""
    baseline = lines[0].line.baseline
    if lines[1:] or not baseline.periods:
        return ""
    step, names, last = baseline.timeline.step, [], 0.0
    for period in sorted(baseline.periods):
        # A rhythm that wavers, such as a pulse, is fitted as several close periods.
        if period > 1.1 * last:
            names.append(season_name(period, step) or f"{number(period, 3)} steps")
        last = period
    return f", which repeats {listed([f'every {name}' for name in names])}"


def series_patterns(series: SeriesTable) -> list[Pattern]:
    patterns = [*_time_patterns(series), *_code_patterns(series), *series.unread, *_blank_patterns(series)]
    return [pattern for pattern in patterns if pattern.cells]


def _time_patterns(series: SeriesTable) -> list[Pattern]:
    """Times that repeat, and times that are missing."""
    clock = series.clock
    name, repeats, missing = clock.column.name, 0, 0
    for rows in series.groups:
        gaps = np.diff(clock.instants[rows])
        repeats += int(np.count_nonzero(gaps == 0))
        if gaps.any():
            steps = np.rint(gaps / np.median(gaps[gaps > 0]))
            # Readings that keep no rhythm cannot be said to miss a beat.
            missing += int(np.maximum(steps - 1, 0).sum()) if np.mean(steps <= 1) > 0.85 else 0
    return [
        Pattern(name, repeats, f"{name} repeats an earlier time in {counted(repeats, 'row')}"),
        Pattern(name, missing, f"{name} skips {counted(missing, 'step')}"),
    ]


def _code_patterns(series: SeriesTable) -> Iterator[Pattern]:
    table, sharing = series.data.table, defaultdict(list)
    for channel, code in enumerate(series.codes):
        if not np.isnan(code):
            sharing[code].append(channel)
    for code, channels in sharing.items():
        shown = table.columns[channels[0]].show(code)
        pattern = _in_channels(table, channels, table.values[channels] == code, shown)
        yield pattern._replace(
            reason=f'{pattern.reason}, which looks like a code for "missing" and is not scored'
        )


def _blank_patterns(series: SeriesTable) -> Iterator[Pattern]:
    is_blank = np.isnan(series.data.table.values)
    for channel, column in enumerate(series.data.table.columns):
        for pattern in series.unread:
            is_blank[channel, pattern.rows] &= pattern.column != column.name
    if channels := np.flatnonzero(is_blank.any(axis=1)).tolist():
        yield _in_channels(series.data.table, channels, is_blank[channels], "missing")


def _in_channels(table: Table, channels: list[int], marks: Bools, state: str) -> Pattern:
    """One pattern, however many channels share it."""
    names, cells = [table.columns[channel].name for channel in channels], int(marks.sum())
    if len(names) == 1:
        return Pattern(names[0], cells, f"{names[0]} is {state} in {counted(cells, 'row')}")
    where = f"{counted(cells, 'cell')} of {counted(int(marks.any(axis=0).sum()), 'row')}"
    return Pattern(None, cells, f"{channels_in_words(names)} are {state} in {where}")


def seasons(series: SeriesTable, lines: Sequence[Judged]) -> pl.DataFrame:
    found = [(line, period) for line, _ in lines for period in line.baseline.periods]
    seconds = pl.Series(
        [(line.baseline.timeline.step or np.nan) * period for line, period in found], dtype=pl.Float64
    )
    frame = pl.DataFrame(
        [
            pl.Series("column", [line.column.name for line, _ in found], pl.String),
            pl.Series("steps", [period for _, period in found], pl.Float64),
            (seconds.fill_nan(None) * 1e3).round().cast(pl.Int64).cast(pl.Duration("ms")).alias("length"),
        ]
    )
    return series.beside_keys(frame, np.array([line.rows[0] for line, _ in found], np.int64), 0)

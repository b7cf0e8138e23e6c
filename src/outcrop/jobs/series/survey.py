"""What a scan learnt of the series themselves: their seasons, and the faults in their times."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outcrop.findings.patterns import Pattern
from outcrop.findings.wording import counted, listed
from outcrop.jobs.series.columns import SeriesTable
from outcrop.jobs.series.events import Judged
from outcrop.jobs.series.timeline import season_name
from outcrop.table.column import number


def seasons_in_words(lines: Sequence[Judged]) -> str:
    """The seasons of a lone series, as they follow its name: ", which repeats each day and week"."""
    baseline = lines[0].line.baseline
    if lines[1:] or not baseline.periods:
        return ""
    step = baseline.timeline.step
    names = [season_name(period, step) or f"{number(period, 3)} steps" for period in sorted(baseline.periods)]
    return f", which repeats every {listed(names)}"


def time_patterns(series: SeriesTable) -> list[Pattern]:
    """Times that repeat, times that are missing, and blanks."""
    clock, table = series.clock, series.data.table
    name, repeats, missing = clock.times.name, 0, 0
    for rows in series.groups:
        gaps = np.diff(clock.instants[rows])
        repeats += int(np.count_nonzero(gaps == 0))
        if gaps.any():
            steps = np.rint(gaps / np.median(gaps[gaps > 0]))
            # Readings that keep no rhythm cannot be said to miss a beat.
            missing += int(np.maximum(steps - 1, 0).sum()) if np.mean(steps <= 1) > 0.85 else 0
    patterns = [
        Pattern(name, repeats, f"{name} repeats an earlier time in {counted(repeats, 'row')}"),
        Pattern(name, missing, f"{name} skips {counted(missing, 'step')}"),
    ]
    for column, blanks in zip(table.columns, np.isnan(table.values).sum(axis=1).tolist(), strict=True):
        patterns.append(Pattern(column.name, blanks, f"{column.name} is missing in {counted(blanks, 'row')}"))
    return [pattern for pattern in patterns if pattern.cells]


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

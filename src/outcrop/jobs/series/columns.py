"""Which columns of a table are the time, the values and the names of its series."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.files.options import Reading
from outcrop.files.reader import Data, open_source
from outcrop.files.source import Misfit, Source, unique_names
from outcrop.findings.patterns import Pattern, repeated_misfits
from outcrop.findings.wording import listed
from outcrop.jobs.answers import answer_columns
from outcrop.jobs.series.clock import Clock, as_dates, epoch_unit
from outcrop.table.column import Column
from outcrop.table.encoded import Prepared, prepare, typed_source
from outcrop.table.placeholders import find_placeholder
from outcrop.table.roles import Role, chosen_roles

Names = str | Iterable[str] | None

_TIME_NAME = re.compile(
    r"(?i)(unix|epoch)?[\W_]*(t|ts|time|time[\W_]?stamps?|date|datetime|epoch|unix|step|period|year|month|week|day)"
    r"([\W_]*(s|ms|us|ns|utc|unix|epoch))?"
)


@dataclass(frozen=True)
class SeriesTable:
    data: Prepared
    """Its table holds the channels."""
    times: pl.Series
    """As events give them: dates, moments, the user's own numbers, or else positions."""
    clock: Clock
    by: list[str]
    groups: list[Ints]
    """The rows of each series that have a time, in order of time."""
    unread: list[Pattern]
    """Text that keeps standing in for a number. It is not in the source's misfits, so it makes no event."""

    @cached_property
    def codes(self) -> list[float]:
        """Each channel's code for "missing", or NaN."""
        table = self.data.table
        return [_code(column, values) for column, values in zip(table.columns, table.values, strict=True)]

    def beside_keys(self, frame: pl.DataFrame, rows: Ints, position: int) -> pl.DataFrame:
        """`frame` with the columns that name the series of `rows`, renamed where a name is taken."""
        keys = self.data.source.frame
        pairs = zip(self.by, unique_names(self.by, frame.columns), strict=True)
        columns = frame.get_columns()
        columns[position:position] = [keys[key].gather(rows).alias(name) for key, name in pairs]
        return pl.DataFrame(columns)


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name))


def read_series(
    data: Data,
    value: Names = None,
    time: str | None = None,
    by: Names = None,
    ignore: Names = None,
    types: Mapping[str, str] | None = None,
    reading: Reading | None = None,
) -> SeriesTable:
    source = open_source(data, reading)
    values, keys = _columns(source, value), _columns(source, by)
    time = None if time is None else _time_column(source, time)
    chosen = chosen_roles(source, ignore, types)
    named = [*values, *keys, *([time] if time in source.frame.columns else [])]
    if twice := [name for name in named if named.count(name) > 1 or chosen.get(name) == "ignored"]:
        raise InputError(f'"{twice[0]}" can be only one of the value, the time, a column of by, or ignored.')
    answers = [name for name in answer_columns(source) if name not in named and name not in chosen]
    wanted: dict[str, Role] = {
        # Nanoseconds since 1970 have so many digits that they would be read as codes.
        **{name: "number" for name in source.frame.columns if _holds_long_times(source.frame[name], time)},
        **dict.fromkeys(answers, "ignored"),
        **dict.fromkeys(values, "number"),
        **dict.fromkeys(keys, "category"),
    }
    source, roles = typed_source(source, reading, None, wanted | chosen)
    free = [name for name, role in roles.items() if role != "ignored" and name not in (*values, *keys)]
    times, timed = _find_times(source, time, free)
    times = as_dates(times) if times.dtype.is_numeric() else times
    clock = Clock.of(times, source.original.get_column(times.name, default=None))
    free = [name for name in free if name not in timed]
    notes = [f"Left out {listed(answers)}, so as not to see the answer."] if answers and not values else []
    if not timed and not clock.is_dated and source.frame.width > 1:
        notes.append("Found no column of times, so the rows are taken in their order.")
    if by is None and (keys := _find_keys(source.frame, times, free, roles)):
        notes.append(f"Times repeat, so each {listed(keys)} is taken as a series of its own.")
    values = values or _find_values(source.frame, [name for name in free if name not in keys], roles)
    used: dict[str, Role] = {
        **dict.fromkeys(values, "number"),
        **dict.fromkeys(keys, "category"),
        **dict.fromkeys(timed, "time"),
    }
    misfits = tuple(each for each in source.misfits if each.column in used or not each.text)
    misfits, unread = _without_repeats(misfits)
    source = replace(source, misfits=misfits, notes=(*source.notes, *notes))
    prepared = prepare(source, dict.fromkeys(values, "number"))
    schema = replace(prepared.schema, roles={name: used.get(name, "ignored") for name in roles})
    return SeriesTable(
        replace(prepared, schema=schema), times, clock, keys, _groups(source.frame, keys, clock), unread
    )


def _without_repeats(misfits: Sequence[Misfit]) -> tuple[tuple[Misfit, ...], list[Pattern]]:
    patterns = list(repeated_misfits(misfits))
    covered = {(pattern.column, row) for pattern in patterns for row in pattern.rows.tolist()}
    return tuple(each for each in misfits if (each.column, each.row) not in covered), patterns


def _code(column: Column, values: Floats) -> float:
    """A code keeps coming back. In one or two stretches, it is better told as an event."""
    code = find_placeholder(column, values)
    return code if np.count_nonzero(np.diff(values == code, prepend=False, append=False)) > 4 else np.nan


def _columns(source: Source, names: Names) -> list[str]:
    given = [names] if isinstance(names, str) else () if names is None else names
    return list(dict.fromkeys(source.column(name) for name in given))


def _time_column(source: Source, name: str) -> str:
    """A column, or the pandas index."""
    is_index = source.labels is not None and source.has_types and name == source.labels.name
    return name if is_index and name not in source.frame.columns else source.column(name)


def _holds_long_times(cells: pl.Series, time: str | None) -> bool:
    if cells.dtype != pl.String or not cells.head(100).str.contains(r"^\d{16,19}$").any():
        return False
    return cells.name == time or is_time_name(cells.name) or _is_even(cells.cast(pl.Int64, strict=False))


def _find_times(source: Source, time: str | None, free: Sequence[str]) -> tuple[pl.Series, list[str]]:
    """The times, and the columns that they were read from."""
    frame, index = source.frame, source.labels
    if time is None:
        if index is not None and index.dtype.is_temporal():
            return index, []
        time = _likeliest_time([frame[name] for name in free])
    if time is None:
        return pl.int_range(frame.height, eager=True).alias("position"), []
    times = frame[time] if time in frame.columns or index is None else index
    if not times.count() or not (times.dtype.is_temporal() or times.dtype.is_numeric()):
        example = f', such as "{times.drop_nulls()[0]}"' if times.count() else ""
        raise InputError(f'The time column "{time}" holds neither dates nor numbers{example}.')
    hours = [name for name in free if frame[name].dtype == pl.Time]
    if times.dtype == pl.Date and hours and times.n_unique() < len(times):
        return frame.select(pl.col(time).dt.combine(pl.col(hours[0]))).to_series(), [time, hours[0]]
    return times, [time]


def _likeliest_time(columns: Sequence[pl.Series]) -> str | None:
    for kinds in ((pl.Datetime, pl.Date), (pl.Time,)):
        if dated := [column for column in columns if column.dtype in kinds and column.count()]:
            return max(dated, key=pl.Series.n_unique).name if dated[1:] else dated[0].name
    numbers = [column for column in columns if column.dtype.is_numeric() and column.count()]
    for column in numbers:
        # A month, or a time taken, has such a name too. They neither rise nor come in even steps.
        if is_time_name(column.name) and (epoch_unit(column) or _orders_rows(column, columns)):
            return column.name
    rising = [column for column in numbers if epoch_unit(column) and _is_even(column)]
    return rising[0].name if rising and columns[1:] else None


def _orders_rows(column: pl.Series, columns: Sequence[pl.Series]) -> bool:
    is_calendar_part = sum(is_time_name(other.name) for other in columns) > 1
    if is_calendar_part and column.n_unique() < len(column):
        return False
    return column.drop_nulls().is_sorted() or _is_even(column)


def _is_even(column: pl.Series) -> bool:
    gaps = np.diff(column.drop_nulls().unique().sort().cast(pl.Float64).to_numpy())
    return len(gaps) > 1 and bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.05) >= 0.9)


def _find_keys(
    frame: pl.DataFrame, times: pl.Series, free: Sequence[str], roles: Mapping[str, Role]
) -> list[str]:
    """The categories that tell apart rows of the same time, when most times repeat."""
    names = [name for name in free if roles[name] in ("category", "identifier")]
    if not names or times.n_unique() > 0.75 * frame.height:
        return []

    def distinct(keys: list[str]) -> int:
        return frame.select(pl.struct(*keys, pl.lit(times).alias("")).n_unique()).item()

    names = [name for name in names if frame[name].n_unique() <= frame.height / 8]
    keys: list[str] = []
    while names and len(keys) < 3:
        keys.append(names.pop(int(np.argmax([distinct([*keys, name]) for name in names]))))
        if distinct(keys) >= 0.95 * frame.height:
            return keys
    return []


def _find_values(frame: pl.DataFrame, free: Sequence[str], roles: Mapping[str, Role]) -> list[str]:
    numbers = [name for name in free if frame[name].dtype.is_numeric() or frame[name].dtype == pl.Duration]
    measures = [name for name in numbers if roles[name] == "number"]
    parts = [name for name in measures if is_time_name(name) and frame[name].dtype.is_integer()]
    constants = [name for name in numbers if roles[name] == "constant" and frame[name].count()]
    if values := [name for name in measures if name not in parts] or measures or constants:
        return values
    raise InputError("No column holds numbers to scan as a series. If one does, name it with --value.")


def _groups(frame: pl.DataFrame, keys: Sequence[str], clock: Clock) -> list[Ints]:
    rows = np.flatnonzero(~np.isnan(clock.instants))
    if not keys:
        return [rows[np.argsort(clock.instants[rows], kind="stable")]]
    timed = pl.DataFrame({"key": frame.select(pl.struct(keys)).to_series(), "time": clock.instants})[rows]
    lists = timed.with_columns(row=rows).group_by("key", maintain_order=True)
    ordered = lists.agg(pl.col("row").sort_by("time", maintain_order=True))["row"]
    return np.split(ordered.explode().to_numpy(), ordered.list.len().cum_sum()[:-1].to_numpy())

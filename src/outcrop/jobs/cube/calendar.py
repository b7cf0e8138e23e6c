"""Time as a dimension: which columns tell it, its levels, and its cycles."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Ints
from outcrop.jobs.cube.dimension import Dimension, Level, hierarchy
from outcrop.jobs.cube.numbering import one_of_each

_STEPS = {"year": "1y", "quarter": "1q", "month": "1mo", "week": "1w", "day": "1d"}
_LONGEST_WEEKEND = 3  # days


def dates_of(columns: Sequence[pl.Series]) -> pl.Series | None:
    """A date in each line's period, if these levels tell the time: dates, years, or years and their parts."""
    finest = columns[-1]
    if finest.dtype in (pl.Date, pl.Datetime):
        return finest.cast(pl.Date)
    if finest.dtype == pl.String and _is_quarter(finest.drop_nulls().head(1)):
        year, quarter = (finest.str.extract(part).cast(pl.Int32) for part in (r"(\d{4})", r"(?i)q([1-4])"))
        return _date(year, 3 * quarter - 2) if _is_quarter(finest.drop_nulls()) else None
    if not _is_year(columns[0]):
        return None
    if len(columns) == 1:
        return _date(finest, 1)
    text = finest.cast(pl.String)
    if re.search(r"(?i)quarter|qtr", finest.name):
        months = 3 * text.str.extract(r"^\D*([1-4])$").cast(pl.Int32) - 2
    elif re.search(r"(?i)month", finest.name):
        named = ("2000 1 " + text.str.head(3)).str.to_date("%Y %d %b", strict=False).dt.month()
        months = text.str.extract(r"^0?([1-9]|1[0-2])$").cast(pl.Int32).fill_null(named)
    else:
        return None
    return _date(columns[0], months) if months.count() == finest.count() else None


def _is_quarter(texts: pl.Series) -> bool:
    return len(texts) > 0 and texts.str.contains(r"(?i)^(\d{4}\W?q[1-4]|q[1-4]\W?\d{4})$").all()


def _is_year(column: pl.Series) -> bool:
    is_named = bool(re.search(r"(?i)year|^yr$|^fy$", column.name))
    return is_named and column.dtype.is_integer() and column.cast(pl.Int64).is_between(1_000, 3_000).all()


def _date(years: pl.Series, months: pl.Series | int) -> pl.Series:
    return pl.select(pl.date(pl.lit(years), pl.lit(months), 1)).to_series()


def calendar(dates: pl.Series) -> tuple[Dimension, Ints]:
    """The hierarchy that a date column makes by itself, and each line's period."""
    seen = dates.unique().sort()
    unit = _unit(seen)
    periods = _with_gaps_filled(seen, unit)
    coarser = {
        "year": periods.dt.year(),
        "quarter": periods.dt.year().cast(pl.String) + "-Q" + periods.dt.quarter().cast(pl.String),
        "month": periods.dt.strftime("%Y-%m"),
    }
    # A level earns its place by splitting the one above, and by joining some periods.
    kept, above = [], 1
    for name, labels in coarser.items():
        if above < labels.n_unique() < len(periods):
            kept.append(labels.alias(name))
            above = labels.n_unique()
    dimension, members = in_time_order([*kept, periods], periods)
    return dimension, members[periods.search_sorted(dates).to_numpy()]


def in_time_order(columns: Sequence[pl.Series], dates: pl.Series) -> tuple[Dimension, Ints]:
    """The dimension of time with these levels, and each line's period."""
    plain, members = hierarchy(columns)
    starts = dates.gather(one_of_each(members, plain.size(plain.depth)))
    levels: list[Level] = []
    ranks = np.zeros(1, np.int64)
    for depth, level in enumerate(plain.levels, 1):
        owners = pl.DataFrame(
            {"member": plain.roll_up(np.arange(len(starts)), plain.depth, depth), "at": starts}
        )
        spans = owners.group_by("member").agg(first=pl.min("at"), last=pl.max("at")).sort("member")
        order = np.lexsort((spans["first"].to_numpy(), ranks[level.parents]))
        first, last = spans["first"].gather(order), spans["last"].gather(order)
        unit = _unit(first) if depth == plain.depth else _unit_of_spans(first, last)
        timed = replace(
            level, labels=level.labels.gather(order), parents=ranks[level.parents][order], unit=unit
        )
        levels.append(replace(timed, phases=_phases(first, unit), is_partial=_partial(starts, first, unit)))
        ranks = np.argsort(order)
    return Dimension(levels), ranks[members]


def _unit(dates: pl.Series) -> str:
    """The longest unit that these dates step by."""
    distinct = dates.unique().sort()
    days = distinct.diff().dt.total_days().drop_nulls().to_numpy()
    for unit, shortest in (("year", 360), ("quarter", 85), ("month", 26)):
        if len(days) and days.min() >= shortest:
            return unit
    return "week" if len(days) and not (days % 7).any() else "day"


def _unit_of_spans(first: pl.Series, last: pl.Series) -> str:
    """The calendar unit that each span lies in, alone."""
    for unit, step in reversed(_STEPS.items()):
        starts = first.dt.truncate(step)
        if (starts == last.dt.truncate(step)).all() and starts.is_unique().all():
            return unit
    return "period"


def _with_gaps_filled(seen: pl.Series, unit: str) -> pl.Series:
    """With the periods that have no facts at all, unless most have none. A weekday never seen is no gap."""
    step = _STEPS[unit]
    starts = seen.dt.truncate(step)
    every = pl.date_range(starts[0], starts[-1], step, eager=True)
    gaps = every.filter(~every.is_in(starts.implode()))
    if unit == "day":
        gaps = gaps.filter(gaps.dt.weekday().is_in(seen.dt.weekday().implode()))
    elif (seen == seen.dt.month_end()).all():
        gaps = gaps.dt.offset_by(step).dt.offset_by("-1d")
    else:
        gaps = gaps + (seen - starts).min()
    return seen if len(gaps) > len(seen) else pl.concat([seen, gaps.cast(pl.Date).alias(seen.name)]).sort()


def _phases(starts: pl.Series, unit: str) -> list[Ints]:
    """Each period's place in the cycles that come round at least twice."""
    month, day = starts.dt.month().cast(pl.Int64), starts.dt.day()
    cycles = {
        "day": [starts.dt.weekday(), 31 * month + day],
        "week": [starts.dt.week()],
        "month": [month],
        "quarter": [starts.dt.quarter()],
    }.get(unit, [])
    return [each.to_numpy().astype(np.int64) for each in cycles if len(each) > 1.05 * each.n_unique()]


def _partial(finest: pl.Series, starts: pl.Series, unit: str) -> Bools:
    """The first and last of the periods, where they have room for more of the `finest` ones."""
    is_partial = np.zeros(len(starts), np.bool_)
    grain = _unit(finest)
    if unit not in (grain, "period"):
        ends = finest.sort().gather([0, -1])
        step = f"{_LONGEST_WEEKEND + 1}d" if grain == "day" else _STEPS[grain]
        for end, sign in ((0, "-"), (-1, "")):
            beyond = ends.dt.offset_by(sign + step).dt.truncate(_STEPS[unit])
            is_partial[end] |= (beyond == ends.dt.truncate(_STEPS[unit]))[end]
    return is_partial

"""The time of each row, however it was written, and how a stretch of time reads."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.files.source import loosely
from outcrop.table.column import Column, learn_column

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_EPOCH = datetime(1970, 1, 1)
_EPOCH_SECONDS = (3e8, 4.2e9)  # 1979 to 2103
_OFFSET = r"\d:\d\d(?:\.\d+)?\s*([-+])(\d\d):?(\d\d)?\s*$"


@dataclass(frozen=True)
class Clock:
    column: Column
    instants: Floats
    """Seconds, when the times are dates. NaN for a row that has none."""
    wall: Floats
    """What a clock on the wall showed. It is `instants` itself unless the times have a zone."""
    is_monthly: bool = False

    @classmethod
    def of(cls, times: pl.Series, texts: pl.Series | None = None) -> "Clock":
        """`texts` are the times as written, whose offsets from UTC reading them has dropped."""
        instants = wall = np.empty(len(times))
        column = learn_column(times, "time", instants)
        if column.zone and texts is not None and texts.dtype == pl.String:
            sign, hours, minutes = texts.str.extract_groups(_OFFSET).struct.unnest()
            seconds = hours.cast(pl.Float64) * 3_600 + minutes.cast(pl.Float64).fill_null(0) * 60
            wall = instants + (seconds * (1 - 2 * (sign == "-").cast(pl.Int8))).fill_null(0).to_numpy()
        elif column.zone:
            learn_column(times.dt.replace_time_zone(None), "time", wall := np.empty(len(times)))
        return cls(column, instants, wall, column.style == "date" and (times.dt.day() == 1).all())

    @property
    def is_dated(self) -> bool:
        return self.column.style not in ("plain", "year")

    def take(self, rows: Ints) -> "Clock":
        instants = self.instants[rows]
        wall = instants if self.wall is self.instants else self.wall[rows]
        return Clock(self.column, instants, wall, self.is_monthly)

    def readings(self) -> list[Floats]:
        """The times by the wall clock and, if that was changed among them, by an unchanged one."""
        if self.wall is self.instants or np.ptp(self.wall - self.instants) < 1:
            return [self.wall]
        return [self.wall, self.instants]

    def weekday(self, row: int) -> str | None:
        return WEEKDAYS[moment.weekday()] if (moment := self._moment(row)) else None

    def span(self, first: int, last: int | None = None) -> str:
        """Tue 2024-03-05 03:00 to 05:00"""
        start = self._show(first)
        if last is None or self._show(last) == start:
            return start
        return f"{start} to {self.within(last, first, last).removeprefix(f'{self.column.name} ')}"

    def within(self, row: int, first: int, last: int) -> str:
        """A time in a span, without the day if the span has only one."""
        days = {self._show(end).rpartition(" ")[0] for end in (first, last)}
        is_one_day = self.column.style == "moment" and len(days) == 1
        return self._show(row).rpartition(" ")[2] if is_one_day else self._show(row)

    def _moment(self, row: int) -> datetime | None:
        if self.column.style not in ("date", "moment") or not -6e10 < self.wall[row] < 2.5e11:
            return None
        return _EPOCH + timedelta(milliseconds=round(self.wall[row] * 1e3))

    def _show(self, row: int) -> str:
        if (moment := self._moment(row)) is None:
            text = self.column.show(self.instants[row])
            return text if self.is_dated else f"{self.column.name} {text.replace(',', '')}"
        if self.is_monthly:
            return moment.date().isoformat()[:-3]
        day = f"{WEEKDAYS[moment.weekday()][:3]} {moment.date()}"
        detail = "milliseconds" if moment.microsecond else "seconds" if moment.second else "minutes"
        return day if self.column.style == "date" else f"{day} {moment.time().isoformat(detail)}"


def epoch_unit(numbers: pl.Series) -> int | None:
    """How many of the numbers make a second, if they look like times since 1970."""
    filled = numbers.drop_nulls()
    if not len(filled):
        return None
    (least, most), middle = _EPOCH_SECONDS, float(np.median(filled.to_numpy()))
    return next((unit for unit in (1, 10**3, 10**6, 10**9) if least < middle / unit < most), None)


def as_dates(numbers: pl.Series) -> pl.Series:
    """Epoch numbers as moments, and 20240305 as a date. Other numbers stay as they are."""
    if unit := epoch_unit(numbers):
        microseconds = (numbers.cast(pl.Float64) * (1e6 / unit)).round().cast(pl.Int64, strict=False)
        return microseconds.cast(pl.Datetime("us"))
    if numbers.dtype.is_integer() and loosely(numbers.name).endswith(("date", "day")):
        dates = numbers.cast(pl.String).str.extract(r"^(\d{8})$").str.to_date("%Y%m%d", strict=False)
        if dates.count() == numbers.count():
            return dates
    return numbers

"""A used column: how its cells become numbers, and how such a number reads."""

import math
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.table.roles import Role

Style = Literal["plain", "year", "date", "moment", "clock", "duration"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86_400
_MOST_DECIMALS = 6
_FOLDED = (
    pl.first().str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_suffix(".")
)
_BLOCK = 32_768
_LARGEST = 1e100  # squares and sums of anything smaller stay finite


@stored("column")
@dataclass(frozen=True)
class Column:
    """A number is itself, a time is in seconds, and a level is its position in `levels`. A blank is NaN."""

    name: str
    role: Role
    style: Style = "plain"
    decimals: int | None = None
    """How many decimals nearly all the numbers have at most; None when they are not rounded."""
    zone: str | None = None
    levels: tuple[str, ...] = ()
    """Commonest first, each in its commonest spelling."""
    counts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """How many fitted rows have each level. Levels first met in new rows come last, and have no count."""

    @property
    def is_category(self) -> bool:
        return self.role in ("category", "boolean")

    @property
    def step(self) -> float:
        """The least difference that the column's rounding can show."""
        if self.style == "date":
            return _DAY
        return 0.0 if self.decimals is None else 10.0**-self.decimals

    def show(self, value: float) -> str:
        """A cell's value in a sentence."""
        text = self._text(value, exact=True, grouping=",")
        return f'"{_short(text)}"' if self.is_category and not math.isnan(value) else text

    def about(self, value: float) -> str:
        """An estimate in a sentence, no more precise than the column."""
        return self.show(value) if self.is_category else self._text(value, exact=False, grouping=",")

    def between(self, low: float, high: float) -> str:
        start, end = self.about(low), self.about(high)
        return start if start == end else f"{start} to {end}"

    def as_cell(self, value: float) -> str | None:
        """A value as it would be typed into the table."""
        return None if math.isnan(value) else self._text(value, exact=True, grouping="")

    def rounded(self, values: Floats) -> Floats:
        """Estimates made into values that the column could hold."""
        if self.style == "date":
            return np.round(values / _DAY) * _DAY + 0.0
        return values if self.decimals is None else np.round(values, self.decimals) + 0.0

    def _text(self, value: float, exact: bool, grouping: str) -> str:
        if math.isnan(value):
            return "blank"
        if self.is_category:
            return self.levels[int(value)]
        if self.style not in ("plain", "year"):
            return self._time(value if exact or self.style == "duration" else round(value / 60) * 60)
        if (
            self.decimals is None
            or self.decimals > 3
            or abs(value) >= (1e15 if self.decimals <= 2 and exact else 1e6)
        ):
            digits = 4 if not exact else 7 if grouping and self.decimals is None else 15
            return number(value, digits).replace(",", grouping)
        if exact and abs(round(value, self.decimals) - value) > 1e-6 * min(abs(value), 1):
            return number(value, 15 if abs(value) > 1e6 else 10).replace(",", grouping)
        return f"{value:z{'' if self.style == 'year' else grouping}.{self.decimals}f}"

    def _time(self, seconds: float) -> str:
        try:
            if self.style == "duration":
                return ("-" if seconds < 0 else "") + str(timedelta(seconds=round(abs(seconds), 3)))
            moment = _EPOCH + timedelta(seconds=round(seconds))
            moment = moment.astimezone(ZoneInfo(self.zone)) if self.zone else moment
        except OverflowError:
            return f"{number(seconds / _DAY)} days from 1970"
        day = moment.date().isoformat()
        clock = moment.time().isoformat("seconds" if moment.second else "minutes")
        return {"date": day, "clock": clock}.get(self.style, f"{day} {clock}")


def number(value: float, digits: int = 4) -> str:
    """About `digits` significant digits, with thousands marks and without an exponent where that is short."""
    if value and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value) or 1)), 0)
    text = f"{value:z,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def _short(text: str) -> str:
    return text if len(text) <= 60 else text[:59] + "…"


def learn_column(cells: pl.Series, role: Role, out: Floats) -> Column:
    """Describe a column from its cells, and encode them into `out`."""
    if role in ("category", "boolean"):
        spellings = _Spellings.of(cells)
        column, codes = _levels(cells.name, role, spellings.texts, spellings.counts)
        spellings.encode(codes, out)
        return column
    _encode_numbers(cells, out)
    sample = out[:: len(out) // 5_000 + 1]
    sample = sample[~np.isnan(sample)]
    decimals = _decimals(sample)
    styles: dict[object, Style] = {
        pl.Date: "date",
        pl.Datetime: "moment",
        pl.Time: "clock",
        pl.Duration: "duration",
    }
    are_years = decimals == 0 and np.count_nonzero((sample >= 1_500) & (sample <= 2_100)) > 0.95 * len(sample)
    style = styles.get(cells.dtype.base_type(), "year" if are_years else "plain")
    return Column(cells.name, role, style, decimals, getattr(cells.dtype, "time_zone", None))


def levels_column(name: str, role: Role, counted: pl.DataFrame) -> Column:
    """A category from the "count" of each "text", in order of first appearance."""
    return _levels(name, role, counted["text"], counted["count"].to_numpy())[0]


def encode_column(column: Column, cells: pl.Series, out: Floats) -> Column:
    """Encode new cells into `out`. The column that is returned also names their unseen levels."""
    if not column.is_category:
        _encode_numbers(cells, out)
        return column
    spellings = _Spellings.of(cells)
    levels, codes = _merged(pl.Series(column.levels, dtype=pl.String), spellings.texts, spellings.counts)
    spellings.encode(codes, out)
    return replace(column, levels=tuple(levels.to_list()))


def off_grid(values: Floats, decimals: int | Ints) -> np.ndarray:
    """Which values have more than `decimals` decimals, beyond the error of single precision."""
    scaled = values * 10.0**decimals
    size = np.abs(scaled)
    return np.abs(scaled - np.rint(scaled)) > np.minimum(2e-7 * size, 1e-3)


def _decimals(sample: Floats) -> int | None:
    # The first few values rule out most counts.
    possible = np.flatnonzero(off_grid(sample[:50], np.arange(_MOST_DECIMALS + 1)[:, None]).sum(axis=1) < 25)
    return next((d for d in possible.tolist() if off_grid(sample, d).sum() <= len(sample) / 50), None)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as level names. The number 3.0 names the same level as 3."""
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    return cells.cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_float() else cells.cast(pl.String)


def folded(texts: pl.Series) -> pl.Series:
    """The form in which two spellings of one level are equal."""
    return texts.to_frame("").select(_FOLDED).to_series().alias(texts.name)


class _Spellings(NamedTuple):
    """A column's distinct texts. They keep their order, so that names do not settle ties."""

    texts: pl.Series
    counts: Ints
    places: np.ndarray
    """Of each cell among the texts. A blank comes after them all."""

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        cells = as_text(cells)
        texts = (cells.drop_nulls() if cells.has_nulls() else cells).unique(maintain_order=True)
        places = _places(cells, texts)
        return cls(texts, np.bincount(places, minlength=len(texts))[: len(texts)], places)

    def encode(self, codes: Ints, out: Floats) -> None:
        np.take(np.append(codes, np.nan), self.places, out=out, mode="clip")


def _levels(name: str, role: Role, texts: pl.Series, counts: np.ndarray) -> tuple[Column, Ints]:
    """The column, and each text's level in it."""
    levels, codes = _merged(texts.clear(), texts, counts)
    totals = np.bincount(codes, counts, len(levels)).astype(np.int64)
    order = np.argsort(-totals, kind="stable")
    column = Column(name, role, levels=tuple(levels.gather(order).to_list()), counts=totals[order])
    return column, np.argsort(order)[codes]


def _merged(known: pl.Series, texts: pl.Series, counts: np.ndarray) -> tuple[pl.Series, Ints]:
    """The known levels and then the new ones, each in its commonest spelling; and each text's level."""
    order = np.argsort(-counts.astype(np.int64), kind="stable")
    spellings = pl.concat([known, texts.gather(order)])
    forms = folded(spellings)
    if forms.n_unique() == len(forms):
        return spellings, len(known) + np.argsort(order)
    is_first = forms.is_first_distinct()
    codes = _places(forms.slice(len(known)), forms.filter(is_first)).astype(np.int64)
    return spellings.filter(is_first), codes[np.argsort(order)]


def _places(texts: pl.Series, among: pl.Series) -> np.ndarray:
    places = texts.cast(pl.Enum(among)).to_physical().cast(pl.Int64)
    return (places.fill_null(len(among)) if places.has_nulls() else places).to_numpy()


def _encode_numbers(cells: pl.Series, out: Floats) -> None:
    if cells.dtype.is_temporal():
        ticks = {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(cells.dtype, "time_unit", "ns")]
        physical = cells.to_physical().cast(pl.Float64).to_numpy()
        values = physical * _DAY if cells.dtype == pl.Date else physical / ticks
    else:
        values = cells.cast(pl.Float64).to_numpy()
    for start in range(0, len(out), _BLOCK):  # so that the second pass finds the cache warm
        block = np.clip(values[start : start + _BLOCK], -_LARGEST, _LARGEST, out=out[start : start + _BLOCK])
        block += 0.0  # rows are compared by their bits, so there must be one zero

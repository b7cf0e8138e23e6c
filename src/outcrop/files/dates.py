"""Dates and times as people write them."""

import re

import polars as pl

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d{2})"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+"
_REST = r"(?:(?:t|,?\s+)(?P<clock>\d.*))?$"
_CLOCK = (
    r"^(?P<hour>\d{1,2})[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:\.\d+)?))?\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_IN_DIGITS = re.compile(
    r"(?:(?P<year>\d{4})|\d\d?)(?P<mark>[-/.])\d\d?[-/.](?(year)\d\d?|\d{4})(?:(?P<gap>[ T])\d\d?:\d\d?"
    r"(?:(?P<second>:\d\d?)(?P<fraction>\.\d+)?)?(?P<half> [AP]M)?(?P<zone>Z|[-+]\d\d:\d\d)?)?"
)
_ISO = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S")
# The forms of each field that Polars and `_moments` read alike. The rest are one or two digits.
_SHAPES = {"%Y": r"[12]\d{3}", "%M": r"[0-5]\d", "%S": r"[0-5]\d", "%.f": r"(\.\d{1,6})?", "%p": "[AP]M"}
_SHAPES |= {"%#z": r"(Z|[-+]\d\d:\d\d)", ".": r"\."}


def _spellings(day_first: bool) -> list[str]:
    month = r"(?P<month>\d{1,2})"
    no_day = "(?P<day>)(?P<clock>)$"
    return [
        rf"^(?P<year>\d{{4}})[-/.]{month}[-/.]{_DAY}{_REST}",
        rf"^{_DAY}[-/.]{month}[-/.]{_YEAR}{_REST}"
        if day_first
        else rf"^{month}[-/.]{_DAY}[-/.]{_YEAR}{_REST}",
        rf"^{_DAY}[-/. ]*{_MONTH}[-/, ]*{_YEAR}{_REST}",
        rf"^{_MONTH}[- ]{_DAY}[-, ]+{_YEAR}{_REST}",
        rf"^{_MONTH}[- ](?P<year>\d{{4}}){no_day}",
        rf"^(?P<year>(?:1[89]|2[01])\d\d)[-/](?P<month>\d\d){no_day}",
        rf"^(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d){_REST}",
    ]


def order_votes(cells: pl.Series) -> tuple[int, int]:
    """How many cells can only be day first, and how many only month first."""
    month, late, year = "(0?[0-9]|1[0-2])", "(1[3-9]|[2-9][0-9])", r"[-/.](\d{4}|\d{2})($|[ T,])"
    day_first = cells.str.contains(rf"^({late}[-/]|\d\d?\.){month}{year}")
    return int(day_first.sum()), int(cells.str.contains(rf"^\d\d?[-/.]{late}{year}").sum())


def are_financial_years(cells: pl.Series) -> bool:
    """2010-11 and 2011-12 are not November and December."""
    year, next_year = cells.drop_nulls().str.extract_groups(r"^\d\d(\d\d)[-/](\d\d)$").struct.unnest()
    return (year.cast(pl.Int8, strict=False) + 1).eq_missing(
        next_year.cast(pl.Int8, strict=False)
    ).all() and (not year.has_nulls())


def parse(cells: pl.Series, day_first: bool) -> pl.Series:
    """Each cell as a date or a moment, or null. Moments with an offset are given in UTC."""
    layout = _layout_of(cells, day_first)
    moments = cells.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    # That parser is quick but lenient: it takes 11-01-05 for the year 11. So the cells' shape is checked too.
    if layout in _ISO and moments.count() == cells.count() and cells.str.contains(r"^\d{4}-").all():
        return _plainest(moments)
    shape = re.sub(r"%[.#]?\w|\.", lambda field: _SHAPES.get(field[0], r"\d\d?"), layout)
    rest = (~(cells.str.contains(f"^{shape}$") & moments.is_not_null()) & cells.is_not_null()).arg_true()
    if rest.is_empty():
        return _plainest(moments)
    distinct = (others := cells.gather(rest)).unique()
    found, has_zone = _moments(distinct, day_first)
    found = found.gather(others.cast(pl.Enum(distinct)).to_physical())
    moments = moments.to_physical().scatter(rest, found.to_physical())
    has_zone |= layout.endswith("z") and len(rest) < cells.count()
    return _plainest(moments.cast(pl.Datetime("us", "UTC" if has_zone else None)))


def parse_clock(cells: pl.Series) -> pl.Series:
    """Each cell as a time of day, or null. 9.30 is a number, but 9.30.00 is a time."""
    seconds, _ = _seconds(cells.str.to_lowercase())
    is_clock = cells.str.contains(r":|\..*\.") & seconds.is_between(0, 86_400, closed="left")
    nanoseconds = (seconds.set(~is_clock.fill_null(False), None) * 1e9).round()
    return nanoseconds.cast(pl.Int64).cast(pl.Time).alias(cells.name)


def from_serial(days: pl.Series) -> pl.Series:
    """Spreadsheets count days from 30 December 1899."""
    return _plainest((((days - 25_569) * 86_400).round() * 1e6).cast(pl.Int64).cast(pl.Datetime("us")))


def _layout_of(cells: pl.Series, day_first: bool) -> str:
    """How the first date in digits is written, as the others most likely are."""
    first = next(filter(None, map(_IN_DIGITS.fullmatch, cells.head(10).drop_nulls())), None)
    if first is None:
        return _ISO[0]
    order = "Ymd" if first["year"] else "dmY" if day_first else "mdY"
    start = f"{first['gap']}{'%I' if first['half'] else '%H'}:%M"
    clock = {"gap": start, "second": ":%S", "fraction": "%.f", "half": " %p", "zone": "%#z"}
    day = first["mark"].join(f"%{field}" for field in order)
    return day + "".join(field for part, field in clock.items() if first[part])


def _moments(cells: pl.Series, day_first: bool) -> tuple[pl.Series, bool]:
    """From any spelling, and whether a zone was named."""
    text = cells.str.to_lowercase().str.replace(_WEEKDAY, "")
    fields = ["year", "month", "day", "clock"]
    parts = pl.DataFrame({field: pl.repeat(None, len(text), dtype=pl.String, eager=True) for field in fields})
    for spelling in _spellings(day_first):
        if text.str.contains(spelling).any():
            found = text.str.extract_groups(spelling).struct.unnest()
            parts = parts.select(pl.coalesce(field, found[field]) for field in fields)
    year = pl.col("year").cast(pl.Int32, strict=False)
    century = pl.when(pl.col("year").str.len_chars() == 4).then(0).when(year < 69).then(2000).otherwise(1900)
    month = pl.col("month").replace({name: str(number) for number, name in enumerate(_MONTHS, 1)})
    iso = pl.format("{}-{}-{}", year + century, month, pl.col("day").replace("", "1"))
    days = parts.select(iso.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)).to_series()
    seconds, has_zone = _seconds(parts["clock"].replace("", None).fill_null("0:00"))
    return days + (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")), has_zone


def _seconds(clocks: pl.Series) -> tuple[pl.Series, bool]:
    """Seconds from midnight less any offset, and whether a zone was named."""
    parts = clocks.str.extract_groups(_CLOCK).struct.unnest()

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False)

    afternoon = 12 * (pl.col("half") == "pm")
    hour = pl.when(pl.col("half").is_not_null()).then(part("hour") % 12 + afternoon).otherwise(part("hour"))
    offset = part("zone_hour").fill_null(0) * 60 + part("zone_minute").fill_null(0)
    minutes = hour * 60 + part("minute") - pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    seconds = pl.when(hour <= 24).then(minutes * 60 + part("second").fill_null(0))
    return parts.select(seconds).to_series(), parts["zone"].count() > 0


def _plainest(moments: pl.Series) -> pl.Series:
    is_zoned = getattr(moments.dtype, "time_zone", None)
    return moments.dt.date() if not is_zoned and (moments.dt.truncate("1d") == moments).all() else moments

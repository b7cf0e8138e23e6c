"""What the user asked `clean` to do, checked against the table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from outcrop.errors import InputError, unknown
from outcrop.files.cells import CellType, with_types
from outcrop.files.memory import from_memory
from outcrop.files.options import Reading
from outcrop.files.source import Source
from outcrop.findings.wording import listed
from outcrop.table.encoded import Prepared
from outcrop.table.roles import Role

Blanks = Literal["mean", "median", "mode", "expected", "drop"]
Outliers = Literal["drop", "blank", "expected"]

_PLURALS = {"number": "numbers", "time": "dates or times", "boolean": "true or false"}


@dataclass(frozen=True)
class Plan:
    """By the columns' real names."""

    ways: dict[str, Blanks]
    given: dict[str, pl.Series]
    """One cell for each of these columns, typed as the column is."""

    @classmethod
    def of(
        cls, data: Prepared, blanks: Blanks | Mapping[str, Blanks] | None, fill: Any, reading: Reading
    ) -> "Plan":
        """What is said of one column comes before what is said of all."""
        source, roles = data.source, data.schema.roles
        open_to_all = [name for name in roles if roles[name] not in ("ignored", "probability")]
        ways: dict[str, Blanks] = {}
        given: dict[str, pl.Series] = {}
        if isinstance(blanks, Mapping):
            ways = {source.column(name): choice(way, Blanks, "blanks") for name, way in blanks.items()}
            for name, way in ways.items():
                if not _suits(way, source.frame[name], roles[name]):
                    raise InputError(
                        f'"{name}" has the role {roles[name]}, so "{way}" cannot mend its blanks.'
                    )
        if isinstance(fill, Mapping):
            given = {
                source.column(name): _cell(source, source.column(name), value, reading)
                for name, value in fill.items()
            }
            if both := [f'"{name}"' for name in given if name in ways]:
                raise InputError(f"Both blanks and fill name {listed(both)}. Choose one.")
        elif fill is not None:
            kind = cell_type(_typed(fill, reading, None))
            alike = [name for name in open_to_all if name not in ways and _takes(source.frame[name], kind)]
            given = {name: _cell(source, name, fill, reading) for name in alike}
        if blanks is not None and not isinstance(blanks, Mapping):
            way = choice(blanks, Blanks, "blanks")
            suited = (
                name
                for name in open_to_all
                if name not in given and _suits(way, source.frame[name], roles[name])
            )
            ways = dict.fromkeys(suited, way)
        return cls(ways, given)


def choice(word: Any, options: Any, option: str) -> Any:
    if (text := str(word).strip().lower()) not in get_args(options):
        raise unknown(f"way to treat {option}", word, get_args(options))
    return text


def codes_of(missing: float | Iterable[float]) -> list[float]:
    try:
        return [
            float(code)
            for code in (
                missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
            )
        ]
    except (TypeError, ValueError) as error:
        raise InputError(f"missing takes numbers, such as -999, not {missing!r}.") from error


def _suits(way: Blanks, cells: pl.Series, role: Role) -> bool:
    """An empty column suits nothing: dropping its rows would leave none."""
    if not cells.count():
        return False
    if way == "drop" or role in ("number", "time"):
        return True
    if role == "constant":
        return way in ("mode", "expected") or cell_type(cells) in ("number", "time")
    return way in ("mode", "expected") and role in ("category", "boolean")


def cell_type(cells: pl.Series) -> CellType:
    if cells.dtype.is_numeric() or cells.dtype == pl.Duration:
        return "number"
    return "time" if cells.dtype.is_temporal() else "boolean" if cells.dtype == pl.Boolean else "text"


def _takes(cells: pl.Series, kind: CellType) -> bool:
    return cell_type(cells) == kind or not cells.count()


def _typed(value: Any, reading: Reading, kind: CellType | None) -> pl.Series:
    """A value read as a file's cell would be. Null if it is not of this kind."""
    source = from_memory(pl.DataFrame({"value": [value]}))
    return with_types(
        replace(source, has_types=False), reading, {"value": kind} if kind else {}
    ).frame.to_series()


def _cell(source: Source, name: str, value: Any, reading: Reading) -> pl.Series:
    kind = cell_type(source.frame[name])
    if not isinstance(value, str | Real | date | time | timedelta | np.generic) or value != value:
        raise InputError(f'The blanks of "{name}" cannot be filled with {value!r}.')
    if kind == "text":
        return pl.Series(name, [value])
    if source.decimal == "," and "," in str(value):
        reading = replace(reading, decimal=",")
    if (cell := _typed(value, reading, kind)).has_nulls():
        raise InputError(f'"{name}" holds {_PLURALS[kind]}, so its blanks cannot be filled with "{value}".')
    return cell.alias(name)

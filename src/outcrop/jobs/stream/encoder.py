"""The columns as the warm-up rows typed them. From then on each cell is read alone, whatever its batch."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.errors import InputError
from outcrop.files import blanks, dates, numbers
from outcrop.files.source import Misfit, Source
from outcrop.files.store import stored
from outcrop.jobs.stream.batch import Batch
from outcrop.jobs.stream.levels import BLANK, Levels
from outcrop.jobs.stream.settings import Settings
from outcrop.kernels import placing
from outcrop.table.column import Column, as_text, encode_column, learn_column
from outcrop.table.encoded import typed_source
from outcrop.table.roles import USED, Role, chosen_roles, is_named_as_key

Key = tuple[str | None, ...]

_LARGEST = 1e100
_TOO_WIDE = (pl.Int128, pl.UInt128)  # for NumPy
_CLOCK_NAME = re.compile(r"(?i)(^|[\W_])(t|ts|time|timestamp|epoch|seq|sequence|offset|step|tick)($|[\W_])")


class Encoded(NamedTuple):
    values: Floats
    """A line for each row."""
    misfits: list[Misfit]


class _Plan(NamedTuple):
    """How to encode a frame with these `columns`, of these `kinds`."""

    columns: list[str]
    kinds: list[type]
    names: list[str]
    """Those that are numbers already, and so are taken all at once, to `positions`."""
    positions: Ints
    others: list[int]


@stored("stream.spelling")
class Spelling(NamedTuple):
    """How a column's numbers or dates are written."""

    decimal: str
    unit: str | None
    day_first: bool


@stored("stream.encoder")
@dataclass
class Encoder:
    roles: Mapping[str, Role]
    columns: tuple[Column, ...]
    spellings: tuple[Spelling, ...]
    by: tuple[str, ...]
    levels: Levels

    def __post_init__(self) -> None:
        self._last_plan: _Plan | None = None

    @classmethod
    def learn(cls, warm_up: Source, settings: Settings) -> tuple[Self, list[str]]:
        """The encoder, and notes on what it set aside."""
        by = tuple(warm_up.column(name) for name in settings.by)
        aside = [*settings.ignore, *by, *filter(None, [settings.probability])]
        chosen = chosen_roles(warm_up, aside, settings.types)
        typed, roles = _typed(warm_up, chosen, settings)
        notes = list(typed.notes)
        for name in [name for name in roles if name not in chosen]:
            roles[name], why = _stream_role(typed.frame[name], roles[name], len(roles) - len(aside) == 1)
            if roles[name] == "time" and _are_day_numbers(warm_up.frame[name]):
                roles[name], why = "ignored", "holds day numbers"
            notes += [f'Set "{name}" aside: it {why}. Give it a type to use it.'] if why else []
        if settings.probability is not None:
            roles[warm_up.column(settings.probability)] = "probability"
        if not (used := [name for name, role in roles.items() if role in USED]):
            found = ", ".join(f"{name}: {role}" for name, role in list(roles.items())[:8])
            raise InputError(
                f"No column can be scored ({found}). If one is misjudged, set its type with --types."
            )
        scratch = np.empty(typed.frame.height)
        columns = tuple(
            Column(name, roles[name])
            if roles[name] in ("category", "boolean")
            else learn_column(typed.frame[name], roles[name], scratch)
            for name in used
        )
        spellings = tuple(
            _spelling(warm_up.frame[column.name], column, typed, settings) for column in columns
        )
        return cls(roles, columns, spellings, by, Levels()), notes

    @cached_property
    def is_category(self) -> Bools:
        return np.array([column.is_category for column in self.columns])

    @cached_property
    def plain_numbers(self) -> frozenset[str]:
        """The columns in which a number and its text mean the same."""
        pairs = zip(self.columns, self.spellings, strict=True)
        return frozenset(each.name for each, how in pairs if each.role == "number" and how.decimal == ".")

    def check(self, batch: Batch) -> None:
        """Refuse a batch that lacks a column."""
        for column in self.columns:
            batch.cells(column.name)

    def encode(self, batch: Batch) -> Encoded:
        frame, misfits = batch.source.frame, list(batch.source.misfits)
        plan, values = self._plan(frame), np.empty((frame.height, len(self.columns)))
        has_huge = False
        if plan.names:
            numeric = frame if plan.names == plan.columns else frame[:, plan.names]
            # In this order Polars stays on one thread, which is quicker for a batch.
            block = np.ascontiguousarray(numeric.to_numpy(order="c", writable=True), np.float64)
            has_huge = placing.copy_columns(block, plan.positions, values, _LARGEST)
        for j in plan.others:
            column, cells = self.columns[j], batch.cells(self.columns[j].name)
            if column.is_category:
                values[:, j] = self.levels.encode(cells)
            else:
                encode_column(column, _parsed(cells, column, self.spellings[j], misfits), values[:, j])
        if has_huge:
            is_huge = np.abs(values) > _LARGEST
            for row, j in np.argwhere(np.isinf(values)):
                misfits.append(Misfit.of(row, self.columns[j].name, str(values[row, j]), "a finite number"))
            values[is_huge] = np.where(np.isinf(values[is_huge]), np.nan, np.sign(values[is_huge]) * _LARGEST)
        return Encoded(values, misfits)

    def _plan(self, frame: pl.DataFrame) -> _Plan:
        """Batches are seldom laid out differently, so the last plan is kept."""
        names, kinds, plan = frame.columns, list(map(type, frame.dtypes)), self._last_plan
        if plan is None or (plan.columns, plan.kinds) != (names, kinds):
            numeric = {
                name for name, dtype in frame.schema.items() if dtype.is_numeric() and dtype not in _TOO_WIDE
            }
            is_ready = np.array([each.name in numeric for each in self.columns]) & ~self.is_category
            ready, others = np.flatnonzero(is_ready), np.flatnonzero(~is_ready).tolist()
            plan = self._last_plan = _Plan(names, kinds, [self.columns[j].name for j in ready], ready, others)
        return plan

    def keys(self, batch: Batch) -> list[Key]:
        parts = [as_text(batch.cells(name)).str.strip_chars() for name in self.by]
        return list(zip(*(part.to_list() for part in parts), strict=True))

    def show(self, position: int, value: float) -> str:
        column = self.columns[position]
        if not column.is_category:
            return column.show(value)
        name = self.level_name(value)
        return column.show(math.nan) if name is None else replace(column, levels=(name,)).show(0)

    def level_name(self, code: float) -> str | None:
        return None if code == BLANK else self.levels.names[int(code)]

    def cell_is(self, position: int, value: float) -> str:
        return f"{self.columns[position].name} is {self.show(position, value)}"


def _typed(warm_up: Source, chosen: Mapping[str, Role], settings: Settings) -> tuple[Source, dict[str, Role]]:
    """As `typed_source`, sparing the columns that are plainly measures: its cost tells on a short stream."""
    frame = warm_up.frame
    plain = {cells.name: cells for cells in frame if cells.name not in chosen and _is_measure(cells)}
    rest = frame[:, [name for name in frame.columns if name not in plain]]
    if not rest.width:
        return warm_up, dict.fromkeys(plain, "number")
    typed, roles = typed_source(replace(warm_up, frame=rest), settings.reading, None, chosen)
    frame = pl.DataFrame([plain[name] if name in plain else typed.frame[name] for name in frame.columns])
    return replace(typed, frame=frame), {name: roles.get(name, "number") for name in frame.columns}


def _is_measure(cells: pl.Series) -> bool:
    """Finite numbers that cannot be keys: they are not named so, and do not start as a counter does."""
    if not cells.dtype.is_numeric() or not np.isfinite(values := cells.cast(pl.Float64).to_numpy()).all():
        return False
    return not is_named_as_key(cells.name) and bool(values[2] - values[0] != 2)


def _stream_role(cells: pl.Series, role: Role, is_alone: bool) -> tuple[Role, str | None]:
    """A column that has not varied yet may do so later, and one that tells the time is always new."""
    if cells.null_count() == len(cells):
        return ("number", None) if cells.dtype.is_numeric() else ("constant", "was blank in the warm-up")
    is_time = cells.dtype.is_temporal() and cells.dtype != pl.Duration
    if (is_time or (role == "number" and not is_alone)) and _is_clock(cells, is_time):
        return "ignored", "advances with the stream"
    if role == "constant":
        return ("number" if cells.dtype.is_numeric() or cells.dtype == pl.Duration else "category"), None
    return role, None


def _are_day_numbers(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and bool((cells.cast(pl.Float64, strict=False) < 1e6).mean())


def _is_clock(cells: pl.Series, is_time: bool) -> bool:
    values = cells.to_physical().cast(pl.Float64).to_numpy()
    values = values[~np.isnan(values)]
    steps = values[1:] - values[:-1]
    if not steps.any():
        return is_time
    if is_time or _CLOCK_NAME.search(cells.name) or 1e9 < values[0] < 1e19:
        return bool((steps >= 0).mean() > 0.95 or np.corrcoef(values, np.arange(len(values)))[0, 1] > 0.7)
    return bool(steps[0] > 0 and (steps == steps[0]).all())


def _spelling(cells: pl.Series, column: Column, typed: Source, settings: Settings) -> Spelling:
    decimal, day_first = settings.reading_options.get("decimal"), settings.reading_options.get("day_first")
    if cells.dtype == pl.String and column.role == "time" and day_first is None:
        texts = pl.concat(each.alias("") for each in typed.original if each.dtype == pl.String)
        day_votes, month_votes = votes if any(votes := dates.order_votes(cells)) else dates.order_votes(texts)
        day_first = day_votes > month_votes
    if cells.dtype == pl.String and column.role == "number" and typed.decimal == ",":
        decimal = decimal or numbers.decimal_mark(cells.drop_nulls())
    return Spelling(decimal or typed.decimal, typed.units.get(column.name), bool(day_first))


def _parsed(cells: pl.Series, column: Column, spelling: Spelling, misfits: list[Misfit]) -> pl.Series:
    if cells.dtype.is_temporal():
        return cells
    cells = cells.cast(pl.String)
    if column.role == "number" and spelling.decimal == ".":
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count() and not np.isinf(values.to_numpy()).any():
            return values
    cells = blanks.blank_out(cells.str.strip_chars(), blanks.IN_VALUES)
    if column.role == "number":
        values = numbers.parse(cells, spelling.decimal, spelling.unit)
        values = values.set(~values.is_finite().fill_null(True), None)
    elif column.style == "clock":
        values = dates.parse_clock(cells)
    else:
        values = dates.parse(cells, spelling.day_first)
    expected = "a number" if column.role == "number" else "a date or time"
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    misfits += [Misfit.of(row, column.name, cells[row], expected) for row in rows]
    return values

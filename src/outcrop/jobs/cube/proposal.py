"""Which columns make the cube: the user's choice, checked, or else a proposal."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

import polars as pl

from outcrop.errors import InputError, unknown
from outcrop.files.source import Source, match_column
from outcrop.findings.wording import listed
from outcrop.jobs.cube import limits
from outcrop.jobs.cube.calendar import dates_of
from outcrop.jobs.cube.facts import Aggregate, Layout
from outcrop.table.column import folded
from outcrop.table.roles import Role

Dimensions = str | Iterable[str | Iterable[str]]
"""Column names. A list within the list is a hierarchy, coarse to fine."""

_SAMPLE = 100_000
_MOST_PROPOSED, _MOST_MEMBERS, _FEW_NUMBERS = 5, 10_000, 60
_AMOUNTS = ("revenue|sales|turnover", "amount|total", "quantity|qty|units|volume|count$")


def choose_layout(
    source: Source,
    roles: Mapping[str, Role],
    named: list[list[str]] | None,
    measure: str | None,
    aggregate: Aggregate | None,
) -> tuple[Layout, list[str]]:
    """The layout, and notes on whatever was chosen for the user."""
    if aggregate not in (None, *get_args(Aggregate)):
        raise unknown("aggregate", aggregate, get_args(Aggregate))
    measure = None if measure is None else source.column(measure)
    taken = [*(name for levels in named or () for name in levels), *filter(None, [measure])]
    for name in taken:
        if taken.count(name) > 1:
            raise InputError(f'"{name}" is named twice among the dimensions and the measure.')
        if roles[name] == "ignored":
            raise InputError(f'"{name}" is both ignored and part of the cube.')
    notes: list[str] = []
    free = {name: role for name, role in roles.items() if name not in taken}
    if named is None:
        named, notes = _propose_dimensions(_sample(source), free, needs_measure=measure is None)
    if measure is None and aggregate != "count":
        numbers = [
            name for name, role in free.items() if role == "number" and not any(name in d for d in named)
        ]
        measure = _propose_measure(source, named, numbers, must=aggregate is not None)
        how = f"the {aggregate or 'sum'} of {measure}" if measure else "the count of rows"
        notes.append(f"Took {how} as the measure. Set another with --measure and --aggregate.")
    layout = Layout(named, measure, aggregate or ("sum" if measure else "count"))
    if measure and layout.aggregate != "count":
        dtype = source.frame[measure].dtype
        if not (dtype.is_numeric() or dtype == pl.Boolean):
            raise InputError(
                f'"{measure}" does not hold numbers, so it has no {layout.aggregate}. '
                "Count it, or set its type with --types."
            )
    return layout, notes


def described(dimensions: Sequence[Sequence[str]]) -> str:
    """date, purpose and state > region"""
    return listed([" > ".join(levels) for levels in dimensions])


def named_dimensions(source: Source, dimensions: Dimensions) -> list[list[str]]:
    """The columns that the user means."""

    def as_list(names: object) -> list[object]:
        return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]

    named = [[source.column(name) for name in as_list(levels)] for levels in as_list(dimensions)]
    if not named or not all(named):
        raise InputError("dimensions needs at least one column, and so does each hierarchy in it.")
    limits.check_dimensions(len(named))
    return named


def hierarchies(given: Sequence[str], source: Source) -> list[list[str]]:
    """Dimensions as people type them: date,product,state/city."""
    names = source.frame.columns
    return [split([levels], "/", names) for levels in split(given, ",", names)]


def split(given: Sequence[str], mark: str, names: Sequence[str]) -> list[str]:
    """A mark within a real name is kept."""
    return [
        part.strip() for text in given for part in ([text] if match_column(text, names) else text.split(mark))
    ]


def _sample(source: Source) -> pl.DataFrame:
    frame = source.frame
    sample = frame.sample(_SAMPLE, seed=0) if frame.height > _SAMPLE else frame
    return sample.with_columns(pl.col(pl.Datetime).dt.date())


def _as_members(column: pl.Series) -> pl.Series:
    """Spellings that the cube will take for one member, so that a stray capital breaks no hierarchy."""
    if column.dtype != pl.String:
        return column
    spellings = column.unique()
    return column.replace(spellings, folded(spellings))


def _propose_dimensions(
    sample: pl.DataFrame, roles: Mapping[str, Role], needs_measure: bool
) -> tuple[list[list[str]], list[str]]:
    """Time, and then the categories with the fewest members. One that settles another is its finer level."""
    usable = [name for name, role in roles.items() if role in ("number", "category", "boolean", "time")]
    sample = sample.with_columns(_as_members(sample[name]) for name in usable)
    sizes = {name: sample[name].n_unique() for name in usable}
    time = _propose_time(sample, [name for name in usable if sizes[name] > 1], sizes)

    def settles(fine: Sequence[str], coarse: str) -> bool:
        return sample.n_unique([*fine, coarse]) == sample.n_unique(fine) <= sample.height / 2

    names = [name for name in usable if roles[name] in ("category", "boolean") and name not in time]
    if len(names) + bool(time) < 2:
        numbers = [name for name in usable if roles[name] == "number" and name not in time]
        few = min(_FEW_NUMBERS, sample.height / 3)
        names += [
            name
            for name in (numbers[:-1] if needs_measure else numbers)
            if sample[name].dtype.is_integer() and sizes[name] <= few
        ]
    names = [
        name for name in names if 1 < sizes[name] <= _MOST_MEMBERS and not (time and settles(time, name))
    ]
    names.sort(key=sizes.__getitem__)
    chains: list[list[str]] = []
    for name in names[: 4 * _MOST_PROPOSED]:
        chain = next((chain for chain in reversed(chains) if settles([name], chain[-1])), None)
        if chain is None:
            chains.append([name])
        elif sizes[name] > sizes[chain[-1]]:  # else it is the same level under other names
            chain.append(name)
    chains = chains[: _MOST_PROPOSED - bool(time)]
    chains.sort(key=lambda chain: sample.columns.index(chain[0]))
    dimensions = [*chains, *filter(None, [time])]
    if not dimensions:
        raise InputError(
            "No column looks like a dimension: a category or a date. Name them with --dimensions."
        )
    left = [name for name in names if not any(name in chain for chain in chains)]
    aside = f", and left out {listed(left if len(left) < 6 else [*left[:4], 'others'])}" if left else ""
    return dimensions, [f"Took {described(dimensions)} as dimensions{aside}. Set others with --dimensions."]


def _propose_time(sample: pl.DataFrame, names: Sequence[str], sizes: Mapping[str, int]) -> list[str]:
    """The columns that tell the time most finely. Of two dates that are nearly as fine, the first."""
    alone = [name for name in names if dates_of([sample[name]]) is not None]
    alone.sort(key=lambda name: not sample[name].dtype.is_temporal())  # real dates bring their own levels
    years = [name for name in alone if sample[name].dtype.is_integer()]
    periods = {(name,): sizes[name] for name in alone} | {
        (year, part): sample.n_unique([year, part])
        for year in years
        for part in names
        if part not in alone and dates_of([sample[year], sample[part]]) is not None
    }
    return next(
        (list(columns) for columns, count in periods.items() if count > max(periods.values()) / 2), []
    )


def _propose_measure(
    source: Source, dimensions: Sequence[Sequence[str]], numbers: Sequence[str], must: bool
) -> str | None:
    """A column named as an amount, or the only one of numbers. Else rows, unless each is its own cell."""
    numbers = [
        name
        for name in numbers
        if source.frame[name].dtype.is_numeric() and dates_of([source.frame[name]]) is None
    ]
    for words in _AMOUNTS:
        if amounts := [name for name in numbers if re.search(rf"(?i)(^|[\W_])({words})", name)]:
            return amounts[0]
    if len(numbers) == 1:
        return numbers[0]
    if must:
        raise InputError("Name the column of numbers to aggregate with --measure.")
    sample = _sample(source)
    is_aggregated = sample.n_unique([name for levels in dimensions for name in levels]) == sample.height
    return numbers[-1] if numbers and is_aggregated else None

"""A table as methods see it: one line of floats for each used column."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.errors import InputError
from outcrop.files.cells import with_types
from outcrop.files.options import Reading
from outcrop.files.reader import Data, open_source
from outcrop.files.source import Source, match_column
from outcrop.files.store import stored
from outcrop.kernels.threads import each
from outcrop.table.column import Column, encode_column, learn_column
from outcrop.table.labels import read_labels
from outcrop.table.probability import read_probabilities
from outcrop.table.roles import CELL_TYPES, USED, Role, chosen_roles, infer_role


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    values: Floats
    """C-ordered, with a line for each column."""
    weights: Floats | None = None
    """Each row's chance of being real, when the rows are uncertain."""

    def __len__(self) -> int:
        return int(self.values.shape[1])

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def lines(self) -> Floats:
        """Columns × groups × rows. Unless the table is a `Batch`, it is one group."""
        return self.values[:, None]

    @cached_property
    def is_category(self) -> Bools:
        return np.array([column.is_category for column in self.columns], dtype=bool)

    def take(self, rows: Ints | slice) -> "Table":
        weights = None if self.weights is None else np.ascontiguousarray(self.weights[rows])
        values = self.values[:, rows].copy() if isinstance(rows, slice) else self.values.take(rows, axis=1)
        return Table(self.columns, values, weights)

    def select(self, positions: Sequence[int] | Ints) -> "Table":
        values = self.values[np.asarray(positions, np.int64)]
        return Table(tuple(self.columns[j] for j in positions), values, self.weights)


@stored("schema")
@dataclass(frozen=True)
class Schema:
    """What was learnt of a table's columns, so that new rows are encoded the same way."""

    roles: Mapping[str, Role]
    """Of every column, in the table's order."""
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Prepared:
    """The user's table, and its encoding."""

    source: Source
    schema: Schema
    table: Table
    labels: Floats | None = None
    """1 for a known outlier, 0 for a known normal row, NaN for the rest."""


def typed_source(
    data: Data,
    reading: Reading | None = None,
    ignore: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    probability: str | None = None,
) -> tuple[Source, dict[str, Role]]:
    """Read `data`, and give every column its role: the user's choice, or else the inferred one."""
    source = open_source(data, reading)
    chosen = chosen_roles(source, ignore, types)
    if probability is not None:
        chosen[source.column(probability)] = "probability"
    source = with_types(
        source, reading or Reading(), {name: CELL_TYPES[role] for name, role in chosen.items()}
    )
    frame = source.frame

    def role(position: int) -> Role:
        column = frame.to_series(position)
        return chosen.get(column.name) or infer_role(column, position == 0 and frame.width > 2)

    return source, dict(zip(frame.columns, each(role, range(frame.width)), strict=True))


def prepare(source: Source, roles: Mapping[str, Role]) -> Prepared:
    """Learn the encoding of the columns whose role is one that methods use."""
    used = [name for name, role in roles.items() if role in USED]
    values = np.empty((len(used), source.frame.height))
    columns = each(lambda j: learn_column(source.frame[used[j]], roles[used[j]], values[j]), range(len(used)))
    table = Table(tuple(columns), values, _weights(source, roles))
    name = _only(roles, "labels")
    labels = None if name is None else read_labels(source.frame[name]).cast(pl.Float64).to_numpy()
    return Prepared(source, Schema(roles, tuple(columns)), table, labels)


def prepare_like(schema: Schema, data: Data, reading: Reading | None = None) -> Prepared:
    """Encode new rows as the fitted ones were, matching columns by name."""
    source = open_source(data, reading)
    present = source.frame.columns
    matches = {name: match_column(name, present) for name in schema.roles}
    if missing := [column.name for column in schema.columns if matches[column.name] is None]:
        names = ", ".join(f'"{name}"' for name in missing)
        raise InputError(
            f"The model needs {'columns' if missing[1:] else 'the column'} {names}, which this table lacks."
        )
    fitted = {match: schema.roles[name] for name, match in matches.items() if match is not None}
    roles: dict[str, Role] = {name: fitted.get(name, "ignored") for name in present}
    # A boolean is encoded by its levels, which may be yes and no.
    wanted = {name: CELL_TYPES["category" if role == "boolean" else role] for name, role in roles.items()}
    source = with_types(source, reading or Reading(), wanted)
    columns = [replace(column, name=matches[column.name] or "") for column in schema.columns]
    values = np.empty((len(columns), source.frame.height))
    encoded = each(
        lambda j: encode_column(columns[j], source.frame[columns[j].name], values[j]), range(len(columns))
    )
    return Prepared(
        source, Schema(roles, tuple(columns)), Table(tuple(encoded), values, _weights(source, roles))
    )


def _weights(source: Source, roles: Mapping[str, Role]) -> Floats | None:
    name = _only(roles, "probability")
    return None if name is None else read_probabilities(source, name)


def _only(roles: Mapping[str, Role], role: Role) -> str | None:
    names = [name for name in roles if roles[name] == role]
    if len(names) > 1:
        raise InputError(f"Only one column can hold the {role}, not {' and '.join(names)}.")
    return next(iter(names), None)

"""What each column is for."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, get_args

import polars as pl

from outcrop.errors import unknown
from outcrop.files.cells import CellType
from outcrop.files.source import Source

Role = Literal[
    "number",
    "category",
    "boolean",
    "time",
    "identifier",
    "text",
    "constant",
    "ignored",
    "probability",
    "labels",
]

CELL_TYPES: Mapping[Role, CellType] = {
    "number": "number",
    "category": "text",
    "boolean": "boolean",
    "time": "time",
    "identifier": "text",
    "text": "text",
    "constant": "text",
    "ignored": "text",
    "probability": "number",
    "labels": "text",
}
USED: tuple[Role, ...] = ("number", "category", "boolean", "time")

_ALIASES = {"free text": "text", "date": "time", "id": "identifier"}
_SAMPLE = 200_000
_KEY_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|code|zip|zipcode|postcode|fips|sku|isbn|ean|phone|nr)$|^(id|nr)[\W_]"
    r"|(order|invoice|transaction|account|serial|ticket|customer|phone|card|part|row)[\W_]?(number|no\.?)$"
    r"|^(index|unnamed: 0|#)$)|[a-z]Id$|[a-z]ID$|^[A-Z]ID$"
)
_TRUTH_PAIRS = ({"yes", "no"}, {"y", "n"}, {"t", "f"}, {"true", "false"})


def chosen_roles(
    source: Source, ignore: str | Iterable[str] | None, types: Mapping[str, str] | None
) -> dict[str, Role]:
    """The roles that the user set, by the columns' real names."""
    known: dict[str, Role] = {role: role for role in get_args(Role)}
    roles: dict[str, Role] = {}
    for name, role in (types or {}).items():
        word = str(role).strip().lower()
        if _ALIASES.get(word, word) not in known:
            raise unknown("type", role, known)
        roles[source.column(name)] = known[_ALIASES.get(word, word)]
    ignored = [ignore] if isinstance(ignore, str) else ignore
    return roles | {source.column(name): "ignored" for name in (() if ignored is None else ignored)}


def is_named_as_key(name: str) -> bool:
    return bool(_KEY_NAME.search(name))


def infer_role(column: pl.Series, is_first_of_many: bool) -> Role:
    filled = column.drop_nulls() if column.has_nulls() else column
    if filled.is_empty() or (filled.head(100).n_unique() == 1 and (filled == filled.head(1)).all()):
        return "constant"
    if column.dtype == pl.Boolean:
        return "boolean"
    if column.dtype.is_temporal():
        return "number" if column.dtype == pl.Duration else "time"
    is_key = is_named_as_key(column.name)
    if column.dtype.is_numeric():
        if is_key and (filled == filled.floor()).all():
            return _key_role(filled)
        return "identifier" if is_first_of_many and _is_counter(column) else "number"

    sample = filled.head(_SAMPLE)
    levels = sample.unique()
    if len(levels) <= 6 and set(levels.str.to_lowercase()) in _TRUTH_PAIRS:
        return "boolean"
    is_prose = (levels.str.count_matches(" ") >= 4).sum() > len(levels) / 2
    if len(levels) > len(sample) * (0.5 if len(sample) >= 50 else 0.9):
        return "text" if is_prose else "identifier"
    if is_prose and len(levels) > max(50, len(sample) / 4):
        return "text"
    return _key_role(sample) if is_key or levels.str.contains(r"^\S+@\S+\.\w+$").all() else "category"


def _key_role(keys: pl.Series) -> Role:
    """Keys that many rows share, such as a shop's, are useful context."""
    distinct = keys.n_unique()
    return "category" if distinct <= max(len(keys) / 10, min(30, len(keys) / 2)) else "identifier"


def _is_counter(column: pl.Series) -> bool:
    def counts_up(part: pl.Series) -> bool:
        steps = part.cast(pl.Float64).diff()
        return bool((steps == 1).all() and steps.count() >= len(part) / 2)

    return len(column) >= 10 and counts_up(column.head(10)) and counts_up(column)

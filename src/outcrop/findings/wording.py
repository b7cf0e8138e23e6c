"""Pieces of sentences that every reason shares."""

from collections.abc import Mapping, Sequence

from outcrop.table.column import Column
from outcrop.table.roles import Role


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def percent(share: float) -> str:
    """Never rounds to 0% or 100% what is not."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def cell_is(column: Column, value: float) -> str:
    """unit_price is 149.00"""
    return f"{column.name} is {column.show(value)}"


def with_value(column: Column, value: float) -> str:
    """product "pen", as it follows "for" or "with"."""
    return f"{column.name} {column.show(value)}"


def roles_in_words(roles: Mapping[str, Role]) -> str:
    """The columns that were set aside: "order_id is an identifier; notes is free text"."""
    phrases = {
        "identifier": ("is an identifier", "are identifiers"),
        "text": ("is free text", "are free text"),
        "constant": ("is constant", "are constant"),
        "ignored": ("is ignored", "are ignored"),
        "labels": ("holds the labels", "hold the labels"),
        "probability": ("is the probability", "are probabilities"),
    }
    parts = []
    for role, (one, many) in phrases.items():
        if names := [name for name in roles if roles[name] == role]:
            shown = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3:,} others"]
            parts.append(f"{listed(shown)} {many if names[1:] else one}")
    return "; ".join(parts)

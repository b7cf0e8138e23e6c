"""Pieces of sentences that every reason shares."""

import math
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


def most(share: float) -> str:
    """The share that keeps a rule which a cell breaks. Never 100%, though a sample may miss that cell."""
    return percent(min(share, 0.9999))


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def cell_is(column: Column, value: float) -> str:
    """unit_price is 149.00"""
    return f"{column.name} is {column.show(value)}"


def with_value(column: Column, value: float) -> str:
    """product "pen", as it follows "for" or "with"."""
    return f"{column.name} {column.show(value)}"


def estimated_range(column: Column, low: float, high: float) -> str:
    """With no more digits than its width warrants: 2,720,000 to 3,540,000."""
    if column.style == "plain" and 0 < high - low < math.inf:
        decimals = 1 - math.floor(math.log10(min(high - low, abs(low) or math.inf)))
        low, high = round(low, decimals), round(high, decimals)
        if column.decimals is None:
            return f"{column.show(low)} to {column.show(high)}"
    return column.between(low, high)


def estimate_beside(column: Column, estimate: float, value: float) -> str:
    """With enough digits to show how far it is from `value`."""
    is_close = column.decimals is None and abs(estimate - value) < 0.01 * abs(value)
    return column.show(estimate) if is_close else column.about(estimate)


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

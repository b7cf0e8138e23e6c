"""Each column cut into ranges of equal depth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outcrop.arrays import Bytes, Floats, Ints
from outcrop.files.store import stored
from outcrop.kernels.threads import each
from outcrop.table.column import Column
from outcrop.table.encoded import Table

_LEVELS = 12  # rarer levels share a range: no cube of theirs could expect many rows


@stored("depth_grid")
@dataclass(frozen=True)
class Grid:
    edges: tuple[Floats, ...]
    """For each column, the least value of every range but the first."""

    @classmethod
    def fit(cls, table: Table, ranges: int) -> "Grid":
        def edges(position: int) -> Floats:
            if (column := table.columns[position]).is_category:
                return np.arange(1.0, min(len(column.counts), max(_LEVELS, ranges) + 1))
            return _equal_depths(table.values[position], ranges)

        return cls(tuple(each(edges, range(table.width))))

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(edges) + 1 for edges in self.edges])

    def codes(self, table: Table) -> Bytes:
        """Each cell's range. Blanks and unseen levels are in none, and get the code after the last."""

        def encode(position: int) -> Bytes:
            column, values, edges = table.columns[position], table.values[position], self.edges[position]
            is_known = values < (len(column.counts) if column.is_category else np.inf)
            return np.where(is_known, np.searchsorted(edges, values, "right"), len(edges) + 1).astype(
                np.uint8
            )

        return np.array(each(encode, range(table.width)))

    def describe(self, position: int, column: Column, code: int) -> str:
        edges = self.edges[position]
        if column.is_category:
            is_shared = code == len(edges) < len(column.counts) - 1
            return f"a rare {column.name}" if is_shared else f"{column.name} {column.show(code)}"
        if not len(edges):
            return f"any {column.name}"
        under, more = ("before", "later") if column.role == "time" else ("under", "more")
        if code == len(edges):
            return f"{column.name} {column.about(edges[-1])} or {more}"
        if code == 0:
            return f"{column.name} {under} {column.about(edges[0])}"
        low, high = edges[code - 1], edges[code] - column.step
        return f"{column.name} {column.between(low, max(low, high))}"


def _equal_depths(values: Floats, ranges: int) -> Floats:
    """Equal values stay together, so each edge goes to the nearest change of value."""
    ordered = np.sort(values[~np.isnan(values)])
    changes = np.flatnonzero(np.diff(ordered)) + 1
    if len(changes) < ranges:
        return ordered[changes]
    targets = np.arange(1, ranges) * len(ordered) / ranges
    after = np.clip(np.searchsorted(changes, targets), 1, len(changes) - 1)
    is_before = targets - changes[after - 1] < changes[after] - targets
    return ordered[np.unique(changes[np.maximum(after - is_before, 0)])]

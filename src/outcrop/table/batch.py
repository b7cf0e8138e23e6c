"""Many small groups as one table, so that a method's fixed costs are paid once for all of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.table.encoded import Table


class Levels(NamedTuple):
    """The cells as each group would have them alone. Arrays are columns × groups × rows."""

    cells: Floats
    """A level as its rank in the group, commonest first. A number is itself."""
    codes: Floats
    """The code of the level that has each rank."""
    counts: Ints
    """How many of the group's rows have it."""


@dataclass(frozen=True, kw_only=True)
class Batch(Table):
    """Groups of `size` rows, one after another. Rows of different groups are never compared."""

    size: int

    @property
    def lines(self) -> Floats:
        return self.values.reshape(self.width, -1, self.size)

    def rows_of(self, groups: Ints) -> Ints:
        return (groups[:, None] * self.size + np.arange(self.size)).ravel()

    def only(self, groups: Ints) -> "Batch":
        part = self.take(self.rows_of(groups))
        return replace(self, values=part.values, weights=part.weights)

    @cached_property
    def levels(self) -> Levels:
        lines = self.lines
        found = Levels(lines.copy(), np.zeros(lines.shape), np.zeros(lines.shape, np.int64))
        for j in np.flatnonzero(self.is_category):
            is_filled, count = lines[j] >= 0, len(self.columns[j].levels)
            keys = np.nonzero(is_filled)[0] * count + lines[j][is_filled].astype(np.int64)
            keys, firsts, places, counts = np.unique(keys, True, True, True)
            groups, codes = np.divmod(keys, count)
            ranks = np.argsort(np.lexsort((firsts, -counts, groups))) - np.searchsorted(groups, groups)
            found.cells[j][is_filled] = ranks[places]
            found.codes[j, groups, ranks], found.counts[j, groups, ranks] = codes, counts
        return found


def alike(kinds: Ints) -> Iterator[Ints]:
    """The positions that have each of the `kinds`."""
    order = np.argsort(kinds, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(order) else ()

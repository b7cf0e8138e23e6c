"""Merging equal rows into points."""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Hashes, Ints
from outcrop.kernels.compiled import kernel
from outcrop.kernels.keys import keys_of, locate
from outcrop.kernels.threads import over_ranges

_RANGE = 32_768


class Distinct(NamedTuple):
    points: Floats
    """Points × columns, in the order of their first rows."""
    first_rows: Ints | None
    of_row: Ints | None
    """Each row's point. Both are None when no two rows are equal."""

    @classmethod
    def of(cls, rows: Floats, groups: Ints | None = None) -> "Distinct":
        """`rows` has a line for each column. Rows of different `groups` are never equal."""
        keys = np.concatenate(
            over_ranges(lambda start, stop: keys_of(rows[:, start:stop]), rows.shape[1], _RANGE)
        )
        keys = keys if groups is None else keys_of([groups.astype(float)], keys)
        suspects = np.flatnonzero(_may_repeat(keys))
        firsts = suspects[locate(theirs := keys[suspects], theirs)]
        first_rows = of_row = None
        if (firsts != suspects).any():
            is_first = np.ones(len(keys), bool)
            is_first[suspects] = firsts == suspects
            first_rows, of_row = np.flatnonzero(is_first), np.cumsum(is_first) - 1
            of_row[suspects] = of_row[firsts]
        points = np.empty((len(keys) if first_rows is None else len(first_rows), len(rows)))

        def turn(start: int, stop: int) -> None:
            part = rows[:, start:stop] if first_rows is None else rows.take(first_rows[start:stop], axis=1)
            for column, values in enumerate(part):
                points[start:stop, column] = values

        over_ranges(turn, len(points), max(_RANGE // len(rows), 2_048))
        return cls(points, first_rows, of_row)

    def positions(self, order: Ints) -> Ints:
        """Where each row's point is, once the points are put in `order`."""
        positions = np.empty_like(order)
        over_ranges(
            lambda start, stop: positions.put(order[start:stop], np.arange(start, stop)), len(order), _RANGE
        )
        return positions if self.of_row is None else gathered(positions, self.of_row)


def gathered(lines: np.ndarray, order: Ints) -> np.ndarray:
    """`lines[order]`, on all threads."""
    out = np.empty((len(order), *lines.shape[1:]), lines.dtype)
    over_ranges(
        lambda start, stop: lines.take(order[start:stop], 0, out[start:stop], "clip"), len(order), _RANGE
    )
    return out


@kernel
def _may_repeat(keys: Hashes) -> Bools:
    """True for every key that repeats, and for a few others. Unlike a hash table, its bits fit the cache."""
    words = len(keys) // 6 + 1
    seen, again = np.zeros(words, np.uint64), np.zeros(words, np.uint64)
    for key in keys:
        word, bit = (
            (key >> np.uint64(32)) * np.uint64(words) >> np.uint64(32),
            np.uint64(1) << (key & np.uint64(63)),
        )
        again[word] |= seen[word] & bit
        seen[word] |= bit
    out = np.empty(len(keys), np.bool_)
    for i, key in enumerate(keys):
        word, bit = (
            (key >> np.uint64(32)) * np.uint64(words) >> np.uint64(32),
            np.uint64(1) << (key & np.uint64(63)),
        )
        out[i] = again[word] & bit != 0
    return out

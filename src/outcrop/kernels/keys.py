"""Rows as 64-bit keys, and finding equal keys."""

from collections.abc import Iterable

import numpy as np

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.kernels.compiled import kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def keys_of(columns: Iterable[Floats], keys: Hashes | None = None) -> Hashes:
    """One key a row, equal where all of `columns`, and any earlier `keys`, are equal."""
    for column in columns:
        bits = column.view(np.uint64)
        mixed = bits ^ (bits >> _HALF)
        mixed = (mixed if keys is None else mixed + keys * _ODD) * _ODD
        keys = mixed ^ (mixed >> _HALF)
    assert keys is not None
    return keys


@kernel
def locate(known: Hashes, sought: Hashes) -> Ints:
    """The first position of each sought key in `known`, or -1."""
    size = 16
    while size < 3 * len(known):
        size *= 2
    slots = np.empty(size, np.int64)
    for slot in range(size):
        slots[slot] = -1
    for position in range(len(known)):
        slot = np.int64((known[position] * _ODD) >> _HALF) & (size - 1)  # type: ignore[assignment]
        while slots[slot] >= 0 and known[slots[slot]] != known[position]:
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot] = position
    found = np.empty(len(sought), np.int64)
    for i in range(len(sought)):
        slot = np.int64((sought[i] * _ODD) >> _HALF) & (size - 1)  # type: ignore[assignment]
        while slots[slot] >= 0 and known[slots[slot]] != sought[i]:
            slot = (slot + 1) & (size - 1)
        found[i] = slots[slot]
    return found


def copies(keys: Hashes) -> Ints:
    """How often each key occurs, itself included."""
    first = locate(keys, keys)
    return np.bincount(first)[first]

"""Numbering the combinations of members that occur, in memory that follows their count."""

from collections.abc import Sequence

import numpy as np

from outcrop.arrays import Bools, Floats, Ints

Codes = Sequence[Ints]
"""For some cells, an array of member numbers for each dimension."""


def number(codes: Codes, count: int) -> tuple[Ints, int]:
    """The rank of each cell's combination among the distinct ones, and how many those are."""
    if not codes:
        return np.zeros(count, np.int64), min(count, 1)
    keys, span = codes[0].copy(), int(codes[0].max(initial=0)) + 1
    for members in codes[1:]:
        size = int(members.max(initial=0)) + 1
        if span * size >= 2**62:
            keys, span = _ranks(keys, span)
        keys *= size
        keys += members
        span *= size
    return _ranks(keys, span)


def _ranks(keys: Ints, span: int) -> tuple[Ints, int]:
    if span > 4 * len(keys):
        return _ranks_by_sorting(keys, span)
    occurs = np.zeros(span, np.bool_)
    occurs[keys] = True
    if occurs.all():
        return keys, span
    distinct = np.flatnonzero(occurs)
    rank_of = np.empty(span, np.int64)
    rank_of[distinct] = np.arange(len(distinct))
    return rank_of.take(keys), len(distinct)


def _ranks_by_sorting(keys: Ints, span: int) -> tuple[Ints, int]:
    bits = len(keys).bit_length()
    if span << bits >= 2**63:
        distinct, ranks = np.unique(keys, return_inverse=True)
        return ranks, len(distinct)
    # With its position in its low bits, a key needs no argsort, which is several times slower.
    packed = np.sort(keys << bits | np.arange(len(keys)))
    counts = np.cumsum(np.diff(packed >> bits, prepend=-1) > 0)
    ranks = np.empty(len(keys), np.int64)
    ranks[packed & (1 << bits) - 1] = counts - 1
    return ranks, int(counts.max(initial=0))


def sums(groups: Ints, values: Floats | Bools, count: int = 0) -> Floats:
    """The total of each group."""
    return np.asarray(np.bincount(groups, values, count), np.float64)


def one_of_each(groups: Ints, count: int) -> Ints:
    """The position of a cell from each group."""
    examples = np.empty(count, np.int64)
    examples[groups] = np.arange(len(groups))
    return examples


def find(known: Codes, sought: Codes) -> Ints:
    """The position in `known` of each sought combination, or -1."""
    split = len(known[0])
    both = [np.concatenate(pair) for pair in zip(known, sought, strict=True)]
    ranks, count = number(both, len(both[0]))
    positions = np.full(count, -1)
    positions[ranks[:split]] = np.arange(split)
    return positions[ranks[split:]]

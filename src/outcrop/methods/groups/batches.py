"""Dealing small groups into batches, each of one size and with the same columns filled."""

import numpy as np

from outcrop.arrays import Ints
from outcrop.kernels.keys import keys_of
from outcrop.kernels.threads import each
from outcrop.methods.base import Method, Task
from outcrop.methods.batching import _Batching
from outcrop.methods.groups.grouping import Grouping
from outcrop.methods.groups.merge import Part
from outcrop.table.batch import Batch, alike
from outcrop.table.encoded import Table

_LARGEST = 200  # rows in a group whose own work is still less than the fixed costs
_FEWEST = 30  # groups that repay compiling the kernels of batches
_CELLS = 2**17  # in a batch


def suit_batches(method: Method, sizes: Ints, are_weighed: bool) -> Ints:
    """Which of the groups with these sizes to scan in batches."""
    if not isinstance(method, _Batching):
        return np.zeros(0, np.int64)
    taken = [
        size
        for size in np.unique(sizes[sizes <= _LARGEST]).tolist()
        if method.takes_batches(size, are_weighed)
    ]
    groups = np.flatnonzero(np.isin(sizes, taken))
    return groups if len(groups) >= _FEWEST else groups[:0]


def scan_batches(method: Method, table: Table, grouping: Grouping, groups: Ints, task: Task) -> list[Part]:
    assert isinstance(method, _Batching)
    is_filled = np.logical_or.reduceat(~np.isnan(table.values)[:, grouping.order], grouping.starts[:-1], 1)
    kinds = keys_of(np.vstack([grouping.sizes, is_filled]).astype(float)[:, groups].copy()).view(np.int64)
    dealt = []
    for places in alike(kinds):
        # A group's covariance has as many cells as a table with a row for each column.
        cells = table.width * max(int(grouping.sizes[groups[places[0]]]), table.width)
        dealt += np.array_split(groups[places], min(len(places) * cells // _CELLS + 1, len(places)))

    def scan(members: Ints) -> list[Part]:
        size = int(grouping.sizes[members[0]])
        rows = grouping.order[grouping.starts[members, None] + np.arange(size)]
        part = table.take(rows.ravel()).select(np.flatnonzero(is_filled[:, members[0]]))
        scanned = method.scan_batch(Batch(part.columns, part.values, part.weights, size=size), task)
        return [
            Part(rows[some].ravel(), found, members[some].tolist(), cuts) for some, found, cuts in scanned
        ]

    return [part for parts in each(scan, dealt, "Scoring the groups") for part in parts]

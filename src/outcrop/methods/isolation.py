"""The isolation forest (Liu, Ting and Zhou, 2008)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Bools, Floats, Hashes, Ints
from outcrop.errors import InputError
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.findings.tails import tail_cut
from outcrop.kernels.isolation import ABREAST, ALL, Columns, add_path_lengths, grow, ordered_keys
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Detector, Method, Task, setting
from outcrop.methods.usual import Usual
from outcrop.table.encoded import Table

_UNSEEN = 63  # the bit of levels that were not fitted; the others share the bits below


class IsolationForest(Method):
    """Rows that a few random splits set apart. Very quick; good at rare kinds of row, poor at one wrong cell.

    A score near 1 is odd, and one of 0.5 or less is ordinary.
    """

    trees: int = setting(100, "More trees give steadier scores.", least=1, most=10_000)
    sample: int = setting(256, "How many rows each tree is grown on.", least=2, most=65_536)

    def fit(self, table: Table, task: Task) -> "Forest":
        return self._fit(table, task)[0]

    def scan(self, table: Table, task: Task) -> Judgement:
        forest, lengths = self._fit(table, task)
        return forest.judged(table, lengths)

    def _fit(self, table: Table, task: Task) -> tuple["Forest", Floats]:
        usual = Usual.fit(table)
        trees = Trees.grow(table, usual, self.trees, min(self.sample, len(table)), task.seed)
        lengths = trees.path_lengths(table, usual)
        return Forest(trees, usual, tail_cut(trees.scores(lengths)), float(lengths.mean())), lengths


@stored("isolation_trees")
@dataclass(frozen=True)
class Trees:
    """Each array is trees × nodes, laid out as `kernels.isolation` says."""

    columns: Columns
    thresholds: Floats
    masks: Hashes
    sizes: Ints
    """How many of the tree's sample reach each node, the leaves included."""

    @classmethod
    def grow(cls, table: Table, usual: Usual, count: int, sample: int, seed: int) -> "Trees":
        rng, shape = np.random.default_rng(seed), (count, 1 << (sample - 1).bit_length())
        if shape[0] * shape[1] > 50_000_000:
            raise InputError(
                f"{count:,} trees of {sample:,} rows would take gigabytes. Lower trees or sample."
            )
        trees = cls(
            np.zeros(shape, np.uint32),
            np.full(shape, np.inf),
            np.full(shape, ALL),
            np.zeros((count, 2 * shape[1]), np.int64),
        )
        for tree in range(count):
            progress.advance("Growing trees", tree, count)
            values = _cells(table, usual, rng.choice(len(table), sample, replace=False)).T.copy()
            state = rng.integers(2**63, size=1, dtype=np.uint64)
            grow(values, table.is_category, state, *(array[tree] for array in vars(trees).values()))
        return trees

    def path_lengths(self, table: Table, usual: Usual) -> Floats:
        places, thresholds, lengths = (
            self.columns * np.uint32(ABREAST),
            self._threshold_keys(),
            self._leaf_lengths(),
        )
        masks = self.masks if table.is_category.any() else None

        def walk(start: int, stop: int) -> Floats:
            keys = _keys(_cells(table, usual, slice(start, stop)), table.is_category)
            padded = np.pad(keys, ((0, 0), (0, (start - stop) % ABREAST))).reshape(table.width, -1, ABREAST)
            groups = padded.swapaxes(0, 1).copy().reshape(-1, table.width * ABREAST)
            totals = np.zeros((len(groups), ABREAST))
            add_path_lengths(groups, places, thresholds, masks, lengths, totals)
            return totals.ravel()[: stop - start] / len(lengths)

        return np.concatenate(over_ranges(walk, len(table), 4_096, "Walking trees"))

    def scores(self, lengths: Floats) -> Floats:
        return np.exp2(-lengths / _mean_depth(self.sizes[0, 1]))

    def isolation(self, table: Table, usual: Usual) -> Floats:
        """Columns × rows: how many halvings each column's splits were worth, beyond one each."""
        thresholds, trees = self._threshold_keys(), np.arange(len(self.sizes))[:, None]
        logs = np.log2(np.maximum(self.sizes, 1))

        def walk(start: int, stop: int) -> Floats:
            keys, rows = (
                _keys(_cells(table, usual, slice(start, stop)), table.is_category),
                np.arange(stop - start),
            )
            nodes, worth = np.ones((len(trees), len(rows)), np.int64), np.zeros(keys.size)
            while nodes[0, 0] < self.columns.shape[1]:
                cells = self.columns[trees, nodes] * len(rows) + rows
                children = 2 * nodes + (
                    keys.take(cells) & self.masks[trees, nodes] > thresholds[trees, nodes]
                )
                gains = np.maximum(logs[trees, nodes] - logs[trees, children] - 1, 0)
                worth += np.bincount(cells.ravel(), gains.ravel(), keys.size)
                nodes = children
            return worth.reshape(keys.shape)

        return np.hstack(over_ranges(walk, len(table), 50_000 // len(trees) + 1))

    def _threshold_keys(self) -> Hashes:
        return np.where(self.masks == ALL, ordered_keys(self.thresholds), np.uint64(0))

    def _leaf_lengths(self) -> Floats:
        """The splits on the way to each leaf, and the depth that its rows would still have had to go."""
        depths, level = np.zeros((len(self.sizes), 1)), 1
        while level < self.columns.shape[1]:
            splits = self.sizes[:, 2 * level + 1 : 4 * level : 2] > 0
            depths, level = np.repeat(depths + splits, 2, axis=1), 2 * level
        return depths + _mean_depth(self.sizes[:, level:])


@stored("isolation_forest")
@dataclass(frozen=True)
class Forest(Detector):
    trees: Trees
    usual: Usual
    cut: Cut
    mean_length: float

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        return self.judged(table, self.trees.path_lengths(table, self.usual))

    def judged(self, table: Table, lengths: Floats) -> Judgement:
        def explain(rows: Ints) -> pl.DataFrame:
            part = table.take(rows)
            remarks = (
                "; "
                + phrases.fixed(lengths[rows], 1)
                + f" random splits isolate the row, against {self.mean_length:.1f} on average"
            )
            return self.usual.findings(
                part, rows, self.trees.isolation(part, self.usual), "isolation", remarks
            )

        return Judgement(self.trees.scores(lengths), self.cut, explain)


def _mean_depth(sizes: Ints) -> Floats:
    """c(n): the mean depth at which a random tree isolates one of n rows."""
    many = np.maximum(sizes, 2)
    return np.where(sizes > 2, 2 * (np.log(many - 1) + np.euler_gamma - (many - 1) / many), sizes == 2)


def _cells(table: Table, usual: Usual, rows: Ints | slice) -> Floats:
    """The rows with blanks filled, and each level as the number of its bit."""
    values = table.values[:, rows]
    values = np.where(np.isnan(values), usual.typical[:, None], values)
    for j in np.flatnonzero(table.is_category):
        values[j] = np.where(values[j] < len(table.columns[j].counts), values[j] % _UNSEEN, _UNSEEN)
    return values


def _keys(cells: Floats, is_category: Bools) -> Hashes:
    keys = ordered_keys(cells)
    keys[is_category] = np.uint64(1) << cells[is_category].astype(np.uint64)
    return keys

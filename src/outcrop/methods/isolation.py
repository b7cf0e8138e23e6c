"""The isolation forest (Liu, Ting and Zhou, 2008)."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Floats, Hashes, Ints
from outcrop.errors import InputError
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.kernels import isolation
from outcrop.kernels.isolation import ABREAST, ALL, Columns
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Detector, Method, Task, setting
from outcrop.methods.usual import Usual, quantiles
from outcrop.table.encoded import Table

_MOST_NODES = 50_000_000


class IsolationForest(Method):
    """For large tables with rare kinds of row. Finds rows that a few random splits set apart.

    A score near 1 is odd, and one of 0.5 or less is ordinary. It is poor at one wrong cell among many.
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
        trees = Trees.grow(table, usual.typical, self.trees, min(self.sample, len(table)), task.seed)
        lengths = trees.path_lengths(table)
        cut = _cut(trees.scores(lengths[:: len(table) // 20_000 + 1]), len(table))
        return Forest(trees, usual, cut, float(lengths.mean())), lengths


@stored("isolation_trees")
@dataclass(frozen=True)
class Trees:
    """The first four arrays are trees × nodes, laid out as `kernels.isolation` says."""

    columns: Columns
    thresholds: Floats
    masks: Hashes
    sizes: Ints
    """How many of the tree's sample reach each node, the leaves included."""
    typical: Floats
    spans: Floats
    """The low and high ends of each column in a typical sample."""

    @classmethod
    def grow(cls, table: Table, typical: Floats, count: int, sample: int, seed: int) -> "Trees":
        rng, shape = np.random.default_rng(seed), (count, 1 << (sample - 1).bit_length())
        if count * shape[1] > _MOST_NODES:
            raise InputError(
                f"{count:,} trees of {sample:,} rows would take gigabytes. Lower trees or sample."
            )
        columns, thresholds, masks = np.zeros(shape, np.uint32), np.full(shape, np.inf), np.full(shape, ALL)
        sizes, levels = np.zeros((count, 2 * shape[1]), np.int64), _levels(table)
        state = rng.integers(2**63, size=1, dtype=np.uint64)
        for number, tree in enumerate(zip(columns, thresholds, masks, sizes, strict=True)):
            progress.advance("Growing trees", number, count)
            rows = rng.choice(len(table), sample, replace=False, shuffle=False)
            isolation.grow(table.values, typical, levels, rows, state, *tree)
        edge = 1 / sample if sample < len(table) else 0
        return cls(columns, thresholds, masks, sizes, typical, quantiles(table, [edge, 1 - edge]))

    def path_lengths(self, table: Table) -> Floats:
        """Each row's mean number of splits.

        No split lies beyond a tree's sample, so on its own a tree takes 1,000 for no odder than 10. A row out
        there is given, at each step, the chance of being split off that it would have had in the sample.
        """
        places, thresholds, leaves = (
            self.columns * np.uint32(ABREAST),
            self._threshold_keys(),
            self._leaf_lengths(),
        )
        masks, levels = self.masks if table.is_category.any() else None, _levels(table)
        out = np.empty(len(table))

        def walk(start: int, stop: int) -> None:
            keys = isolation.as_keys(table.values, start, stop, self.typical, levels)
            totals = np.zeros((len(keys), ABREAST))
            isolation.add_path_lengths(keys.reshape(len(keys), -1), places, thresholds, masks, leaves, totals)
            lengths = totals.ravel()[: stop - start] / len(leaves)
            chances = isolation.outside(table.values, start, stop, self.spans, levels).mean(axis=0)
            far = np.flatnonzero(chances > 1e-9)
            lengths[far] = (1 - (1 - chances[far]) ** lengths[far]) / chances[far]
            out[start:stop] = lengths

        over_ranges(walk, len(table), 8_192 if table.width < 16 else 2_048, "Walking trees")
        return out

    def scores(self, lengths: Floats) -> Floats:
        return np.exp2(lengths / -_mean_depth(self.sizes[0, 1]))

    def blame(self, table: Table) -> Floats:
        """Columns × rows: how many halvings each column's splits were worth, beyond one each."""
        thresholds, trees = self._threshold_keys(), np.arange(len(self.sizes))[:, None]
        logs, levels = np.log2(np.maximum(self.sizes, 1)), _levels(table)

        def walk(start: int, stop: int) -> Floats:
            rows, groups = (
                np.arange(stop - start),
                isolation.as_keys(table.values, start, stop, self.typical, levels),
            )
            keys = groups.swapaxes(0, 1).reshape(table.width, -1)[:, : len(rows)].ravel()
            nodes, worth = np.ones((len(trees), len(rows)), np.int64), np.zeros(len(keys))
            while nodes[0, 0] < self.columns.shape[1]:
                cells = self.columns[trees, nodes] * len(rows) + rows
                children = 2 * nodes + (keys[cells] & self.masks[trees, nodes] > thresholds[trees, nodes])
                gains = np.maximum(logs[trees, nodes] - logs[trees, children] - 1, 0)
                worth += np.bincount(cells.ravel(), gains.ravel() / len(trees), len(keys))
                nodes = children
            chances = isolation.outside(table.values, start, stop, self.spans, levels)
            return worth.reshape(table.width, -1) + chances * logs[0, 1]

        return np.hstack(over_ranges(walk, len(table), 50_000 // len(trees) + 1))

    def _threshold_keys(self) -> Hashes:
        return np.where(self.masks == ALL, isolation.number_keys(self.thresholds), np.uint64(0))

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
        return self.judged(table, self.trees.path_lengths(table))

    def judged(self, table: Table, lengths: Floats) -> Judgement:
        def explain(rows: Ints) -> pl.DataFrame:
            part, splits = table.take(rows), phrases.fixed(lengths[rows], 1)
            remarks = (
                "; " + splits + f" random splits isolate the row, against {self.mean_length:.1f} on average"
            )
            return self.usual.findings(part, rows, self.trees.blame(part), "isolation", remarks)

        return Judgement(self.trees.scores(lengths), self.cut, explain)


def _cut(scores: Floats, rows: int) -> Cut:
    """Scores are means over trees and are bounded, so their tail is no longer than a normal one.

    The cut is where such a tail would leave half a row. It stays within the scores that can mean an outlier.
    """
    z = NormalDist().inv_cdf
    low, high = np.quantile(scores, [0.9, 0.98])
    deviation = max((high - low) / (z(0.98) - z(0.9)), 0.02)
    level = high + deviation * (z(1 - 0.5 / max(rows, 200)) - z(0.98))
    return Cut(float(np.clip(level, 0.55, 0.8)), 0.03)


def _mean_depth(sizes: Ints) -> Floats:
    """c(n): the mean depth at which a random tree isolates one of n rows."""
    many = np.maximum(sizes, 2)
    return np.where(sizes > 2, 2 * (np.log(many - 1) + np.euler_gamma - (many - 1) / many), sizes == 2)


def _levels(table: Table) -> Ints:
    return np.array([len(column.counts) for column in table.columns])

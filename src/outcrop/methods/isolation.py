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
from outcrop.kernels.splits import INNER, MOST_RANKS, Splits
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Detector, Method, Task, setting
from outcrop.methods.usual import Usual, quantiles
from outcrop.table.encoded import Table

_MOST_NODES = 40_000_000
_UNIT = 512  # path lengths are summed as 16-bit multiples of one over this


class IsolationForest(Method):
    """For large tables with rare kinds of row. Finds rows that a few random splits set apart.

    A score near 1 is odd, and one of 0.5 or less is ordinary. It is poor at one wrong cell among many.
    """

    trees: int = setting(100, "More trees give steadier scores.", least=1, most=10_000)
    sample: int = setting(256, "How many rows each tree is grown on.", least=2, most=MOST_RANKS)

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

    columns: Ints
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
        columns, thresholds, masks = np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, np.uint64)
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
        batches, levels, out = self._batches(table.width), _levels(table), np.empty(len(table))
        stumps = np.count_nonzero(self.sizes[:, 2] == 0) * _mean_depth(self.sizes[0, 1])

        def walk(start: int, stop: int) -> None:
            cells = isolation.as_cells(table.values, start, stop, self.typical, levels)
            totals = sum((batch.totals(cells) for batch in batches), np.zeros(stop - start))
            lengths = (totals / _UNIT + stumps) / len(self.sizes)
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
        logs, levels, leaves = np.log2(np.maximum(self.sizes, 1)), _levels(table), self.columns.shape[1]

        def walk(start: int, stop: int) -> Floats:
            cells, count = (
                isolation.as_cells(table.values, start, stop, self.typical, levels).ravel(),
                stop - start,
            )
            trees, rows = np.divmod(np.arange(len(self.sizes) * count), count)
            nodes, worth = np.ones_like(rows), np.zeros(len(cells))
            while len(nodes) and nodes[0] < leaves:
                is_split = self.sizes[trees, 2 * nodes] > 0
                trees, rows, nodes = trees[is_split], rows[is_split], nodes[is_split]
                places, masks = self.columns[trees, nodes] * count + rows, self.masks[trees, nodes]
                is_right = cells[places] > self.thresholds[trees, nodes]
                is_right[masks > 0] = masks[masks > 0] >> cells[places[masks > 0]].astype(np.uint64) & 1
                gains = logs[trees, nodes] - logs[trees, nodes := 2 * nodes + is_right] - 1
                worth += np.bincount(places, np.maximum(gains, 0) / len(self.sizes), len(cells))
            chances = isolation.outside(table.values, start, stop, self.spans, levels)
            return worth.reshape(table.width, -1) + chances * logs[0, 1]

        return np.hstack(over_ranges(walk, len(table), 50_000 // len(self.sizes) + 1))

    def _batches(self, width: int) -> list[Splits]:
        """Runs of trees that have few enough splits to be ranked."""
        nodes = np.arange(1, self.columns.shape[1])
        depths = np.log2(nodes).astype(np.int64)
        upward = nodes[np.lexsort((-depths, (nodes + 1) << (depths[-1] - depths)))]
        is_split = np.pad(self.sizes[:, ::2] > 0, ((0, 0), (0, len(nodes) + 1)))
        step = MOST_RANKS // max(int(is_split.sum(axis=1).max()), 1)

        def batch(first: int) -> Splits:
            trees, places = np.nonzero(is_split[first : first + step, upward])
            at = trees + first, upward[places]
            children = at[0][:, None], 2 * at[1][:, None] + np.arange(2)
            # A leaf is worth its depth, and the depth that its rows would still have had to go.
            lengths = depths[at[1] - 1, None] + 1 + _mean_depth(self.sizes[children])
            sides = np.where(is_split[children], INNER, np.rint(lengths * _UNIT)).astype(np.int16)
            return Splits.of(self.columns[at], self.thresholds[at], self.masks[at], sides, at[1] == 1, width)

        return [batch(first) for first in range(0, len(self.sizes), step)]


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

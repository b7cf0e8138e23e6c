"""The isolation forest (Liu, Ting and Zhou, 2008)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.errors import InputError
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.kernels import isolation
from outcrop.kernels.isolation import Nodes
from outcrop.kernels.splits import Splits
from outcrop.kernels.threads import each, over_ranges
from outcrop.methods.base import Detector, Task, setting
from outcrop.methods.batching import Scanned, _Batching
from outcrop.methods.usual import Usual, quantiles
from outcrop.table.batch import Batch
from outcrop.table.encoded import Table

_MOST_NODES = 40_000_000
_UNIT = 512  # path lengths are summed as whole multiples of one over this
_RUN = 8_192  # splits whose tests of a block stay near the processor
_FEW = 500  # rows that are walked sooner than the splits are ranked


class IsolationForest(_Batching):
    """For large tables with rare kinds of row. Finds rows that a few random splits set apart.

    A score near 1 is odd, and one of 0.5 or less is ordinary. It is poor at one wrong cell among many.
    """

    trees: int = setting(100, "More trees give steadier scores.", least=1, most=10_000)
    sample: int = setting(256, "How many rows each tree is grown on.", least=2, most=2**15 - 1)

    def fit(self, table: Table, task: Task) -> "Forest":
        return self._fit(table, task)[0]

    def scan(self, table: Table, task: Task) -> Judgement:
        forest, lengths = self._fit(table, task)
        return forest.judged(table, lengths)

    def _fit(self, table: Table, task: Task) -> tuple["Forest", Floats]:
        usual = Usual.fit(table)
        trees = Trees.grow(table, usual.typical, self.trees, min(self.sample, len(table)), task.seed)
        lengths = trees.path_lengths(table)
        (cut,) = _cuts(
            _scores(lengths[None, :: len(table) // 20_000 + 1], trees.sample), task.population(len(table))
        )
        return Forest(trees, usual, cut, float(lengths.mean())), lengths

    def takes_batches(self, size: int, are_weighed: bool) -> bool:
        return size <= self.sample

    def scan_batch(self, batch: Batch, task: Task) -> Iterator[Scanned]:
        """The trees of so many groups would fill the memory. Those that must explain are grown again."""
        usual, size, lines = Usual.fit(batch), batch.size, batch.levels.cells.swapaxes(0, 1).copy()
        typical, levels = usual.typical.T.copy(), (batch.levels.counts > 0).sum(axis=2).T.copy()
        samples, seeds = _draw(size, self.trees, size, task.seed)

        def walked(group: int, blames: bool) -> tuple[Floats, Floats]:
            cells = isolation.as_cells(lines[group], 0, size, typical[group], levels[group])
            isolation.grow(
                lines[group],
                typical[group],
                levels[group],
                samples,
                seeds,
                nodes := _unsplit(self.trees, size),
            )
            return _walk(cells, nodes, blames)

        def explain(rows: Ints) -> pl.DataFrame:
            groups, places = np.unique(rows // size, return_inverse=True)
            worth = np.hstack(each(lambda group: walked(group, True)[1], groups.tolist()))
            remarks = _remarks(lengths.ravel()[rows], lengths.mean(axis=1)[rows // size])
            return usual.findings(batch, rows, worth[:, places * size + rows % size], "isolation", remarks)

        lengths = np.array([walked(group, False)[0] for group in range(len(lines))])
        cuts = _cuts(scores := _scores(lengths, size), task.population(size))
        yield Scanned(np.arange(len(lines)), Judgement(scores.ravel(), cuts[0], explain), cuts)


@stored("isolation_trees")
@dataclass(frozen=True)
class Trees:
    """The first four arrays are those of `Nodes`."""

    columns: Ints
    thresholds: Floats
    masks: Hashes
    sizes: Ints
    typical: Floats
    spans: Floats
    """The low and high ends of each column in a typical sample."""

    @classmethod
    def grow(cls, table: Table, typical: Floats, count: int, sample: int, seed: int) -> "Trees":
        nodes, levels = _unsplit(count, sample), _levels(table)
        samples, seeds = _draw(len(table), count, sample, seed)

        def grow(start: int, stop: int) -> None:
            some = Nodes._make(part[start:stop] for part in nodes)
            isolation.grow(table.values, typical, levels, samples[start:stop], seeds[start:stop], some)

        over_ranges(grow, count, 12_800 // sample + 1, "Growing trees")
        edge = 1 / sample if sample < len(table) else 0
        return cls(*nodes, typical, quantiles(table, [edge, 1 - edge]))

    @property
    def nodes(self) -> Nodes:
        return Nodes(self.columns, self.thresholds, self.masks, self.sizes)

    @property
    def sample(self) -> int:
        return int(self.sizes[0, 1])

    def path_lengths(self, table: Table) -> Floats:
        """Each row's mean number of splits.

        No split lies beyond a tree's sample, so on its own a tree takes 1,000 for no odder than 10. A row out
        there is given, at each step, the chance of being split off that it would have had in the sample.
        """
        levels, out = _levels(table), np.empty(len(table))
        batches = self._batches(table.width) if len(table) > _FEW else None
        stumps = np.count_nonzero(self.sizes[:, 2] == 0) * _rounded_depths(self.sample)[-1]

        def walk(start: int, stop: int) -> None:
            cells = isolation.as_cells(table.values, start, stop, self.typical, levels)
            if batches is None:
                lengths = _walk(cells, self.nodes, blames=False)[0]
            else:
                totals = sum((batch.totals(cells) for batch in batches), np.zeros(stop - start))
                lengths = (totals / _UNIT + stumps) / len(self.sizes)
            chances = isolation.outside(table.values, start, stop, self.spans, levels).mean(axis=0)
            far = np.flatnonzero(chances > 1e-9)
            lengths[far] = (1 - (1 - chances[far]) ** lengths[far]) / chances[far]
            out[start:stop] = lengths

        over_ranges(walk, len(table), 8_192 if table.width < 16 else 2_048, "Walking trees")
        return out

    def blame(self, table: Table) -> Floats:
        """Columns × rows: how many halvings each column's splits were worth, beyond one each."""
        levels = _levels(table)

        def walk(start: int, stop: int) -> Floats:
            cells = isolation.as_cells(table.values, start, stop, self.typical, levels)
            chances = isolation.outside(table.values, start, stop, self.spans, levels)
            return _walk(cells, self.nodes, blames=True)[1] + chances * np.log2(self.sample)

        return np.hstack(over_ranges(walk, len(table), 200_000 // len(self.sizes) + 1))

    def _batches(self, width: int) -> list[Splits]:
        """Runs of the trees that have a split."""
        is_split = self.sizes[:, ::2] > 0
        counts, depths = is_split.sum(axis=1), _rounded_depths(self.sample)
        grown, step = np.flatnonzero(counts), _RUN // max(int(counts.mean()), 1) + 1

        def batch(some: Ints) -> Splits:
            trees, nodes = np.nonzero(is_split[some])
            at, children = (some[trees], nodes), (some[trees, None], 2 * nodes[:, None] + np.arange(2))
            places = np.cumsum(is_split[some], axis=1)[trees, nodes // 2]  # of each node's parent, from 1
            parted = np.where(nodes > 1, 2 * places - 1 + nodes % 2, 0)
            # A leaf is worth its depth, and the depth that its rows would still have had to go.
            lengths = np.frexp(nodes)[1][:, None] + depths[self.sizes[children]]
            is_leaf = ~np.pad(is_split[some], ((0, 0), (0, is_split.shape[1])))[trees[:, None], children[1]]
            values = (lengths * is_leaf * _UNIT).astype(np.int64)
            return Splits.of(
                trees, parted, self.columns[at], self.thresholds[at], self.masks[at], values, width
            )

        return [batch(grown[first : first + step]) for first in range(0, len(grown), step)]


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
            remarks = _remarks(lengths[rows], np.full(len(rows), self.mean_length))
            return self.usual.findings(table, rows, self.trees.blame(table.take(rows)), "isolation", remarks)

        return Judgement(_scores(lengths, self.trees.sample), self.cut, explain)


def _unsplit(count: int, sample: int) -> Nodes:
    shape = count, 1 << (sample - 1).bit_length()
    if count * shape[1] > _MOST_NODES:
        raise InputError(f"{count:,} trees of {sample:,} rows would take gigabytes. Lower trees or sample.")
    sizes = np.zeros((count, 2 * shape[1]), np.int64)
    return Nodes(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, np.uint64), sizes)


def _draw(rows: int, count: int, sample: int, seed: int) -> tuple[Ints, Hashes]:
    """For each tree, its rows and the seed of its splits."""
    rng = np.random.default_rng(seed)
    seeds = rng.integers(2**63, size=count, dtype=np.uint64)
    if sample == rows:
        return np.tile(np.arange(rows), (count, 1)), seeds
    return np.array([rng.choice(rows, sample, replace=False, shuffle=False) for _ in range(count)]), seeds


def _walk(cells: Floats, nodes: Nodes, blames: bool) -> tuple[Floats, Floats]:
    """The means over the trees of what `isolation.walk` adds up."""
    totals, worth = np.zeros(cells.shape[1]), np.zeros(cells.shape if blames else (0, 0))
    sample = int(nodes.sizes[0, 1])
    isolation.walk(cells, nodes, _rounded_depths(sample), _halvings(sample), totals, worth)
    return totals / len(nodes.sizes), worth / len(nodes.sizes)


def _scores(lengths: Floats, sample: int) -> Floats:
    return np.exp2(lengths / -_mean_depth(np.array(sample)))


def _remarks(lengths: Floats, means: Floats) -> pl.Series:
    own, usual = phrases.fixed(lengths, 1), phrases.fixed(means, 1)
    return "; " + own + " random splits isolate the row, against " + usual + " on average"


def _cuts(scores: Floats, rows: int) -> list[Cut]:
    """One for each line of scores. They are bounded means, so their tail is no longer than a normal one.

    The cut is where such a tail would leave half a row. It stays within the scores that can mean an outlier.
    """
    z = NormalDist().inv_cdf
    low, high = np.quantile(scores, [0.9, 0.98], axis=1)
    deviation = np.maximum((high - low) / (z(0.98) - z(0.9)), 0.02)
    levels = high + deviation * (z(1 - 0.5 / max(rows, 200)) - z(0.98))
    return [Cut(level, 0.03) for level in np.clip(levels, 0.55, 0.8).tolist()]


@cache
def _halvings(sample: int) -> Floats:
    return np.log2(np.arange(sample + 1).clip(1))


@cache
def _rounded_depths(sample: int) -> Floats:
    """By the size of a leaf. In whole units, so that any order of adding gives the same sum."""
    return np.rint(_mean_depth(np.arange(sample + 1)) * _UNIT) / _UNIT


def _mean_depth(sizes: Ints) -> Floats:
    """c(n): the mean depth at which a random tree isolates one of n rows."""
    many = np.maximum(sizes, 2)
    return np.where(sizes > 2, 2 * (np.log(many - 1) + np.euler_gamma - (many - 1) / many), sizes == 2)


def _levels(table: Table) -> Ints:
    return np.array([len(column.counts) for column in table.columns])

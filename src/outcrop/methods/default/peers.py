"""A value against how often its peers have it: the rows with the same key, or in the same leaf of a tree."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.files.store import stored
from outcrop.findings.wording import cell_is, percent
from outcrop.kernels import trees
from outcrop.kernels.keys import copies, keys_of, locate
from outcrop.methods.default.groupings import ByColumns, ByTree, Grouping
from outcrop.methods.default.knobs import K
from outcrop.methods.default.view import Check, View

_PRIOR_WEIGHTS = 4.0 ** np.arange(-4, 5)


@stored("tally")
class Tally(NamedTuple):
    keys: Hashes
    counts: Floats

    @classmethod
    def of(cls, keys: Hashes) -> "Tally":
        counts = np.bincount(locate(keys, keys))
        return cls(keys[: len(counts)][counts > 0], counts[counts > 0].astype(float))

    def find(self, keys: Hashes) -> Floats:
        return np.append(self.counts, 0)[locate(self.keys, keys)]


@stored("peers")
@dataclass(frozen=True)
class Peers:
    """The counts of one column's values within the groups of one grouping."""

    grouping: Grouping
    groups: Tally
    pairs: Tally
    modes: Floats
    """Each group's commonest value."""
    prior_weight: float
    """How many rows' worth the column's overall shares count for in a group. Tiny for a strict rule."""

    @classmethod
    def fit(cls, sample: View, column: int, grouping: Grouping, priors: Floats) -> "Peers":
        values = sample.values[column]
        keys, is_placed = grouping.keys(sample)
        rows = np.flatnonzero(is_placed & ~np.isnan(values))
        keys, values, priors = keys[rows], values[rows], priors[rows]
        pairs = keys_of([values], keys)
        groups, agreeing = Tally.of(keys), copies(pairs)
        group = locate(groups.keys, keys)
        most = np.zeros(len(groups.keys), np.int64)
        np.maximum.at(most, group, agreeing * len(rows) + np.arange(len(rows)))
        some = slice(None, None, len(rows) // 4_000 + 1)
        weights = _PRIOR_WEIGHTS[:, None]
        chances = (agreeing[some] - 1 + weights * priors[some]) / (groups.counts[group[some]] - 1 + weights)
        prior_weight = float(_PRIOR_WEIGHTS[np.log(chances).sum(axis=1).argmax()])
        return cls(grouping, groups, Tally.of(pairs), values[most % max(len(rows), 1)], prior_weight)

    def counts(self, view: View, values: Floats) -> tuple[Floats, Floats, Ints]:
        """How many fitted rows are in each row's group, how many of them have its value, and the group."""
        keys, is_placed = self.grouping.keys(view)
        group = np.where(is_placed, locate(self.groups.keys, keys), -1)
        return (
            np.append(self.groups.counts, 0)[group],
            self.pairs.find(keys_of([values], keys)) * is_placed,
            group,
        )

    def lift(self, view: View, values: Floats, priors: Floats) -> Floats:
        """How many times likelier the value is in its group than in the whole column."""
        size, agreeing, _ = self.counts(view, values)
        return (np.maximum(agreeing - view.own, 0) / priors + self.prior_weight) / (
            np.maximum(size - view.own, 0) + self.prior_weight
        )


@stored("check.combination")
@dataclass(frozen=True)
class Combination(Check):
    """A value that is ordinary in its column, but which rows like this one do not have."""

    overall: Tally
    peers: tuple[Peers, ...]
    looseness: float
    """The share of fitted rows whose value is somewhat out of place. Near 0, the relation is a rule."""

    kind, rule = "contextual", "combination"

    @classmethod
    def fit(cls, sample: View, column: int, groupings: list[Grouping]) -> "Combination":
        values = sample.values[column]
        overall = Tally.of(keys_of([values[~np.isnan(values)]]))
        priors = _priors(overall, values, sample)
        draft = cls(
            column, overall, tuple(Peers.fit(sample, column, grouping, priors) for grouping in groupings), 0
        )
        oddness = draft._oddness(sample)
        loose = np.sum((oddness > K.lo) & (oddness < K.hi)) + K.hiw * np.sum(oddness >= K.hi)
        return cls(column, overall, draft.peers, float((loose + 1) / overall.counts.sum()))

    def _oddness(self, view: View) -> Floats:
        values = view.values[self.column]
        priors = _priors(self.overall, values, view)
        lift = sum(peers.lift(view, values, priors) for peers in self.peers) / len(self.peers)
        # A value that the column itself hardly has is another check's business.
        is_known = ~np.isnan(values) & (
            (priors * self.overall.counts.sum() > K.known) | (not view.columns[self.column].is_category)
        )
        return np.where(is_known, -np.log(lift), 0)

    def surprise(self, view: View) -> Floats:
        oddness = np.maximum(self._oddness(view), 0)
        strictness = 1 / (1 + self.looseness / K.strict)
        base = -math.log(max(self.looseness, K.loosemin))
        return np.minimum(oddness / K.lo, 1) * base + np.maximum(oddness - K.lo, 0) * (
            K.k0 + K.k1 * strictness
        )

    def _clearest(self, view: View) -> Iterator[tuple[Peers, Ints]]:
        """The rows for which each grouping makes the strongest case."""
        values = view.values[self.column]
        priors = _priors(self.overall, values, view)
        best = np.argmin([peers.lift(view, values, priors) for peers in self.peers], axis=0)
        best[np.isnan(values)] = 0
        return ((peers, np.flatnonzero(best == i)) for i, peers in enumerate(self.peers))

    def expected(self, view: View) -> Floats:
        expected = np.empty(len(view))
        for peers, rows in self._clearest(view):
            part = view.take(rows)
            expected[rows] = np.append(peers.modes, np.nan)[peers.counts(part, part.values[self.column])[2]]
        return expected

    def reasons(self, view: View) -> list[str]:
        column, modes, reasons = view.columns[self.column], self.expected(view), [""] * len(view)
        for peers, rows in self._clearest(view):
            part = view.take(rows)
            sizes, agreeing, _ = peers.counts(part, part.values[self.column])
            usual = peers.counts(part, modes[rows])[1]
            for i, (row, context) in enumerate(zip(rows, peers.grouping.describe(part), strict=True)):
                size, value = max(sizes[i], 1), part.values[self.column, i]
                reason = f"{cell_is(column, value)}; {context} it is {column.show(modes[row])} in {percent(usual[i] / size)} of rows"
                reasons[row] = (
                    reason
                    if usual[i] >= 0.9 * size
                    else f"{reason}, and {column.show(value)} in {percent(agreeing[i] / size)}"
                )
        return reasons


def _priors(overall: Tally, values: Floats, view: View) -> Floats:
    return np.maximum(overall.find(keys_of([values])) - view.own, 0.5) / overall.counts.sum()


def keyed_checks(sample: View, column: int, candidates: list[int]) -> Iterator[Check]:
    """By the one column, and the pair, whose equal values best tell this column's value."""
    rows = np.flatnonzero(~np.isnan(sample.values[column]))
    target = sample.values[column][rows]
    if not candidates or len(rows) < 20:
        return
    by_chance = (copies(keys_of([target])) - 1) / len(rows)

    def skill(*columns: int) -> float:
        """Of the disagreement between random rows, the share that peers are free of."""
        keys = keys_of(sample.values[j][rows] for j in columns)
        others, agreeing = copies(keys) - 1, copies(keys_of([target], keys)) - 1
        return float(
            np.sum((agreeing - others * by_chance) / (others + K.skill_prior)) / max(np.sum(1 - by_chance), 1)
        )

    is_category = sample.columns[column].is_category
    singles = sorted(((skill(j), j) for j in candidates), reverse=True)
    best, first = singles[0]
    needed = K.cat_skill if is_category else K.num_skill
    for score, j in singles[: K.nsingle]:
        if score > needed:
            yield Combination.fit(sample, column, [ByColumns((j,))])
    if 0.03 < best < 0.98 and len(singles) > 1:
        score, second = max((skill(first, j), j) for _, j in singles[1:])
        if score > max(needed, best + K.pair_gain * (1 - best)):
            yield Combination.fit(sample, column, [ByColumns((first, second))])


def forest_check(sample: View, column: int, predictors: Ints, rng: np.random.Generator) -> Iterator[Check]:
    """By trees that each separate a random half of the levels from the rest."""
    rows = np.flatnonzero(~np.isnan(sample.values[column]))
    if not len(predictors) or len(rows) < 20:
        return
    codes, levels = sample.values[column][rows].astype(np.int64), len(sample.columns[column].counts)
    groupings: list[Grouping] = []
    for turn in range(K.ntrees):
        chosen = (
            predictors if turn == 0 else np.sort(rng.permutation(predictors)[: -(-len(predictors) * 2 // 3)])
        )
        sides = rng.permutation(np.linspace(-1, 1, levels))
        (columns,), (masks,) = trees.empty_trees(1, K.cdepth)
        is_category = np.array([sample.columns[j].is_category for j in chosen])
        trees.grow(
            np.ascontiguousarray(sample.bins[chosen][:, rows].T),
            is_category,
            sides[codes],
            K.cleaf,
            K.cnoise,
            columns,
            masks,
        )
        if masks[0]:
            groupings.append(ByTree(chosen[columns], masks))
        elif turn == 0:
            return
    yield Combination.fit(sample, column, groupings)

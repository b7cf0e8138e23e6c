"""A value against how often its peers have it: the rows with the same key, or in the same leaf of a tree."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.files.store import stored
from outcrop.findings.wording import cell_is, most, percent
from outcrop.kernels.keys import copies, keys_of, locate
from outcrop.methods.default.groupings import ByColumns, ByTree, Grouping
from outcrop.methods.default.view import Check, View

_PRIOR_WEIGHTS = 4.0 ** np.arange(-4, 5)
_FEWEST_ROWS = 20
_OUT_OF_PLACE, _FAR_OUT_OF_PLACE = 1.0, 4.0  # in oddness
_TREES = 3


@stored("tally")
class Tally(NamedTuple):
    keys: Hashes
    counts: Floats
    """With a last 0, which is what a key that was not found picks."""

    @classmethod
    def of(cls, keys: Hashes) -> "Tally":
        counts = np.bincount(locate(keys, keys), minlength=len(keys))
        return cls(keys[counts > 0], np.append(counts[counts > 0], 0.0))

    def find(self, keys: Hashes) -> Floats:
        return self.counts[locate(self.keys, keys)]


@stored("peers")
@dataclass(frozen=True)
class Peers:
    """The counts of one column's values within the groups of one grouping."""

    grouping: Grouping
    groups: Tally
    pairs: Tally
    modes: Floats
    """Each group's commonest value, and a last NaN."""
    mode_counts: Floats
    prior_weight: float
    """How many rows' worth the column's overall shares count for in a group. Tiny for a strict rule."""

    @classmethod
    def fit(cls, sample: View, column: int, grouping: Grouping, priors: Floats) -> "Peers":
        keys, is_placed = grouping.keys(sample)
        rows = np.flatnonzero(is_placed & ~np.isnan(sample.values[column]))
        keys, values, priors = keys[rows], sample.values[column][rows], priors[rows]
        pair_keys = keys_of([values], keys)
        groups, pairs = Tally.of(keys), Tally.of(pair_keys)
        group, agreeing = locate(groups.keys, keys), pairs.find(pair_keys)

        mode_counts, modes = np.zeros(len(groups.counts)), np.full(len(groups.counts), np.nan)
        np.maximum.at(mode_counts, group, agreeing)
        is_mode = agreeing == mode_counts[group]
        modes[group[is_mode]] = values[is_mode]

        # The prior weight under which each row is best predicted from the others.
        some, weights = slice(None, None, len(rows) // 4_000 + 1), _PRIOR_WEIGHTS[:, None]
        chances = (agreeing[some] - 1 + weights * priors[some]) / (groups.counts[group[some]] - 1 + weights)
        prior_weight = float(_PRIOR_WEIGHTS[np.log(chances).sum(axis=1).argmax()])
        return cls(grouping, groups, pairs, modes, mode_counts, prior_weight)

    def look_up(self, view: View, column: int) -> tuple[Ints, Floats]:
        """Each row's group or -1, and how many fitted rows of that group have its value."""
        keys, is_placed = self.grouping.keys(view)
        group = np.where(is_placed, locate(self.groups.keys, keys), -1)
        return group, self.pairs.find(keys_of([view.values[column]], keys)) * is_placed

    def lift(self, view: View, column: int, priors: Floats) -> Floats:
        """How many times likelier the value is in its group than in the whole column."""
        group, agreeing = self.look_up(view, column)
        others = np.maximum(self.groups.counts[group] - view.own, 0)
        lift = (np.maximum(agreeing - view.own, 0) / priors + self.prior_weight) / (
            others + self.prior_weight
        )
        # No value is out of place that is about as common there as any.
        return np.where(agreeing * 2 > self.mode_counts[group], np.maximum(lift, 1), lift)


@stored("check.combination")
@dataclass(frozen=True)
class Combination(Check):
    """A value that is ordinary in its column, but which rows like this one do not have."""

    overall: Tally
    peers: tuple[Peers, ...]
    looseness: float = 0.0
    """The share of fitted rows whose value is somewhat out of place. Near 0, the relation is a rule."""

    kind, rule = "contextual", "combination"

    @classmethod
    def fit(cls, sample: View, column: int, groupings: list[Grouping]) -> "Combination":
        values = sample.values[column]
        draft = cls(column, Tally.of(keys_of([values[~np.isnan(values)]])), ())
        priors = draft._priors(sample)
        draft = replace(draft, peers=tuple(Peers.fit(sample, column, each, priors) for each in groupings))
        oddness = draft._oddness(sample)
        # Rows that are far out of place may be the mistakes themselves, so they count for less.
        loose = np.sum(oddness > _OUT_OF_PLACE) - 0.7 * np.sum(oddness >= _FAR_OUT_OF_PLACE)
        return replace(draft, looseness=float((loose + 1) / draft.overall.counts.sum()))

    @property
    def predictors(self) -> list[int]:
        trees = [peers.grouping for peers in self.peers if isinstance(peers.grouping, ByTree)]
        return sorted({column for tree in trees for column in tree.columns[tree.masks != 0].tolist()})

    def surprise(self, view: View) -> Floats:
        """How rare it is to be out of place at all, plus the oddness beyond: more under a strict rule."""
        oddness = self._oddness(view)
        rarity, strictness = -math.log(max(self.looseness, 0.001)), 1 / (1 + self.looseness / 0.005)
        beyond = np.maximum(oddness - _OUT_OF_PLACE, 0)
        return rarity * (oddness - beyond) / _OUT_OF_PLACE + beyond * (1 + 0.8 * strictness)

    def expected(self, view: View) -> Floats:
        expected = np.empty(len(view))
        for peers, rows in self._clearest(view):
            expected[rows] = peers.modes[peers.look_up(view.take(rows), self.column)[0]]
        return expected

    def reasons(self, view: View) -> list[str]:
        column, reasons = view.columns[self.column], [""] * len(view)
        for peers, rows in self._clearest(view):
            part = view.take(rows)
            lines = zip(rows, peers.grouping.describe(part), *peers.look_up(part, self.column), strict=True)
            for row, context, group, agreeing in lines:
                value, size = view.values[self.column, row], max(peers.groups.counts[group], 1)
                mode, share = column.show(peers.modes[group]), peers.mode_counts[group] / size
                reasons[row] = f"{cell_is(column, value)}; {context} it is {mode} in {most(share)} of rows"
                if share < 0.9:
                    # The row itself has the value, even if no fitted row does.
                    rare = percent(agreeing / size) if agreeing else f"none of {size:,.0f} checked"
                    reasons[row] += f", and {column.show(value)} in {rare}"
        return reasons

    def _priors(self, view: View) -> Floats:
        others = self.overall.find(keys_of([view.values[self.column]])) - view.own
        return np.maximum(others, 0.5) / self.overall.counts.sum()

    def _oddness(self, view: View) -> Floats:
        """Minus the log of the mean lift, where that is positive."""
        priors = self._priors(view)
        lift = np.mean([peers.lift(view, self.column, priors) for peers in self.peers], axis=0)
        is_judged = ~np.isnan(view.values[self.column]) & (lift < 1)
        if view.columns[self.column].is_category:  # a level that hardly occurs is another check's business
            is_judged &= priors * self.overall.counts.sum() > 4
        return -np.log(lift, where=is_judged, out=np.zeros(len(view)))

    def _clearest(self, view: View) -> Iterator[tuple[Peers, Ints]]:
        """The rows for which each grouping makes the strongest case."""
        priors = self._priors(view)
        best = np.argmin([peers.lift(view, self.column, priors) for peers in self.peers], axis=0)
        best[np.isnan(view.values[self.column])] = 0
        return ((peers, np.flatnonzero(best == i)) for i, peers in enumerate(self.peers) if i in best)


def best_keys(sample: View, column: int, candidates: list[int]) -> list[tuple[float, Grouping]]:
    """The column, and the pair, whose equal values tell this column's value. Each with its skill."""
    rows = np.flatnonzero(~np.isnan(sample.values[column]))
    if not candidates or len(rows) < _FEWEST_ROWS:
        return []
    target = sample.values[column][rows]
    by_chance = (copies(keys_of([target])) - 1) / len(rows)

    def skill(*columns: int) -> float:
        """Of the disagreement between random rows, the share that peers are free of."""
        keys = keys_of(sample.values[j][rows] for j in columns)
        others, agreeing = copies(keys) - 1, copies(keys_of([target], keys)) - 1
        gains = (agreeing - others * by_chance) / (others + 0.3)
        return float(gains.sum() / max(len(rows) - by_chance.sum(), 1))

    # A number has better checks, unless a key all but fixes it.
    needed = 0.1 if sample.is_category[column] else 0.7
    best, first = max((skill(j), j) for j in candidates)
    found: list[tuple[float, Grouping]] = [(best, ByColumns((first,)))] if best > needed else []
    if 0.03 < best < 0.98 and len(candidates) > 1:
        score, second = max((skill(first, j), j) for j in candidates if j != first)
        if score > max(needed, best + 0.3 * (1 - best)):
            found.append((score, ByColumns((first, second))))
    return found


def grow_forest(sample: View, column: int, predictors: Ints, rng: np.random.Generator) -> list[Grouping]:
    """Trees that each separate the levels along another random order of them."""
    rows = np.flatnonzero(~np.isnan(sample.values[column]))
    if len(rows) < _FEWEST_ROWS:
        return []
    codes, levels = sample.values[column][rows].astype(np.int64), len(sample.columns[column].counts)
    forest: list[Grouping] = []
    for turn in range(_TREES):
        chosen = np.sort(rng.permutation(predictors)[: -(-len(predictors) * 2 // 3)]) if turn else predictors
        target = rng.permutation(np.linspace(-1, 1, levels))[codes]
        tree = ByTree.grow(sample, chosen, target, rows, depth=8, smallest=8, noise=0.1)
        if tree.masks[0]:
            forest.append(tree)
        elif not turn:
            break
    return forest

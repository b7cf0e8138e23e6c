"""Finding the sets of columns whose cubes are sparsest.

One pass over the rows counts all the cubes of a set, so both searches choose only columns, and not ranges.
"""

import math
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import chain, combinations

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.keys import keys_of

Weigh = Callable[[Ints], Floats]
"""Lines of columns to what `kernels.subspaces.sparsest` gives."""

_POPULATION = 60
_MUTANTS = 8
_SWEPT = 4
_OFFERS = 500_000  # sets that are judged by their pairs alone
_PATIENCE = 50  # generations in a row with nothing new to weigh


def exhaustive(weigh: Weigh, width: int, dimensions: int) -> tuple[Ints, Floats]:
    every = chain.from_iterable(combinations(range(width), dimensions))
    subspaces = np.fromiter(every, np.int64).reshape(-1, dimensions)
    return subspaces, weigh(subspaces)


def of_sparse_pairs(weigh: Weigh, width: int, dimensions: int, count: int) -> Ints:
    """About `count` sets whose pairs are sparsest in sum. Even in noise, the sparsest sets are among such."""
    if dimensions < 3 or math.comb(width, 2) > count:
        return np.zeros((0, dimensions), np.int64)
    sets, sparsities = exhaustive(weigh, width, 2)
    of_pair, sums = np.full((width, width), np.inf), sparsities[:, 0]
    of_pair[sets[:, 0], sets[:, 1]] = of_pair[sets[:, 1], sets[:, 0]] = sums
    for size in range(3, dimensions + 1):
        best = np.argsort(sums, kind="stable")[: _OFFERS // width]
        offers = (sums[best, None] + sum(of_pair[column] for column in sets[best].T)).ravel()
        # A set is offered once for each of its columns.
        taken = np.argsort(offers, kind="stable")[: min(size * count, np.isfinite(offers).sum())]
        grown = np.sort(np.column_stack([sets[best[taken // width]], taken % width]))
        firsts = np.sort(np.unique(keys_of(grown.T.astype(float, "C")), return_index=True)[1])[:count]
        sets, sums = grown[firsts], offers[taken[firsts]]
    return sets


def genetic(
    weigh: Weigh, width: int, dimensions: int, budget: int, seed: int, founders: Ints
) -> tuple[Ints, Floats]:
    """Breed sets of columns until about `budget` have been weighed, the `founders` first. Gives them all."""
    rng, known = np.random.default_rng(seed), dict[tuple[int, ...], Floats]()

    unswept: list[tuple[float, tuple[int, ...]]] = []

    def fittest(broods: Ints) -> tuple[Ints, Floats]:
        """The best of each brood that has distinct columns, and its sparsity."""
        broods = np.sort(broods, axis=2)
        is_whole = (np.diff(broods, axis=2) > 0).all(axis=2)
        members = list(map(tuple, broods[is_whole].tolist()))
        if new := [member for member in dict.fromkeys(members) if member not in known]:
            known.update(zip(new, weigh(np.array(new)), strict=True))
            for member in new:
                heappush(unswept, (float(known[member][0]), member))
        fitness = np.full(is_whole.shape, np.inf)
        fitness[is_whole] = [known[member][0] for member in members]
        best = np.arange(len(broods)), fitness.argmin(axis=1)
        return broods[best], fitness[best]

    def joined(members: Ints) -> Ints:
        """A brood for each member, and broods of strangers to make up the population."""
        chances = rng.random((_POPULATION - len(members), _MUTANTS, width))
        strangers = np.argpartition(chances, dimensions - 1)[:, :, :dimensions]
        return np.concatenate([np.repeat(members[:, None], _MUTANTS, axis=1), strangers])

    best = founders[np.argsort(fittest(founders[:, None])[1], kind="stable")[: _POPULATION // 2]]
    population, fitness = fittest(joined(best))
    odds, idle = np.arange(_POPULATION, 0, -1) / math.comb(_POPULATION + 1, 2), 0
    while len(known) < min(budget, math.comb(width, dimensions)) and idle < _PATIENCE:
        before = len(known)
        mothers, fathers = population[
            rng.choice(np.argsort(fitness, kind="stable"), (2, _POPULATION), p=odds)
        ]
        # Crossover: place by place, keep the mother's column or take the father's that does best there.
        children = mothers
        for column in mothers.T:
            offers = np.column_stack([column, fathers])
            children, _ = fittest(
                np.where((children == column[:, None])[:, None], offers[:, :, None], children[:, None])
            )
        # Mutation: the best of a few changes of one column. The first is no change, so one is always whole.
        mutants = np.repeat(children[:, None], _MUTANTS, axis=1)
        places = rng.integers(dimensions, size=(_POPULATION, _MUTANTS - 1, 1))
        np.put_along_axis(mutants[:, 1:], places, rng.integers(width, size=places.shape), axis=2)
        # Strangers take the places of twins, which keeps the population varied.
        population, fitness = fittest(joined(np.unique(fittest(mutants)[0], axis=0)))
        # Sparse sets share columns, so the best that have not yet had it try every change of one column.
        for _, member in [heappop(unswept) for _ in range(min(_SWEPT, len(unswept)))]:
            changed = np.where(np.eye(dimensions, dtype=bool), np.arange(width)[:, None, None], member)
            fittest(changed)
        idle = idle + 1 if len(known) == before else 0
    subspaces = sorted(known)
    return np.array(subspaces), np.array([known[each] for each in subspaces])

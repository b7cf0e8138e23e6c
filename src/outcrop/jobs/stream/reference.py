"""What recent rows were like, and how surprising a new row is beside them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.files.store import stored
from outcrop.findings.tails import Tail
from outcrop.jobs.stream.placement import Placement, sorted_columns
from outcrop.kernels import strangeness

_DRAWS, _DRAW_SIZE = 24, 8  # small draws keep a cluster of outliers from vouching for itself
_LIGHTNESS = 10.0  # places are already squashed, so their tails are nearly exponential
_SAMPLE = 1_000
_COMMON = 0.05
_NO_ROWS = np.zeros(0, np.int64)


class Surprises(NamedTuple):
    """A row is remote, has an extreme cell, or has a new one. Its score is the greatest of the three."""

    scores: Floats
    of_extreme: Floats
    extreme_columns: Ints
    of_new: Floats
    new_columns: Ints


@stored("stream.novelty")
class Novelty(NamedTuple):
    """The levels of each category and the value of each constant, as `strangeness.novelty` takes them."""

    known: Floats
    is_common: Bools
    """Other levels are left out of distances: one that keeps coming is not odd for being rare."""
    starts: Ints
    if_new: Floats
    if_blank: Floats

    @classmethod
    def fit(cls, values: Floats, ordered: Floats, is_category: Bools) -> Self:
        """A level is as likely to be new as a past row was to be alone with its level (Good-Turing)."""
        known, is_common = [np.zeros(0)] * len(ordered), [np.zeros(0, bool)] * len(ordered)
        singles = np.zeros(len(ordered))
        for j in np.flatnonzero(ordered[:, 0] == ordered[:, -1]):
            if (values[:, j] == values[0, j]).all():
                known[j], is_common[j] = values[:1, j], np.ones(1, bool)
        for j in np.flatnonzero(is_category):
            known[j], counts = np.unique(values[:, j], return_counts=True)
            ordinary = np.searchsorted(ordered[j], known[j], "right") - np.searchsorted(ordered[j], known[j])
            is_common[j], singles[j] = ordinary >= _COMMON * ordered.shape[1], np.count_nonzero(counts == 1)
        if_new = np.log(len(values) / (singles + 0.01))
        if_blank = if_new * ~np.isnan(values.sum(axis=0))
        starts = np.cumsum([0, *map(len, known)])
        return cls(np.concatenate(known), np.concatenate(is_common), starts, if_new, if_blank)


@stored("stream.reference")
@dataclass(frozen=True)
class Reference:
    rows: int
    placement: Placement
    usual: Floats
    """Each column's 5th and 95th percentiles."""
    examples: Floats
    """The rows behind the prototypes."""
    prototypes: Singles
    draws: int
    typical_distance: float
    distance_tail: Tail
    fences: Floats
    stretch_tail: Tail
    novelty: Novelty

    @classmethod
    def fit(
        cls,
        values: Floats,
        is_ordinary: Bools,
        is_category: Bools,
        rng: np.random.Generator,
        *,
        is_wary: bool = False,
    ) -> tuple[Self, Surprises]:
        """Learn from the ordinary rows of a sample, and score the sample. Every row makes its levels known.

        A wary fit vets the first rows: a few percent of outliers cannot bend its tails.
        """
        everything, sampled = values, rng.permutation(len(values))
        if is_ordinary[sampled[:_SAMPLE]].sum() > _DRAW_SIZE:
            sampled = sampled[:_SAMPLE]
        values, is_ordinary = values[sampled], is_ordinary[sampled]
        ordered = sorted_columns(values if is_ordinary.all() else values[is_ordinary])
        placement = Placement.for_scores(ordered, is_category)
        novelty = Novelty.fit(everything, ordered, is_category)
        # Few rows say little of a tail, so it is anchored farther in and taken to be heavier.
        count = ordered.shape[1]
        share = 0.08 if is_wary else min(max(0.015, 8 / count), 0.08)
        lightness = _LIGHTNESS * (1 if is_wary else min(max(count / 350, 0.2), 1))
        shares = np.array([0, share, 5 * share, 0.05])
        lows, highs = _quantiles(ordered, shares), _quantiles(ordered, 1 - shares)
        fences, steps = _fences(lows[:3], highs[:3], ordered, placement)

        chosen = np.resize(np.flatnonzero(is_ordinary), (_DRAWS, _DRAW_SIZE)).T.ravel()
        places = placement.place(values)
        prototypes = np.ascontiguousarray(places[chosen].T)
        prototypes[np.isnan(prototypes)] = 0
        new = strangeness.novelty(values, places, *novelty)
        distances = strangeness.remoteness(places, prototypes, placement.caps, _DRAWS, chosen)
        stretches = strangeness.stretch(places, fences)
        typical = float(np.median(distances[is_ordinary]))
        floor = max(0.2 * typical + 0.15, float(steps.max()))
        reference = cls(
            len(everything),
            placement,
            np.array([lows[3], highs[3]]),
            values[chosen],
            prototypes,
            _DRAWS,
            typical,
            Tail.fit(distances[is_ordinary] - typical, floor=floor, share=share, lightness=lightness),
            fences,
            Tail.fit(stretches[0][is_ordinary], floor=1.0, share=share, lightness=lightness),
            novelty,
        )
        return reference, reference._surprises(distances, *stretches, *new)

    def judge(self, values: Floats) -> Surprises:
        places = self.placement.place(values)
        new = strangeness.novelty(values, places, *self.novelty)
        distances = strangeness.remoteness(places, self.prototypes, self.placement.caps, self.draws, _NO_ROWS)
        return self._surprises(distances, *strangeness.stretch(places, self.fences), *new)

    def _surprises(
        self, distances: Floats, stretches: Floats, stretched: Ints, new: Floats, newest: Ints
    ) -> Surprises:
        excess = distances - self.typical_distance
        # Below 0 for rows that are closer in than most, so that those keep their order too.
        remote = self.distance_tail.surprise(excess) + np.minimum(excess, 0) / self.distance_tail.anchor
        extreme = self.stretch_tail.surprise(stretches)
        # Every row has a farthest cell, so a cell counts only once it is rare.
        cell = np.maximum(extreme, new)
        scores = np.maximum(remote, np.minimum(cell, 3 * (cell - 5)))
        return Surprises(scores, extreme, stretched, new, newest)


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    """A line for each share."""
    filled = np.full(len(ordered), ordered.shape[1])
    for j in np.flatnonzero(np.isnan(ordered[:, -1])):
        filled[j] = max(int(np.searchsorted(ordered[j], np.nan)), 1)
    return ordered[np.arange(len(ordered)), np.rint(np.outer(shares, filled - 1)).astype(np.int64)]


def _fences(lows: Floats, highs: Floats, ordered: Floats, placement: Placement) -> tuple[Floats, Floats]:
    """From each side's end, far quantile and near quantile. Also the step that is no surprise in each column.

    A fence stands at the near quantile, and its width is the way on to the far one. Among ties that can be
    nothing, and the next value would be endlessly far.
    """
    gaps = np.diff(ordered[:, :: ordered.shape[1] // 100 + 1])
    grain = np.min(gaps, axis=1, where=gaps > 0, initial=np.inf)
    places = placement.place(np.vstack([lows, highs, placement.centres + np.where(grain < np.inf, grain, 0)]))
    lowest, far_low, low, highest, far_high, high, steps = places.astype(np.float64)
    is_tied = (far_low == low) & (far_high == high)
    steps = np.where(is_tied, np.maximum(far_low - lowest, highest - far_high) / 2, steps)
    steps[placement.is_category] = 0
    least = np.maximum(np.nan_to_num(steps), 0.4 * placement.gains)
    fences = np.array([low, np.maximum(low - far_low, least), high, np.maximum(far_high - high, least)])
    fences[:, placement.is_category] = np.nan
    return fences, np.nan_to_num(steps)

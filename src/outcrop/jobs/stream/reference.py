"""What recent rows were like, and how surprising a new row is beside them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.files.store import stored
from outcrop.findings.tails import Tail
from outcrop.jobs.stream.placement import Placement, sorted_columns
from outcrop.kernels import placing, strangeness

_DRAWS, _DRAW_SIZE = 24, 8  # small draws keep a cluster of outliers from vouching for itself
_LIGHTNESS = 10.0  # places are already squashed, so their tails are nearly exponential
_SAMPLE = 1_000
_COMMON = 0.05
_DEALT = np.arange(_DRAWS * _DRAW_SIZE).reshape(_DRAWS, _DRAW_SIZE).T.ravel()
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
        values, is_ordinary = values.take(sampled, axis=0), is_ordinary[sampled]
        ordered = sorted_columns(values if is_ordinary.all() else values.compress(is_ordinary, axis=0))
        placement = Placement.for_scores(ordered, is_category)
        levels = sorted_columns(everything.compress(is_category, axis=1))
        known = strangeness.known_values(everything, levels, ordered, is_category, _COMMON)
        novelty = Novelty._make(each.copy() for each in known)  # without the room to spare
        # Few rows say little of a tail, so it is anchored farther in and taken to be heavier.
        count = ordered.shape[1]
        share = 0.08 if is_wary else min(max(0.015, 8 / count), 0.08)
        lightness = _LIGHTNESS * (1 if is_wary else min(max(count / 350, 0.2), 1))
        marks = placing.landmarks(ordered, placement.centres, share)
        fences, longest_step = placing.fences(placement.place(marks), placement.gains, is_category)

        chosen = is_ordinary.nonzero()[0].take(_DEALT, mode="wrap")
        places = placement.place(values)
        prototypes = places.take(chosen, axis=1)
        prototypes[np.isnan(prototypes)] = 0
        new = strangeness.novelty(values, places, *novelty)
        distances = strangeness.remoteness(places, prototypes, placement.caps, _DRAWS, chosen)
        stretches = strangeness.stretch(places, fences)
        ordinary = np.sort(distances[is_ordinary])
        typical = float(ordinary[count // 2])
        floor = max(0.2 * typical + 0.15, longest_step)
        reference = cls(
            len(everything),
            placement,
            marks[6:8],
            values.take(chosen, axis=0),
            prototypes,
            _DRAWS,
            typical,
            Tail.fit(ordinary - typical, floor=floor, share=share, lightness=lightness),
            fences,
            Tail.fit(stretches[0][is_ordinary], floor=1.0, share=share, lightness=lightness),
            novelty,
        )
        return reference, reference._surprises(distances, *stretches, *new)

    @cached_property
    def caps(self) -> Singles:
        return self.placement.caps

    @cached_property
    def usual_words(self) -> dict[int, str]:
        """By column, `usual` as reasons have worded it. Outliers come in bursts."""
        return {}

    def judge(self, values: Floats) -> Surprises:
        places = self.placement.place(values)
        new = strangeness.novelty(values, places, *self.novelty)
        distances = strangeness.remoteness(places, self.prototypes, self.caps, self.draws, _NO_ROWS)
        return self._surprises(distances, *strangeness.stretch(places, self.fences), *new)

    def _surprises(
        self, distances: Floats, stretches: Floats, stretched: Ints, new: Floats, newest: Ints
    ) -> Surprises:
        tails = self.distance_tail, self.stretch_tail
        scores = strangeness.weigh(distances - self.typical_distance, stretches, new, *tails)
        return Surprises(scores, stretches, stretched, new, newest)

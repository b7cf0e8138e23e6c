"""Scoring each row before it is learnt, and deciding when to learn.

The reference is refitted at rows that the stream alone decides, so batches leave no trace.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.files.store import stored
from outcrop.findings.cuts import Cut
from outcrop.jobs.stream.reference import Reference, Surprises
from outcrop.jobs.stream.settings import FEWEST_ROWS, Settings

CUT = Cut(10.0, 1.5)
_STRANGE, _MARGINAL = 7.0, 15.0  # scores between these are a sign of drift
_SIGN, _PATIENCE = 10, 240  # the unrest that a sign adds, where each row takes 1, and that brings a fit
_NEWS = 10  # an outlier with a new value counts as this many signs, so that it is soon known
_AHEAD = 500  # rows that are judged together; an early fit wastes the rest of them
_LASTING = 0.1  # outliers that make up this share of a full memory are the new normal


@stored("stream.rows")
class Rows(NamedTuple):
    values: Floats
    weights: Floats
    scores: Floats
    """As they were on arrival; 0 for a row of the warm-up that passed, or one that became normal."""


class Stretch(NamedTuple):
    """Consecutive rows that one reference judged."""

    start: int
    surprises: Surprises
    is_outlier: Bools
    reference: Reference


@stored("stream.scorer")
@dataclass
class Scorer:
    until_fit: int
    interval: int
    """The rows between fits. It grows while nothing changes."""
    recent: tuple[Rows, ...] = field(default=(), repr=False)
    reference: Reference | None = None
    cut: float = CUT.level
    unrest: int = 0
    outliers: int = 0
    """Among the recent rows."""
    fits: int = 0

    def update(
        self, values: Floats, weights: Floats, is_category: Bools, settings: Settings
    ) -> Iterator[Stretch]:
        """Score and learn. Rows of the warm-up are in no stretch."""
        start = 0
        while start < len(values):
            stop = min(start + min(self.until_fit, _AHEAD), len(values))
            if self.reference is None:
                scores = np.zeros(stop - start)
            else:
                surprises = self._judge(self.reference, values[start:stop], settings.memory)
                stop, scores = start + len(surprises.scores), surprises.scores
                yield Stretch(start, surprises, scores >= self.cut, self.reference)
            self.recent += (Rows(values[start:stop].copy(), weights[start:stop].copy(), scores),)
            self.until_fit -= stop - start
            if self.until_fit == 0 or self._is_unsettled(settings.memory):
                self._fit(is_category, settings)
            start = stop

    def _judge(self, reference: Reference, values: Floats, memory: int) -> Surprises:
        """Of the rows up to the one that calls for a new fit."""
        surprises = reference.judge(values)
        counted, strange = 0, (surprises.scores >= _STRANGE).nonzero()[0]
        for row, score in zip(strange.tolist(), surprises.scores[strange].tolist(), strict=True):
            is_odd = score >= CUT.level
            signs = (score < _MARGINAL) + _NEWS * bool(is_odd and surprises.of_new[row])
            # Unrest never falls below 0: scattered signs die away.
            self.unrest = max(max(self.unrest - (row - counted), 0) + _SIGN * signs - 1, 0)
            self.outliers, counted = self.outliers + is_odd, row + 1
            if self._is_unsettled(memory):
                return Surprises._make(each[:counted] for each in surprises)
        self.unrest = max(self.unrest - (len(values) - counted), 0)
        return surprises

    def _is_unsettled(self, memory: int) -> bool:
        return self.unrest >= _PATIENCE or self.outliers >= _LASTING * memory

    def _remembered(self, memory: int) -> Rows:
        """The latest rows. Those that cannot be real take no room, so long as enough others are left."""
        parts, held = list[Rows](), 0
        for rows in reversed(self.recent):
            parts.append(rows)
            if (held := held + int(np.count_nonzero(rows.weights))) >= memory:
                break
        values, weights, scores = (np.concatenate(part[::-1]) for part in zip(*parts, strict=True))
        if held < len(weights) and np.count_nonzero(weights[scores < CUT.level]) >= FEWEST_ROWS:
            values, weights, scores = values[weights > 0], weights[weights > 0], scores[weights > 0]
        return Rows(values[-memory:], weights[-memory:], scores[-memory:])

    def _fit(self, is_category: Bools, settings: Settings) -> None:
        """Outliers are kept out of the reference, or a burst of them would hide those that follow."""
        values, weights, scores = self._remembered(settings.memory)
        self.recent = (Rows(values, weights, scores),)
        if self.until_fit == 0 and self.reference is not None:
            self.interval = min(3 * self.interval, settings.memory)
        if np.count_nonzero(scores >= CUT.level) >= _LASTING * settings.memory:
            scores[:], self.interval = 0, round(_LASTING * settings.memory)
        _excuse_creep(scores[-100:])
        rng = np.random.default_rng([settings.seed, self.fits])
        if self.reference is None:
            _vet(values, scores, is_category, rng)
        is_ordinary = scores < CUT.level
        real = slice(None) if (weights == 1).all() else _possible_world(weights, is_ordinary, rng)
        self.reference, own = Reference.fit(values[real], is_ordinary[real], is_category, rng)
        self.cut = settings.cut.level(own.scores, CUT)
        self.outliers = int(np.count_nonzero(scores >= CUT.level))
        self.until_fit, self.unrest, self.fits = self.interval, 0, self.fits + 1


def _vet(values: Floats, scores: Floats, is_category: Bools, rng: np.random.Generator) -> None:
    """Mark the warm-up's outliers in `scores`, unless they are enough to be a group of their own."""
    wary, _ = Reference.fit(values, np.ones(len(values), bool), is_category, rng, is_wary=True)
    is_strange = wary.judge(values).scores >= _STRANGE
    if is_strange.mean() < _LASTING / 2:
        scores[is_strange] = _MARGINAL


def _excuse_creep(scores: Floats) -> None:
    """Where many rows came close to the cut, those just past it are the front of a trend."""
    if np.count_nonzero((scores >= _STRANGE - 2) & (scores < CUT.level)) >= 16:
        scores[scores < _MARGINAL] = 0


def _possible_world(weights: Floats, is_ordinary: Bools, rng: np.random.Generator) -> Bools:
    """Each row is kept in proportion to its probability, and always enough of them to learn from."""
    draws = rng.random(len(weights)) / np.maximum(weights / (weights.max() or 1), 1e-12)
    ordinary = np.sort(draws[is_ordinary])
    return draws <= max(1.0, ordinary[:FEWEST_ROWS][-1])

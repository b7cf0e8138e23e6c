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
_STRANGE = 7.0  # rows that score above this are a sign of drift
_PATIENCE = 32  # so many of them bring the next fit forward
_NEWS = 8  # a row with a new value counts as this many, so that the value is soon known
_LASTING = 0.1  # outliers that make up this share of a full memory are the new normal


@stored("stream.rows")
class Rows(NamedTuple):
    values: Floats
    weights: Floats
    is_odd: Bools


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
    """The rows between fits. It doubles while nothing changes."""
    recent: tuple[Rows, ...] = field(default=(), repr=False)
    reference: Reference | None = None
    cut: float = CUT.level
    unrest: int = 0
    fits: int = 0

    def update(
        self, values: Floats, weights: Floats, is_category: Bools, settings: Settings
    ) -> Iterator[Stretch]:
        """Score and learn. Rows of the warm-up are in no stretch."""
        start = 0
        while start < len(values):
            stop = min(start + self.until_fit, len(values))
            if self.reference is None:
                is_odd = np.zeros(stop - start, bool)
            else:
                surprises = self._judge(self.reference, values[start:stop])
                stop, is_odd = start + len(surprises.scores), surprises.scores >= CUT.level
                yield Stretch(start, surprises, surprises.scores >= self.cut, self.reference)
            self.recent += (Rows(values[start:stop].copy(), weights[start:stop].copy(), is_odd),)
            self.until_fit -= stop - start
            if self.until_fit == 0 or self.unrest >= _PATIENCE:
                self._fit(is_category, settings)
            start = stop

    def _judge(self, reference: Reference, values: Floats) -> Surprises:
        """Of the rows up to the one that calls for a new fit."""
        surprises = reference.judge(values)
        signs = (surprises.scores >= _STRANGE) + (_NEWS - 1) * (surprises.of_new >= CUT.level)
        unrest = self.unrest + np.cumsum(signs)
        count = min(int(np.searchsorted(unrest, _PATIENCE)) + 1, len(values))
        self.unrest = int(unrest[count - 1])
        return Surprises._make(each[:count] for each in surprises)

    def _fit(self, is_category: Bools, settings: Settings) -> None:
        values, weights, is_odd = (
            np.concatenate(part)[-settings.memory :] for part in zip(*self.recent, strict=True)
        )
        # Outliers are kept out of the reference, or a burst of them would hide those that follow.
        if weights[is_odd].sum() >= _LASTING * settings.memory * weights.mean() and is_odd.any():
            is_odd[:] = False
            self.interval = round(_LASTING * settings.memory / 2)
        self.recent = (Rows(values, weights, is_odd),)
        rng = np.random.default_rng([settings.seed, self.fits])
        real = _possible_world(weights, ~is_odd, rng)
        self.reference, own = Reference.fit(values[real], ~is_odd[real], is_category, rng)
        if self.fits == 0:
            is_odd[real] = own.scores >= CUT.level
        self.cut = settings.cut.level(own.scores, CUT)
        if self.until_fit == 0 and self.fits:
            self.interval = min(2 * self.interval, settings.memory)
        self.until_fit, self.unrest, self.fits = self.interval, 0, self.fits + 1


def _possible_world(weights: Floats, is_ordinary: Bools, rng: np.random.Generator) -> Bools:
    """Each row is kept in proportion to its probability, and always enough of them to learn from."""
    draws = rng.random(len(weights)) / np.maximum(weights / (weights.max() or 1), 1e-12)
    ordinary = np.sort(draws[is_ordinary])
    return draws <= max(1.0, ordinary[:FEWEST_ROWS][-1])

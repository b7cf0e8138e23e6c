"""Whole rows: how far each lies from the nearest of a few others, drawn many times over."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.files.store import stored
from outcrop.findings.tails import Tail
from outcrop.kernels.keys import copies, keys_of, locate
from outcrop.kernels.prototypes import mean_nearest
from outcrop.kernels.threads import over_ranges
from outcrop.methods.default.placing import Placing
from outcrop.methods.default.view import View

_DRAWS, _DRAW_SIZE, _POOLED = 48, 12, 4
_CANDIDATES, _LEFT_OUT = 2_000, 0.1
_TRUSTED_DRAWS, _MOST_TRUSTED = 2, 6_000
_LARGEST_GROUP = 0.04  # a larger share of the rows is a kind of row, however far off it lies


@stored("prototypes")
class Prototypes(NamedTuple):
    placing: Placing
    points: Singles
    """A line for each prototype, draw after draw."""
    is_alone: Bools
    """Whether no other fitted row equals it."""
    draws: int
    pooled: int = 1
    """This many draws together make a larger one, which sees finer gaps."""

    @classmethod
    def fit(cls, sample: View, trusted: bool, rng: np.random.Generator) -> "Prototypes":
        """Outliers must not vouch for each other: draws are small, and leave out the remotest rows."""
        placing, count = Placing.fit(sample, trusted), len(sample)
        points = placing.place(sample)
        if trusted:
            draws = min(_TRUSTED_DRAWS, count // 2)
            return cls.among(
                placing, points, _deal(count, draws, min(count, _MOST_TRUSTED) // draws, rng), draws
            )

        candidates = rng.permutation(count)[:_CANDIDATES]
        size = max(min(_DRAW_SIZE, int(count * (1 - _LEFT_OUT)) // 2), 2)
        scouts = cls.among(placing, points, _deal(count, _DRAWS // 2, size, rng), _DRAWS // 2)
        distances = scouts.nearest(points.take(candidates, axis=1), np.ones(len(candidates), bool))
        low, high, furthest = np.quantile(distances, [0.25, 0.75, 1 - _LEFT_OUT], method="higher")
        # The mere edge of a table stays, or leaving it out would make it remote.
        ordinary = candidates[distances <= max(furthest, high + 1.2 * (high - low))]
        chosen = ordinary[_deal(len(ordinary), _DRAWS, size, rng)]
        return cls.among(placing, points, chosen, _DRAWS)._replace(pooled=_POOLED)

    @classmethod
    def among(cls, placing: Placing, points: Singles, chosen: Ints, draws: int) -> "Prototypes":
        is_alone = copies(keys_of(points.astype(float))) == 1
        return cls(placing, np.ascontiguousarray(points.T[chosen]), is_alone[chosen], draws)

    def distances(self, view: View) -> Floats:
        """A blank number says nothing of where its row lies."""
        return self.nearest(
            self.placing.place(view), view.own, np.isnan(view.values) & ~view.is_category[:, None]
        )

    def nearest(self, points: Singles, own: Bools, unknown: Bools | None = None) -> Floats:
        """A row that is `own` does not meet the prototype that it alone could have given."""
        keys = keys_of(self.points.T.astype(float))
        names = np.where(self.is_alone, locate(keys, keys), -2).astype(np.int32)
        selves = np.full(len(own), -1, np.int32)
        selves[own] = locate(keys, keys_of(points[:, own].astype(float)))
        if unknown is not None and unknown.any():
            points = np.where(unknown, np.float32(np.nan), points)
        # Uncapped columns side by side take the kernel's quicker loop.
        order, out = np.argsort(-self.placing.caps, kind="stable"), np.empty(len(own))
        caps, prototypes = self.placing.caps[order], self.points.take(order, axis=1)
        mean_nearest(points[order], selves, caps, prototypes, names, self.draws, self.pooled, out)
        return out


@stored("remoteness")
@dataclass(frozen=True)
class Remoteness:
    prototypes: Prototypes
    typical: float
    tail: Tail
    """Of the distances beyond the typical one."""
    usual: Floats
    """Each column's 5th and 95th percentiles, for the reasons."""

    @classmethod
    def fit(cls, sample: View, trusted: bool, rng: np.random.Generator) -> "tuple[Remoteness, Floats]":
        """With the surprise at each row of the sample."""
        prototypes = Prototypes.fit(sample, trusted, rng)
        parts = over_ranges(
            lambda start, stop: prototypes.distances(sample.take(slice(start, stop))), len(sample), 2_048
        )
        distances = np.concatenate(parts)
        typical = float(np.median(distances))
        # In few dimensions a distance follows the local density, and so has a heavy tail.
        lightness = min(len(sample.columns) / 2, 2 if trusted else 8)
        floor = max(0.1, 1 / len(sample.columns)) * typical + 0.01
        tail = Tail.fit(distances - typical, floor=floor, share=_LARGEST_GROUP, lightness=lightness)
        usual = np.array([_usual_range(values) for values in sample.values])
        return cls(prototypes, typical, tail, usual), tail.surprise(distances - typical)

    def surprise(self, view: View) -> Floats:
        """Below 0 for rows that are closer in than most, so that those keep their order too."""
        excess = self.prototypes.distances(view) - self.typical
        return self.tail.surprise(excess) + np.minimum(excess, 0) / self.tail.anchor


def _deal(count: int, draws: int, size: int, rng: np.random.Generator) -> Ints:
    """Rows for each draw, dealt like cards: none twice in a draw, and all about equally often."""
    per_deck = count // size
    decks = [rng.permutation(count)[: per_deck * size] for _ in range(-(-draws // per_deck))]
    return np.concatenate(decks)[: draws * size]


def _usual_range(values: Floats) -> Floats:
    ordered = np.sort(values[~np.isnan(values)])
    return ordered[[len(ordered) // 20, -1 - len(ordered) // 20]] if len(ordered) else np.zeros(2)

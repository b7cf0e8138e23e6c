"""Statistics of a column within each of many groups at once. A whole table is one group."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels import fences

MAD_TO_DEVIATION = 1.482602218505602
"""Makes the median absolute deviation of normal values their standard deviation."""

_SAMPLE = 20_000
_PIECE = 65_536


@dataclass(frozen=True)
class Runs:
    """A column whose groups lie one after another. Blanks are skipped, and a run of only blanks gives NaN."""

    values: Floats
    starts: Ints
    """Where each run starts, and last where they all end."""

    @cached_property
    def ordered(self) -> Floats:
        """Each run sorted, with its blanks last."""
        if (sizes := np.diff(self.starts)).min() == sizes.max() > 0:
            return np.sort(self.values.reshape(len(sizes), -1)).ravel()
        ordered = self.values.copy()
        for start, stop in pairwise(self.starts.tolist()):
            ordered[start:stop].sort()
        return ordered

    @cached_property
    def counts(self) -> Ints:
        return self.totals(~np.isnan(self.values)).astype(np.int64)

    def totals(self, values: np.ndarray) -> Floats:
        return np.add.reduceat(values, self.starts[:-1], dtype=float)

    def each_row(self, figures: Floats) -> Floats:
        return np.repeat(figures, np.diff(self.starts))

    def moments(self) -> tuple[Floats, Floats]:
        """The means and the standard deviations, which divide by n − 1."""
        means, deviations = np.empty((2, len(self.starts) - 1))
        fences.moments(self.values, self.starts, means, deviations)
        return means, deviations

    def quantiles(self, *shares: float) -> list[Floats]:
        """Interpolated linearly."""
        if len(self.starts) == 2 and len(self.values) > 10 * _SAMPLE:
            found = _select(self.values, np.array(shares))
            if len(found) == len(shares):
                return list(np.array(found)[:, None])
        return [self.at(share * (self.counts - 1)) for share in shares]

    def at(self, ranks: np.ndarray) -> Floats:
        """Each run's value of this rank from 0, which may lie between two."""
        ranks = np.clip(ranks, 0, np.maximum(self.counts - 1, 0))
        low, high = (
            self.ordered[self.starts[:-1] + side(ranks).astype(np.int64)] for side in (np.floor, np.ceil)
        )
        return low + (high - low) * (ranks % 1)

    def distances(self, centres: Floats) -> "Runs":
        return Runs(np.abs(self.values - self.each_row(centres)), self.starts)

    def robust_spread(self, medians: Floats) -> Floats:
        """The median absolute deviation, scaled to match the standard deviation of normal values."""
        spreads = MAD_TO_DEVIATION * self.distances(medians).quantiles(0.5)[0]
        return np.where(spreads == 0, self.tied_spread(medians), spreads) if (spreads == 0).any() else spreads

    def tied_spread(self, medians: Floats) -> Floats:
        """A spread for runs in which most values equal the median, so that the usual measures give 0.

        It is the typical distance of the other values, which are then not all outliers. If they are very
        rare, it is the mean distance of all values, so that they can be.
        """
        distances = self.distances(medians)
        others = self.totals(distances.values > 0)
        typical = distances.at(self.counts - others + (others - 1) // 2)
        mean = self.totals(np.fmax(distances.values, 0)) / np.maximum(self.counts, 1)
        return np.where(others <= np.maximum(self.counts / 100, 1), mean, typical)


def _select(values: Floats, shares: Floats) -> list[float]:
    """Quantiles of very many values, by sorting only those near a sample's. Fewer if the sample misled."""
    sample = np.sort(values[:: len(values) // _SAMPLE | 1])
    size = int(np.count_nonzero(~np.isnan(sample)))
    ranks = shares[:, None] * size + np.array([-2, 2]) * size**0.5
    brackets = sample[np.clip(ranks, 0, max(size - 1, 0)).astype(np.int64)]
    below, filled, buffer = np.zeros(len(shares), np.int64), 0, np.empty(_PIECE)
    near: list[list[Floats]] = [[] for _ in shares]
    for start in range(0, len(values), _PIECE):
        piece = values[start : start + _PIECE]
        filled += len(piece) - int(np.count_nonzero(np.isnan(piece)))
        for i, (low, high) in enumerate(brackets):
            fewer, kept = fences.sift(piece, low, high, buffer)
            below[i] += fewer
            near[i].append(buffer[:kept].copy())
    found = []
    for rank, pieces in zip(shares * (filled - 1) - below, near, strict=True):
        kept_values = np.concatenate(pieces)
        if 0 <= rank < len(kept_values) - 1:
            kept_values.partition(int(rank))
            low, high = kept_values[int(rank)], kept_values[int(rank) + 1 :].min()
            found.append(low + (high - low) * (rank % 1))
    return found

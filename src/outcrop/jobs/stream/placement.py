"""Where a stream's rows lie. Values have a line for each row, and places a line for each column."""

from typing import NamedTuple, Self

import numpy as np

from outcrop.arrays import Bools, Floats, Singles
from outcrop.files.store import stored
from outcrop.kernels import placing

_MISMATCH = 1.0  # what two unlike levels add to a squared distance
_NORMAL_KURTOSIS = 2.0  # of a normal column, once it is placed


@stored("stream.placement")
class Placement(NamedTuple):
    """A number lies at gain × z / (1 + z²/4)^¼, where z = (value − centre) / scale."""

    centres: Floats
    scales: Floats
    gains: Floats
    is_category: Bools

    @classmethod
    def for_scores(cls, ordered: Floats, is_category: Bools) -> Self:
        """From sorted columns. One that sets a tail apart from its bulk counts for more."""
        centres, scales, kurtoses = placing.summarise(ordered, 0.5)
        gains = np.sqrt(np.minimum(np.maximum(kurtoses, 1), 20) / _NORMAL_KURTOSIS)
        return cls(centres, scales, gains, is_category)

    @classmethod
    def for_clusters(cls, ordered: Floats, is_category: Bools) -> Self:
        """From sorted columns. All count alike, and a rare value is no farther off for being rare."""
        centres, scales, _ = placing.summarise(ordered, 1.0)
        return cls(centres, scales, np.ones(len(centres)), is_category)

    @property
    def caps(self) -> Singles:
        """The most that each column adds to a squared distance."""
        return np.where(self.is_category, np.float32(_MISMATCH), np.float32(np.inf))

    def place(self, values: Floats) -> Singles:
        return placing.place(values, *self)


def sorted_columns(values: Floats) -> Floats:
    ordered = values.T.copy()
    ordered.sort()
    return ordered

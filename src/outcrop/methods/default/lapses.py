"""Where a prediction often misses badly, as it does where times of day pass midnight."""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.methods.default.groupings import ByTree
from outcrop.methods.default.view import View

_MISS = 7.0  # the surprise at which a deviation counts as a miss
_RAREST = 0.001


@stored("lapses")
class Lapses(NamedTuple):
    tree: ByTree
    sizes: Ints
    """The fitted rows in each leaf."""
    misses: Ints

    @classmethod
    def fit(cls, sample: View, predictors: Ints, surprises: Floats) -> "Lapses":
        is_miss = surprises > _MISS
        predictors = predictors if is_miss.sum() >= 5 else predictors[:0]
        tree = ByTree.grow(sample, predictors, is_miss.astype(np.float64), depth=4, smallest=20, noise=0.02)
        leaves, count = tree.leaves(sample), len(tree.masks) + 1
        return cls(tree, np.bincount(leaves, minlength=count), np.bincount(leaves[is_miss], minlength=count))

    def damp(self, view: View, surprises: Floats) -> Floats:
        """Past a limit that falls as misses grow common, surprise rises only with its log."""
        if len(rows := np.flatnonzero(surprises > _MISS)):
            part = view.take(rows)
            leaves = self.tree.leaves(part)
            rates = (self.misses[leaves] - part.own - 1) / (self.sizes[leaves] + 10)
            limits = np.maximum(-2.8 * np.log(np.maximum(rates, _RAREST)), _MISS)
            excess = np.maximum(surprises[rows] - limits, 0)
            surprises[rows] += np.log1p(excess) * limits / 10 - excess
        return surprises

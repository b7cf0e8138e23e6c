"""Where a prediction often misses badly, as it does where times of day pass midnight."""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.methods.default.groupings import ByTree
from outcrop.methods.default.knobs import K
from outcrop.methods.default.view import View


@stored("lapses")
class Lapses(NamedTuple):
    tree: ByTree
    sizes: Ints
    """The fitted rows in each leaf."""
    misses: Ints

    @classmethod
    def fit(cls, sample: View, predictors: Ints, surprises: Floats) -> "Lapses":
        is_miss = surprises > K.miss
        predictors = predictors if is_miss.sum() >= 5 else predictors[:0]
        tree = ByTree.grow(
            sample, predictors, is_miss * 1.0, depth=K.ldepth, smallest=K.lleaf, noise=K.lnoise
        )
        leaves, count = tree.leaves(sample), len(tree.masks) + 1
        return cls(tree, np.bincount(leaves, minlength=count), np.bincount(leaves[is_miss], minlength=count))

    def damp(self, view: View, surprises: Floats) -> Floats:
        """Past a limit that falls as misses grow common, surprise rises only with its log."""
        if len(rows := np.flatnonzero(surprises > K.miss)):
            part = view.take(rows)
            leaves = self.tree.leaves(part)
            rates = (self.misses[leaves] - part.own - K.lfree) / (self.sizes[leaves] + 10)
            limits = np.maximum(-K.lcap * np.log(np.maximum(rates, K.lmin)), K.miss)
            excess = np.maximum(surprises[rows] - limits, 0)
            surprises[rows] += np.log1p(excess) * limits / K.lsoft - excess
        return surprises

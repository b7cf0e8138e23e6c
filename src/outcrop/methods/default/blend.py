"""One score from the surprise at a row and the surprise at its cells."""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats
from outcrop.files.store import stored
from outcrop.findings.tails import chance_level
from outcrop.methods.default.knobs import K


@stored("blend")
class Blend(NamedTuple):
    cut: float
    cell_cut: float
    """Higher than `cut`, since each column is another chance to be surprised."""

    @classmethod
    def of(cls, rows: int, columns: int) -> "Blend":
        cut = chance_level(rows) + K.cut0
        return cls(cut, cut + K.colw * math.log(columns))

    def scores(self, rows: Floats | None, cells: Floats | None, count: int) -> Floats:
        """Rank by the row, and let a cell count only as it nears significance."""
        if cells is None:
            return np.zeros(count) if rows is None else rows
        worst = cells.max(axis=0)
        if rows is None:
            return worst * (self.cut / self.cell_cut)
        beyond = worst - self.cell_cut
        lifted = np.maximum(self.cut + np.minimum(beyond * self.cut / K.gate, beyond * K.cellw), 0)
        return np.maximum(rows, lifted, where=lifted > 0, out=rows.copy())

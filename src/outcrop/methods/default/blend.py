"""One score from the surprise at a row and the surprise at its cells."""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats
from outcrop.files.store import stored
from outcrop.findings.tails import chance_level

RAMP = 3.0
"""A cell starts to count this far below its cut. Counting every cell would bury the odd rows in noise."""

_CELL_MARGIN = 1.5  # each column has several checks, and real columns have heavy tails
_FEW_ROWS, _DOUBT = 60, 2.0  # a tail that is laid through few values is often too short
_CELL_WEIGHT = 2.0
_AGREEMENT = 0.4  # of two rows with equally wrong cells, the odder row comes first


@stored("blend")
class Blend(NamedTuple):
    cut: float
    cell_cut: float
    """The surprise at which one cell flags its row. Each column is another chance, so it is above `cut`."""

    @classmethod
    def of(cls, rows: int, columns: int, trusted_cells: Floats | None = None) -> "Blend":
        """`trusted_cells` are the surprises of cells that are known to be normal."""
        cut = chance_level(rows) + _DOUBT * min(_FEW_ROWS / rows, 1)
        cell_cut = cut + math.log(columns) + _CELL_MARGIN
        if trusted_cells is not None:
            cell_cut = max(cell_cut, float(np.quantile(trusted_cells.max(axis=0), 0.998)) + RAMP)
        return cls(cut, cell_cut)

    @property
    def suspicious(self) -> float:
        """The surprise at which a cell starts to count."""
        return self.cell_cut - RAMP

    def cell_scores(self, surprises: Floats) -> Floats:
        return surprises * (self.cut / self.cell_cut)

    def scores(self, rows: Floats, worst_cells: Floats) -> Floats:
        beyond = worst_cells - self.cell_cut
        lifted = np.maximum(self.cut + np.minimum(beyond * self.cut / RAMP, beyond * _CELL_WEIGHT), 0)
        agreement = np.minimum(lifted / self.cut, 1) ** 4 * np.maximum(rows - 2, 0)
        return np.where(lifted > 0, np.maximum(rows, lifted), rows) + _AGREEMENT * agreement

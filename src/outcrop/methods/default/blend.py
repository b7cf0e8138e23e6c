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


def _row_cut(rows: int) -> float:
    return chance_level(rows) + _DOUBT * min(_FEW_ROWS / rows, 1)


@stored("blend")
class Blend(NamedTuple):
    cut: float
    cell_cut: float
    """The surprise at which one cell flags its row. Each column is another chance, so it is above `cut`."""
    row_gain: float = 1.0
    """Above 1 where so many rows are remote that chance cannot explain them, though it could any one."""

    @classmethod
    def of(cls, rows: int, columns: int) -> "Blend":
        cut = _row_cut(rows)
        return cls(cut, cut + math.log(columns) + _CELL_MARGIN)

    def trusting(self, worst_cells: Floats) -> "Blend":
        """Given the worst cells of rows that are known to be normal."""
        return self._replace(cell_cut=max(self.cell_cut, float(np.quantile(worst_cells, 0.998)) + RAMP))

    def allowing_for_rows(self, surprises: Floats) -> "Blend":
        """The k remotest rows of a sample are flagged if chance would give less than k / 7 such rows."""
        remotest = -np.sort(-surprises)[: len(surprises) // 50]
        levels = _row_cut(len(surprises)) + 1 - np.log(np.arange(1, len(remotest) + 1))
        return self._replace(row_gain=self.cut / float(levels[remotest >= levels].min(initial=self.cut)))

    def allowing_for_cells(self, worst_cells: Floats, share: float) -> "Blend":
        """If a sample of this `share` has wrong cells of its own, the whole table needs no stricter cut."""
        in_sample = self.cell_cut + math.log(share)
        wrong = np.count_nonzero(worst_cells >= in_sample)
        return self._replace(cell_cut=max(self.cell_cut - 2 * math.log(max(int(wrong) - 1, 1)), in_sample))

    @property
    def suspicious(self) -> float:
        """The surprise at which a cell starts to count."""
        return self.cell_cut - RAMP

    def cell_scores(self, surprises: Floats) -> Floats:
        return surprises * (self.cut / self.cell_cut)

    def scores(self, rows: Floats, worst_cells: Floats) -> Floats:
        scores, suspects = rows.copy(), np.flatnonzero(worst_cells > self.suspicious)
        rows, beyond = rows[suspects], worst_cells[suspects] - self.cell_cut
        lifted = self.cut + np.minimum(beyond * self.cut / RAMP, beyond * _CELL_WEIGHT)
        agreement = np.minimum(lifted / self.cut, 1) ** 4 * np.maximum(rows - 2, 0)
        scores[suspects] = np.maximum(rows, lifted) + _AGREEMENT * agreement
        return scores

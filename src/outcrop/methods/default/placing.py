"""Where a row lies: each column on a scale on which distances between rows mean something."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Singles
from outcrop.files.store import stored
from outcrop.kernels.prototypes import UNCAPPED
from outcrop.methods.default.spreads import centres_and_scales
from outcrop.methods.default.view import View
from outcrop.table.encoded import Table

_MISMATCH = 0.5  # the squared distance between unlike levels
_NORMAL = NormalDist()
_SHARES = np.array([_NORMAL.cdf(score) for score in np.linspace(-4, 4, 65)])


@stored("placing")
class Placing(NamedTuple):
    """A number lies at knee × asinh((value − centre) / scale / knee), so that no one cell decides alone."""

    centres: Floats
    scales: Floats
    knee: float
    caps: Singles
    """The most that each column can add to a squared distance."""
    knots: Floats | None = None
    """For trusted rows: by column, some values and their normal scores, which make half of a place."""

    @classmethod
    def fit(cls, sample: View | Table, trusted: bool) -> "Placing":
        centres, scales = centres_and_scales(sample.values)
        is_level = sample.is_category | np.array([_is_yes_or_no(values) for values in sample.values], bool)
        caps = np.where(is_level, _MISMATCH, UNCAPPED).astype(np.float32)
        if not trusted:
            return cls(centres, scales, 1.5, caps)
        # The tails of trusted rows are normal too, so the scale lies between their deviation and their range.
        scaled = np.nan_to_num((sample.values - centres[:, None]) / scales[:, None]).clip(-1e3, 1e3)
        widening = np.sqrt(np.sqrt(np.mean(scaled**2, axis=1)) * np.ptp(scaled, axis=1) / 5).clip(1)
        return cls(
            centres, scales * widening, 3.0, caps, np.array([_knots(values) for values in sample.values])
        )

    def place(self, view: View | Table) -> Singles:
        """A blank number sits at the centre; a blank category is a level of its own."""
        points = np.empty(view.values.shape, np.float32)
        for j, values in enumerate(view.values):
            points[j] = np.fmax(values, -1) if view.is_category[j] else self._placed(j, values)
        return points

    def value_at(self, column: int, place: float) -> float:
        if self.knots is not None:
            values = self.knots[column, 0]
            return float(np.interp(place, self._placed(column, values), values))
        return float(self.centres[column] + math.sinh(place / self.knee) * self.knee * self.scales[column])

    def _placed(self, column: int, values: Floats) -> Singles:
        scaled = (values - self.centres[column]) / (self.scales[column] * self.knee)
        scaled = scaled.clip(-1e18, 1e18).astype(np.float32)
        # NumPy vectorises the log, but not asinh. fmax turns a blank into 0.
        sizes = np.fmax(np.abs(scaled), 0)
        placed = np.copysign(np.log(sizes + np.sqrt(sizes * sizes + 1)) * self.knee, scaled) + 0
        if self.knots is None:
            return placed
        return (placed + np.nan_to_num(np.interp(values, *self.knots[column])).astype(np.float32)) / 2


def _knots(values: Floats) -> Floats:
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return np.zeros((2, len(_SHARES)))
    knots = ordered[(_SHARES * len(ordered)).astype(int)]
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    return np.array([knots, [_NORMAL.inv_cdf(rank / (2 * len(ordered))) for rank in ranks]])


def _is_yes_or_no(values: Floats) -> bool:
    """Two numbers that both recur are two levels, however far apart their spread would put them."""
    low, high = (np.count_nonzero(values == end.reduce(values)) for end in (np.fmin, np.fmax))
    return bool(min(low, high) >= 10 and low + high == np.count_nonzero(~np.isnan(values)))

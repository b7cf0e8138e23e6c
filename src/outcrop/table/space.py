"""Where rows lie, and how far apart: the one meaning of `metric` and `scale`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.files.store import stored
from outcrop.kernels.threads import each
from outcrop.table.encoded import Table

Metric = Literal["euclidean", "manhattan", "gower"]
Scale = Literal["robust", "standard", "range", "none"]

_FARTHEST = 1e100  # squares and sums of anything smaller stay finite


@stored("space")
@dataclass(frozen=True)
class Space:
    """Points have a line for each column, as tables do. A level keeps its code, and a blank stays NaN.

    Two levels are 1 apart, or 0. A row is measured on the columns that it has, scaled up to all columns.
    Gower also leaves out the other row's blanks. The other metrics read those as `typical`, or a row with a
    blank would be close to every row that is wrong in that column, and hide it.
    """

    metric: Metric
    is_category: Bools
    origin: Floats
    unit: Floats
    typical: Floats
    """The point of medians and commonest levels."""

    @classmethod
    def fit(cls, table: Table, metric: Metric | Literal["auto"] = "auto", scale: Scale = "robust") -> "Space":
        if metric == "auto":
            metric = "gower" if table.is_category.any() else "euclidean"

        def measure(position: int) -> tuple[float, float, float]:
            if table.is_category[position]:
                return 0.0, 1.0, 0.0
            return _measure(table.values[position], "range" if metric == "gower" else scale)

        origin, unit, typical = np.array(each(measure, range(table.width))).T.copy()
        return cls(metric, table.is_category, origin, unit, typical)

    def place(self, table: Table) -> Floats:
        """The table's rows as points. Do not write to them: unscaled, they are the table's own values."""
        if not self.origin.any() and (self.unit == 1).all():
            return table.values
        points = table.values - self.origin[:, None]
        points /= self.unit[:, None]
        return np.clip(points, -_FARTHEST, _FARTHEST, out=points)

    def restore(self, points: Floats) -> Floats:
        """Points as a table's values."""
        return points * self.unit[:, None] + self.origin[:, None]

    def filled(self, points: Floats) -> Floats:
        blanks = np.isnan(points)
        return np.where(blanks, _along_columns(self.typical, points), points) if blanks.any() else points

    def parts(self, points: Floats, others: Floats) -> Floats:
        """What each column adds to the distance, or to its square if Euclidean; NaN where it is left out.

        The two broadcast, and have the columns on their first axis.
        """
        gaps = np.abs(points - (others if self.metric == "gower" else self.filled(others)))
        gaps[self.is_category] = np.minimum(gaps[self.is_category], 1)
        return gaps**2 if self.metric == "euclidean" else gaps

    def distances(self, points: Floats, others: Floats) -> Floats:
        """From `points` to `others`. With no column in common it is 1; from a wholly blank row, 0."""
        parts = self.parts(points, others)
        shared = np.count_nonzero(~np.isnan(parts), axis=0)
        total = np.nansum(parts, axis=0)
        if self.metric == "gower":
            return np.where(shared > 0, total / np.maximum(shared, 1), ~np.isnan(points).all(axis=0))
        total = total * (len(parts) / np.maximum(shared, 1))
        return np.sqrt(total) if self.metric == "euclidean" else total


def _along_columns(line: Floats, points: Floats) -> Floats:
    return line.reshape(-1, *[1] * (points.ndim - 1))


def _measure(values: Floats, scale: Scale) -> tuple[float, float, float]:
    """A numeric column's origin and unit, and its median in those terms."""
    if np.isnan(values.min()):
        values = values[~np.isnan(values)]
    if not len(values):
        return 0.0, 1.0, 0.0
    if scale == "none":
        return 0.0, 1.0, _quantile(values[:: len(values) // 20_000 + 1], 0.5)
    median = _quantile(values, 0.5)
    if scale == "range":
        origin, unit = float(values.min()), float(np.ptp(values))
    elif scale == "standard":
        origin, unit = float(values.mean()), float(values.std())
    else:
        origin, unit = median, _winsorised_deviation(np.abs(values - median))
    unit = unit if unit > 1 / _FARTHEST else 1.0
    return origin, unit, (median - origin) / unit


def _winsorised_deviation(deviations: Floats) -> float:
    """The standard deviation, for a normal column. Outliers do not stretch it, and ties do not make it 0."""
    positive = deviations[deviations > 0]
    if not len(positive):
        return 0.0
    return np.sqrt(np.square(np.minimum(positive, 3 * _quantile(positive, 0.75))).sum() / len(deviations))


def _quantile(values: Floats, share: float) -> float:
    rank = int(share * (len(values) - 1))
    return np.partition(values, rank)[rank]

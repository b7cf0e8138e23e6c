"""Where rows lie, and how far apart: the one meaning of `metric` and `scale`."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.kernels.threads import each
from outcrop.table.batch import Batch
from outcrop.table.encoded import Table

Metric = Literal["euclidean", "manhattan", "gower"]
Scale = Literal["robust", "standard", "range", "none"]

_FARTHEST = 1e100  # squares and sums of anything smaller stay finite
_SHORT = 2_000  # rows up to which all columns are measured together


@stored("space")
@dataclass(frozen=True)
class Space:
    """Points have a line for each column, as tables do. A level keeps its code, and a blank stays NaN.

    Two levels are 1 apart, or 0. A row is measured on the columns that it has, scaled up to all columns.
    Gower also leaves out the other row's blanks. The other metrics read those as `typical`, or a row with a
    blank would be close to every row that is wrong in that column, and hide it.

    Each group of a `Batch` has its own origin, unit and typical point: they are then columns × rows.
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

        lines, numbers = table.lines, np.flatnonzero(~table.is_category)
        figures = np.zeros((3, *lines.shape[:2]))
        figures[1] = 1.0

        def measure(some: Ints) -> None:
            cells = lines[some[0]] if len(some) == 1 else lines[some].reshape(-1, lines.shape[2])
            found = _measure(cells, "range" if metric == "gower" else scale)
            figures[:, some] = np.reshape(found, (3, len(some), -1))

        if len(numbers):
            each(measure, [numbers] if lines.shape[2] <= _SHORT else list(numbers[:, None]))
        if not isinstance(table, Batch):
            return cls(metric, table.is_category, *figures[:, :, 0])
        figures[2] += table.levels.codes[:, :, 0]
        return cls(metric, table.is_category, *figures.repeat(table.size, axis=2))

    def take(self, rows: Ints | slice) -> "Space":
        """The space of some of the rows that it was fitted to."""
        if self.origin.ndim == 1:
            return self
        return replace(
            self, origin=self.origin[:, rows], unit=self.unit[:, rows], typical=self.typical[:, rows]
        )

    def place(self, table: Table) -> Floats:
        """The table's rows as points. Do not write to them: unscaled, they are the table's own values."""
        if not self.origin.any() and (self.unit == 1).all():
            return table.values
        points = table.values - _along_columns(self.origin, table.values)
        points /= _along_columns(self.unit, points)
        return np.clip(points, -_FARTHEST, _FARTHEST, out=points)

    def restore(self, points: Floats) -> Floats:
        """Points as a table's values."""
        return points * _along_columns(self.unit, points) + _along_columns(self.origin, points)

    def restore_cells(self, cells: Floats, columns: Ints) -> Floats:
        """As `restore`, for a line of cells for each row, which are all in that row's one of `columns`."""
        at = (columns, np.arange(len(columns)))[: self.unit.ndim]
        return cells * self.unit[at][:, None] + self.origin[at][:, None]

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


def _along_columns(figures: Floats, points: Floats) -> Floats:
    return figures.reshape(*figures.shape, *[1] * (points.ndim - figures.ndim))


def _measure(lines: Floats, scale: Scale) -> tuple[Floats, Floats, Floats]:
    """The origin and the unit of each line of numbers, and its median in those terms."""
    if (
        scale == "none"
        and not np.isnan(sample := lines[:, :: lines.shape[1] // 20_000 + 1]).all(axis=1).any()
    ):
        lines = sample
    counts = lines.shape[1] - np.isnan(lines).sum(axis=1)
    if not counts.all():
        lines, counts = np.where(counts[:, None], lines, 0.0), np.maximum(counts, 1)
    median = _of_rank(lines, (counts - 1) // 2)
    if scale == "none":
        return np.zeros(len(lines)), np.ones(len(lines)), median
    if scale == "range":
        origin = np.fmin.reduce(lines, axis=1)
        unit = np.fmax.reduce(lines, axis=1) - origin
    elif scale == "standard":
        origin, unit = np.nanmean(lines, axis=1), np.nanstd(lines, axis=1)
    else:
        origin, unit = median, _winsorised_deviation(np.abs(lines - median[:, None]), counts)
    unit = np.where(unit > 1 / _FARTHEST, unit, 1.0)
    return origin, unit, (median - origin) / unit


def _winsorised_deviation(deviations: Floats, counts: Ints) -> Floats:
    """The standard deviation, for a normal column. Outliers do not stretch it, and ties do not make it 0."""
    ties = (deviations == 0).sum(axis=1)
    caps = 3 * _of_rank(deviations, ties + 3 * (counts - ties - 1) // 4)
    capped = np.minimum(np.fmax(deviations, 0, out=deviations), caps[:, None], out=deviations)
    return np.sqrt(np.square(capped, out=capped).sum(axis=1) / counts)


def _of_rank(lines: Floats, ranks: Ints) -> Floats:
    """Blanks rank last."""
    ordered = np.partition(lines, ranks[0]) if len(lines) == 1 else np.sort(lines)
    return ordered[np.arange(len(lines)), ranks]

"""Rows as the cell checks see them, and what a check is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from outcrop.arrays import Bools, Bytes, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.finding import Kind
from outcrop.kernels import trees
from outcrop.table.column import Column
from outcrop.table.encoded import Table
from outcrop.table.placeholders import find_placeholder

# Kernels know nothing of files, so their structures are named for the format here.
stored("trees")(trees.Trees)
stored("boosted")(trees.Boosted)

OTHER_LEVELS = trees.BLANK_BIN - 1
_MANY_BLANKS = 40


@stored("lens")
@dataclass(frozen=True)
class Lens:
    """What turns any rows into a `View`. Each array has an entry for each column."""

    placeholders: Floats
    edges: Floats
    steps: Floats
    """The least difference that the column shows."""
    log_floors: Floats
    """For a positive, skewed column, what stands in for values too small to have a log; else NaN."""
    often_blank: tuple[int, ...] = ()
    """The columns with blanks enough for trees to learn what a blank means."""

    @classmethod
    def fit(cls, sample: Table) -> "Lens":
        placeholders = np.array(
            [find_placeholder(*pair) for pair in zip(sample.columns, sample.values, strict=True)]
        )
        edges, floors = np.empty((sample.width, trees.BLANK_BIN)), np.full(sample.width, np.nan)
        steps = np.zeros(sample.width)
        for j, (column, values) in enumerate(zip(sample.columns, sample.values, strict=True)):
            ordered = np.sort(values[~np.isnan(values) & (values != placeholders[j])])
            if column.is_category:
                edges[j] = np.append(np.arange(OTHER_LEVELS), np.inf)
            else:
                edges[j], steps[j] = bin_edges(ordered), max(column.step, _least_gap(ordered))
                floors[j] = np.nan if column.role == "time" else _log_floor(ordered, steps[j])
        often_blank = np.flatnonzero(np.isnan(sample.values).sum(axis=1) >= _MANY_BLANKS)
        return cls(placeholders, edges, steps, floors, tuple(often_blank.tolist()))

    def view(self, table: Table, own: Bools) -> "View":
        is_placeholder = table.values == self.placeholders[:, None]
        values = np.where(is_placeholder, np.nan, table.values) if is_placeholder.any() else table.values
        return View(self, table.columns, values, is_placeholder, own)

    @cached_property
    def has_log(self) -> Bools:
        return ~np.isnan(self.log_floors)

    def log(self, column: int, values: Floats) -> Floats:
        return _mirrored_log(values, self.log_floors[column]) if self.has_log[column] else values

    def unlog(self, column: int, values: Floats) -> Floats:
        return np.exp(np.minimum(values, 230)) if self.has_log[column] else values


def _mirrored_log(values: Floats, floor: Floats) -> Floats:
    """Mirrored below the floor, so that lower values stay more extreme."""
    logs = np.log(floor + np.abs(values - floor))
    return np.subtract(2 * np.log(floor), logs, where=values < floor, out=logs)


def bin_edges(ordered: Floats) -> Floats:
    """Edges of bins of about equal depth, or one bin for each value when they are few."""
    edges = ordered[np.flatnonzero(np.diff(ordered))]
    if len(edges) > OTHER_LEVELS:
        ranks = np.linspace(0, len(ordered), OTHER_LEVELS + 2)[1:-1].astype(int)
        edges = np.unique(_into_gaps(ordered, ranks))
    return np.append(edges, np.full(trees.BLANK_BIN - len(edges), np.inf))


def _into_gaps(ordered: Floats, ranks: Ints) -> Floats:
    """The values at `ranks`, or the middle of a wide gap nearby, so that no bin spans two clusters."""
    reach = int(ranks[0]) // 2 + 1
    nearby = ordered.take(ranks[:, None] + np.arange(-reach, reach + 1), mode="clip")
    lines, widest = np.arange(len(ranks)), np.diff(nearby).argmax(axis=1)
    below, above = nearby[lines, widest], nearby[lines, widest + 1]
    is_wide = (above - below > 0.5 * (nearby[:, -1] - nearby[:, 0])) & (reach > 2)
    # Between the recurring values of a discrete column, every step is such a gap.
    is_wide &= (nearby[:, 0] < below) | (above < nearby[:, -1])
    return np.where(is_wide, (below + above) / 2, ordered[ranks])


def _least_gap(ordered: Floats) -> float:
    """Between values that recur, so that a wrong value is no yardstick for itself."""
    recurring = np.unique(ordered[2:][ordered[2:] == ordered[:-2]])
    is_discrete = len(recurring) > 1 and np.isin(ordered, recurring).mean() > 0.9
    return float(np.diff(recurring).min()) if is_discrete else 0.0


def _log_floor(ordered: Floats, step: float) -> float:
    if len(ordered) < 10:
        return np.nan
    low, high = ordered[len(ordered) // 50 + 1], ordered[-2 - len(ordered) // 50]
    far_below, below = np.searchsorted(ordered, [-low, 0])
    crosses_zero = below - far_below >= max(2, below / 4)
    if low <= 0 or high < 1.5 * low or crosses_zero:
        return np.nan
    # Among small counts, none is only the next count down.
    return float(min(step, low) if low <= 5 * step else max(step / 2, low / 1_000))


@dataclass(frozen=True)
class View:
    lens: Lens
    columns: tuple[Column, ...]
    values: Floats
    """With placeholders made blank."""
    is_placeholder: Bools
    own: Bools
    """Which rows the checks were fitted on. Each of these is left out of its own evidence."""

    def __len__(self) -> int:
        return len(self.own)

    @cached_property
    def is_category(self) -> Bools:
        return np.array([column.is_category for column in self.columns])

    @cached_property
    def bins(self) -> Bytes:
        bins = np.empty(self.values.shape, np.uint8)
        trees.bin_numbers(self.values, self.lens.edges, bins)
        return bins

    @cached_property
    def logs(self) -> Floats:
        """The log of each column that has one, and the others as they are."""
        if not (has_log := self.lens.has_log).any():
            return self.values
        logs = self.values.copy()
        logs[has_log] = _mirrored_log(self.values[has_log], self.lens.log_floors[has_log, None])
        return logs

    def levels(self, column: int) -> Ints:
        """A category's codes, with one more for blanks and for levels that no fitted row had."""
        return np.fmin(self.values[column], len(self.columns[column].counts)).astype(np.int64)

    def take(self, rows: Ints | slice) -> "View":
        values = self.values[:, rows].copy() if isinstance(rows, slice) else self.values.take(rows, axis=1)
        return View(
            self.lens,
            self.columns,
            values,
            self.is_placeholder[:, rows],
            np.ascontiguousarray(self.own[rows]),
        )


@dataclass(frozen=True)
class Check(ABC):
    """One way in which a cell of one column can be wrong."""

    column: int

    kind: ClassVar[Kind]
    rule: ClassVar[str]

    @abstractmethod
    def surprise(self, view: View) -> Floats:
        """For each row; 0 where the check has nothing to say."""

    @abstractmethod
    def reasons(self, view: View) -> list[str]: ...

    @property
    def predictors(self) -> list[int]:
        """The columns from which the check only estimates this one."""
        return []

    def expected(self, view: View) -> Floats:
        """What each cell should be, or NaN."""
        return np.full(len(view), np.nan)


def column_surprises(checks: Iterable[Check], view: View) -> Floats:
    """For each cell, the greatest surprise that a check of its column finds."""
    surprises = np.zeros(view.values.shape)
    for check in checks:
        np.maximum(surprises[check.column], check.surprise(view), out=surprises[check.column])
    return surprises

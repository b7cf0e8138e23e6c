"""The base cells, and the cells of any group-by."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Hashes, Ints
from outcrop.errors import InputError
from outcrop.files.source import unique_names
from outcrop.jobs.cube.calendar import calendar, dates_of, in_time_order
from outcrop.jobs.cube.dimension import Dimension, Level, hierarchy
from outcrop.jobs.cube.facts import FACTS, KEY, TOTAL, Layout
from outcrop.jobs.cube.labels import tidied
from outcrop.jobs.cube.lives import Lives
from outcrop.jobs.cube.noise import quantum_of
from outcrop.jobs.cube.numbering import Codes, find, number, one_of_each, sums
from outcrop.kernels.threads import each

GroupBy = tuple[int, ...]
"""A depth for each dimension."""

_RESULT_COLUMNS = ("value", "expected", "score", "reason", "self_exp", "in_exp")
_ABSENT_PER_CELL, _ABSENT_ANYWAY = 3, 100_000


@dataclass(frozen=True)
class Cells:
    """Some cells of one group-by."""

    group_by: GroupBy
    codes: Codes

    def __len__(self) -> int:
        return len(self.codes[0])

    def take(self, chosen: Ints | Bools | slice) -> "Cells":
        if not isinstance(chosen, slice) and chosen.dtype == np.bool_:
            chosen = np.flatnonzero(chosen)
        pairs = zip(self.codes, self.group_by, strict=True)
        count = len(range(len(self))[chosen] if isinstance(chosen, slice) else chosen)
        return Cells(self.group_by, [members[chosen] if depth else _whole(count) for members, depth in pairs])

    @property
    def named(self) -> Codes:
        """The codes of the dimensions that are split."""
        return [members for members, depth in zip(self.codes, self.group_by, strict=True) if depth]

    def groups(self) -> tuple[Ints, int]:
        return number(self.named, len(self))

    def find(self, sought: "Cells") -> Ints:
        return find(self.named or self.codes, sought.named or sought.codes)


def _whole(count: int) -> Ints:
    """The codes of a dimension that is not split, in no memory."""
    return np.broadcast_to(np.int64(0), count)


def holds(coarser: GroupBy, finer: GroupBy) -> bool:
    return all(a <= b for a, b in zip(coarser, finer, strict=True))


def at_depth(group_by: GroupBy, dimension: int, depth: int) -> GroupBy:
    return (*group_by[:dimension], depth, *group_by[dimension + 1 :])


def parents(group_by: GroupBy) -> dict[int, GroupBy]:
    """The group-by that is one step up along each dimension."""
    return {d: at_depth(group_by, d, depth - 1) for d, depth in enumerate(group_by) if depth}


@dataclass(frozen=True)
class Cube:
    layout: Layout
    dimensions: Sequence[Dimension]
    base: Cells
    totals: Floats
    facts: Floats
    unknown: Cells
    """Base cells that have rows, but a blank measure in all of them."""
    keys: Hashes
    cell_of_key: Ints
    """Several keys share a base cell where they spell its members differently."""
    undated: int
    """How many facts were left out for want of a date."""

    @classmethod
    def of(cls, cells: pl.DataFrame, layout: Layout) -> "Cube":
        """From `base_cells`, or from several such frames one after another."""

        def columns(names: Sequence[str]) -> list[pl.Series]:
            return [cells[layout.columns[name]].alias(name) for name in names]

        cells = tidied(cells)
        counted = int(cells[FACTS].sum())
        all_dates = [dates_of(columns(names)) for names in layout.dimensions]
        # Series run along one dimension only: the first that tells the time.
        time = next((d for d, dates in enumerate(all_dates) if dates is not None), None)
        if time is not None and (dates := all_dates[time]) is not None:
            cells, dates = cells.filter(dates.is_not_null()), dates.drop_nulls()
        if not cells[FACTS].sum():
            raise InputError(
                "No row has both a value to aggregate and a date." if counted else _no_values(layout)
            )

        def build(d: int) -> tuple[Dimension, Ints]:
            levels = columns(layout.dimensions[d])
            if len(levels) == 1 and levels[0].dtype == pl.Date and not levels[0].has_nulls():
                dimension, members = calendar(levels[0])
                plain = Dimension([Level(level.labels, level.parents) for level in dimension.levels])
                return dimension if d == time else plain, members
            return in_time_order(levels, dates) if d == time and dates is not None else hierarchy(levels)

        dimensions, codes = zip(*each(build, range(len(layout.dimensions))), strict=True)
        lines = Cells(tuple(dimension.depth for dimension in dimensions), codes)
        has_facts = cells[FACTS].to_numpy() > 0
        blank, lines, cells = lines.take(~has_facts), lines.take(has_facts), cells.filter(has_facts)
        cell, count = lines.groups()
        base = lines.take(one_of_each(cell, count))
        return cls(
            layout,
            _named_apart(dimensions, layout),
            base,
            sums(cell, cells[TOTAL].to_numpy()),
            sums(cell, cells[FACTS].to_numpy()),
            blank.take(base.find(blank) < 0) if len(blank) else blank,
            cells[KEY].to_numpy(),
            cell,
            counted - int(cells[FACTS].sum()),
        )

    @cached_property
    def time(self) -> int | None:
        return next((d for d, dimension in enumerate(self.dimensions) if dimension.is_time), None)

    @property
    def is_mean(self) -> bool:
        return self.layout.aggregate == "mean"

    @cached_property
    def quantum(self) -> float:
        """What one event adds, if the totals count events in any unit; otherwise 0."""
        return 1.0 if self.layout.aggregate == "count" else quantum_of(self.totals)

    @cached_property
    def is_rate(self) -> bool:
        """Whether the cube holds means of something that is often nothing, such as cancellations a flight."""
        return self.is_mean and bool((self.totals >= 0).all() and np.mean(self.totals == 0) > 0.1)

    def levels(self, group_by: GroupBy) -> dict[int, Level]:
        """The finest level of each dimension that is split."""
        return {d: self.dimensions[d].levels[depth - 1] for d, depth in enumerate(group_by) if depth}

    def combinations(self, group_by: GroupBy) -> int:
        """How many cells the group-by would have, if every one had facts."""
        return math.prod(map(len, self.levels(group_by).values()))

    def roll_up(self, cells: Cells, to: GroupBy) -> Cells:
        """For each cell, the one that holds it."""
        steps = zip(self.dimensions, cells.codes, cells.group_by, to, strict=True)
        return Cells(to, [each.roll_up(m, a, b) if b else _whole(len(cells)) for each, m, a, b in steps])

    def cells(self, group_by: GroupBy) -> tuple[Cells, Ints]:
        """The cells that have facts, and the position among them of each base cell."""
        if group_by == self.base.group_by:
            return self.base, np.arange(len(self.base))
        holders = self.roll_up(self.base, group_by)
        groups, count = holders.groups()
        return holders.take(one_of_each(groups, count)), groups

    def with_absent(self, cells: Cells) -> tuple[Cells, Ints]:
        """Also the cells without facts whose parents all have some; and where `cells` now stand among them.

        A group-by that is nearly all gaps is left as it is: no cell of it is regular.
        """
        room = (1 + _ABSENT_PER_CELL) * len(cells) + _ABSENT_ANYWAY
        if not len(cells) < self.combinations(cells.group_by) <= 10 * room:
            return cells, np.arange(len(cells))
        above = {d: self._distinct(self.roll_up(cells, up)) for d, up in parents(cells.group_by).items()}
        bounds = {d: self.dimensions[d].bounds(cells.group_by[d] - 1, cells.group_by[d]) for d in above}
        children = {d: np.diff(bounds[d])[above[d].codes[d]] for d in above}
        d = min(above, key=lambda d: children[d].sum())
        count = int(children[d].sum())
        if not len(cells) < count <= room:
            return cells, np.arange(len(cells))
        owners = np.repeat(np.arange(len(above[d])), children[d])
        codes = list(above[d].take(owners).codes)
        codes[d] = bounds[d][codes[d]] + np.arange(count) - (np.cumsum(children[d]) - children[d])[owners]
        grid = Cells(cells.group_by, codes)
        for other in above.keys() - {d}:
            grid = grid.take(above[other].find(self.roll_up(grid, above[other].group_by)) >= 0)
        grid = self._distinct(grid)
        return grid, grid.find(cells)

    def exposure(self, cells: Cells) -> Floats:
        """How many of the finest periods each cell's total covers, less those before or after its series."""
        if self.time is None or self.is_mean:
            return np.ones(len(cells))
        time = self.dimensions[self.time]
        bounds, periods = time.bounds(cells.group_by[self.time], time.depth), cells.codes[self.time]
        start, stop = bounds[periods], bounds[periods + 1]
        if (lives := self._lives) is None:
            return (stop - start).astype(np.float64)
        series = at_depth(cells.group_by, self.time, 0)
        owners = self.roll_up(self.base.take(lives.examples), series)
        return (stop - start) * lives.share_alive(
            owners.codes, self.roll_up(cells, series).codes, start, stop
        )

    def labels(self, cells: Cells) -> list[pl.Series]:
        """A column for every level of the cube. Null means all."""
        return [
            level.labels.gather(dimension.roll_up(members, own, depth))
            if depth <= own
            else level.labels.clear(len(cells))
            for dimension, members, own in zip(self.dimensions, cells.codes, cells.group_by, strict=True)
            for depth, level in enumerate(dimension.levels, 1)
        ]

    @cached_property
    def _lives(self) -> Lives | None:
        assert self.time is not None
        others = self.roll_up(self.base, at_depth(self.base.group_by, self.time, 0)).named
        periods = len(self.dimensions[self.time].levels[-1])
        return Lives.of(others, self.base.codes[self.time], self.totals, periods)

    @staticmethod
    def _distinct(cells: Cells) -> Cells:
        return cells.take(one_of_each(*cells.groups()))


def _no_values(layout: Layout) -> str:
    return f'Column "{layout.measure}" has no values to aggregate.'


def _named_apart(dimensions: Sequence[Dimension], layout: Layout) -> list[Dimension]:
    """No level shares a name with another, or with a column of the result."""
    taken, named = list(_RESULT_COLUMNS), []
    for dimension, columns in zip(dimensions, layout.dimensions, strict=True):
        others = {*taken, *layout.columns}
        wanted = [
            f"{columns[-1]}_{level.name}"
            if level.name in others and at < dimension.depth - len(columns)
            else level.name
            for at, level in enumerate(dimension.levels)
        ]
        names = unique_names(wanted, taken)
        taken += names
        pairs = zip(dimension.levels, names, strict=True)
        named.append(Dimension([replace(level, labels=level.labels.alias(name)) for level, name in pairs]))
    return named

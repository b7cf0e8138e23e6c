"""Any group-by or slice of a searched cube, with the three indicators."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats
from outcrop.errors import InputError, unknown
from outcrop.files.source import match_column
from outcrop.jobs.cube.cube import Cube, GroupBy, at_depth, holds
from outcrop.jobs.cube.dimension import BLANK, Level
from outcrop.jobs.cube.judging import Judged
from outcrop.jobs.cube.reasons import member_names
from outcrop.jobs.cube.search import Search
from outcrop.table.column import as_text, folded

Place = tuple[int, int]
"""A level, as its dimension and its depth there."""


@dataclass(frozen=True)
class View:
    cube: Cube
    by: list[Place]
    judged: Judged
    self_exp: Floats
    path_exp: Mapping[str, Floats]
    """By the level that a drill-down would add."""
    next_exp: Mapping[str, Floats]
    """The part of `path_exp` that shows after one step."""

    @property
    def in_exp(self) -> Floats:
        return np.max([np.zeros(len(self.self_exp)), *self.path_exp.values()], axis=0)

    def frame(self) -> pl.DataFrame:
        first = [self.cube.dimensions[d].levels[depth - 1].name for d, depth in self.by]
        labels = [
            column for column in self.cube.labels(self.judged.cells) if column.count() or column.name in first
        ]
        labels.sort(key=lambda column: first.index(column.name) if column.name in first else len(first))
        figures = {
            "value": self.judged.values,
            "expected": self.judged.expected,
            "self_exp": self.self_exp,
            "in_exp": self.in_exp,
            **{f"path_exp_{name}": values for name, values in self.path_exp.items()},
        }
        return pl.DataFrame([*labels, *(pl.Series(name, values) for name, values in figures.items())])

    def best_drill_down(self) -> tuple[int, str] | None:
        """The cell with the most beneath it, and the level that leads there. None if nothing lies beneath."""
        if not self.in_exp.any():
            return None
        cell = int(self.in_exp.argmax())
        return cell, max(
            self.path_exp, key=lambda name: (self.path_exp[name][cell], self.next_exp[name][cell])
        )


def view(found: Search, by: str | Iterable[str], where: Mapping[str, object]) -> View:
    cube = found.cube
    shown = list(dict.fromkeys(_place(cube, name) for name in ([by] if isinstance(by, str) else by)))
    filters = [(_place(cube, name), wanted) for name, wanted in where.items()]
    group_by = (0,) * len(cube.dimensions)
    for d, depth in [*shown, *(place for place, _ in filters)]:
        group_by = at_depth(group_by, d, max(depth, group_by[d]))
    if group_by not in found.judged:
        raise InputError(
            f"This view splits {np.count_nonzero(group_by)} dimensions, and the cube was searched "
            f"to depth {found.depth}. Scan again with a greater depth, or with fewer dimensions."
        )
    judged = found.judged[group_by]
    for (d, depth), wanted in filters:
        members = cube.dimensions[d].roll_up(judged.cells.codes[d], group_by[d], depth)
        judged = judged.take(_matching(cube.dimensions[d].levels[depth - 1], wanted)[members])
    if shown:
        judged = judged.take(np.lexsort([judged.cells.codes[d] for d, _ in reversed(shown)]))
    return View(cube, shown, judged, found.self_exp(judged), *_paths(found, group_by, judged))


def _paths(found: Search, group_by: GroupBy, judged: Judged) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """For each dimension left, the largest `self_exp` beneath each cell: at any depth, and one step down."""
    cube = found.cube
    steps = {
        d: each.levels[group_by[d]].name for d, each in enumerate(cube.dimensions) if group_by[d] < each.depth
    }
    paths, nexts = ({name: np.zeros(len(judged.cells)) for name in steps.values()} for _ in range(2))
    for finer, odd in found.marked.items():
        if not holds(group_by, finer):
            continue
        holders = judged.cells.find(cube.roll_up(odd.cells, group_by))
        inside = holders[holders >= 0], found.self_exp(odd)[holders >= 0]
        for d, name in steps.items():
            if finer[d] > group_by[d]:
                np.maximum.at(paths[name], *inside)
                if sum(finer) == sum(group_by) + 1:
                    np.maximum.at(nexts[name], *inside)
    return paths, nexts


def _place(cube: Cube, name: str) -> Place:
    """A level by its name or, for time, by its unit."""
    levels = {
        (d, at): level for d, each in enumerate(cube.dimensions) for at, level in enumerate(each.levels, 1)
    }
    places = {level.name: place for place, level in levels.items()}
    known = {level.unit: place for place, level in levels.items() if level.unit} | places
    if (match := match_column(name, list(known))) is None:
        raise unknown("level", name, places)
    return known[match]


def _matching(level: Level, wanted: object) -> Bools:
    """Which members are meant, by their labels or their names as printed, in any letter case."""
    spellings = [folded(as_text(level.labels)), folded(member_names(level, np.arange(len(level))))]
    is_meant = np.zeros(len(level), np.bool_)
    for value in wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]:
        label = value.date() if isinstance(value, datetime) else BLANK if value is None else value
        text = str(label).removesuffix(".0") if isinstance(label, float) else str(label)
        sought = folded(pl.Series([text.strip()]))
        matches = ((spellings[0] == sought) | (spellings[1] == sought)).to_numpy()
        if not matches.any():
            raise unknown(level.name, text, as_text(level.labels).unique(maintain_order=True))
        is_meant |= matches
    return is_meant

"""Cells in words, and as frames."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from outcrop.findings.wording import listed
from outcrop.jobs.cube.cube import Cells, Cube
from outcrop.jobs.cube.dimension import BLANK, Level
from outcrop.jobs.cube.judging import Judged
from outcrop.jobs.cube.search import Search
from outcrop.table.column import as_text, number

_PERIOD_FORMATS = {"year": "%Y", "quarter": "%Y-Q%q", "month": "%Y-%m"}
_LONGEST_NAME = 60


def exception_frame(found: Search, parts: Sequence[Judged]) -> pl.DataFrame:
    """A line for each cell of `parts`, in their order."""
    cube = found.cube

    def frame(part: Judged) -> pl.DataFrame:
        figures = {"value": part.values, "expected": part.expected, "score": found.scores(part)}
        sentences = pl.Series("reason", reasons(cube, part), pl.String)
        return pl.DataFrame(cube.labels(part.cells)).with_columns(**figures).with_columns(sentences)

    nothing = next(iter(found.judged.values())).take(np.arange(0))
    return pl.concat([frame(part) for part in parts or [nothing]])


def reasons(cube: Cube, judged: Judged) -> list[str]:
    """Diet soda, West, 2024-10: 41,200, where its product, region and month suggest 66,000"""
    levels = list(cube.levels(judged.cells.group_by).values())
    nouns = [level.name if level.unit in (None, "period") else str(level.unit) for level in levels]
    if len(levels) > 1:
        grounds = f"its {listed(nouns)} suggest"
    elif levels and levels[0].unit:
        grounds = f"nearby {levels[0].unit}s suggest"
    else:
        grounds = f"the other values of {listed(nouns)} suggest"

    def sentence(name: str, value: float, expected: float, facts: float) -> str:
        shown = amount(value) if facts else "nothing"
        if cube.is_mean:
            shown = f"a mean of {shown}" + (f" over {facts:,.0f} rows" if facts > 1 else "")
        return f"{name}: {shown}, where {grounds} {estimate(expected, value)}"

    columns = (each.tolist() for each in (judged.values, judged.expected, judged.facts))
    return [sentence(*line) for line in zip(cell_names(cube, judged.cells), *columns, strict=True)]


def amount(value: float) -> str:
    """Whole units are never rounded away."""
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else number(value)


def estimate(expected: float, value: float) -> str:
    """Three digits, or as many more as it takes to show the difference."""
    digits = 2 if abs(expected) < abs(value) / 10 else 3
    while digits < 9 and abs(expected) > 10 ** (digits - 1.5) * abs(value - expected) > 0:
        digits += 1
    return number(float(f"{expected:.{digits}g}"), digits)


def cell_names(cube: Cube, cells: Cells) -> list[str]:
    """Each cell by its finest members, with time last. A name that repeats follows its parent's."""
    parts = []
    for d in sorted(cube.levels(cells.group_by), key=lambda d: d == cube.time):
        dimension, own = cube.dimensions[d], cells.group_by[d]
        top = next(
            depth
            for depth in range(own, 0, -1)
            if depth == 1 or dimension.levels[depth - 1].labels.is_unique().all()
        )
        for depth in range(top, own + 1):
            level = dimension.levels[depth - 1]
            names = member_names(level, dimension.roll_up(cells.codes[d], own, depth))
            is_bare = names.str.contains(r"(?i)^([\d.-]+|true|false|yes|no|.)$") | (names == BLANK)
            if level.unit is None or (level.labels.dtype.is_integer() and level.unit != "year"):
                names = (f"{level.name} " + names).zip_with(is_bare, names)
            parts.append(names)
    return [", ".join(names) for names in zip(*parts, strict=True)] if parts else ["All"] * len(cells)


def member_names(level: Level, members: np.ndarray) -> pl.Series:
    labels = level.labels.gather(members)
    if labels.dtype == pl.Date and level.unit in _PERIOD_FORMATS:
        return labels.dt.strftime(_PERIOD_FORMATS[level.unit])
    names = as_text(labels)
    return (names.str.head(_LONGEST_NAME - 1) + "…").zip_with(names.str.len_chars() > _LONGEST_NAME, names)

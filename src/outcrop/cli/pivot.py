"""A view of a cube as a pivot table."""

from itertools import compress

import numpy as np

from outcrop.api.display import Listing
from outcrop.arrays import Bools, Floats, Ints
from outcrop.jobs.cube.cube import Cells
from outcrop.jobs.cube.numbering import one_of_each
from outcrop.jobs.cube.reasons import amount, cell_names
from outcrop.jobs.cube.views import Place, View

_LEGEND = "▲ above what is expected, ▼ below, * an exception lies beneath."
_WIDEST = 22  # a listing folds a cell that is longer


def pivot(view: View, title: str, most_lines: int, width: int) -> Listing:
    """The last level goes across, and any others down. Where not all fit, those with most to see are kept."""
    if not len(view.judged.cells):
        return Listing(f"{title}: no facts.", (), [])
    by = sorted(view.by, key=lambda place: [d for d, _ in view.by].index(place[0]))
    across = [place for place in by if place[0] == by[-1][0] != by[0][0]]
    down = [place for place in by if place not in across]
    (line_of, line_names), (column_of, column_names) = (_axis(view, places) for places in (down, across))
    interest = np.maximum(view.self_exp, view.in_exp)
    kept_lines = _most_interesting(line_of, interest, most_lines)
    stubs = list(compress(line_names, kept_lines))

    visible = np.flatnonzero(kept_lines[line_of])
    texts = dict(zip(visible, _texts(view, visible), strict=True))
    cell_width = max(map(len, texts.values()), default=0)
    room = width - 2 - min(max(map(len, stubs), default=0), _WIDEST)
    column_width = min(max(cell_width, *(len(name) + 2 for name in column_names)), max(cell_width, 12)) + 2
    kept_columns = _most_interesting(column_of, interest, max(room // column_width, 1))

    grid = {(line_of[cell], column_of[cell]): text.rjust(column_width - 2) for cell, text in texts.items()}
    lines = [
        [stub, *(grid.get((line, column), "") for column in np.flatnonzero(kept_columns))]
        for stub, line in zip(stubs, np.flatnonzero(kept_lines), strict=True)
    ]
    heads = (
        [name.rjust(column_width - 4) for name in compress(column_names, kept_columns)] if across else [""]
    )
    hidden = f" {kept_columns.sum()} of {len(kept_columns):,} columns fit." if not kept_columns.all() else ""
    headline = f"{title}. {_LEGEND}{hidden} {_advice(view)}"
    return Listing(headline, ["", *heads], lines, len(kept_lines) - len(lines))


def _axis(view: View, places: list[Place]) -> tuple[Ints, list[str]]:
    """Each cell's position along an axis that is split by `places`, and the name of each position."""
    cells = _projected(view, places)
    positions, count = cells.groups()
    return positions, cell_names(view.cube, cells.take(one_of_each(positions, count)))


def _projected(view: View, places: list[Place]) -> Cells:
    depths = dict(sorted(places))
    group_by = tuple(depths.get(d, 0) for d in range(len(view.cube.dimensions)))
    return view.cube.roll_up(view.judged.cells, group_by)


def _most_interesting(positions: Ints, interest: Floats, count: int) -> Bools:
    greatest = np.zeros(positions.max() + 1)
    np.maximum.at(greatest, positions, interest)
    return np.argsort(np.argsort(-greatest, kind="stable")) < count


def _texts(view: View, cells: Ints) -> list[str]:
    judged = view.judged
    own = np.where(view.self_exp > 0, np.where(judged.deviations > 0, "▲", "▼"), " ")
    beneath = np.where(view.in_exp > 0, "*", " ")
    return [f"{amount(judged.values[cell])}{own[cell]}{beneath[cell]}" for cell in cells]


def _advice(view: View) -> str:
    if (best := view.best_drill_down()) is None:
        return "No exception lies further down."
    cell, level = best
    (name,) = cell_names(view.cube, view.judged.cells.take(np.array([cell])))
    return f"Best drill-down: {name}, by {level}."

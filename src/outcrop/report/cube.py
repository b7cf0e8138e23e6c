"""A cube: its exceptions, and enough of every group-by to explore it without the facts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.jobs.cube.cube import Cells, Cube, GroupBy, holds, parents
from outcrop.jobs.cube.judging import Judged
from outcrop.jobs.cube.reasons import amount, estimate, exception_frame, member_names
from outcrop.jobs.cube.search import Search
from outcrop.jobs.cube.views import View, view
from outcrop.report.summary import Section
from outcrop.table.column import number

_MOST_EXCEPTIONS = 500
_MOST_CELLS = 80_000


def cube_sections(search: Search) -> list[Section]:
    cube, listed = search.cube, _strongest(search)
    quota = _quota(np.array([len(judged.cells) for judged in search.judged.values()]))
    tables, kept = {}, []
    for group_by in search.judged:
        whole = view(search, [level.name for level in cube.levels(group_by).values()], {})
        chosen = _most_telling(whole, listed, quota)
        tables[",".join(map(str, group_by))] = _table(whole, chosen)
        kept.append(whole.judged.cells.take(chosen))

    lines = exception_frame(search, listed).select("score", "reason").to_dicts()
    places = [
        list(zip(part.cells.group_by, members, strict=True))
        for part in listed
        for members in np.transpose(part.cells.codes).tolist()
    ]
    order = sorted(range(len(lines)), key=lambda each: -lines[each]["score"])
    text = {
        "exceptions": [lines[each] for each in order],
        "unlisted": sum(len(event.cells) for event in search.events) - len(lines),
        "subject": cube.layout.subject,
    }
    chart = {
        "dimensions": [_levels(cube, d, kept) for d in range(len(cube.dimensions))],
        "time": cube.time,
        "tables": tables,
        "exceptions": [places[each] for each in order],
    }
    return [Section("cube", "Exceptions", text, chart)]


def _strongest(search: Search) -> list[Judged]:
    """The exceptions to list, by group-by."""
    scores = [search.scores(event) for event in search.events]
    ranks = np.argsort(np.argsort(-np.concatenate([[], *scores]), kind="stable"))
    parts = np.split(ranks < _MOST_EXCEPTIONS, np.cumsum([len(each) for each in scores], dtype=np.int64))
    return [event.take(part) for event, part in zip(search.events, parts, strict=False) if part.any()]


def _quota(sizes: Ints) -> int:
    """The most cells that a group-by keeps. Small ones stay whole, and the others share what is left."""
    ordered = np.sort(sizes)
    shares = (_MOST_CELLS - np.cumsum(ordered) + ordered) // np.arange(len(ordered), 0, -1)
    too_large = np.flatnonzero(ordered > shares)
    return int(shares[too_large[0]] if len(too_large) else ordered[-1])


def _most_telling(whole: View, listed: Sequence[Judged], quota: int) -> Ints:
    """All cells on the way to a listed exception; then marked ones, those beside the way, and large ones."""
    cube, cells = whole.cube, whole.judged.cells
    if len(cells) <= quota:
        return np.arange(len(cells))
    is_on_way, nearness = np.zeros(len(cells), np.bool_), np.zeros(len(cells))
    for part in listed:
        if holds(cells.group_by, part.cells.group_by):
            found = cells.find(cube.roll_up(part.cells, cells.group_by))
            is_on_way[found[found >= 0]] = True
    # A pivot table splits two dimensions, so it shows the cells that share a holder two steps up.
    ups = set(parents(cells.group_by).values()) if is_on_way.any() else set()
    for above in ups.union(*(parents(up).values() for up in ups)):
        families, count = cube.roll_up(cells, above).groups()
        is_near = np.bincount(families[is_on_way], minlength=count)[families] > 0
        nearness = np.maximum(nearness, is_near / np.bincount(families)[families])
    interest = np.maximum(whole.self_exp, whole.in_exp)
    order = np.lexsort([np.abs(whole.judged.values), nearness, interest, is_on_way])
    return np.sort(order[::-1][: max(quota, int(is_on_way.sum()))])


def _table(whole: View, chosen: Ints) -> dict[str, Any]:
    """Cells as columns. An indicator lists only the cells where it is not 0."""
    judged, group_by = whole.judged.take(chosen), whole.judged.cells.group_by
    values = judged.values.tolist()
    return {
        "members": [codes.tolist() if depth else None for codes, depth in _split(judged.cells)],
        "value": _amounts(judged.values),
        "expected": [estimate(*pair) for pair in zip(judged.expected.tolist(), values, strict=True)],
        "self": _marks(whole.self_exp[chosen] * np.sign(judged.deviations)),
        "paths": [
            _marks(whole.path_exp[name][chosen]) if name else {}
            for name in _next_levels(whole.cube, group_by)
        ],
        "leftOut": len(whole.judged.cells) - len(chosen),
    }


def _amounts(values: Floats) -> list[str]:
    """With the same decimals throughout, so that a column of them lines up. Small ones keep two digits."""
    sizes = np.abs(values[values != 0])
    if not len(sizes) or sizes.max() >= 1e15 or np.median(sizes) < 1e-4:
        return [amount(value) for value in values.tolist()]
    decimals = 0 if (sizes % 1 == 0).all() else max(2 - math.floor(math.log10(np.median(sizes))), 0)
    least = 10.0 ** (1 - decimals)
    return [
        f"{value:z,.{decimals}f}" if not 0 < abs(value) < least else number(value, 2)
        for value in values.tolist()
    ]


def _split(cells: Cells) -> list[tuple[Ints, int]]:
    return list(zip(cells.codes, cells.group_by, strict=True))


def _next_levels(cube: Cube, group_by: GroupBy) -> list[str | None]:
    pairs = zip(cube.dimensions, group_by, strict=True)
    return [each.levels[depth].name if depth < each.depth else None for each, depth in pairs]


def _marks(values: Floats) -> dict[int, float]:
    return {cell: float(f"{values[cell]:.3g}") for cell in np.flatnonzero(values).tolist()}


def _levels(cube: Cube, d: int, kept: Sequence[Cells]) -> list[dict[str, Any]]:
    """Each level of a dimension, with the name and the parent of the members that kept cells lie in."""
    dimension, levels, used = cube.dimensions[d], [], np.zeros(0, np.int64)
    for depth in range(dimension.depth, 0, -1):
        level = dimension.levels[depth - 1]
        used = np.unique(
            np.concatenate([used, *(cells.codes[d] for cells in kept if cells.group_by[d] == depth)])
        )
        members = zip(member_names(level, used), level.parents[used].tolist(), strict=True)
        levels.append({"name": level.name, "members": dict(zip(used.tolist(), members, strict=True))})
        used = level.parents[used]
    return levels[::-1]

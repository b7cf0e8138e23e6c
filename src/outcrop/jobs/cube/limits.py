"""Which group-bys are searched."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from outcrop.errors import InputError
from outcrop.jobs.cube.cube import Cube, GroupBy

MOST_GROUP_BYS = 1_000
MOST_CELLS = 40_000_000
MOST_DIMENSIONS = 20
_UNASKED_GROUP_BYS, _UNASKED_CELLS = 300, 10_000_000

_ADVICE = "Name fewer dimensions or coarser levels, or set a smaller depth."


def check_dimensions(count: int) -> None:
    if count > MOST_DIMENSIONS:
        raise InputError(
            f"{count} dimensions make at least {2**count:,} group-bys; the limit is {MOST_DIMENSIONS} "
            "dimensions. Name fewer, or join those that nest into a hierarchy."
        )


def choose_depth(cube: Cube, asked: int | None) -> int:
    """How many dimensions to split at once: as `asked`, or else all of them or as many as is quick."""
    most = len(cube.dimensions)
    depth = min(asked or 2, most)
    if (count := group_by_count(cube, depth)) > MOST_GROUP_BYS:
        raise InputError(
            f"To depth {depth} the cube has {count:,} group-bys; the limit is {MOST_GROUP_BYS:,}. {_ADVICE}"
        )
    if (cells := _most_cells(cube, depth)) > MOST_CELLS:
        raise InputError(
            f"To depth {depth} the cube has up to {cells:,} cells in {count:,} group-bys; "
            f"the limit is {MOST_CELLS:,}. {_ADVICE}"
        )
    while (
        asked is None
        and depth < most
        and group_by_count(cube, depth + 1) <= _UNASKED_GROUP_BYS
        and _most_cells(cube, depth + 1) <= _UNASKED_CELLS
    ):
        depth += 1
    return depth


def group_by_count(cube: Cube, depth: int) -> int:
    by_depth = np.ones(1, np.int64)
    for dimension in cube.dimensions:
        by_depth = np.convolve(by_depth, [1, dimension.depth])
    return int(by_depth[: depth + 1].sum())


def group_bys(cube: Cube, depth: int) -> Iterator[GroupBy]:
    everyone: Sequence[int] = range(len(cube.dimensions))
    for count in range(depth + 1):
        for split in combinations(everyone, count):
            yield from product(
                *(range(1, cube.dimensions[d].depth + 1) if d in split else [0] for d in everyone)
            )


def _most_cells(cube: Cube, depth: int) -> int:
    """No group-by has more cells than the base, or than its members can combine into."""
    return sum(min(cube.combinations(group_by), len(cube.base)) for group_by in group_bys(cube, depth))

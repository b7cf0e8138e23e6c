"""The exact distance between two points, as `table.space` defines it.

A *measure* is a distance, or its square if Euclidean. `caps` holds the most that each column can differ by.
Where it is None the metric is Euclidean, with no category or blank: Numba compiles that common case on its
own, without the other's branches.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np

from outcrop.arrays import Floats

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so counts no references: that would cost more than its sums."""
    return cast(F, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))


def step(function: F) -> F:
    """A part of a lean kernel, compiled into it."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


class Ruler(NamedTuple):
    squares: bool
    is_gower: bool


@step
def exactly(queries: Floats, query: int, points: Floats, point: int, caps: Any, ruler: Ruler) -> float:
    total, shared, present, width = 0.0, 0, 0.0, points.shape[1]
    for j in range(width):
        gap = queries[np.uint64(query), j] - points[np.uint64(point), j]
        if caps is None:
            total += gap * gap
        else:
            if not math.isnan(queries[query, j]):
                present = 1.0
            if not math.isnan(gap):
                gap = min(abs(gap), caps[j])
                total, shared = total + (gap * gap if ruler.squares else gap), shared + 1
    if caps is None:
        return total
    if shared == 0:
        return present
    return total / shared if ruler.is_gower else total * (width / shared)

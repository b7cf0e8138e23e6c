"""The exact distance between two points, as `table.space` defines it.

A *measure* is a distance, or its square if Euclidean. `caps` holds the most that each column can differ by.
Where it is None the metric is Euclidean, with no category or blank: Numba compiles that common case on its
own, without the other's branches.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from outcrop.arrays import Floats
from outcrop.kernels.compiled import step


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

"""Neighbours within each of many small groups, found by measuring every pair in a group."""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import lean_kernel
from outcrop.kernels.neighbours.graphs import Graph
from outcrop.kernels.neighbours.measure import Ruler, exactly


class Huddles(NamedTuple):
    """Distinct points, group after group."""

    points: Floats
    exact: Floats
    """The points as others find them, which outside Gower's metric is with their blanks filled."""
    groups: Ints
    starts: Ints
    """Where each group's points start, and last where they all end."""
    caps: Floats
    ruler: Ruler

    def nearest(self, selves: Ints, k: int) -> Graph:
        """For some of the points, each of whose groups must have `k` others."""
        graph = Graph(np.empty((len(selves), k)), np.empty((len(selves), k), np.int32))
        if k:
            _find(self, selves, *graph)
        return graph


@lean_kernel
def _find(huddles: Huddles, selves: Ints, distances: Floats, points: np.ndarray) -> None:
    k = distances.shape[1]
    for query in range(len(selves)):
        own, count = selves[query], 0
        for point in range(huddles.starts[huddles.groups[own]], huddles.starts[huddles.groups[own] + 1]):
            measure = exactly(huddles.points, own, huddles.exact, point, huddles.caps, huddles.ruler)
            if point == own or (count == k and measure >= distances[query, k - 1]):
                continue
            count = min(count + 1, k)
            place = count - 1
            while place and distances[query, place - 1] > measure:
                distances[query, place], points[query, place] = (
                    distances[query, place - 1],
                    points[query, place - 1],
                )
                place -= 1
            distances[query, place], points[query, place] = measure, point
        for place in range(k if huddles.ruler.squares else 0):
            distances[query, place] = math.sqrt(distances[query, place])

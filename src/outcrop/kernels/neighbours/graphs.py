"""What is worked out from each query's nearest points."""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import kernel, lean_kernel
from outcrop.kernels.neighbours.measure import Ruler, exactly


class Graph(NamedTuple):
    """A line for each query, with a place for each of its neighbours."""

    distances: Floats
    points: np.ndarray


@kernel
def farthest(graph: Graph) -> Floats:
    """Each query's k-th distance."""
    out = np.empty(len(graph.points))
    for query in range(len(out)):
        most = 0.0
        for place in range(graph.points.shape[1]):
            most = graph.distances[query, place] if graph.distances[query, place] > most else most
        out[query] = most
    return out


@kernel
def mean_reach(graph: Graph, k_distances: Floats) -> Floats:
    """Each query's mean distance, with no neighbour counted nearer than its own k-th distance."""
    out, k = np.empty(len(graph.points)), graph.points.shape[1]
    for query in range(len(out)):
        total = 0.0
        for place in range(k):
            distance, least = (
                graph.distances[query, place],
                k_distances[np.uint64(graph.points[query, place])],
            )
            total += distance if distance > least else least
        out[query] = total / max(k, 1)
    return out


@kernel
def mean_among(graph: Graph, values: Floats) -> Floats:
    """The mean value of each query's neighbours."""
    out, k = np.empty(len(graph.points)), graph.points.shape[1]
    for query in range(len(out)):
        total = 0.0
        for place in range(k):
            total += values[np.uint64(graph.points[query, place])]
        out[query] = total / max(k, 1)
    return out


@lean_kernel
def count_copies(graph: Graph, selves: Ints, copies: Ints, ranks: Ints, out: Graph) -> None:
    """Fill `out` nearest first, with each point as often as it has copies. A query's own other copies lead.

    This sorts `graph`.
    """
    k = out.distances.shape[1]
    for query in range(len(selves)):
        distances, points = graph.distances[query], graph.points[query]
        for i in range(1, len(points)):
            distance, point, place = distances[i], points[i], i
            while place and (
                distances[place - 1] > distance
                or (distances[place - 1] == distance and ranks[points[place - 1]] > ranks[point])
            ):
                distances[place], points[place] = distances[place - 1], points[place - 1]
                place -= 1
            distances[place], points[place] = distance, point

        distance, current, taken = 0.0, selves[query], 0
        left = copies[current] - 1 if current >= 0 else 0
        for place in range(k):
            if not left:
                distance, current, taken = distances[taken], points[taken], taken + 1
                left = copies[current] if current >= 0 else k  # a dropped query has only its bound
            out.distances[query, place], out.points[query, place] = distance, current
            left -= 1


@lean_kernel
def chain(
    queries: Floats,
    neighbours: np.ndarray,
    points: Floats,
    weights: Floats,
    caps: Floats,
    ruler: Ruler,
    local: Floats,
    out: Floats,
) -> None:
    """The average chaining distance from each query through its neighbours (Tang and others, 2002).

    A chain grows from the query, always by the shortest link to a neighbour not yet on it, and earlier links
    weigh more. `weights` stretch each query's columns. `local` has k + 3 lines of at least k places.
    """
    k, width = neighbours.shape[1], points.shape[1]
    members, local_caps, links = local[: k + 1, :width], local[k + 1], local[k + 2]
    for query in range(len(queries)):
        for j in range(width):
            local_caps[j] = caps[j] * weights[query, j]
            members[k, j] = queries[query, j] * weights[query, j]
        for i in range(k):
            links[i] = math.inf
            for j in range(width):
                members[i, j] = points[neighbours[query, i], j] * weights[query, j]

        # The first `loose` members are not on the chain yet, and the next one joined it last.
        total = 0.0
        for loose in range(k, 0, -1):
            nearest, shortest = 0, math.inf
            for i in range(loose):
                links[i] = min(links[i], exactly(members, loose, members, i, local_caps, ruler))
                if links[i] < shortest:
                    nearest, shortest = i, links[i]
            total += loose * (math.sqrt(shortest) if ruler.squares else shortest)
            links[nearest] = links[loose - 1]
            for j in range(width):
                members[nearest, j], members[loose - 1, j] = members[loose - 1, j], members[nearest, j]
        out[query] = 2 * total / max(k * (k + 1), 1)

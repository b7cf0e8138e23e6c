"""What Density and LCOF work out from the neighbour graph."""

import math

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.kernels.compiled import helper, kernel, step
from outcrop.kernels.neighbours.graphs import Graph


@kernel
def keep_likeliest(wide: Graph, weights: Floats, ranks: Ints, out: Graph) -> Bools:
    """Of the nearest points whose weights add up to k, keep the k heaviest. No weight is above 1.

    This sorts `wide`, and gives the queries whose weights there fall short of k.
    """
    k, is_short = out.points.shape[1], np.empty(len(out.points), np.bool_)
    for query in range(len(out.points)):
        distances, points = wide.distances[query], wide.points[query]
        total, taken = 0.0, 0
        while taken < len(points) and total < k:
            best = taken
            for i in range(taken + 1, len(points)):
                is_tied = distances[i] == distances[best] and ranks[points[i]] < ranks[points[best]]
                best = i if distances[i] < distances[best] or is_tied else best
            distance, point = distances[best], points[best]
            distances[best], points[best] = distances[taken], points[taken]
            # Those taken stand heaviest first, and the nearer of two equals first.
            place = taken
            while place and weights[points[place - 1]] < weights[point]:
                distances[place], points[place] = distances[place - 1], points[place - 1]
                place -= 1
            distances[place], points[place] = distance, point
            total, taken = total + weights[point], taken + 1
        for place in range(k):
            out.distances[query, place], out.points[query, place] = distances[place], points[place]
        is_short[query] = total < k
    return is_short


@kernel
def connect(graph: Graph, reaches: Floats) -> Ints:
    """Join neighbours that are within the reach of both. Gives the first point of each one's component."""
    roots = np.arange(len(reaches))
    for point in range(len(roots)):
        for place in range(graph.points.shape[1]):
            other = int(np.int64(graph.points[point, place]))
            if graph.distances[point, place] <= min(reaches[point], reaches[other]):
                a, b = _root(roots, point), _root(roots, other)
                roots[max(a, b)] = min(a, b)
    for point in range(len(roots)):
        roots[point] = roots[roots[point]]
    return roots


@step
def _root(roots: Ints, point: int) -> int:
    while roots[point] != point:
        roots[point] = roots[roots[point]]
        point = roots[point]
    return point


@kernel
def optics(graph: Graph, cores: Floats, ranks: Ints, starts: Ints) -> tuple[Ints, Floats]:
    """The OPTICS order along the graph's links, and each point's reachability (Ankerst and others, 1999).

    When no link leads on, it goes to the next of `starts`. Ties go to the lowest rank.
    """
    count, waiting, done = len(cores), 0, -2
    order, reaches = np.empty(count, np.int64), np.full(count, np.inf)
    heap, slots, start = np.empty(count, np.int64), np.full(count, -1), 0
    for position in range(count):
        if waiting:
            point, waiting = heap[0], waiting - 1
            hole = _sink_hole(heap, slots, reaches, ranks, waiting)
            _rise(heap, slots, reaches, ranks, hole, heap[waiting])
        else:
            while slots[starts[start]] == done:
                start += 1
            point = starts[start]
        order[position], slots[point] = point, done
        for place in range(graph.points.shape[1]):
            other = int(np.int64(graph.points[point, place]))
            reach = max(cores[point], graph.distances[point, place])
            if slots[other] != done and reach < reaches[other]:
                reaches[other] = reach
                if slots[other] < 0:
                    slots[other], waiting = waiting, waiting + 1
                _rise(heap, slots, reaches, ranks, slots[other], other)
    return order, reaches


@step
def _leads(reaches: Floats, ranks: Ints, a: int, b: int) -> bool:
    return reaches[a] < reaches[b] or (reaches[a] == reaches[b] and ranks[a] < ranks[b])


@step
def _rise(heap: Ints, slots: Ints, reaches: Floats, ranks: Ints, slot: int, point: int) -> None:
    while slot and _leads(reaches, ranks, point, heap[(slot - 1) // 2]):
        heap[slot] = heap[(slot - 1) // 2]
        slots[heap[slot]], slot = slot, (slot - 1) // 2
    heap[slot], slots[point] = point, slot


@step
def _sink_hole(heap: Ints, slots: Ints, reaches: Floats, ranks: Ints, size: int) -> int:
    """Fill the top from below, all the way down. Gives the slot that is left empty."""
    slot = 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size:
            child += _leads(reaches, ranks, heap[child + 1], heap[child])
        heap[slot] = heap[child]
        slots[heap[slot]], slot = slot, child
    return slot


@kernel
def entropy_drops(
    queries: Floats, members: np.ndarray, points: Floats, weights: Floats, is_category: Bools, drops: Floats
) -> None:
    """How far each column's entropy among a query and its `members` falls when the query is removed.

    A number's entropy is that of a normal law with its variance, and a category's is Shannon's.
    """
    k, width = members.shape[1], points.shape[1]
    values, shares = np.empty(k), np.empty(k)
    for query in range(len(queries)):
        for j in range(width):
            count = 0
            for member in members[query]:
                values[count], shares[count] = points[member, j] - queries[query, j], weights[member]
                count += not math.isnan(values[count])
            if count < 2:
                drops[query, j] = 0.0
            elif is_category[j]:
                drops[query, j] = _level_drop(values, shares, count)
            else:
                drops[query, j] = _number_drop(values, shares, count)


@helper
def _number_drop(offsets: Floats, shares: Floats, count: int) -> float:
    weight = total = squares = 0.0
    for i in range(count):
        weight, total = weight + shares[i], total + shares[i] * offsets[i]
        squares += shares[i] * offsets[i] * offsets[i]
    among = squares / (weight + 1) - (total / (weight + 1)) ** 2
    without = squares / weight - (total / weight) ** 2
    return 0.5 * math.log(among / max(without, 1e-6 * among)) if among > 0 else 0.0


@helper
def _level_drop(offsets: Floats, shares: Floats, count: int) -> float:
    weight = own = logs = 0.0
    for i in range(count):
        alike = 0.0
        for other in range(count):
            alike += shares[other] * (offsets[other] == offsets[i])
        weight, logs = weight + shares[i], logs + shares[i] * math.log(alike)
        own = alike if offsets[i] == 0 else own
    joined = logs + (own + 1) * math.log(own + 1) - (own * math.log(own) if own else 0.0)
    return math.log(weight + 1) - joined / (weight + 1) - (math.log(weight) - logs / weight)

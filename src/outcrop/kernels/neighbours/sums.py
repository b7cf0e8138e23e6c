"""Sums over the points within a radius, without listing them.

A node that lies wholly inside the radius adds its total at once, so only points near the rim are measured.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import lean_kernel, step
from outcrop.kernels.neighbours.index import Index
from outcrop.kernels.neighbours.lanes import (
    LANES,
    Lanes,
    absolute,
    at_most,
    count_lanes,
    full_like,
    greatest,
    least,
    load,
    spread,
    store,
    where_below,
)
from outcrop.kernels.neighbours.measure import Ruler
from outcrop.kernels.neighbours.tree import LEFT, START, STOP, Sketch, Tree, enclose
from outcrop.kernels.threads import over_ranges


class _Summands(NamedTuple):
    """Two numbers a line."""

    of_points: Floats
    of_nodes: Floats


def sums_within(index: Index, queries: Floats, radius: float, values: Floats, enough: float) -> Floats:
    """What `Neighbours.sums_within` gives. Boxes are drawn again, around the exact points."""
    tree = enclose(index.fitted.tree.nodes, index.fitted.exact)
    summands = _Summands(values, np.empty((len(tree.nodes), 2)))
    _total_nodes(tree.nodes, *summands)
    is_plain = index.ruler.squares and np.isinf(index.caps).all() and not np.isnan(queries.min())
    reach = math.nextafter(radius * radius if index.ruler.squares else radius, math.inf)
    how = None if is_plain else index.caps, index.ruler, reach, enough
    sums, width = np.empty((len(queries), 2)), queries.shape[1]

    def run(start: int, stop: int) -> None:
        scratch = np.empty((width + 2, LANES)), np.empty(len(tree.nodes), np.int64)
        _sum(tree, summands, queries[start:stop], *how, *scratch, sums[start:stop])

    over_ranges(run, len(queries), LANES * (1_024 // width**2 + 4), "Counting neighbours")
    return sums


@lean_kernel
def _total_nodes(nodes: Ints, values: Floats, totals: Floats) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        left, first, second = nodes[node, LEFT], 0.0, 0.0
        if left:
            first, second = totals[left, 0] + totals[left + 1, 0], totals[left, 1] + totals[left + 1, 1]
        else:
            for point in range(nodes[node, START], nodes[node, STOP]):
                first, second = first + values[point, 0], second + values[point, 1]
        totals[node, 0], totals[node, 1] = first, second


@lean_kernel
def _sum(
    tree: Tree,
    summands: _Summands,
    queries: Floats,
    caps: Floats | None,
    ruler: Ruler,
    reach: float,
    enough: float,
    lines: Floats,
    waiting: Ints,
    sums: Floats,
) -> None:
    """What measures under `reach` counts. `lines` has one for each column of the queries, then two more."""
    nodes, width = tree.nodes, queries.shape[1]
    for start in range(0, len(queries), LANES):
        for lane in range(LANES):
            for j in range(width):
                lines[j, lane] = queries[min(start + lane, len(queries) - 1), j]
        first = second = zero = full_like(load(lines, 0), 0.0)
        one, pending, waiting[0] = full_like(zero, 1.0), 1, 0
        while pending:
            pending -= 1
            node, left = waiting[pending], nodes[waiting[pending], LEFT]
            limit = where_below(first, full_like(zero, enough), full_like(zero, reach), zero - one)
            if not left:
                for point in range(nodes[node, START], nodes[node, STOP]):
                    counts = where_below(_to_point(lines, tree.sketch, point, caps, ruler), limit, one, zero)
                    first = first + counts * spread(summands.of_points, 2 * point)
                    second = second + counts * spread(summands.of_points, 2 * point + 1)
                continue
            keenest = 0
            for child in range(left, left + 2):
                near, far = _to_box(lines, tree.boxes, child, caps, ruler)
                counts = where_below(far, limit, one, zero)
                touching = at_most(near, limit)
                if touching == at_most(one, counts):
                    first = first + counts * spread(summands.of_nodes, 2 * child)
                    second = second + counts * spread(summands.of_nodes, 2 * child + 1)
                    continue
                # The child that holds more of the queries goes first, so that they have enough sooner.
                keenness, waiting[pending] = 1 + count_lanes(at_most(near, zero)), child
                if keenness < keenest:
                    waiting[pending - 1], waiting[pending] = child, left
                keenest, pending = keenness, pending + 1
        store(lines, width, first)
        store(lines, width + 1, second)
        for lane in range(min(LANES, len(queries) - start)):
            sums[start + lane, 0], sums[start + lane, 1] = lines[width, lane], lines[width + 1, lane]


@step
def _to_point(lines: Floats, points: Sketch, point: int, caps: Floats | None, ruler: Ruler) -> Lanes:
    width = points.shape[1]
    if caps is None and width == 2:  # the plane is common, and a loop there costs as much as its sums
        across, up = (
            load(lines, 0) - spread(points, 2 * point),
            load(lines, 1) - spread(points, 2 * point + 1),
        )
        return across * across + up * up
    total = shared = present = zero = full_like(load(lines, 0), 0.0)
    for j in range(width):
        gap = load(lines, j) - spread(points, point * width + j)
        total = total + _adds(gap, caps, j, ruler)
        if caps is not None:
            shared, present = shared + _known(gap), greatest(present, _known(load(lines, j)))
    if caps is None:
        return total
    return where_below(zero, shared, _over_all_columns(total, shared, width, ruler), present)


@step
def _to_box(
    lines: Floats, boxes: Sketch, node: int, caps: Floats | None, ruler: Ruler
) -> tuple[Lanes, Lanes]:
    """The least and the greatest measure to anything in a node. The greatest is NaN if it holds a blank."""
    width = boxes.shape[2]
    near = far = shared = zero = full_like(load(lines, 0), 0.0)
    for j in range(width):
        query, at = load(lines, j), 2 * node * width + j
        low, high = spread(boxes, at), spread(boxes, at + width)
        near = near + _adds(query - least(high, greatest(low, query)), caps, j, ruler)
        far = far + _adds(greatest(query - low, high - query), caps, j, ruler)
        if caps is not None:
            far, shared = far + (high - low) * zero, shared + _known(query)
    if caps is None:
        return near, far
    shared = greatest(shared, full_like(zero, 1.0))
    return _over_all_columns(near, shared, width, ruler), _over_all_columns(far, shared, width, ruler)


@step
def _adds(gap: Lanes, caps: Floats | None, column: int, ruler: Ruler) -> Lanes:
    """What a column adds to a measure: nothing where it is blank."""
    if caps is None:
        return gap * gap
    size = least(greatest(absolute(gap), full_like(gap, 0.0)), spread(caps, column))
    return size * size if ruler.squares else size


@step
def _known(a: Lanes) -> Lanes:
    return where_below(a, full_like(a, math.inf), full_like(a, 1.0), full_like(a, 0.0))


@step
def _over_all_columns(total: Lanes, shared: Lanes, width: int, ruler: Ruler) -> Lanes:
    return total * full_like(total, 1.0 if ruler.is_gower else width) / shared

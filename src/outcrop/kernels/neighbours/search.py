"""Searching for sixteen queries at once, one in each lane.

A search has two steps. Sifting walks the tree in the sketch's precision, and keeps each point that rounding
could make a neighbour. Deciding then measures those few in double precision.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import aligned, lean_kernel, step
from outcrop.kernels.neighbours.lanes import (
    LANES,
    Lanes,
    absolute,
    at_most,
    count_lanes,
    first_lane,
    full_like,
    greatest,
    least,
    load,
    root,
    spread,
    store,
    where_below,
)
from outcrop.kernels.neighbours.measure import Ruler, exactly
from outcrop.kernels.neighbours.tree import LEFT, START, STOP, Sketch, Tree

_BATCH = 32  # points measured between two tightenings of the limit


class Fitted(NamedTuple):
    tree: Tree
    norms: Sketch
    """Each point's squared length in the sketch."""
    exact: Floats
    ranks: Ints
    """Of points at the same distance, the lowest rank is nearest."""


class Sought(NamedTuple):
    exact: Floats
    sketch: Sketch
    selves: Ints
    """The fitted point that each query is, and must not find; or -1."""


class Plan(NamedTuple):
    block: int
    """Nodes of up to this many points are scanned whole."""
    expands: bool
    """Measure as |q|² + |p|² − 2 q·p, which is half the work, but blurs distances that are short beside q."""
    epsilon: float
    """The sketch's precision."""
    rounding: float
    """How much of a coordinate the sketch may have lost."""


class Scratch(NamedTuple):
    """One thread's working memory. Only as much is touched as a search needs."""

    queries: Sketch
    """Columns × lanes."""
    best: Sketch
    """The least measures so far, in order, for each lane."""
    waiting: Ints
    waiting_bounds: Sketch
    kept: Ints
    kept_measures: Sketch
    candidates: np.ndarray
    counts: Ints

    @classmethod
    def sized(cls, tree: Tree, k: int) -> "Scratch":
        def lines(count: int) -> Sketch:
            return aligned(count, LANES, tree.sketch.dtype)

        (points, width), nodes = tree.sketch.shape, len(tree.nodes)
        return cls(
            lines(width),
            lines(k + 1),
            np.empty(nodes, np.int64),
            lines(nodes),
            np.empty(points + 1, np.int64),
            lines(points + 1),
            np.empty((points, LANES), np.int32),
            np.empty(LANES, np.int64),
        )


@lean_kernel
def find_nearest(
    fitted: Fitted,
    sought: Sought,
    caps: Sketch | None,
    ruler: Ruler,
    plan: Plan,
    floor: float,
    scratch: Scratch,
    distances: Floats,
    points: np.ndarray,
) -> int:
    """Fill each query's line with its nearest points, in no order. Returns how many pairs were measured.

    A query is dropped once its k-th distance is sure to be under `floor`. Its points are then -1, and its
    distances a bound on the k-th.
    """
    k, measured = distances.shape[1], 0
    depth = k + (sought.selves[0] >= 0)
    floor = floor * floor * (1 - 1e-6) if ruler.squares else floor * (1 - 1e-6)
    for first in range(0, len(distances), LANES):
        measured += _sift(fitted, sought, first, caps, ruler, plan, depth, math.inf, floor, scratch)
        for lane in range(min(LANES, len(distances) - first)):
            query, count = first + lane, 0
            for i in range(scratch.counts[lane]):
                point = scratch.candidates[i, lane]
                if point == sought.selves[query]:
                    continue
                measure, slot = exactly(sought.exact, query, fitted.exact, point, caps, ruler), count
                if count < k:
                    count += 1
                else:
                    slot = _displaced(distances, points, query, fitted.ranks, measure, point)
                if slot < k:
                    distances[query, np.uint64(slot)], points[query, np.uint64(slot)] = measure, point
            if count == 0:
                for slot in range(k):
                    distances[query, slot], points[query, slot] = scratch.best[0, lane], -1
            if ruler.squares:
                for slot in range(k):
                    distances[query, slot] = math.sqrt(distances[query, slot])
    return measured * LANES


@lean_kernel
def find_within(
    fitted: Fitted,
    sought: Sought,
    caps: Sketch | None,
    ruler: Ruler,
    plan: Plan,
    radius: float,
    scratch: Scratch,
    starts: Ints,
    distances: Floats,
    points: np.ndarray,
) -> int:
    """List the points within `radius` of each query, while there is room. Returns how many queries it did."""
    count, reach = 0, radius * radius if ruler.squares else radius
    for first in range(0, len(sought.exact), LANES):
        if count + LANES * len(fitted.exact) > len(points):
            return first
        _sift(fitted, sought, first, caps, ruler, plan, 0, reach, 0.0, scratch)
        for lane in range(min(LANES, len(sought.exact) - first)):
            query = first + lane
            for i in range(scratch.counts[lane]):
                point = scratch.candidates[i, lane]
                measure = exactly(sought.exact, query, fitted.exact, point, caps, ruler)
                distances[count], points[count] = math.sqrt(measure) if ruler.squares else measure, point
                count += (distances[count] <= radius) & (point != sought.selves[query])
            starts[query + 1] = count
    return len(sought.exact)


@step
def _sift(
    fitted: Fitted,
    sought: Sought,
    first: int,
    caps: Sketch | None,
    ruler: Ruler,
    plan: Plan,
    depth: int,
    reach: float,
    floor: float,
    scratch: Scratch,
) -> int:
    """List, for the queries from `first`, the points that may be within `reach` and the `depth` nearest.

    Leaves each lane's final bound in `best[0]`, and returns how many points were measured.
    """
    nodes, queries, best = fitted.tree.nodes, scratch.queries, scratch.best
    waiting, bounds = scratch.waiting, scratch.waiting_bounds
    for lane in range(LANES):
        for j in range(len(queries)):
            queries[j, lane] = sought.sketch[min(first + lane, len(sought.sketch) - 1), j]
    norm, margins = _margins(queries, caps, plan)
    zero = full_like(norm, 0.0)
    limit = bound = _widened(full_like(zero, reach), margins, ruler)
    for place in range(depth):
        store(best, place, limit)

    kept = measured = waiting[0] = 0
    store(bounds, 0, zero)
    pending = 1
    while pending:
        pending -= 1
        node = waiting[pending]
        if not at_most(load(bounds, pending), limit):
            continue
        start, size, left = nodes[node, START], nodes[node, STOP] - nodes[node, START], nodes[node, LEFT]
        if left and size > plan.block:
            to_left, to_right = _to_boxes(queries, fitted.tree.boxes, left, caps, ruler)
            wants = at_most(least(to_left, to_right), limit)
            votes = count_lanes(wants & at_most(to_left, to_right)) - count_lanes(
                wants & at_most(to_right, to_left)
            )
            right_first = np.int64(votes < 0)
            waiting[pending + right_first], waiting[pending + 1 - right_first] = left + 1, left
            store(bounds, pending + right_first, to_right)
            store(bounds, pending + 1 - right_first, to_left)
            pending += 2
            continue

        # A long scan starts beside the queries and wraps round, so that the limit tightens early.
        at = sought.selves[first] - _BATCH // 4
        at, remaining = at if start < at < start + size and size > 4 * _BATCH else start, size
        while remaining and at_most(zero, limit):
            stop = min(at + min(_BATCH, remaining), start + size)
            fresh = kept
            if caps is None and plan.expands and stop - at >= 4:
                kept = _keep_by_products(fitted, at, stop, norm, limit, scratch, kept)
            else:
                kept = _keep_near(fitted.tree.sketch, at, stop, caps, ruler, limit, scratch, kept)
            measured, remaining = measured + stop - at, remaining - (stop - at)
            at = stop if stop < start + size else start
            if depth and kept > fresh:
                _merge(best, depth, scratch.kept_measures, fresh, kept)
                bound = _widened(load(best, depth - 1), margins, ruler)
                limit = where_below(bound, full_like(zero, floor), full_like(zero, -math.inf), bound)

    store(best, 0, bound)
    _deal(scratch, kept, limit)
    return measured


@step
def _margins(queries: Sketch, caps: Sketch | None, plan: Plan) -> tuple[Lanes, tuple[Lanes, Lanes, Lanes]]:
    """The queries' squared lengths, and the most that rounding can do to what is measured from them.

    Rounded coordinates move a distance by `slack`, expanding moves a measure by `blur`, and summing
    multiplies it by `stretch`.
    """
    norm = zero = full_like(load(queries, 0), 0.0)
    size = full_like(zero, 1e-11)  # covers squares too small to be held
    for j in range(len(queries)):
        value = greatest(absolute(load(queries, j)), zero)
        norm = norm + value * value
        if caps is None or caps[j] > 1:  # the codes of levels are exact
            size = size + value
    error = (len(queries) + 8) * plan.epsilon
    slack = size * full_like(zero, 2 * plan.rounding)
    blur = norm * full_like(zero, 3 * error if plan.expands else 0.0)
    return norm, (slack, blur, full_like(zero, 1 + (6 if plan.expands else 2) * error))


@step
def _widened(measure: Lanes, margins: tuple[Lanes, Lanes, Lanes], ruler: Ruler) -> Lanes:
    """The most that a point can measure in the sketch and still be as near as one with this measure."""
    slack, blur, stretch = margins
    if not ruler.squares:
        return (measure + slack) * stretch
    reach = root(greatest(measure + blur, blur)) + slack
    return (reach * reach + blur) * stretch


@step
def _to_boxes(
    queries: Sketch, boxes: Sketch, left: int, caps: Sketch | None, ruler: Ruler
) -> tuple[Lanes, Lanes]:
    """The least measure to anything in each of two sibling nodes."""
    width = boxes.shape[2]
    to_left = to_right = shared = zero = full_like(load(queries, 0), 0.0)
    for j in range(width):
        query, low = load(queries, j), 2 * left * width + j
        # Clamping passes a blank query through, so its gap is NaN.
        gap_left = query - least(spread(boxes, low + width), greatest(spread(boxes, low), query))
        gap_right = query - least(
            spread(boxes, low + 3 * width), greatest(spread(boxes, low + 2 * width), query)
        )
        if caps is None:
            to_left, to_right = to_left + gap_left * gap_left, to_right + gap_right * gap_right
        else:
            to_left = to_left + _part(gap_left, spread(caps, j), ruler)
            to_right = to_right + _part(gap_right, spread(caps, j), ruler)
            shared = shared + _one_if_known(query)
    if caps is None:
        return to_left, to_right
    scale = full_like(zero, 1.0 if ruler.is_gower else width) / greatest(shared, full_like(zero, 1.0))
    return to_left * scale, to_right * scale


@step
def _keep_near(
    sketch: Sketch,
    start: int,
    stop: int,
    caps: Sketch | None,
    ruler: Ruler,
    limit: Lanes,
    scratch: Scratch,
    kept: int,
) -> int:
    """Keep each point that is within the limit in some lane. Returns how many are now kept."""
    queries, width, zero = scratch.queries, sketch.shape[1], full_like(limit, 0.0)
    if caps is None:
        # Four points at a time hide the latency of the sums.
        while start + 4 <= stop:
            a = b = c = d = zero
            for j in range(width):
                query, at = load(queries, j), start * width + j
                gap_a, gap_b = query - spread(sketch, at), query - spread(sketch, at + width)
                gap_c, gap_d = query - spread(sketch, at + 2 * width), query - spread(sketch, at + 3 * width)
                a, b, c, d = a + gap_a * gap_a, b + gap_b * gap_b, c + gap_c * gap_c, d + gap_d * gap_d
            if at_most(least(least(a, b), least(c, d)), limit):
                kept = _keep(scratch, kept, start, a, limit)
                kept = _keep(scratch, kept, start + 1, b, limit)
                kept = _keep(scratch, kept, start + 2, c, limit)
                kept = _keep(scratch, kept, start + 3, d, limit)
            start += 4
    for point in range(start, stop):
        total = shared = present = zero
        for j in range(width):
            gap = load(queries, j) - spread(sketch, point * width + j)
            if caps is None:
                total = total + gap * gap
            else:
                total, shared = total + _part(gap, spread(caps, j), ruler), shared + _one_if_known(gap)
                present = greatest(present, _one_if_known(load(queries, j)))
        if caps is not None:
            mean = total * full_like(zero, 1.0 if ruler.is_gower else width) / shared
            total = where_below(zero, shared, mean, present)
        kept = _keep(scratch, kept, point, total, limit)
    return kept


@step
def _keep_by_products(
    fitted: Fitted, start: int, stop: int, norm: Lanes, limit: Lanes, scratch: Scratch, kept: int
) -> int:
    """As `_keep_near`, for at least four points. The last four may overlap those before."""
    sketch, norms, width = fitted.tree.sketch, fitted.norms, len(scratch.queries)
    two = full_like(limit, 2.0)
    for fresh in range(start, stop, 4):
        point = min(fresh, stop - 4)
        a = b = c = d = full_like(limit, 0.0)
        for j in range(width):
            query, at = load(scratch.queries, j), point * width + j
            a, b = a + query * spread(sketch, at), b + query * spread(sketch, at + width)
            c, d = c + query * spread(sketch, at + 2 * width), d + query * spread(sketch, at + 3 * width)
        a, b = norm + spread(norms, point) - two * a, norm + spread(norms, point + 1) - two * b
        c, d = norm + spread(norms, point + 2) - two * c, norm + spread(norms, point + 3) - two * d
        if at_most(least(least(a, b), least(c, d)), limit):
            for offset, measure in enumerate((a, b, c, d)):
                if point + offset >= fresh:
                    kept = _keep(scratch, kept, point + offset, measure, limit)
    return kept


@step
def _part(gap: Lanes, cap: Lanes, ruler: Ruler) -> Lanes:
    size = least(greatest(absolute(gap), full_like(gap, 0.0)), cap)
    return size * size if ruler.squares else size


@step
def _one_if_known(a: Lanes) -> Lanes:
    return where_below(a, full_like(a, math.inf), full_like(a, 1.0), full_like(a, 0.0))


@step
def _keep(scratch: Scratch, kept: int, point: int, measure: Lanes, limit: Lanes) -> int:
    scratch.kept[np.uint64(kept)] = point
    store(scratch.kept_measures, kept, measure)
    return kept + (at_most(measure, limit) != 0)


@step
def _merge(best: Sketch, depth: int, measures: Sketch, start: int, stop: int) -> None:
    """Sink new measures into each lane's sorted best, two lines at a time and without a branch."""
    for line in range(start, stop, 2):
        a = load(measures, line)
        b = load(measures, line + 1) if line + 1 < stop else full_like(a, math.inf)
        for place in range(depth):
            held = load(best, place)
            held, a = least(held, a), greatest(held, a)
            held, b = least(held, b), greatest(held, b)
            store(best, place, held)


@step
def _deal(scratch: Scratch, kept: int, limit: Lanes) -> None:
    """Hand each kept point to the lanes whose final limit it is within."""
    for lane in range(LANES):
        scratch.counts[lane] = 0
    for i in range(kept):
        lanes, point = at_most(load(scratch.kept_measures, i), limit), scratch.kept[i]
        while lanes:
            own = np.uint64(first_lane(lanes))
            scratch.candidates[np.uint64(scratch.counts[own]), own] = point
            scratch.counts[own] += 1
            lanes &= lanes - 1


@step
def _displaced(
    measures: Floats, points: np.ndarray, query: int, ranks: Ints, measure: float, point: int
) -> int:
    """The slot of the farthest point of a full line, or its length if the new point is farther still."""
    farthest = measures.shape[1]
    for slot in range(measures.shape[1]):
        held = measures[query, slot]
        if held > measure or (held == measure and ranks[points[query, slot]] > ranks[point]):
            farthest, measure, point = slot, held, points[query, slot]
    return farthest

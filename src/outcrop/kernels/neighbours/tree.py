"""A k-d tree that cuts the most varied column at its mean, which suits skewed data as well as even."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop.arrays import Floats, Ints
from outcrop.kernels.compiled import kernel
from outcrop.kernels.threads import each, over_ranges

Sketch = NDArray[np.floating]
"""Points × columns, in the precision that the search filters in."""

START, STOP, LEFT = range(3)
LEAF = 32
_SAMPLE = 12


class Tree(NamedTuple):
    nodes: Ints
    """START, STOP and LEFT of each. The right child follows the left, and a leaf's LEFT is 0."""
    boxes: Sketch
    """Nodes × (low, high) × columns. A column with a blank in it is unbounded."""
    sketch: Sketch
    """In the tree's order."""


def arrange(sketch: Sketch) -> tuple[Ints, Ints]:
    """An order that keeps near points together, and the nodes over it."""
    order = np.arange(len(sketch))
    trunk = _split(sketch, order, 0, len(order), max(len(order) // 6, 8_192))
    tips = np.flatnonzero(trunk[:, LEFT] == 0).tolist()
    branches = each(lambda tip: _split(sketch, order, trunk[tip, START], trunk[tip, STOP], LEAF), tips)
    count = len(trunk)
    for tip, branch in zip(tips, branches, strict=True):
        branch[:, LEFT] += (branch[:, LEFT] > 0) * (count - 1)
        trunk[tip] = branch[0]
        count += len(branch) - 1
    return order, np.concatenate([trunk, *(branch[1:] for branch in branches)])


def enclose(nodes: Ints, sketch: Sketch) -> Tree:
    boxes = np.empty((len(nodes), 2, sketch.shape[1]), sketch.dtype)
    over_ranges(lambda start, stop: _box(nodes, sketch, boxes, start, stop, True), len(nodes), 4_096)
    _box(nodes, sketch, boxes, 0, len(nodes), False)
    return Tree(nodes, boxes, sketch)


def diagonals(tree: Tree, caps: Floats, squares: bool, rounding: float, k: int) -> tuple[Floats, Ints]:
    """Cut the tree into nodes that hold more than `k` points. Gives their diagonals and sizes, in order.

    A node too small for that takes its parent's diagonal.
    """
    nodes = tree.nodes
    sizes, inner = nodes[:, STOP] - nodes[:, START], np.flatnonzero(nodes[:, LEFT])
    parents = np.zeros(len(nodes), np.int64)
    parents[nodes[inner, LEFT]] = parents[nodes[inner, LEFT] + 1] = inner
    is_tip = ((sizes <= k) | (nodes[:, LEFT] == 0)) & (sizes[parents] > k)
    is_tip[0] |= sizes[0] <= k
    tips = np.flatnonzero(is_tip)
    tips = tips[np.argsort(nodes[tips, START])]
    boxes = tree.boxes[np.where(sizes[tips] > k, tips, parents[tips])].astype(np.float64)
    low, high = boxes[:, 0], boxes[:, 1]
    lost = rounding * (np.abs(low) + np.abs(high) + 1e-11) if rounding else 0.0
    sides = np.where(np.isinf(low), np.inf, np.minimum(high - low + lost, caps))
    return np.linalg.norm(sides, 2 if squares else 1, axis=1), sizes[tips]


def _split(sketch: Sketch, order: Ints, start: int, stop: int, largest: int) -> Ints:
    nodes, spare = np.empty((2 * (stop - start), 3), np.int64), np.empty((2, stop - start), np.int64)
    nodes[0] = start, stop, 0
    return nodes[: _grow(sketch, order, nodes, largest, spare[0], spare[1], np.empty((2, sketch.shape[1])))]


@kernel
def _grow(
    sketch: Sketch, order: Ints, nodes: Ints, largest: int, waiting: Ints, spare: Ints, sums: np.ndarray
) -> int:
    """Split the first node, depth first, until none holds more than `largest`. Returns the node count."""
    count, depth, waiting[0] = 1, 1, 0
    while depth:
        depth -= 1
        node = waiting[depth]
        start, stop = nodes[node, START], nodes[node, STOP]
        if stop - start <= largest:
            continue

        taken = min(_SAMPLE + (stop - start) // 64, 256)
        stride, anchor = (stop - start) // taken, np.uint64(order[stop - 1])
        for j in range(sketch.shape[1]):
            sums[0, j] = sums[1, j] = 0.0
        for i in range(taken):
            sampled = np.uint64(order[start + i * stride])
            for j in range(sketch.shape[1]):
                offset = np.float64(sketch[sampled, j]) - sketch[anchor, j]
                sums[0, j] += offset
                sums[1, j] += offset * offset
        column, widest = 0, -1.0
        for j in range(sketch.shape[1]):
            variety = sums[1, j] * taken - sums[0, j] * sums[0, j]
            if variety > widest:
                column, widest = j, variety
        cut = sketch[anchor, column] + sums[0, column] / taken

        # Each point is written to both sides, and one side keeps it: there is no branch to mispredict.
        middle, moved = start, 0
        for i in range(start, stop):
            point = order[np.uint64(i)]
            order[np.uint64(middle)] = spare[np.uint64(moved)] = point
            is_left = sketch[np.uint64(point), np.uint64(column)] < cut
            middle += is_left
            moved += 1 - is_left
        for i in range(moved):
            order[np.uint64(middle + i)] = spare[i]
        if middle == start or moved == 0:
            middle = (start + stop) // 2

        nodes[node, LEFT] = count
        for first, last in ((start, middle), (middle, stop)):
            nodes[count, START], nodes[count, STOP], nodes[count, LEFT] = first, last, 0
            waiting[depth] = count
            count, depth = count + 1, depth + 1
    return count


@kernel
def _box(nodes: Ints, sketch: Sketch, boxes: Sketch, start: int, stop: int, leaves: bool) -> None:
    """Enclose either the leaves or, once that is done, the other nodes."""
    for node in range(stop - 1, start - 1, -1):
        left = nodes[node, LEFT]
        if leaves != (left == 0):
            continue
        for j in range(sketch.shape[1]):
            if left:
                boxes[node, 0, j] = min(boxes[left, 0, j], boxes[left + 1, 0, j])
                boxes[node, 1, j] = max(boxes[left, 1, j], boxes[left + 1, 1, j])
                continue
            low = high = total = sketch[nodes[node, START], j]
            for point in range(nodes[node, START] + 1, nodes[node, STOP]):
                value = sketch[np.uint64(point), j]
                low, high, total = (
                    value if value < low else low,
                    value if value > high else high,
                    total + value,
                )
            boxes[node, 0, j], boxes[node, 1, j] = (low, high) if total == total else (-np.inf, np.inf)

"""Distinct points arranged for searching, and the choice of how to search them."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.kernels.neighbours.distinct import gathered
from outcrop.kernels.neighbours.frame import Frame, principal_axes
from outcrop.kernels.neighbours.graphs import Graph
from outcrop.kernels.neighbours.lanes import LANES
from outcrop.kernels.neighbours.measure import Ruler
from outcrop.kernels.neighbours.search import Fitted, Plan, Scratch, Sought, find_nearest, find_within
from outcrop.kernels.neighbours.tree import LEAF, Sketch, Tree, arrange, diagonals, enclose

_WIDE = 6  # with fewer columns the plain tree always wins
_MANY = 10_000  # with fewer points, trying the alternatives costs more than it saves
_SCAN_BLOCK = 2_048


class Lists(NamedTuple):
    """The neighbours of the i-th query run from `starts[i]` to `starts[i + 1]`, in no order."""

    starts: Ints
    distances: Floats
    points: np.ndarray


class Index:
    """A point is a line here, known by its position in `points`, where near ones lie together."""

    def __init__(
        self,
        points: Floats,
        ranks: Ints | None,
        ruler: Ruler,
        is_category: Bools,
        typical: Floats,
        axes: Floats | None = None,
    ) -> None:
        """Outside Gower's metric, a fitted point's blank reads as `typical`.

        Ties go to the lowest rank, which by default is the position in `points`.
        """
        self.ruler, self.caps = ruler, np.where(is_category, 1.0, np.inf)
        self._has_blanks = bool(np.isnan(points.min()))
        self._is_plain = ruler.squares and not is_category.any()
        is_filled = self._has_blanks and not ruler.is_gower
        exact = np.where(np.isnan(points), typical, points) if is_filled else points
        is_worth_trials = self._is_plain and len(points) >= _MANY and points.shape[1] >= _WIDE
        if is_worth_trials and not self._has_blanks:
            axes = _better_axes(points, typical)

        self.frame, self.order, tree = self._plant(exact, Frame(np.where(is_category, 0.0, typical), axes))
        self.points, sketch = gathered(points, self.order), tree.sketch
        self.fitted = Fitted(
            tree,
            norms=np.einsum("ij,ij->i", sketch, sketch) if is_worth_trials else np.empty(0, sketch.dtype),
            exact=gathered(exact, self.order) if is_filled else self.points,
            ranks=self.order if ranks is None else ranks[self.order],
        )
        self.plan = Plan(LEAF, False, self.frame.epsilon, self.frame.rounding)
        if is_worth_trials:
            self.plan = self._best_plan()

    def __len__(self) -> int:
        return len(self.points)

    def search(self, queries: Floats, selves: Ints, *, whole: bool = False) -> "Search":
        """`selves` is the point that each query is, or -1. With `whole`, all points are one block."""
        plan = self.plan._replace(block=len(self)) if whole else self.plan
        fitted, has_blanks = self.fitted, self._has_blanks
        if queries is self.points and not has_blanks:
            sketch: Sketch | None = fitted.tree.sketch
        else:
            sketch, has_blanks = self.frame.sketch(queries), bool(np.isnan(queries).any())
        if sketch is None:
            sketch, plan = queries, Plan(plan.block, False, Frame().epsilon, 0.0)
            fitted = fitted._replace(tree=enclose(fitted.tree.nodes, fitted.exact), norms=np.empty(0))
        caps = None if self._is_plain and not has_blanks else self.caps.astype(sketch.dtype)
        return Search(fitted, Sought(queries, sketch, selves), caps, self.ruler, plan)

    def partition_bounds(self, k: int) -> Floats:
        """For each point, a distance within which it has `k` others: the span of the least node that has."""
        tree, is_gower = self.fitted.tree, self.ruler.is_gower
        spans, sizes = diagonals(tree, self.caps, self.ruler.squares, self.frame.rounding, k)
        bounds = np.repeat(spans * (1 + 1e-6) / (len(self.caps) if is_gower else 1), sizes)
        if self._has_blanks:
            bounds[np.isnan(self.points).any(axis=1)] = np.inf
        return bounds

    def trial(self, k: int) -> tuple[Ints, Floats, float]:
        """Search for a few points. Gives them, their k-th distances, and the share of pairs measured."""
        firsts = np.linspace(0, len(self) - LANES, 8)[1:-1].astype(np.int64)
        tried = (firsts[:, None] + np.arange(LANES)).ravel()
        graph, measured = self.search(self.points[tried], tried).nearest(slice(None), k)
        return tried, graph.distances.max(axis=1), measured / (len(tried) * len(self))

    def _plant(self, points: Floats, frame: Frame) -> tuple[Frame, Ints, Tree]:
        """A tree in `frame` or, if single precision will not do for these points, in double."""
        if (sketch := frame.sketch(points)) is not None:
            order, nodes = arrange(_blanks_apart(sketch) if self._has_blanks else sketch)
            if frame.resolves(sketch := gathered(sketch, order)):
                return frame, order, enclose(nodes, sketch)
        return self._plant(points, Frame())

    def _best_plan(self) -> Plan:
        """The tree, or a blocked scan where the tree would leave little out."""
        tried, distances, share = self.trial(10)
        blur = 3 * (len(self.caps) + 8) * self.plan.epsilon * self.fitted.norms[tried]
        expands = bool((blur < 0.03 * distances**2).all())
        return self.plan._replace(block=_SCAN_BLOCK if share > 0.55 else LEAF, expands=expands)


class Search:
    """Queries made ready for an index. Threads may each ask for a part of them."""

    def __init__(self, fitted: Fitted, sought: Sought, caps: Sketch | None, ruler: Ruler, plan: Plan) -> None:
        self._fitted, self._sought, self._how = fitted, sought, (caps, ruler, plan)
        self._local = threading.local()

    def nearest(self, part: slice, k: int, floor: float = 0.0) -> tuple[Graph, int]:
        """What `find_nearest` gives. There must be `k` points to find."""
        sought = self._part(part)
        graph = Graph(np.empty((len(sought.selves), k)), np.empty((len(sought.selves), k), np.int32))
        if not graph.points.size:
            return graph, 0
        return graph, find_nearest(self._fitted, sought, *self._how, floor, self._scratch(k), *graph)

    def within(self, start: int, stop: int, radius: float) -> Iterator[tuple[slice, Lists]]:
        """Runs of queries with their lists, each of which the next overwrites."""
        if not hasattr(self._local, "lists"):
            room = LANES * len(self._fitted.exact) + 250_000
            self._local.lists = np.empty(room), np.empty(room, np.int32)
        distances, points = self._local.lists
        while start < stop:
            sought, starts = self._part(slice(start, stop)), np.zeros(stop - start + 1, np.int64)
            done = find_within(
                self._fitted, sought, *self._how, radius, self._scratch(0), starts, distances, points
            )
            count = starts[done]
            yield slice(start, start + done), Lists(starts[: done + 1], distances[:count], points[:count])
            start += done

    def _part(self, part: slice) -> Sought:
        return Sought._make(array[part] for array in self._sought)

    def _scratch(self, k: int) -> Scratch:
        scratch: Scratch | None = getattr(self._local, "scratch", None)
        if scratch is None or len(scratch.best) <= k:
            scratch = self._local.scratch = Scratch.sized(self._fitted.tree, k)
        return scratch


def near_together(points: Floats, typical: Floats) -> Ints:
    """An order in which queries are found sooner."""
    if len(points) <= LEAF:
        return np.arange(len(points))
    moved = np.clip(np.nan_to_num(points - typical), -1e30, 1e30)
    return arrange(moved.astype(np.float32))[0]


def _better_axes(points: Floats, centre: Floats) -> Floats | None:
    """The principal axes, unless a sample is searched sooner along the columns, as sparse ones are."""
    sample = np.ascontiguousarray(points[:: len(points) // 3_000])
    axes, numbers = principal_axes(sample, centre), np.zeros(len(centre), bool)
    straight, turned = (
        Index(sample, None, Ruler(True, False), numbers, centre, each).trial(2)[2] for each in (None, axes)
    )
    return axes if turned < 0.9 * straight else None


def _blanks_apart(sketch: Sketch) -> Sketch:
    """Blanks as a value outside Gower's range, so that the tree parts them from the rest."""
    return np.nan_to_num(sketch, nan=-1.5)

"""A row's mean distance to its neighbours, against one threshold or against the crowd around it (Lin Xue)."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.kernels.neighbours.crowds import connect
from outcrop.kernels.neighbours.graphs import mean_among
from outcrop.methods.base import Detector, Task, setting
from outcrop.methods.distance import NeighbourDetector, among_copies, neighbour_cut, never_zero
from outcrop.methods.uncertain.likely import Weighed, _WeighingMethod
from outcrop.table.encoded import Table
from outcrop.table.neighbours import Graph, Neighbours, Queries
from outcrop.table.space import Scale, Space

_FIXED_T = 3.0
_LINKS = (1.5, 2.5, 4.0)  # neighbours are of one crowd within this many times the lesser of their spacings
_FEWEST_LINKS = 10  # with fewer neighbours, even a uniform crowd falls apart
_MOST = 0.8  # the share of rows that crowds should hold
_HOPS = 2  # along which spacings are averaged
_SPARSE, _SUSPECT, _APART, _STRAY = 2.5, 3.25, 5.0, 6.1  # in standard deviations of a log ratio
_BODY = 6  # so many times k neighbours reach past a crowd's rim, where rows are more widely spaced
_SUSPECT_WEIGHT = 1 / 16
_ALIKE = 4.0


class Density(_WeighingMethod):
    """Rows much farther from their neighbours than is usual in the nearest crowd. Use it on point clouds.

    It finds a stray beside a dense cluster, even among other strays, and leaves a sparse cluster alone.
    """

    k: int = setting(10, "How many neighbours a row's mean distance is taken to.", least=1, most=1_000)
    t: float | None = setting(
        None,
        f"Flag beyond so many standard deviations. By default {_FIXED_T:g}, or automatic if adaptive.",
        least=0,
    )
    adaptive: bool = setting(True, "Scale the threshold by the density around each row.")
    _: KW_ONLY
    scale: Scale | Literal["auto"] = setting(  # type: ignore[assignment]
        "auto", "How numbers are put on one scale. auto is none if they look like coordinates, else robust."
    )

    def space(self, table: Table) -> Space:
        automatic: Scale = "none" if _are_coordinates(table) else "robust"
        return Space.fit(table, self.metric, automatic if self.scale == "auto" else self.scale)

    def fit_likely(self, table: Table, weights: Floats, task: Task) -> Detector:
        neighbours = self.neighbours(table)
        own, weighed = neighbours.own, Weighed(neighbours, weights)
        if not self.adaptive:
            k = min(self.k, len(table) - 1)
            scores = _spacings_with_copies(weighed, own, k)[own.of_row]
            cut = _beyond(_FIXED_T if self.t is None else self.t, scores, weights)
            return FixedSpacing(neighbours, k, scores, cut, weights)

        graph = weighed.nearest(own, self.k)
        spacings = never_zero(spacings := weighed.mean_distance(graph), spacings)
        links = graph if self.k >= _FEWEST_LINKS else weighed.nearest(own, _FEWEST_LINKS)
        groups, in_crowd = _crowds(weighed, links)
        levels, gaps = _levels(weighed, links, spacings, in_crowd)
        ratios = spacings / never_zero(weighed.mean(graph, levels), levels)
        usual, spread = _log_normal(ratios[in_crowd], self.k)

        # A band of strays can be a third as dense as its crowd. It is known as a whole: sparse, and apart.
        is_sparse = np.bincount(groups, ratios - usual * spread**_SPARSE) > 0
        is_apart = np.bincount(groups, gaps - spread**_APART * levels) > 0
        is_suspect = (is_sparse & is_apart)[groups] | (ratios > usual * spread**_STRAY)
        k, suspect = max(graph.points.shape[1], 1), usual * spread**_SUSPECT
        of_rows = levels[own.of_row], is_suspect[own.of_row]
        unscored = CrowdSpacings(neighbours, k, np.empty(0), Cut(0, 0), weights, suspect, *of_rows, _BODY * k)
        scores = unscored.without_suspects(ratios, own, graph)[own.of_row]
        level = usual * spread ** task.deviations(_STRAY)
        cut = Cut(level, level - level / spread)
        if self.t is not None:
            cut = _beyond(self.t, scores, weights * in_crowd[own.of_row])
        elif weighed.masses @ in_crowd < _MOST * weights.sum():  # crowds do not show what is usual here
            cut = max(cut, neighbour_cut(scores, task))
        return replace(unscored, scores=scores, cut=cut)


def _are_coordinates(table: Table) -> bool:
    """Two or three numbers of much the same range. Scaling each alone would squeeze the gaps along one."""
    if table.is_category.any() or table.width > 3:
        return False
    ranges = np.fmax.reduce(table.values, axis=1) - np.fmin.reduce(table.values, axis=1)
    return bool(ranges.max() <= _ALIKE * ranges.min())


def _log_normal(ratios: Floats, k: int) -> tuple[float, float]:
    """The median, and the factor that one standard deviation of the upper tail multiplies it by."""
    usual, high, extreme = np.log(np.quantile(ratios, [0.5, 0.841, 0.995])).tolist()
    # The far tail is believed only so far: chance varies ratios most on a line, by about 0.9 / √k.
    deviation = min((extreme - usual) / 2.576, 1.25 * (high - usual), 0.9 / math.sqrt(k))
    deviation = max(deviation, 0.085)  # on a lattice they hardly vary, and its corners are no outliers
    return math.exp(usual), math.exp(deviation)


def _beyond(t: float, scores: Floats, weights: Floats) -> Cut:
    """Just above the mean and t standard deviations, so that equal scores are never flagged."""
    mean, total = np.average(scores, weights=weights), weights.sum()
    freedom = total - np.square(weights).sum() / total
    deviation = math.sqrt((weights * np.square(scores - mean)).sum() / (freedom or 1))
    return Cut(float(mean + t * deviation) * (1 + 1e-12) + 1e-300, deviation * max(t, 1) / 4)


def _spacings_with_copies(weighed: Weighed, queries: Queries, k: int) -> Floats:
    """The mean distance to the nearest k rows' worth of weight. A row's other copies come first."""
    graph, copies = weighed.nearest(queries, k), weighed.neighbours.copies
    if (copies == 1).all():
        return weighed.mean_distance(graph)
    order = np.lexsort([weighed.neighbours.first_rows[graph.points], graph.distances])
    distances, points = (
        np.take_along_axis(graph.distances, order, 1),
        np.take_along_axis(graph.points, order, 1),
    )
    others = np.where(queries.selves >= 0, (weighed.masses * (1 - 1 / copies))[queries.selves], 0)
    filled = np.minimum(np.column_stack([others, weighed.masses[points]]).cumsum(axis=1), k)
    return (np.diff(filled) * distances).sum(axis=1) / filled[:, -1]


def _crowds(weighed: Weighed, graph: Graph) -> tuple[Ints, Bools]:
    """Each point's linked group, and whether that is too large to be strays.

    Thin shapes break at short links, so links grow until crowds hold most rows.
    """
    spacings = around = weighed.mean_distance(graph)
    for _ in range(_HOPS):
        around = weighed.mean(graph, around)
    # A row on an edge is widely spaced, but its shortest links must not reach the strays beyond for that.
    for link in _LINKS:
        roots = connect(graph, link * (np.minimum(spacings, around) if link == _LINKS[0] else spacings))
        sizes = np.bincount(roots, weighed.masses)
        fewest = min(math.sqrt(sizes.sum()), sizes.max())
        if sizes[sizes >= fewest].sum() > _MOST * sizes.sum():
            break
    is_crowd, groups = sizes >= fewest, np.flatnonzero(sizes >= fewest)
    is_middling = sizes[groups] < 4 * fewest
    numbers = weighed.neighbours.own.points[:, ~weighed.neighbours.space.is_category]
    if is_middling.any() and numbers.size:
        # A middling group that lies all around a larger one is its background.
        members = pl.DataFrame(numbers, orient="row", nan_to_null=True).with_columns(root=roots)
        grouped = members.filter(is_crowd[roots]).sort("root").group_by("root", maintain_order=True)
        low, middle, high = (
            each.drop("root").to_numpy() for each in (grouped.min(), grouped.median(), grouped.max())
        )
        for i in np.flatnonzero(is_middling):
            is_inside = ((low[i] < middle) & (middle < high[i])).all(axis=1)
            is_crowd[groups[i]] = not (is_inside & (sizes[groups] > sizes[groups[i]])).any()
    return roots, is_crowd[roots]


def _levels(weighed: Weighed, graph: Graph, spacings: Floats, in_crowd: Bools) -> tuple[Floats, Floats]:
    """Each point's usual spacing, which a stray takes from the nearest crowd, and its gap to a crowd."""
    weights, levels, k = weighed.weights * in_crowd, spacings, graph.points.shape[1]
    totals = weights + k * mean_among(graph, weights)
    for _ in range(_HOPS):
        sums = weights * levels + k * mean_among(graph, weights * levels)
        levels = np.divide(sums, totals, out=spacings.copy(), where=in_crowd)
    gaps = np.zeros(len(levels))
    if len(strays := np.flatnonzero(~in_crowd)):
        neighbours, members = weighed.neighbours, np.flatnonzero(in_crowd)
        members = members[np.argsort(neighbours.first_rows[members])]
        crowds = Neighbours(neighbours.space, neighbours.rows.take(neighbours.first_rows[members], axis=1))
        asked = neighbours.own.take(strays)._replace(selves=np.full(len(strays), -1))
        nearest = crowds.nearest(asked, 1)
        levels[strays] = levels[members[crowds.first_rows[nearest.points[:, 0]]]]
        gaps[strays] = nearest.distances[:, 0]
    return levels, gaps


@stored("fixed_spacing")
@dataclass(frozen=True)
class FixedSpacing(NeighbourDetector):
    rule = "fixed density"
    counts_copies = True

    weights: Floats

    def score(self, queries: Queries) -> Floats:
        return _spacings_with_copies(Weighed(self.neighbours, self.weights), queries, self.k)

    def remark(self, scores: Floats) -> pl.Series:
        if not (usual := np.average(self.scores, weights=self.weights)):
            return pl.Series(["; every fitted row has equal neighbours"] * len(scores))
        return (
            "; its neighbours are " + phrases.fixed(scores / usual, 1) + " times as far as the average row's"
        )


@stored("crowd_spacings")
@dataclass(frozen=True)
class CrowdSpacings(NeighbourDetector):
    rule = "adaptive density"

    weights: Floats
    suspect_ratio: float
    levels: Floats
    """The usual mean distance to neighbours, around each fitted row."""
    is_suspect: Bools
    body: int = 0
    """How many neighbours set the usual spacing for a row that lies apart; 0 for `k`."""

    def score(self, queries: Queries) -> Floats:
        weighed = Weighed(self.neighbours, self.weights)
        graph = weighed.nearest(queries, self.k)
        return self.without_suspects(
            weighed.mean_distance(graph) / self._levels(weighed, graph), queries, graph
        )

    def without_suspects(self, ratios: Floats, queries: Queries, graph: Graph) -> Floats:
        """Scores from ratios. Strays must not vouch for each other, so a doubtful row is measured again."""
        is_suspect = self.is_suspect[self.neighbours.first_rows].astype(float)
        is_doubtful = (mean_among(graph, is_suspect) > 0) | (ratios > self.suspect_ratio)
        if graph.points.size and len(rows := np.flatnonzero(is_doubtful)):
            ratios[rows] = np.maximum(ratios[rows], self._wary_ratios(queries.take(rows)))
        return among_copies(ratios, self.neighbours, queries, graph)

    def _wary_ratios(self, queries: Queries) -> Floats:
        """With suspects as unlikely rows. A row that lies apart is set against the body of its crowd."""
        wary = Weighed(self.neighbours, self.weights * np.where(self.is_suspect, _SUSPECT_WEIGHT, 1))
        graph = wary.nearest(queries, self.k)
        spacings, levels = wary.mean_distance(graph), self._levels(wary, graph)
        is_apart = graph.distances.min(axis=1) > self.suspect_ratio * levels
        # Farther out it would change no flag, and the search would be long.
        if self.body and len(rows := np.flatnonzero(is_apart & (spacings < 2 * self.suspect_ratio * levels))):
            levels[rows] = self._levels(wary, wary.nearest(queries.take(rows), self.body))
        return spacings / levels

    def _levels(self, weighed: Weighed, graph: Graph) -> Floats:
        return weighed.mean(graph, self.levels[self.neighbours.first_rows])

    def remark(self, scores: Floats) -> pl.Series:
        return (
            "; its neighbours are "
            + phrases.fixed(scores, 1)
            + " times as far as is usual in the nearest crowd"
        )

"""The kernels of Density and LCOF against slow, obvious versions."""

import numpy as np
import pytest
from samples import gaussian
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.stats import entropy

from outcrop.kernels.neighbours.crowds import connect, entropy_drops, keep_likeliest, optics
from outcrop.kernels.neighbours.graphs import Graph


def graph_of(points, k):
    distances = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    nearest = np.argsort(distances, axis=1)[:, :k][:, ::-1]
    return Graph(np.take_along_axis(distances, nearest, 1).copy(), nearest.astype(np.int32))


def test_the_likeliest_of_the_nearest_are_kept():
    wide, weights = graph_of(gaussian(80), 9), np.random.default_rng(0).random(80)
    nearest_first, out = wide.points[:, ::-1].copy(), Graph(np.empty((80, 4)), np.empty((80, 4), np.int32))

    is_short = keep_likeliest(wide, weights, np.arange(80), out)

    assert is_short.tolist() == (weights[nearest_first].sum(axis=1) < 4).tolist()
    for points, kept in zip(nearest_first, out.points, strict=True):
        enough = points[: np.searchsorted(weights[points].cumsum(), 4) + 1]
        assert kept.tolist() == sorted(enough, key=lambda point: -weights[point])[:4]


def test_components_are_those_of_the_short_links():
    graph, reaches = graph_of(gaussian(150), 5), np.random.default_rng(0).uniform(0.1, 0.5, 150)
    links = np.zeros((150, 150), bool)
    is_short = graph.distances <= np.minimum(reaches[:, None], reaches[graph.points])
    np.put_along_axis(links, graph.points, is_short, 1)
    count, labels = connected_components(links, directed=False)

    assert 5 < count < 100
    assert connect(graph, reaches).tolist() == [labels.tolist().index(label) for label in labels]


def test_optics_always_goes_to_the_most_reachable_point():
    graph, ranks = graph_of(gaussian(120), 4), np.random.default_rng(0).permutation(120)
    cores = graph.distances[:, -2].copy()
    left, order, reaches = set(range(120)), [], np.full(120, np.inf)
    while left:
        order.append(point := min(left, key=lambda each: (reaches[each], ranks[each])))
        left.remove(point)
        for other, distance in zip(graph.points[point], graph.distances[point], strict=True):
            if other in left:
                reaches[other] = min(reaches[other], max(cores[point], distance))

    found = optics(graph, cores, ranks, np.argsort(ranks))

    assert [each.tolist() for each in found] == [order, reaches.tolist()]


def test_entropy_drops_follow_their_definition():
    rng = np.random.default_rng(0)
    points, weights = np.column_stack([gaussian(40, 1), rng.integers(4, size=40)]), rng.uniform(0.1, 1, 40)
    members, drops = graph_of(gaussian(40, seed=1), 6).points, np.empty((40, 2))

    def entropies(rows, shares):
        variance = np.cov(points[rows, 0], aweights=shares, ddof=0)
        return np.array([np.log(variance) / 2, entropy(np.bincount(points[rows, 1].astype(int), shares))])

    entropy_drops(points, members, points, weights, np.array([False, True]), drops)

    for row, others in enumerate(members):
        among = entropies([row, *others], [1, *weights[others]])
        assert drops[row] == pytest.approx(among - entropies(others, weights[others]))

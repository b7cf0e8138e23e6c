"""The engine against every pair measured plainly."""

import math

import numpy as np
import pytest

from outcrop.table.column import Column
from outcrop.table.encoded import Table
from outcrop.table.neighbours import Neighbours
from outcrop.table.space import Space

METRICS = ["euclidean", "manhattan", "gower"]


def table_of(rows, categories=()):
    columns = [Column(f"c{j}", "category" if j in categories else "number") for j in range(rows.shape[1])]
    return Table(tuple(columns), np.ascontiguousarray(rows.T, dtype=float))


def drawn(shape, count, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, 4))
    if shape == "skewed":
        rows = np.exp(4 * rows)
    elif shape == "lattice":
        rows = np.round(rows)
    elif shape == "far clusters":
        rows = rows * 1e-4 + 1e6 * rng.integers(3, size=(count, 1))
    elif shape == "huge":
        rows[::50] *= 1e90
    elif shape == "tiny":
        rows *= 1e-30
    elif shape in ("mixed", "blanks"):
        rows[:, 3] = rng.integers(5, size=count)
        rows[:, 0] = np.round(rows[:, 0], 1)
    if shape == "blanks":
        rows[rng.random(rows.shape) < 0.3] = np.nan
    return table_of(rows, [3] if shape in ("mixed", "blanks") else [])


SHAPES = ["normal", "skewed", "lattice", "far clusters", "huge", "tiny", "mixed", "blanks"]


def all_pairs(neighbours, table, own):
    space = neighbours.space
    distances = space.distances(space.place(table)[:, :, None], neighbours.rows[:, None, :])
    if own:
        np.fill_diagonal(distances, np.inf)
    return distances


def fitted(table, metric):
    return Neighbours.fit(table, Space.fit(table, metric, "none"))


@pytest.mark.parametrize("own", [True, False], ids=["fitted", "new"])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", SHAPES)
def test_nearest_rows_are_exact(shape, metric, own):
    table = drawn(shape, 500, 0)
    neighbours, asked = fitted(table, metric), table if own else drawn(shape, 150, 1)
    queries, expected = neighbours.queries(asked, own), np.sort(all_pairs(neighbours, asked, own), axis=1)

    for k in (1, 7, 70):
        found = neighbours.nearest(queries, k, copies=True).distances[queries.of_row]
        np.testing.assert_allclose(np.sort(found, axis=1), expected[:, :k], rtol=1e-13)


@pytest.mark.parametrize("own", [True, False], ids=["fitted", "new"])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", ["normal", "lattice", "far clusters", "blanks"])
def test_lists_within_a_radius_are_exact_and_inclusive(shape, metric, own):
    table = drawn(shape, 400, 0)
    neighbours, asked = fitted(table, metric), table if own else drawn(shape, 100, 1)
    queries, pairs = neighbours.queries(asked, own), all_pairs(neighbours, asked, own)
    radius = np.quantile(pairs, 0.1, method="lower")
    counts = np.where(queries.selves >= 0, neighbours.copies[queries.selves] - 1, 0)

    def count(part, lists):
        counts[part] += np.diff(np.append(0, np.cumsum(neighbours.copies[lists.points]))[lists.starts])

    neighbours.each_within(count, queries, radius)

    assert counts[queries.of_row].tolist() == (pairs <= radius).sum(axis=1).tolist()


def test_a_radius_that_takes_in_everything_comes_in_pieces():
    neighbours = fitted(drawn("normal", 5_000, 0), "euclidean")

    sizes = neighbours.each_within(lambda _, lists: len(lists.points), neighbours.own, 100)

    assert sum(sizes) == 5_000 * 4_999
    assert max(sizes) < 400_000


def test_ties_go_to_the_earlier_row():
    rows = np.random.default_rng(0).permutation(np.argwhere(np.ones((9, 9, 9))))
    neighbours = fitted(table := table_of(rows), "euclidean")

    points = neighbours.nearest(neighbours.own, 9).points[neighbours.own.of_row]

    expected = np.argsort(all_pairs(neighbours, table, True), axis=1, kind="stable")[:, :9]
    assert np.sort(neighbours.first_rows[points]).tolist() == np.sort(expected).tolist()


def large(shape):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(12_000, 16))
    if shape == "correlated":
        return rows[:, :3] @ rng.normal(size=(3, 16)) + 0.01 * rows
    return rows * 1e-3 + 1e6 * rng.integers(2, size=(12_000, 1)) if shape == "far clusters" else rows


@pytest.mark.parametrize(
    ("shape", "scans", "turns", "precision"),
    [
        ("even", True, False, np.float32),
        ("correlated", False, True, np.float32),
        ("far clusters", None, False, np.float64),
    ],
)
def test_the_data_chooses_the_search_and_each_is_exact(shape, scans, turns, precision):
    rows = large(shape)
    neighbours = fitted(table_of(rows), "euclidean")
    index, new = neighbours._index, rows[:40] + 0.001
    awkward = new.copy()
    awkward[0, 2], awkward[1, 5] = np.nan, 1e30

    assert scans in (None, index.plan.block > 1_000)
    assert (index.frame.axes is not None, index.fitted.tree.sketch.dtype) == (turns, precision)
    for asked in map(table_of, (new, awkward)):
        queries = neighbours.queries(asked, False)
        found = np.sort(neighbours.nearest(queries, 10).distances[queries.of_row], axis=1)
        np.testing.assert_allclose(found, np.sort(all_pairs(neighbours, asked, False))[:, :10], rtol=1e-13)


def test_copies_are_searched_once():
    rows = np.repeat(np.random.default_rng(0).normal(size=(50, 3)), 4_000, axis=0)

    neighbours = fitted(table_of(rows), "euclidean")

    assert neighbours.copies.tolist() == [4_000] * 50
    assert not neighbours.nearest(neighbours.own, 20, copies=True).distances.any()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [([[-9], [-5], [0]], [0, 4 / 9, 1]), ([[1, np.nan], [2, 5], [3, 9]], [0, 0.5, 1])],
)
def test_gower_distances(rows, expected):
    space = Space.fit(table := table_of(np.array(rows)), "gower")
    points = space.place(table)

    np.testing.assert_allclose(space.distances(points[:, :1], points), expected)


def test_a_blank_does_not_hide_a_wrong_value_outside_gower():
    space = Space.fit(
        table := table_of(np.array([[0, 90], [0, np.nan], [3, 1], [4, 2]])), "manhattan", "none"
    )
    points = space.place(table)

    assert space.distances(points[:, :1], points).tolist() == [0, 88, 92, 92]
    assert space.distances(points[:, 1:2], points).tolist() == [0, 0, 6, 8]


@pytest.mark.parametrize("scale", ["robust", "standard", "range"])
def test_scales(scale):
    values = np.random.default_rng(0).normal(10, 3, (5_000, 1))
    space = Space.fit(table := table_of(values), "euclidean", scale)

    assert space.unit[0] == pytest.approx(np.ptp(values) if scale == "range" else 3, rel=0.03)
    np.testing.assert_allclose(space.restore(space.place(table)), table.values)


def test_the_robust_scale_ignores_an_outlier_and_survives_ties():
    values = np.column_stack([np.append(np.linspace(-2, 2, 99), 1e9), np.arange(100) < 4])

    assert Space.fit(table_of(values), "euclidean").unit == pytest.approx([1.2, 0.2], abs=0.05)


def slow_chain(space, start, others):
    chained, loose, links = [start], list(others), []
    while loose:
        link, i = min(
            (space.distances(a[:, None], b[:, None])[0], i) for a in chained for i, b in enumerate(loose)
        )
        links.append(link)
        chained.append(loose.pop(i))
    k = len(links)
    return math.fsum(2 * (k - i) / (k * (k + 1)) * link for i, link in enumerate(links))


@pytest.mark.parametrize("metric", METRICS)
def test_chaining_distances(metric):
    neighbours = fitted(drawn("normal", 30, 0), metric)
    own, weights = neighbours.own, np.random.default_rng(0).uniform(1, 3, (30, 4))
    graph = neighbours.nearest(own, 5)

    expected = [
        slow_chain(neighbours.space, point * weight, own.points[others] * weight)
        for point, others, weight in zip(own.points, graph.points, weights, strict=True)
    ]

    np.testing.assert_allclose(neighbours.chaining_distances(own, graph, weights), expected)

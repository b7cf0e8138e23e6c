"""Radius against every possible world, and against the plain recurrence on larger tables."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import flagged, gaussian, mixed, scores
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from scipy.stats import binom

import outcrop
from outcrop.kernels import worlds
from outcrop.methods import Radius
from outcrop.table.encoded import prepare, typed_source


def uncertain(points, probabilities):
    return pl.DataFrame(np.asarray(points, float)).with_columns(p=np.asarray(probabilities, float))


def chances(found):
    return found.rows["chance"].to_numpy()


def by_enumeration(is_near, probabilities, k):
    total = np.zeros(len(is_near))
    for world in itertools.product([0, 1], repeat=len(probabilities)):
        total += np.where(world, probabilities, 1 - probabilities).prod() * (is_near @ np.array(world) < k)
    return total


def by_recurrence(probabilities, k):
    exactly = np.ones(1)
    for p in probabilities:
        exactly = np.convolve(exactly, [1 - p, p])[:k]
    return exactly.sum()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 4), st.integers(0, 4), st.sampled_from([0, 0.5, 1]) | st.floats(0, 1)),
        min_size=1,
        max_size=7,
    ),
    distance=st.sampled_from([0, 1, 2, 2.5, 5]),
    k=st.integers(1, 6),
    metric=st.sampled_from(["euclidean", "manhattan"]),
)
def test_chances_equal_the_enumeration_of_all_worlds(rows, distance, k, metric):
    rows = np.array([(0, 0, 0.3), (3, 4, 0.9), *rows])
    points, probabilities = rows[:, :2], rows[:, 2]
    is_near = cdist(points, points, metric.replace("manhattan", "cityblock")) <= distance
    table, method = uncertain(points, probabilities), Radius(distance, k, metric=metric, scale="none")

    found = outcrop.scan(table, method=method, probability="p")
    as_new = outcrop.fit(table, method=method, probability="p").scan(table)

    expected = by_enumeration(is_near & ~np.eye(len(rows), dtype=bool), probabilities, k)
    np.testing.assert_allclose(chances(found), expected, rtol=0, atol=1e-9)
    assert flagged(found) == np.flatnonzero(expected.round(9) >= 0.8).tolist()
    np.testing.assert_allclose(chances(as_new), by_enumeration(is_near, probabilities, k), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("metric", "distance", "numbers_only"),
    [("gower", 0.09, False), ("euclidean", 1.6, False), ("manhattan", 2.9, False), ("euclidean", 0.9, True)],
)
def test_every_metric_counts_the_neighbours_that_its_distances_give(metric, distance, numbers_only):
    probabilities = np.random.default_rng(0).random(600)
    frame = (pl.DataFrame(gaussian(600, 3)) if numbers_only else mixed(600)).with_columns(p=probabilities)
    table, method = prepare(*typed_source(frame, probability="p")).table, Radius(distance, 12, metric=metric)
    space = method.space(table)
    points = space.place(table)
    is_near = (space.distances(points[:, :, None], points[:, None]) <= distance) & ~np.eye(600, dtype=bool)

    found = outcrop.scan(frame, method=method, probability="p")

    expected = [by_recurrence(probabilities[near], 12) for near in is_near]
    assert np.std(expected) > 0.1
    np.testing.assert_allclose(chances(found), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("min_probability", [0.8, 0.99999, 1e-5])
def test_bounds_round_only_near_certainties_and_move_no_flag(min_probability):
    rng = np.random.default_rng(1)
    points, probabilities = rng.random((12_000, 2)) * 100, rng.random(12_000)
    method = Radius(10, 130, min_probability=min_probability, scale="none")

    found = outcrop.scan(uncertain(points, probabilities), method=method, probability="p")

    rows = np.argsort(points[:, 0])[:1_500:10]
    lists = cKDTree(points).query_ball_point(points[rows], 10)
    others = [probabilities[np.setdiff1d(near, row)] for row, near in zip(rows, lists, strict=True)]
    expected, ours = np.array([by_recurrence(each, 130) for each in others]), chances(found)[rows]
    assert (np.abs(ours - expected) < np.where(np.isin(ours, [0, 1]), 1e-3, 1e-6)).all()
    assert (found.rows["is_outlier"].to_numpy()[rows] == (expected >= min_probability)).all()
    means = np.array([each.sum() for each in others])
    assert np.argsort(-scores(found)[rows]).tolist() == np.lexsort([means, -ours]).tolist()


@pytest.mark.parametrize("p", [0.005, 0.09, 0.3, 0.5, 0.7, 0.97])
def test_six_cumulants_are_enough_for_the_narrowest_count_that_uses_them(p):
    rows = math.ceil(worlds.SMOOTH / p / (1 - p))
    sums = [worlds.cumulants_by_point(np.full(rows, p), np.zeros(rows, int), 1, pair) for pair in range(3)]
    ks = round(rows * p) + np.arange(-24, 45)

    found = [worlds.chances_from_cumulants(k, np.hstack(sums).T.copy())[0] for k in ks]

    np.testing.assert_allclose(found, binom.cdf(ks - 1, rows, p), rtol=0, atol=worlds.SMOOTH_ERROR)


def test_rows_in_a_large_crowd_tie():
    found = outcrop.scan(np.append(gaussian(5_000, 1), 99), method=Radius(20, 5, scale="none"))

    assert flagged(found) == [5_000]
    assert not scores(found)[:-1].any()
    assert found.top(2)["reason"][1].startswith("at least 1,010 neighbours within 20")


@pytest.mark.parametrize(("rows", "fraction", "k"), [(100, 0.95, 5), (100, 0.949, 6), (2_000, 0.9995, 1)])
def test_fraction_sets_k_without_rounding_up_by_mistake(rows, fraction, k):
    found = outcrop.scan(gaussian(rows), method=Radius(0.5, fraction=fraction))

    assert found.top(1)["reason"][0].split(";")[0].endswith(f"where a row needs {k}")


def test_the_distance_is_inclusive_for_decimals():
    found = outcrop.scan(np.array([0.1, 0.4, 0.7, 1.01]), method=Radius(0.3, 1, scale="none"))

    assert flagged(found) == [3]


def test_a_reason_gives_the_chance():
    table = pl.DataFrame({"x": [0, 1, 2, 50, 51], "p": [1.0, 1, 1, 0.9, 0.03]})

    found = outcrop.scan(table, method=Radius(20, 1, scale="none"), probability="p")

    assert found.outliers["reason"].to_list() == [
        "97% likely to have no neighbour within 20 (0.0 expected); x is 50, against 51 in its nearest row"
    ]


def test_with_no_settings_only_a_far_row_is_flagged():
    table = uncertain(np.vstack([gaussian(2_000), [9, 9]]), np.random.default_rng(0).random(2_001))

    assert flagged(outcrop.scan(table, method="radius", probability="p")) == [2_000]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"k": 3, "fraction": 0.9}, "only one of k and fraction"),
        ({"fraction": 1}, "fraction must be below 1"),
        ({"distance": -1}, "distance must be"),
        ({"min_probability": 80}, "min_probability must be"),
        ({"k": 5_000}, "Give a distance"),
    ],
)
def test_bad_settings_are_named(given, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.scan(gaussian(), method=Radius(**given))


def test_a_chosen_distance_stays_near_what_the_loneliest_row_needs():
    found = outcrop.scan(np.arange(50.0), method=Radius(k=1, scale="none"))

    assert found.top(1)["reason"][0].startswith("1 neighbour within 1.2,")

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from outcrop.findings.tails import Tail
from outcrop.jobs.stream.clusterer import Clusterer
from outcrop.kernels import microclusters, placing, strangeness

RNG = np.random.default_rng(0)


def squash(z):
    return z / (1 + z**2 / 4) ** 0.25


def test_place():
    values, centres, scales, gains = (
        RNG.normal(size=(30, 3)) * 9,
        np.ones(3),
        np.array([1, 2, 3.0]),
        np.full(3, 0.5),
    )
    expected = np.c_[values[:, 0], (gains * squash((values - centres) / scales))[:, 1:]]
    assert (
        pytest.approx(expected, rel=1e-5)
        == placing.place(values, centres, scales, gains, np.arange(3) == 0).T
    )


def test_summarise():
    line = np.sort(np.r_[np.zeros(300), RNG.lognormal(size=250)])
    sizes = np.minimum(line, line[-4])
    scale = sizes.mean() * (550 / 250) ** 0.5
    places = squash(line[300:] / scale)
    expected = 0, scale, np.mean(places**4) / np.mean(places**2) ** 2
    assert placing.summarise(np.r_[line, np.nan][None], 0.5).ravel() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("width", [1, 3, 5])
def test_remoteness(width):
    places, own = RNG.normal(size=(40, width)).astype(np.float32), np.arange(12)
    prototypes, caps = places[own].copy(), np.where(np.arange(width) == 1, 1, np.inf).astype(np.float32)
    places[20, 0] = np.nan
    squares = np.nansum(np.minimum((places[:, None] - prototypes) ** 2, caps), axis=2)
    squares[own, own] = np.inf
    expected = np.sqrt(squares.reshape(40, 3, 4).min(axis=1)).mean(axis=1)
    assert strangeness.remoteness(places.T.copy(), prototypes.T.copy(), caps, 4, own) == pytest.approx(
        expected, rel=1e-5
    )


def test_a_distance_does_not_depend_on_the_rows_beside_it():
    places, prototypes = (RNG.normal(size=(7, count)).astype(np.float32) for count in (50, 16))
    caps = np.where(np.arange(7) == 2, 1, np.inf).astype(np.float32)
    places[4], prototypes[4], places[4, 40], places[1, 3] = 2, 2, 3, np.nan

    def measured(places):
        return list(strangeness.remoteness(places.copy(), prototypes, caps, 4, np.zeros(0, int)))

    assert measured(places) == [measured(places[:, [i]])[0] for i in range(50)]


def test_surprises_are_those_of_the_tails():
    excesses, stretches = RNG.normal(size=500) * 3, RNG.exponential(size=500)
    remote, extreme = Tail.fit(excesses / 2), Tail.fit(stretches / 3)
    cell = extreme.surprise(stretches)
    whole = remote.surprise(excesses) + excesses.clip(max=0) / remote.anchor
    scores = strangeness.weigh(excesses, stretches, np.zeros(500), remote, extreme)
    assert scores == pytest.approx(np.maximum(whole, np.minimum(cell, 3 * (cell - 5))))
    assert stretches == pytest.approx(cell)


def test_known_values():
    values = np.array([[5, 7, 1], [2, 7, np.nan], [5, 7, 1], [9, 7, 1], [5, 7, 1], [2, 7, 1]])
    ordinary, is_category = np.sort(values[:5].T.copy()), np.arange(3) == 0
    found = strangeness.known_values(values, np.sort(values.T[:1].copy()), ordinary, is_category, 0.4)
    assert [list(each) for each in found[:3]] == [[2, 5, 9, 7], [False, True, False, True], [0, 3, 4, 4]]
    assert np.exp(found[3:]) == pytest.approx(np.array([[6 / 1.01, 600, 600], [6 / 1.01, 600, 1]]))


def test_landmarks():
    ordered = np.r_[2.0 * np.arange(201), np.nan][None]
    marks = placing.landmarks(ordered, np.array([200.0]), 0.02)
    assert list(marks.ravel()) == [0, 400, 8, 392, 40, 360, 20, 380, 206]


def test_stretch():
    places, fences = (
        RNG.normal(size=(50, 3)).astype(np.float32),
        RNG.uniform(0.5, 1, (4, 3)) * [[-1], [1], [1], [1]],
    )
    beyond = np.maximum((fences[0] - places) / fences[1], (places - fences[2]) / fences[3]).clip(0)
    stretches, columns = strangeness.stretch(places.T.copy(), fences)
    assert stretches == pytest.approx(beyond.max(axis=1))
    assert list(columns) == list(beyond.argmax(axis=1))


def test_novelty():
    values = np.array([[2, 0], [5, 0], [4, 0], [9, np.nan]])
    places, known, is_common = (
        values.T.astype(np.float32, order="C"),
        np.array([2.0, 5, 9]),
        np.array([True, False, True]),
    )
    found = strangeness.novelty(
        values, places, known, is_common, np.array([0, 3, 3]), np.full(2, 8.0), np.full(2, 6.0)
    )
    assert [list(each) for each in found] == [[0, 0, 8, 6], [0, 0, 0, 1]]
    assert list(np.isnan(places[0])) == [False, True, False, False]


def test_neighbour_distances():
    places = RNG.normal(size=(3, 64)).astype(np.float32)
    expected = np.sort(cdist(places.T[:40], places.T[:40]))[:, 4]
    found = microclusters.neighbour_distances(places, 40, np.full(3, np.inf, np.float32))
    assert found == pytest.approx(expected, rel=1e-5)


def clustered(rows):
    clusterer = Clusterer.start(rows[:200], np.ones(200), np.zeros(rows.shape[1], bool), 2_000)
    clusterer.update(rows, np.ones(len(rows)), np.arange(len(rows)))
    return clusterer


def test_rows_are_assigned_to_the_nearest_micro_cluster_within_reach():
    rows = RNG.normal(size=(2_000, 2)) + 20 * RNG.integers(2, size=(2_000, 2))
    clusterer, probes = clustered(rows), RNG.uniform(-5, 25, (500, 2))
    micro, reach = clusterer.micro, microclusters.SECOND_TRY * clusterer.reach
    named = np.flatnonzero(micro.labels[: micro.tallies[0]] >= 0)
    squares = (clusterer.placement.place(probes).T[:, None] - micro.places.T[named]) ** 2
    nearest = squares.sum(axis=2).argmin(axis=1)
    weighed = (squares[np.arange(500), nearest] / (1 + micro.spreads[named[nearest]] / reach**2)).sum(axis=1)
    assert list(clusterer.assign(probes)) == list(
        np.where(weighed <= reach**2, micro.labels[named[nearest]], -1)
    )


def test_clusters_far_apart_are_the_groups_that_touch():
    clusterer = clustered(RNG.random((4_000, 2)) + 3 * RNG.integers(2, size=(4_000, 2)))
    count = clusterer.micro.tallies[0]
    places, labels = clusterer.micro.places.T[:count], clusterer.micro.labels[:count]
    groups, members = connected_components(cdist(places, places) < 2.5 * clusterer.reach)
    assert groups == len(set(labels)) == len(set(zip(members, labels, strict=True))) == 4


def test_an_outlier_within_reach_does_not_shape_its_micro_cluster():
    rows = 0.001 * RNG.normal(size=(1_000, 8)) + np.arange(1_000)[:, None] % 2
    clusterer = clustered(rows[:800])
    rows[900, 0] = 0.27
    clusterer.update(rows[800:], np.ones(200), np.arange(800, 1_000))
    assert (clusterer.suspects.tags < 0).all()
    assert abs(clusterer.micro.centres[:2, 0]).min() < 2e-4

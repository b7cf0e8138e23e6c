"""Each kernel against a slow, obvious version."""

import itertools

import numpy as np
import pytest

from outcrop.kernels import trees
from outcrop.kernels.keys import copies, keys_of, locate
from outcrop.kernels.prototypes import mean_nearest


@pytest.fixture(params=range(4))
def rng(request):
    return np.random.default_rng(request.param)


def test_locate(rng):
    known, sought = (keys_of([rng.integers(60, size=size).astype(float)]) for size in (50, 200))

    assert locate(known, sought).tolist() == [
        known.tolist().index(key) if key in known else -1 for key in sought
    ]


def test_equal_keys_mean_equal_rows(rng):
    columns = rng.integers(-3, 4, (3, 2_000)).astype(float)
    rows = list(map(tuple, columns.T))

    assert copies(keys_of(columns)).tolist() == [rows.count(row) for row in rows]


def test_mean_nearest(rng):
    width, draws, size = rng.integers(1, 8), 6, 4
    points = rng.integers(4, size=(width, 300)).astype(np.float32)
    caps = rng.choice([0.5, 1e30], width).astype(np.float32)
    prototypes = np.ascontiguousarray(points.T[: draws * size])
    names, selves = np.arange(draws * size, dtype=np.int32), rng.integers(-9, 24, 300, np.int32)
    out = np.empty(300)
    points[0, -50:] = np.nan

    mean_nearest(points, selves, caps, prototypes, names, draws, 3, out)

    distances = np.sqrt(np.nansum(np.minimum((points.T[:, None] - prototypes) ** 2, caps), axis=2))
    distances[selves[:, None] == names] = np.inf
    small, large = (distances.reshape(300, count, -1).min(axis=2).mean(axis=1) for count in (draws, 2))
    np.testing.assert_allclose(out, (small + large) / 2, rtol=1e-6)


def test_bin_numbers(rng):
    edges = np.append(np.sort(rng.normal(size=40)), np.full(23, np.inf))
    values, out = np.concatenate([rng.normal(size=100), edges[:5], [np.nan]]), np.empty(106, np.uint8)

    trees.bin_numbers(values[None], edges[None], out[None])

    assert out.tolist() == [*np.searchsorted(edges, values[:-1]), trees.BLANK_BIN]


def test_associations(rng):
    bins, out = rng.integers(5, size=(3, 80)).astype(np.uint8), np.empty(3)

    trees.associations(bins, 0, out)

    def slow(a, b):
        pairs = itertools.permutations(range(80), 2)
        return sum(
            1 / ((a == a[i]).sum() * (b == b[i]).sum()) for i, j in pairs if (a[i], b[i]) == (a[j], b[j])
        )

    np.testing.assert_allclose(out, [slow(bins[0], column) for column in bins])


def test_a_split_is_the_best_of_all(rng):
    bins = rng.integers(6, size=(400, 2)).astype(np.uint8)
    target = rng.normal(size=400) + 3 * rng.normal(size=6)[bins[:, rng.integers(2)]]
    (columns,), (masks,) = trees.empty_trees(1, 1)

    leaves = trees.grow(bins, np.array([False, True]), target, 1, 0.0, columns, masks)

    def error(right):
        return sum(np.var(target[side]) * side.sum() for side in (right, ~right))

    by_order = [bins[:, 0] > edge for edge in range(5)]
    by_subset = [
        np.isin(bins[:, 1], subset) for n in range(1, 6) for subset in itertools.combinations(range(6), n)
    ]
    assert error(leaves == 1) == pytest.approx(min(map(error, by_order + by_subset)))


def test_walking_a_tree(rng):
    bins = rng.integers(64, size=(3, 50)).astype(np.uint8)
    columns, masks, leaves = (
        rng.integers(3, size=7),
        rng.integers(2**64, size=7, dtype=np.uint64),
        np.empty(50, np.uint64),
    )

    trees.walk(bins, columns, masks, leaves)

    def slow(row, node=0):
        return (
            node - 7
            if node >= 7
            else slow(row, 2 * node + 1 + (int(masks[node]) >> int(row[columns[node]]) & 1))
        )

    assert leaves.tolist() == [slow(row) for row in bins.T]


def test_prediction_repeats_boosting_and_leaves_a_row_out(rng):
    bins = rng.integers(20, size=(3, 1_000)).astype(np.uint8)
    truth = np.sin(bins[0] / 3) + (bins[1] > 9)
    target = truth + rng.normal(0, 0.1, 1_000)
    target[0] += 1_000

    model, left = trees.boost(
        np.ascontiguousarray(bins.T), np.zeros(3, bool), target, trees.Growth(14, 4, 10, 0.65)
    )

    as_own, as_new = (trees.predict(model, bins, own) for own in (target, np.full(1_000, np.nan)))
    np.testing.assert_allclose(target - as_own, left, atol=1e-9)
    assert as_own[0] < as_new[0]
    assert np.abs(as_new - truth).mean() < 0.08

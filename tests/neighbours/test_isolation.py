"""The isolation forest against a plain walk of its trees, and against scikit-learn's."""

import math

import numpy as np
import polars as pl
import pytest
from samples import flagged, gaussian, mixed, scores
from sklearn import ensemble

import outcrop
from outcrop.methods import IsolationForest


def mean_depth(n):
    return 2 * (math.log(n - 1) + np.euler_gamma - (n - 1) / n) if n > 2 else n - 1


def slow_score(trees, columns, row):
    row, total = np.where(np.isnan(row), trees.typical, row), 0
    for tree, sizes in enumerate(trees.sizes):
        node = 1
        while 2 * node < len(sizes) and sizes[2 * node]:
            cell, mask = row[trees.columns[tree, node]], int(trees.masks[tree, node])
            node = 2 * node + int(mask >> int(cell) % 63 & 1 if mask else cell > trees.thresholds[tree, node])
            total += 1
        total += mean_depth(sizes[node])
    length, (low, high) = total / len(trees.sizes), trees.spans
    gaps = np.maximum(np.maximum(low - row, row - high), 0) * [not column.is_category for column in columns]
    if chance := np.mean(gaps / (high - low + gaps + 1e-300)):
        length = (1 - (1 - chance) ** length) / chance
    return 2 ** (-length / mean_depth(trees.sizes[0, 1]))


@pytest.mark.parametrize(("trees", "sample"), [(20, 256), (30, 2), (7, 45), (150, 3_000)])
def test_scores_equal_a_plain_walk(trees, sample):
    table = mixed(3_000).with_columns(shop=pl.format("shop {}", pl.int_range(3_000) % 100))
    model = outcrop.fit(table, method=IsolationForest(trees, sample))
    found = model.scan(table)
    encoded, rows = found.outcome.data.table, [7, *range(11, 3_000, 120)]

    expected = [
        slow_score(model.fitted.detector.trees, encoded.columns, encoded.values[:, row]) for row in rows
    ]

    np.testing.assert_allclose(scores(found)[rows], expected, rtol=1e-3)
    assert np.array_equal(scores(model.scan(table[rows])), scores(found)[rows])  # so few are walked


def test_a_tree_parts_its_sample_as_its_sizes_say():
    data = gaussian(100, 3)
    trees = outcrop.fit(data, method=IsolationForest(1)).fitted.detector.trees

    def check(node, rows):
        assert trees.sizes[0, node] == len(rows)
        if node < 128 and len(rows) > 1:
            is_right = rows[:, trees.columns[0, node]] > trees.thresholds[0, node]
            check(2 * node, rows[~is_right])
            check(2 * node + 1, rows[is_right])

    check(1, data)


def test_scores_match_scikit_learns_up_to_sampling_noise():
    data = gaussian(2_000, 3)

    ours = scores(outcrop.scan(data, method=IsolationForest(600)))
    theirs = -ensemble.IsolationForest(n_estimators=300, random_state=0).fit(data).score_samples(data)

    assert np.corrcoef(ours, theirs)[0, 1] > 0.98
    assert np.abs(ours - theirs).mean() < 0.01


def test_a_far_value_that_no_tree_sampled_is_flagged():
    data = gaussian(100_000)
    data[3, 1] = 60

    top = outcrop.scan(data, method="isolationforest").outliers.row(0, named=True)

    assert top["row"] == 3
    assert top["reason"].startswith("column_2 is 60 (usually -2.")


def test_it_splits_on_categories():
    kinds = np.random.default_rng(0).choice(["a", "b", "c"], (1_000, 2)).astype(object)
    kinds[5, 1] = "z"

    found = outcrop.scan(
        pl.DataFrame(kinds.tolist(), ["left", "right"], orient="row"), method="isolationforest"
    )

    assert flagged(found) == [5]
    assert found.outliers["reason"][0].startswith('right is "z" (seen once)')


def test_the_seed_matters():
    first, second = (scores(outcrop.scan(gaussian(), method="isolationforest", seed=seed)) for seed in (0, 1))

    assert (first != second).any()


def test_a_forest_too_large_is_refused():
    with pytest.raises(outcrop.InputError, match="Lower trees or sample"):
        outcrop.scan(gaussian(9_000), method=IsolationForest(10_000, 9_000))

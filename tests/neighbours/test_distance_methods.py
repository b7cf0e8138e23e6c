"""KNN, LOF and COF, as users call them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import flagged, gaussian, mixed, scores
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

import outcrop
from outcrop.methods import COF, KNN, LOF

ALGORITHMS = ["nested_loop", "index", "partition"]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("columns", [2, 12])
def test_scores_equal_scikit_learns(metric, columns):
    data, new = 10 * np.exp(gaussian(1_500, columns)), 10 * np.exp(gaussian(100, columns, seed=1))
    distances, _ = NearestNeighbors(n_neighbors=7, metric=metric).fit(data).kneighbors()
    theirs = LocalOutlierFactor(metric=metric, novelty=True).fit(data)
    shared = {"metric": metric, "scale": "none"}

    for found, expected in [
        (outcrop.scan(data, method=KNN(7, **shared)), distances[:, -1]),
        (outcrop.scan(data, method=KNN(7, "mean", **shared)), distances.mean(axis=1)),
        (outcrop.scan(data, method=LOF(**shared)), -theirs.negative_outlier_factor_),
        (outcrop.fit(data, method=LOF(**shared)).scan(new), -theirs.score_samples(new)),
    ]:
        # scikit-learn adds 1e-10 to each mean reach, which would show at a much smaller scale.
        np.testing.assert_allclose(scores(found), expected, rtol=1e-9)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    rows=st.integers(5, 700),
    shape=st.sampled_from(["skewed", "ties", "copies", "blanks"]),
    metric=st.sampled_from(["euclidean", "manhattan", "gower"]),
    aggregate=st.sampled_from(["kth", "mean"]),
    k=st.integers(1, 45),
    top=st.integers(1, 30),
)
def test_the_top_n_algorithms_agree_with_a_full_scan(rows, shape, metric, aggregate, k, top):
    data = np.exp(gaussian(rows, 3, seed=rows))
    if shape == "ties":
        data = np.round(2 * data)
    elif shape == "copies":
        data[rows // 2 :] = data[: rows - rows // 2] if k % 2 else data[0]
    elif shape == "blanks":
        data[3:][gaussian(rows - 3, 3) > 1] = np.nan
    exact = scores(outcrop.scan(data, method=KNN(k, aggregate, metric=metric)))
    is_top = exact >= np.sort(exact)[-min(top, rows)]

    for algorithm in ALGORITHMS:
        found = outcrop.scan(data, method=KNN(k, aggregate, algorithm, metric=metric), top=top)
        assert flagged(found) == np.flatnonzero(is_top).tolist()
        assert (scores(found)[is_top] == exact[is_top]).all()
        assert (scores(found) >= exact).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_result_says_how_much_was_pruned(algorithm):
    found = outcrop.scan(gaussian(20_000), method=KNN(algorithm=algorithm), top=10)

    pruning = found.details["pruning"].row(0, named=True)
    assert pruning["skipped"] + pruning["dropped"] + pruning["exact"] == 20_000
    assert pruning["exact"] < 500
    assert (pruning["skipped"] > 15_000) == (algorithm == "partition")
    assert f"The {algorithm} algorithm pruned" in found.notes[0]


def test_the_mean_is_of_distances_and_not_of_squares():
    found = outcrop.scan(np.array([0.0, 1, 3]), method=KNN(2, "mean", scale="none"))

    assert scores(found)[0] == 2


def test_copies_are_neighbours_of_each_other():
    found = outcrop.scan(np.array([0.0, 0, 0, 4, 4, 9]), method=KNN(2, scale="none"))

    assert scores(found).tolist() == [0, 0, 0, 4, 4, 5]


@pytest.mark.parametrize("method", [LOF(), COF()], ids=["lof", "cof"])
def test_a_value_beside_a_pile_of_copies_is_ordinary(method):
    data = np.array([5.0] * 30 + [5.01, *np.linspace(5.1, 8, 30), 500])

    for found in (outcrop.scan(data, method=method), outcrop.fit(data, method=method).scan(data)):
        assert flagged(found) == [61]
        assert scores(found)[30] < 1.5
        assert scores(found)[0] == 1


@pytest.mark.parametrize("method", [KNN, LOF, COF])
def test_a_blank_is_not_an_outlier(method):
    found = outcrop.scan(np.array([1, 2, 3, np.nan, 4, 90]), method=method(k=2))

    assert found.top(1)["row"][0] == 5
    assert 3 not in flagged(found)


@pytest.mark.parametrize("method", ["knn", "lof", "cof", "isolationforest"])
def test_a_far_new_row_is_flagged_and_its_column_blamed(method):
    found = outcrop.fit(gaussian(), method=method).scan(np.array([[50.0, 0]]))

    assert found.outliers.select("kind", "column").rows() == [("global", "column_1")]


@pytest.mark.parametrize("method", ["knn", "lof", "cof", "isolationforest", "sparsity"])
@pytest.mark.parametrize(
    "data",
    [gaussian(3_000, 5), np.random.default_rng(0).random((3_000, 2)), np.arange(3_000)],
    ids=["normal", "even", "counting"],
)
def test_a_clean_table_has_almost_no_outliers(method, data):
    assert len(outcrop.scan(data, method=method).outliers) <= 3


def test_lof_finds_a_stray_beside_a_tight_cluster_that_knn_misses():
    data = np.vstack([gaussian(300) * 0.02, gaussian(300, seed=1) + 20, [[0.25, 0]]])

    assert outcrop.scan(data, method="lof").top(1)["row"][0] == 600
    assert 600 not in outcrop.scan(data, method="knn").top(10)["row"]


def test_cof_finds_a_row_just_off_a_line_that_lof_misses():
    data = np.vstack([np.column_stack([np.arange(200.0), gaussian(200, 1) / 100]), [[100.5, 7]]])

    assert flagged(outcrop.scan(data, method=COF(scale="none"))) == [200]
    assert scores(outcrop.scan(data, method=LOF(scale="none")))[200] < 1.3


def test_a_reason_is_true_of_the_nearest_rows():
    prices = [1.40, 1.45, 1.50, 1.55, 1.60, 150.0, 1190, 1195, 1200, 1205, 1210, 1215]
    table = pl.DataFrame({"product": ["pen"] * 6 + ["laptop"] * 6, "price": prices})

    top = outcrop.scan(table, method=KNN(3)).top(1).row(0, named=True)

    assert (top["row"], top["kind"], top["column"]) == (5, "contextual", "price")
    assert top["reason"].startswith("price is 150.00, against 1.50 to 1.60 in its 3 nearest rows; they are")


def test_a_reason_names_a_level_that_the_neighbours_lack():
    found = outcrop.scan(outcrop.example(), method=KNN(metric="gower"), top=3)

    assert 'country is "Germny", against "Germany" in its 5 nearest rows' in found.outliers["reason"]


@pytest.mark.parametrize("method", ["knn", "lof", "isolationforest"])
def test_a_thousand_levels_work_unencoded(method):
    table = mixed(5_000).with_columns(colour=pl.format("shade {}", pl.int_range(5_000) % 1_000))

    found = outcrop.scan(table, method=method)

    assert found.roles["colour"] == "category"
    assert 7 in found.top(3)["row"]


@pytest.mark.parametrize("setting", [{"k": 0}, {"k": 2.5}, {"metric": "cosine"}, {"algorithm": "fast"}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(outcrop.InputError, match=next(iter(setting))):
        KNN(**setting)


def test_bounds_left_by_a_top_are_never_read_as_scores():
    data = np.random.default_rng(0).lognormal(size=(3_000, 3))
    full, pruned = outcrop.scan(data, method="knn"), outcrop.scan(data, method="knn", top=5)

    assert (scores(pruned) > scores(full)).any()
    assert outcrop.evaluate(pruned, data[:, 0] > 6).roc_auc == outcrop.evaluate(full, data[:, 0] > 6).roc_auc
    assert pruned.top(200).select("row", "score").equals(full.top(200).select("row", "score"))
    assert pruned.top(200)["is_outlier"].sum() == 5


@pytest.mark.parametrize("method", ["knn", "lof", "cof"])
def test_a_wild_number_stands_out_among_categories_and_copies(method):
    rng = np.random.default_rng(0)
    levels = {f"level {j}": rng.choice(list("abcdef"), 150) for j in range(9)}
    table = pl.DataFrame({**levels, "cost": rng.lognormal(6, 0.5, 150)})[np.arange(900) % 150]
    table[7, "cost"] = 400_000

    assert outcrop.scan(table, method=method).outliers["row"].to_list() == [7]


def test_knn_ranks_the_outlier_first_among_fewer_rows_than_k():
    scores = outcrop.scan(np.array([1.0, 2, 3, 4, 90]), method="knn").rows["score"]

    assert scores[4] > 10 * scores[:4].max()

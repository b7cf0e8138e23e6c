"""Density, LCOF and Entropy: what each is for, and how a probability counts."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import flagged, gaussian, mixed, scores
from scipy.spatial import cKDTree

import outcrop
from outcrop.methods import COF, LCOF, Density, Entropy, Radius

WEIGHING = pytest.mark.parametrize(
    "method", [Density(), Density(adaptive=False), LCOF(), Entropy()], ids=repr
)


def circle(rng, centre, distances):
    turns = np.exp(2j * np.pi * rng.random(len(distances))) * distances
    return np.column_stack([turns.real, turns.imag]) + centre


def test_the_fixed_rule_is_that_of_point_cloud_tools():
    points = np.vstack([gaussian(), gaussian(30), np.zeros((12, 2))])
    means = cKDTree(points).query(points, 7)[0][:, 1:].mean(axis=1)

    found = outcrop.scan(points, method=Density(6, 1.5, adaptive=False, scale="none"))

    np.testing.assert_allclose(scores(found), means)
    assert found.cut == pytest.approx(means.mean() + 1.5 * means.std(ddof=1))


@pytest.mark.parametrize("k", [5, 10, 20])
def test_strays_are_found_among_strays_and_a_sparse_disc_is_left_alone(k):
    rng = np.random.default_rng(0)
    discs = [circle(rng, (x, 0), 10 * np.sqrt(rng.random(rows))) for x, rows in [(0, 20_000), (40, 300)]]
    ring, far = circle(rng, (0, 0), rng.uniform(11, 12, 100)), circle(rng, (20, 0), rng.uniform(50, 90, 200))
    points = np.vstack([*discs, ring, far])

    adaptive, fixed = (
        outcrop.scan(points, method=Density(k, adaptive=each, scale="none")) for each in (True, False)
    )

    assert flagged(adaptive) == list(range(20_300, 20_600))
    assert not fixed.rows["is_outlier"][20_300:20_400].any()


def test_a_dense_band_of_strays_just_outside_an_edge():
    rng = np.random.default_rng(0)
    disc = circle(rng, (0, 0), 45 * np.sqrt(rng.random(6_400)))  # the nearest neighbour is 0.5 away
    band = circle(rng, (0, 0), 45 + rng.uniform(2.5, 5, 250))
    dense = circle(rng, (150, 0), 10 * np.sqrt(rng.random(30_000)))

    found = np.array(flagged(outcrop.scan(np.vstack([band, disc, dense]), method=Density(scale="none"))))

    assert np.count_nonzero(found < 250) >= 235
    assert np.count_nonzero(found >= 250) <= 1


def test_the_gaps_in_a_line_make_no_strays():
    assert len(flagged(outcrop.scan(np.random.default_rng(0).random(10_000), method=Density()))) < 20


def test_a_larger_t_flags_fewer_rows():
    counts = [outcrop.scan(gaussian(2_000), method=Density(t=t)).outliers.height for t in (1, 3, 9)]

    assert counts[0] > counts[1] > counts[2]


@pytest.mark.parametrize("method", [Density(), LCOF(), Entropy(), Radius()], ids=repr)
def test_a_lattice_has_no_outliers(method):
    assert flagged(outcrop.scan(np.indices((25, 25)).reshape(2, -1).T, method=method)) == []


def test_lcof_ranks_first_a_point_between_two_crossing_lines():
    along = np.arange(-30.0, 31)
    points = np.vstack([[3, 0], np.outer(along, [1, 1]), np.outer(along, [1, -1])])

    found = outcrop.scan(points, method=LCOF())

    assert found.top(1)["row"].to_list() == [0]


def test_lcof_weighs_the_column_in_which_a_row_leaves_its_shape():
    points = np.column_stack([np.arange(200) * 0.9, gaussian(200, 2) / 50])
    points[100, 2] = 2

    plain, weighted = (scores(outcrop.scan(points, method=kind(10, scale="none"))) for kind in (COF, LCOF))

    assert weighted.argmax() == 100
    assert weighted[100] - 1 > 2 * (plain[100] - 1)


@pytest.mark.parametrize("width", [2, 10])
def test_entropy_counts_global_outliers_and_adds_local_ones(width):
    rng = np.random.default_rng(width)
    centres = rng.permuted(np.outer(np.arange(4) * 30.0, np.ones(width)), axis=0)
    ways = rng.normal(size=(8, width))
    strays = np.repeat(centres, 2, axis=0) + 12 * ways / np.linalg.norm(ways, axis=1, keepdims=True)
    points = np.vstack([strays, strays[:3] + 0.05, np.repeat(centres, 150, axis=0) + gaussian(600, width)])

    found = outcrop.scan(points, method=Entropy(local=4))

    assert sorted(found.outliers.filter(kind="global")["row"]) == list(range(11))
    assert found.outliers.filter(rule="local outlier").height == 4
    assert found.details["centres"]["rows"].sum() == 611


def test_the_entropy_test_finds_a_row_that_distance_alone_would_not():
    points = np.random.default_rng(0).uniform(-1, 1, (60, 10))
    points[0, 4] = 2.7

    found = outcrop.scan(points, method=Entropy())

    assert found.outliers.select("row", "rule", "column").rows() == [(0, "entropy", "column_5")]


def test_local_outliers_that_cannot_be_chosen_are_noted():
    found = outcrop.scan(gaussian(), method=Entropy(local=2))

    assert flagged(found) == []
    assert "2 local outliers could not be chosen" in " ".join(found.notes)


@pytest.mark.parametrize("method", [Density(), LCOF(), Entropy(), Radius()], ids=repr)
def test_a_model_flags_a_new_row_and_blames_its_column(method):
    found = outcrop.fit(gaussian(), method=method).scan(np.array([[0.1, 0.2], [50, 0]]))

    assert found.outliers.select("row", "column").rows() == [(1, "column_1")]


@WEIGHING
def test_equal_probabilities_and_impossible_rows_change_nothing(method):
    real, impossible = pl.DataFrame(gaussian(300)), pl.DataFrame(gaussian(100, seed=1) * 9)
    table = pl.concat([impossible.with_columns(p=0.0), real.with_columns(p=0.4)])

    found = outcrop.scan(table, method=method, probability="p")

    as_new = outcrop.fit(real, method=method).scan(impossible)
    np.testing.assert_allclose(scores(found)[100:], scores(outcrop.scan(real, method=method)))
    np.testing.assert_allclose(scores(found)[:100], scores(as_new))
    assert found.rows["column"][:100].to_list() == as_new.rows["column"].to_list()


@WEIGHING
@pytest.mark.parametrize(("p", "is_flagged"), [(1.0, False), (0.06, True)])
def test_unlikely_rows_are_no_company(method, p, is_flagged):
    points = np.vstack([[12, 12], gaussian(40, seed=1) / 2 + 12, gaussian(500)])
    table = pl.DataFrame(points).with_columns(p=np.array([1] + [p] * 40 + [1] * 500))

    assert outcrop.scan(table, method=method, probability="p").rows["is_outlier"][0] == is_flagged


@pytest.mark.parametrize(
    "method", [Radius(), Density(), Density(adaptive=False), LCOF(), Entropy(3)], ids=repr
)
def test_a_model_of_uncertain_rows_is_saved_whole(method, tmp_path):
    table = mixed().with_columns(p=np.random.default_rng(0).random(400))
    model = outcrop.fit(table, method=method, probability="p")
    model.save(tmp_path / "model.outcrop")

    found = outcrop.load(tmp_path / "model.outcrop").scan(mixed(seed=1))

    assert_frame_equal(found.rows, model.scan(mixed(seed=1)).rows, check_exact=True)
    assert scores(model.scan(mixed(seed=1)[7]))[0] == pytest.approx(scores(found)[7], rel=1e-12)


@pytest.mark.parametrize(
    "method", [Radius(), Density(), Density(adaptive=False), LCOF(), Entropy(1)], ids=repr
)
@pytest.mark.parametrize(
    "table",
    [
        {"x": [1, 1, 1, 5, 9], "p": [1, 1, 0, 0, 0]},
        {"x": [1, 2, 4], "p": [1e-300, 1e-300, 1e-300]},
        {"x": ["a", "b", "b", "c"] * 20, "p": [0.1, 0.9, 0.5, 1.0] * 20},
        {"x": [1, None, None, 3, 8], "y": [None, None, 2, 5, 1], "p": [0.5, 1.0, 0.2, 0.01, 1.0]},
    ],
    ids=["one real point", "tiny probabilities", "levels", "blanks"],
)
def test_degenerate_uncertain_tables_have_finite_scores_and_reasons(method, table):
    found = outcrop.scan(pl.DataFrame(table), method=method, probability="p")

    assert np.isfinite(scores(found)).all()
    assert found.top(5)["reason"].null_count() == 0


@WEIGHING
@pytest.mark.parametrize(("p", "message"), [([0, 0, 0], "Every probability is 0"), ([0, 1, 0], "but one")])
def test_a_table_without_real_rows_is_refused(method, p, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.scan(pl.DataFrame({"x": [1, 2, 4], "p": p}), method=method, probability="p")


@pytest.mark.parametrize("method", [Density(), LCOF(), Entropy(), Radius()], ids=repr)
def test_a_wild_number_stands_out_among_categories(method):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"shop": rng.choice([f"s{i}" for i in range(120)], 600), "x": rng.normal(size=600)})
    table[3, "x"] = 30
    found = outcrop.scan(table, method=method, types={"shop": "category"})
    assert scores(found).argmax() == 3
    assert 3 in flagged(found)


@pytest.mark.parametrize("blanks", [np.s_[40], np.s_[5::5, 0]], ids=["row", "cells"])
def test_blanks_do_not_hide_an_outlier_from_lcof(blanks):
    rows = np.random.default_rng(0).normal(size=(500, 3))
    rows[blanks], rows[2] = np.nan, (15, 0, 0)
    assert scores(outcrop.scan(rows, method=LCOF())).argmax() == 2


@pytest.mark.parametrize(("stretch", "scale"), [(2, "none"), (100, "robust")])
def test_density_keeps_the_units_of_coordinates_alone(stretch, scale):
    points = np.random.default_rng(0).random((400, 2)) * [1, stretch]

    automatic, chosen = (
        outcrop.scan(points, method=each).rows["score"] for each in (Density(), Density(scale=scale))
    )

    assert automatic.equals(chosen)

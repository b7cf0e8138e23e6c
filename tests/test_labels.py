"""Learning from a few labels."""

import numpy as np
import polars as pl
import pytest
from samples import flagged, gaussian, scores

import outcrop
from outcrop.kernels.likeness import weighted_likeness


def table(marks, seed=0):
    """Rows 0 to 29 are one kind that hides in the bulk. Row 30 is far out, and of another kind."""
    data = gaussian(1_500, 4, seed)
    data[:30, :2] = [1.8, -1.8] + 0.15 * data[:30, :2]
    data[30, 3] = 25
    return pl.DataFrame(data).with_columns(
        mark=pl.Series([marks.get(row) for row in range(1_500)], dtype=pl.Int8)
    )


FEW = dict.fromkeys(range(6), 1) | dict.fromkeys(range(100, 120), 0)


@pytest.mark.parametrize("marks", [FEW, dict.fromkeys(range(6), 1)], ids=["both kinds", "outliers alone"])
def test_a_few_labels_find_their_like_and_a_new_kind_still_comes_up(marks):
    found = outcrop.scan(table(marks), labels="mark")

    assert flagged(outcrop.scan(table(marks), ignore="mark")) == [30]
    assert len(set(found.top(45)["row"]) & set(range(30))) >= 22
    assert {*range(6), 30} <= set(flagged(found))
    assert found.rows["reason"][0].startswith("marked as an outlier")
    assert found.outliers.filter(pl.col("row").is_between(6, 29))["column"].mode().item() in (
        "column_0",
        "column_1",
    )


def test_a_fully_labelled_table_is_flagged_as_labelled_and_teaches_a_saved_model(tmp_path):
    marks = {row: int(row < 30) for row in range(1_500)}
    outcrop.fit(table(marks), labels="mark").save(tmp_path / "model")

    new = outcrop.load(tmp_path / "model").scan(table({}, seed=1).drop("mark"))

    assert flagged(outcrop.scan(table(marks), labels="mark")) == list(range(30))
    assert len(set(flagged(new)) & set(range(30))) >= 20
    assert new.outliers.height < 45


def test_dismissing_an_alarm_clears_its_like():
    data = gaussian(2_000, 4)
    data[:12], data[12, 0] = 7 + 0.2 * data[:12], -20
    found = outcrop.scan(data)

    after = found.relabel({0: False, 1: False})

    assert (flagged(found), flagged(after)) == (list(range(13)), [12])
    assert after.to_review(1)["row"].item() == 12
    assert scores(after.relabel({})).tolist() == scores(found).tolist()


def test_dismissing_one_fault_excuses_no_other():
    found = outcrop.scan(outcrop.example())

    for row in flagged(found):
        assert flagged(found.relabel({row: False})) == [other for other in flagged(found) if other != row]


def test_a_strange_label_is_named():
    with pytest.raises(outcrop.InputError, match='one is "2"'):
        outcrop.scan(table({3: 2}), labels="mark")


def test_the_likeness_kernel():
    rng = np.random.default_rng(0)
    points, prototypes = (
        rng.normal(size=(3, 700)).astype(np.float32),
        rng.normal(size=(5, 3)).astype(np.float32),
    )
    caps, weights, out = np.float32([0.5, 9, 9]), rng.normal(size=(2, 5)), np.zeros((2, 700))

    weighted_likeness(points, caps, prototypes, weights, out)

    distances = np.minimum(np.abs(prototypes[:, None] - points.T), caps).sum(axis=2)
    np.testing.assert_allclose(out, weights @ (1 + distances / 8) ** -8, atol=1e-5)

"""Fit once, check later."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest
from samples import flagged, gaussian, mixed, scores

import outcrop


@pytest.fixture(scope="module")
def model():
    return outcrop.fit(gaussian())


def test_a_row_scores_the_same_alone_and_among_its_copies(model):
    assert set(scores(model.scan(np.full((200, 2), 6.0)))) == {scores(model.scan([[6, 6]]))[0]}


def test_farther_is_odder_without_limit(model):
    near, far = scores(model.scan([[6, 6], [6e6, 6e6]]))

    assert far > near


def test_a_single_row_is_flagged_and_blamed(model):
    assert model.scan([[50, 0]]).outliers["row", "column"].rows() == [(0, "column_1")]


def test_new_files_are_typed_as_the_fitted_one_was(tmp_path):
    (new := tmp_path / "new.csv").write_text(
        "Colour,weight,height,member,joined\nRED,5O,170,TRUE,2024-05-01\nblue,50,170,false,2024-05-01\n"
    )

    found = outcrop.fit(mixed()).scan(new)

    assert found.outliers["row", "reason"].rows() == [(0, 'weight is "5O", which is not a number')]


def test_a_model_finds_a_new_misspelling():
    orders = outcrop.example()

    found = outcrop.fit(orders).scan(orders.head(3).with_columns(product=pl.lit("notebok")))

    assert (
        'product is "notebok", not seen in the fitted rows; "notebook" is seen' in found.outliers["reason"][0]
    )


def test_a_share_given_to_fit_fixes_the_cut():
    model = outcrop.fit(gaussian(2_000), contamination=0.1)

    assert model.scan(gaussian(2_000, seed=1)).rows["is_outlier"].mean() == pytest.approx(0.1, abs=0.03)
    assert flagged(model.scan([[0, 0]])) == []


def test_p_values_of_normal_rows_are_uniform():
    p_values = outcrop.fit(gaussian(3_000, 4), trusted=True).scan(gaussian(3_000, 4, seed=1)).rows["p_value"]

    for level in (0.01, 0.1, 0.5):
        assert (p_values <= level).mean() == pytest.approx(level, rel=0.2, abs=0.006)


def test_fdr_flags_the_outliers_with_few_false_ones():
    new = gaussian(1_000, 4, seed=1)
    new[:50] += 5

    found = outcrop.fit(gaussian(3_000, 4), trusted=True).scan(new, fdr=0.1)

    assert flagged(found)[:50] == list(range(50))
    assert found.outliers.height < 62


def test_fdr_says_when_the_reference_is_too_small():
    found = outcrop.fit(gaussian(15), trusted=True).scan([[40, 40], [0, 0]], fdr=0.05)

    assert flagged(found) == []
    assert "too small for fdr 0.05 to flag anything." in found.notes[0]


def test_fdr_needs_a_trusted_model(model):
    with pytest.raises(outcrop.InputError, match="trusted"):
        model.scan(gaussian(), fdr=0.1)


def test_saving_says_that_real_values_are_inside(model):
    assert "holds values from real rows" in model.notes[-1]


def test_a_damaged_file_gets_an_error_or_is_unharmed(model, tmp_path):
    model.save(path := tmp_path / "model.outcrop")
    whole, rng, right = path.read_bytes(), np.random.default_rng(0), scores(model.scan([[3, 3]]))
    refused = 0
    for at in rng.integers(len(whole), size=40):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert scores(outcrop.load(path).scan([[3, 3]])) == right
            except outcrop.InputError:
                refused += 1
    assert refused > 60


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "model.outcrop", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "outcrop", "version": 99}))

    with pytest.raises(outcrop.InputError, match=r"version 99.*Upgrade"):
        outcrop.load(path)


def test_a_model_reads_day_numbers_as_fitting_did(tmp_path):
    lines = (f"{45_000 + i},{i % 7}\n" for i in range(100))
    (path := tmp_path / "days.csv").write_text("date,n\n" + "".join(lines))

    assert flagged(outcrop.fit(path).scan(path)) == []

"""A scan of files says what a scan in memory says."""

import gc
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_files import orders, same_rows, write_folder

import outcrop
from outcrop import InputError
from outcrop.cli import main


@pytest.mark.parametrize("options", [{}, {"method": "knn"}, {"by": "product"}, {"top": 25}], ids=str)
def test_files_that_fit_in_the_sample_score_as_one_table_does(logs, table, options):
    found, expected = outcrop.scan_files(logs, batch_rows=1_000, **options), outcrop.scan(table, **options)

    assert same_rows(found, expected)
    assert found.cut == expected.cut
    assert found.cells.drop("file", "file_row").equals(expected.cells)
    assert found.summary().filter(pl.col("by") != "file").equals(expected.summary())


def test_findings_name_their_file_and_row(logs, mistakes):
    found = outcrop.scan_files(logs, sample=1_500, top=4)

    assert sorted(found.outliers["row", "file", "file_row"].rows()) == [
        (row, f"week-{row // 1_000 + 1}.parquet", row % 1_000) for row in mistakes
    ]
    assert found.headline() == "4,000 rows in 4 files, 7 columns used (order is an identifier). 4 outliers."
    assert ("A-3994", "week-4.parquet row 994") in [line[:2] for line in found.listing().lines]
    assert found.summary().filter(by="file")["value", "count", "rows"].rows() == [
        ("week-1.parquet", 2, 1_000),
        ("week-4.parquet", 2, 1_000),
    ]


def test_scores_do_not_depend_on_how_the_rows_are_divided(logs, table, tmp_path):
    table.write_parquet("one.parquet", row_group_size=3_000)
    eleven = write_folder(table, tmp_path / "eleven", files=11)  # week-10 comes after week-9

    first, *others = (
        outcrop.scan_files(paths, sample=800, batch_rows=size)
        for paths, size in ((logs, None), ("one.parquet", 1_100), (eleven, 1_500))
    )

    assert all(same_rows(other, first, ["row", "score", "is_outlier"]) for other in others)


def test_levels_are_counted_in_all_the_rows_and_the_cut_allows_for_them_all(table, tmp_path):
    table = table.with_columns(channel=pl.lit("web")).with_row_index("n")
    table[3_000, "channel"] = "fax"
    folder = write_folder(table, tmp_path / "logs")

    found = outcrop.scan_files(folder, sample=300, batch_rows=1_000)

    reasons = dict(found.outliers["row", "reason"].rows())
    germany = (table["country"] == "Germany").sum()
    assert reasons[20] == f'country is "Germny", seen once; "Germany" is seen {germany:,} times'
    assert reasons[3_000].startswith('channel is "fax", seen once')
    assert found.roles["n"] == "identifier"
    assert found.cut == outcrop.scan(table).cut


def test_a_sampled_outlier_does_not_vouch_for_itself():
    points = np.random.default_rng(0).normal(size=(2_000, 2))
    points[::100] = 100 * np.arange(1, 21)[:, None]
    pl.DataFrame(points).write_parquet("points.parquet")

    found = outcrop.scan_files("points.parquet", method=outcrop.methods.KNN(k=1), sample=1_000, top=20)

    assert sorted(found.outliers["row"]) == list(range(0, 2_000, 100))


def test_a_share_of_the_rows_is_flagged_exactly(logs):
    found = outcrop.scan_files(logs, contamination=0.01, sample=1_000, batch_rows=1_000)

    scores = found.rows.collect()["score"].sort(descending=True)
    assert found.outliers["score"].equals(scores.head(40))
    assert not found.outliers["reason"].has_nulls()


def test_top_explains_rows_that_are_not_flagged(logs, table):
    columns = ["row", "score", "is_outlier", "column", "reason"]

    assert outcrop.scan_files(logs).top(9)[columns].equals(outcrop.scan(table).top(9)[columns])


@pytest.mark.parametrize("cut", [{}, {"fdr": 0.6}], ids=str)
def test_a_saved_model_scores_as_it_does_in_memory(logs, table, cut):
    model = outcrop.fit(orders(6_000, seed=1), trusted=True)
    model.save("orders.outcrop")

    found = outcrop.scan_files(logs, model="orders.outcrop", batch_rows=1_000, **cut)

    assert len(found.outliers) >= 4
    assert same_rows(found, model.scan(table, **cut), ["score", "is_outlier", "p_value", "reason"])


def test_a_model_can_be_fitted_to_a_folder(logs, table):
    assert main(["fit", "logs", "--ignore", "city,day", "--out", "m.outcrop"]) == 0

    expected = outcrop.fit(table, ignore=["city", "day"]).scan(table)
    assert outcrop.load("m.outcrop").scan(table).rows.equals(expected.rows)


def test_a_fault_that_repeats_is_counted_in_all_the_rows_and_shown_once(table, tmp_path):
    table = table.cast({"quantity": pl.String})
    table[list(range(50, 4_000, 100)), "quantity"] = "tbd"

    found = outcrop.scan_files(write_folder(table, tmp_path / "logs", suffix=".csv"), sample=1_000)

    assert found.patterns.rows() == [("quantity", 40, 'in 40 rows, quantity is "tbd", which is not a number')]
    assert len(found.outliers) - len(found.listing(1_000).lines) == 40


def test_the_lazy_rows_outlive_their_result(logs):
    rows = outcrop.scan_files(logs, method="zscore").rows
    gc.collect()

    assert rows.collect()["row"].to_list() == list(range(4_000))


def test_a_column_with_too_many_levels_to_count_is_set_aside(logs, monkeypatch):
    monkeypatch.setattr("outcrop.scale.survey._MOST_LEVELS", 4)

    found = outcrop.scan_files(logs, method="iqr", sample=100)

    assert (found.roles["city"], found.roles["product"]) == ("identifier", "identifier")
    assert "Took city as an identifier: it has over 4 values." in found.notes


def test_a_scan_with_no_outliers_has_empty_frames(logs):
    found = outcrop.scan_files(logs, method=outcrop.methods.ZScore(p=1_000), sample=100)

    assert [found.to_dict()[name] for name in ("outliers", "cells", "summary")] == [[], [], []]


def test_the_command_prints_json_writes_a_report_and_judges_against_the_truth(
    table, mistakes, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("outcrop.api.files_result._PICTURED", 500)
    labelled = table.with_columns(wrong=pl.int_range(pl.len()).is_in(mistakes).cast(pl.Int8))
    write_folder(labelled, tmp_path / "logs", suffix=".csv")

    line = "scan logs/*.csv --out checked --json --truth wrong --report page.html --fail-on-outliers"
    assert main(line.split()) == 1

    document = json.loads(capsys.readouterr().out)
    assert {(each["file"], each["line"]) for each in document["outliers"]} >= {("week-4.csv", 996)}
    assert document["evaluation"]["recall"] == 1 and document["evaluation"]["true_negatives"] > 3_990
    assert {each["row"] for each in document["cells"]} == set(mistakes)
    assert "A-3994 in week-4.csv line 996" in Path("page.html").read_text()


def test_the_report_gives_the_reasons_that_the_parts_hold():
    points = np.random.default_rng(0).normal(size=(3_000, 4))
    points[::150] = 12 + 0.05 * points[::150]
    pl.DataFrame(points).write_parquet("points.parquet")

    found = outcrop.scan_files("points.parquet", sample=500, batch_rows=1_000)

    lines = next(each for each in found.report_summary().sections if each.name == "findings").text["lines"]
    assert "collective" in found.outliers["kind"]
    assert [line["reason"] for line in lines] == found.outliers["reason"].to_list()


def test_the_command_reads_a_large_file_in_batches(table, monkeypatch, capsys):
    table.write_csv("large.csv")
    monkeypatch.setattr("outcrop.scale.inputs._LARGE_BYTES", {"text": 1_000})

    assert main(["scan", "large.csv"]) == 0

    assert capsys.readouterr().out.startswith("4,000 rows in 1 file")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("scan logs --labels quantity", "Fit a model to the labelled rows"),
        ("scan logs --resume", "the same --out"),
        ("scan logs --ignore prise", 'Did you mean "price"'),
        ("scan logs --fdr 0.1", "needs p-values"),
        ("scan logs/*.csv", "No table was found at logs/*.csv"),
        ("scan --example --scheduler local", "need files"),
    ],
)
def test_what_cannot_be_done_is_refused(logs, line, words, capsys):
    assert main(line.split()) == 2
    assert words in capsys.readouterr().err


def test_scan_points_to_scan_files_and_back(logs, table):
    with pytest.raises(InputError, match="scan_files"):
        outcrop.scan(logs)
    with pytest.raises(InputError, match="use scan"):
        outcrop.scan_files(table)


@pytest.mark.parametrize("method", ["lof", "cof", "radius", "grubbs"])
def test_a_named_methods_cut_allows_for_all_the_rows(method):
    points = np.random.default_rng(1).normal(size=(40_000, 3))
    points[-1, 0] = 30
    pl.DataFrame(points).write_parquet("points.parquet")

    assert outcrop.scan_files("points.parquet", method=method, sample=500).outliers["row"].to_list() == [
        39_999
    ]


def test_grubbs_p_values_agree_with_its_flags_beyond_the_sample():
    pl.DataFrame({"x": np.random.default_rng(0).standard_t(5, 20_000)}).write_parquet("x.parquet")

    rows = outcrop.scan_files("x.parquet", method="grubbs", sample=1_000).rows.collect()

    assert rows["is_outlier"].any()
    assert rows["is_outlier"].equals(rows["p_value"] < 0.05)


def test_a_column_whose_values_the_sample_missed_is_named(table):
    table.with_columns(fee=pl.when(pl.row_index() == 7).then(2.5)).write_parquet("fees.parquet")

    assert "Did not scan fee" in str(outcrop.scan_files("fees.parquet", method="iqr", sample=100))

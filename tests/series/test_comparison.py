"""Comparing methods, and the fuzzy study."""

import json

import numpy as np
import polars as pl
import pytest
from made_series import quiet
from sklearn.metrics import precision_score, recall_score

import outcrop
from outcrop.cli import main

ROWS = np.arange(600)


def real_layout():
    values = quiet("noise", 600) + 30 * np.isin(ROWS, [100, 300, 301])
    return pl.DataFrame({"timestamp": ROWS + 1, "value": values, "is_anomaly": (values > 70) * 1})


def synthetic_layout():
    noise = 50.0 * (ROWS == 7)
    parts = dict.fromkeys(["trend", "noise", "seasonality1", "seasonality2", "seasonality3"], noise)
    labels = {"anomaly": (ROWS == 200) * 1, "changepoint": (ROWS == 400) * 1}
    values = quiet("noise", 600) + 30 * (ROWS == 200)
    return pl.DataFrame({"timestamps": 1_416_722_400 + 3_600 * ROWS, "value": values, **labels, **parts})


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "A1").mkdir()
    real_layout().write_csv(tmp_path / "A1" / "real_1.csv")
    synthetic_layout().write_csv(tmp_path / "A4Benchmark-TS1.csv")
    synthetic_layout().write_csv(tmp_path / "A4Benchmark_all.csv")
    (tmp_path / "broken.csv").write_text("a,b\n1,2\n3,4\n")
    (tmp_path / "README.txt").write_text("Not data.")
    return tmp_path


def test_the_s5_layouts_are_read_without_their_answers(folder):
    found = outcrop.compare(folder)
    figures = found.rows.select("file", "kind", "true_positives", "false_positives", "false_negatives")
    assert figures.rows() == [
        ("A1/real_1.csv", "series", 3, 0, 0),
        ("A4Benchmark-TS1.csv", "series", 1, 0, 1),
        ("broken.csv", None, None, None, None),
    ]
    assert found.notes[0].startswith("Skipped A4Benchmark_all.csv") and "--truth" in found.notes[1]
    assert found.summary.select("files", "recall").row(0) == (2, 0.75)


def test_a_scan_of_the_synthetic_layout_counts_its_change_point():
    found = outcrop.scan_series(synthetic_layout())
    assert found.outliers["row"].to_list() == [200]
    assert outcrop.evaluate(found, "anomaly").events_labelled == 2


def test_each_method_takes_the_settings_that_it_has():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 3))).with_columns(bad=ROWS[:200] < 9)
    found = outcrop.compare(
        {"mine": table},
        methods=["knn", "zscore", "iqr", "discords"],
        settings={"k": [3, 9], "p": 2},
        truth="bad",
    )
    assert found.rows["settings"].to_list() == ["k=3", "k=9", "p=2.0", "p=2.0", ""]
    alone = outcrop.evaluate(outcrop.scan(table, method=outcrop.methods.KNN(k=9), ignore="bad"), "bad")
    assert found.rows.select("roc_auc", "f1").row(1) == (alone.roc_auc, alone.f1)
    assert (found.rows["seconds"][:4] > 0).all() and "needs a series" in found.rows["error"][4]


def test_the_fuzzy_study():
    data = real_layout()
    found = outcrop.compare({"one": data}, study="fuzzy")
    lines = found.rows.filter(method="fuzzycmeans")
    assert len(lines) == 5 * (2 + 3 + 4) and found.rows["method"][0] == "default"
    runs = lines.group_by("case", "clusters").agg(
        pl.sum("recall", "size", "is_smallest", "is_best_by_labels")
    )
    np.testing.assert_allclose(runs.drop("case", "clusters"), [[1, 600, 1, 1]] * 15)
    sizes = [lines.filter(case=case)["size"].to_list() for case in range(1, 6)]
    assert sizes[1] == sizes[4] and sizes[0] == sizes[2]

    shares = found.details["memberships"].filter(case=2, clusters=2).select("cluster_0", "cluster_1")
    flags, line = shares.to_numpy().argmax(axis=1), lines.filter(case=2, clusters=2, cluster=1)
    assert line["precision"].item() == pytest.approx(precision_score(data["is_anomaly"], flags))
    assert line["recall"].item() == pytest.approx(recall_score(data["is_anomaly"], flags))
    described = found.details["series"].row(0, named=True)
    assert described["histogram"] == np.histogram(data["value"], 20)[0].tolist()
    assert described["std"] == pytest.approx(data["value"].std())
    assert len(found.summary) == 1 + 15 * 2 and "It is so in 1 of 1 series." in found.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "zscore", "settings": {"k": 3}}, '"k"'),
        ({"methods": "knn", "settings": {"k": [0]}}, "k must be"),
        ({"methods": "knn", "settings": {"representation": "residual"}}, 'Did you mean "residuals"'),
        ({"study": "crisp"}, "no study"),
        ({"truth": "nothing"}, "Nothing could be compared"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.compare(real_layout(), **options)


def test_the_command(folder, tmp_path_factory, capsys):
    out = tmp_path_factory.mktemp("out")
    saved = [f"--{name}={out / name}.csv" for name in ("out", "centres", "memberships")]
    assert main(["compare", str(folder), "--study", "fuzzy", *saved]) == 0
    printed = capsys.readouterr()
    assert "best by labels" in printed.out and "histogram" in printed.out and "broken.csv" in printed.err
    assert [len(pl.read_csv(out / f"{name}.csv")) for name in ("out", "centres", "memberships")] == [
        93,
        90,
        18_000,
    ]
    assert (
        main(["compare", str(folder), "--method", "zscore,discords", "--set", "p=3,4,window=9", "--json"])
        == 0
    )
    assert len(json.loads(capsys.readouterr().out)["summary"]) == 3
    assert main(["compare", str(folder), "--out", str(folder / "broken.csv")]) == 2
    assert "is an input" in capsys.readouterr().err

"""What reports hold, and how they are written."""

import json

import made_results as made
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import outcrop
from outcrop.cli import main
from outcrop.methods.base import METHODS
from outcrop.report import cube, series
from outcrop.report.page import document, fragment
from outcrop.report.summary import MOST_LISTED, coordinates


def sections(found):
    return {section.name: section for section in found.report_summary().sections}


def picture_of(found, value):
    findings = sections(found)["findings"]
    index = [line["value"] for line in findings.text["lines"]].index(value)
    return findings.chart["pictures"][findings.chart["details"][index]["among"]["picture"]]


def test_peers_are_the_rows_that_the_reason_compares_with():
    frame = outcrop.example()
    found = outcrop.scan(frame)
    ordinary = frame.filter(~found.rows["is_outlier"])
    pens, lyon = ordinary.filter(product="pen")["unit_price"], ordinary.filter(city="Lyon")

    prices, countries = picture_of(found, "149.00"), picture_of(found, "Spain")

    assert prices["caption"] == f'unit_price in {len(pens)} unflagged rows with product "pen"'
    assert (prices["dots"][0], prices["dots"][-1]) == (pens.min(), pens.max())
    assert (countries["levels"], countries["counts"]) == (['"France"', '"Spain"'], [len(lyon), 0])
    assert all(60 < total < 110 for total in picture_of(found, "790.10")["dots"])


def test_a_row_with_no_value_is_no_peer():
    table = made.blobs().with_columns(pl.when(pl.int_range(300) % 3 == 0).then(pl.col("x").replace(-9, 900)))
    (picture,) = sections(outcrop.scan(table, method="zscore", top=1))["findings"].chart["pictures"]

    assert picture["caption"] == "x in 99 unflagged rows"


@pytest.mark.parametrize("method", [outcrop.methods.KMeans, outcrop.methods.FuzzyCMeans])
def test_each_group_has_clusters_of_its_own(method):
    sides = {"north": made.blobs(), "south": made.blobs(100) + 50, "lone": made.blobs()[1:2]}
    table = pl.concat(rows.with_columns(side=pl.lit(side)) for side, rows in sides.items())
    found = outcrop.scan(table.sample(fraction=1, shuffle=True, seed=0), by="side", method=method(clusters=3))
    shown = sections(found)

    assert {name: size for name, size, *_ in shown["clusters"].text["clusters"]} == {
        f"{cluster} of {side}": rows * share // 10
        for side, rows in [("north", 300), ("south", 100)]
        for cluster, share in enumerate([5, 3, 2])
    }
    assert any(each["caption"].endswith("cluster 0 of north") for each in shown["findings"].chart["pictures"])
    assert any("cluster 0" in each["cluster"] for each in shown["findings"].chart["details"])


def test_peers_come_from_the_group_or_the_cluster():
    frame = pl.DataFrame({"shop": ["a", "b"] * 50, "size": np.tile([1, 100], 50) + np.linspace(0, 1, 100)})
    frame[0, "size"] = 50
    grouped = sections(outcrop.scan(frame, by="shop", method="zscore"))["findings"].chart
    clustered = sections(outcrop.scan(made.blobs(), method=outcrop.methods.FuzzyCMeans(clusters=3), top=1))

    assert grouped["pictures"][0]["caption"] == 'size in 49 unflagged rows with shop "a"'
    assert clustered["findings"].chart["pictures"][0]["caption"].endswith("149 unflagged rows of cluster 0")


def test_a_large_table_keeps_every_listed_outlier_in_a_small_file():
    values = np.random.default_rng(0).normal(size=(60_000, 3))
    frame = pl.DataFrame(values).with_columns(note=pl.format("{} {}", "column_0", pl.lit("é<" * 500)))
    found = outcrop.scan(frame, method="zscore", top=5_000)
    shown, listed = sections(found), found.outliers["row"][:MOST_LISTED].to_list()

    assert [line["row"] for line in shown["findings"].text["lines"]] == listed
    assert shown["map"].chart["listed"] == shown["scores"].chart["listed"] == listed
    assert "other 3,000" in (page := document(found.report_summary()))
    assert len(page.encode()) < 10e6


def test_a_suspect_cell_shows_however_far_right_it_is():
    values = np.random.default_rng(0).normal(size=(200, 60))
    values[7, 59] = 99
    findings = sections(outcrop.scan(values.round(1), method="zscore", top=1))["findings"]

    assert findings.chart["details"][0]["suspects"][0][1] == "99.0"
    assert findings.chart["leftOut"] == 20


def test_a_report_holds_no_ignored_value_and_no_folder_name(tmp_path):
    outcrop.example().with_columns(pin=pl.lit("secret")).write_csv(path := tmp_path / "orders.csv")
    page = fragment(outcrop.scan(path, ignore="pin").report_summary())

    assert "orders.csv" in page
    assert "secret" not in page
    assert tmp_path.name not in page


def test_a_comparison_names_files_without_the_folder_that_they_share(tmp_path):
    made.labelled()["first"].write_csv(good := tmp_path / "good.csv")
    (bad := tmp_path / "bad.csv").write_text("")
    page = fragment(outcrop.compare([good, bad], methods="iqr").report_summary())

    assert "good.csv" in page
    assert "bad.csv" in page
    assert tmp_path.name not in page


def test_a_pattern_is_told_once():
    values = np.random.default_rng(0).normal(20, 1, 500).round(1)
    values[::25] = -999
    summary = outcrop.scan(pl.DataFrame({"heat": values}), method="iqr").report_summary()

    assert "-999.0 in 20 rows" in summary.patterns[0]
    assert "-999.0" not in [line["value"] for line in summary.sections[0].text["lines"]]


@pytest.mark.parametrize(
    "columns", [*([name] for name in made.AWKWARD.columns), made.AWKWARD.columns], ids="+".join
)
@pytest.mark.parametrize("top", [None, 3, 40])
def test_any_column_can_be_pictured(columns, top):
    found = outcrop.scan(made.AWKWARD.select(columns), top=top)

    assert fragment(found.report_summary()).count("data-row=") == len(found.listing(40).lines)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_a_report(method):
    found = outcrop.scan(made.blobs(), method=method, top=3)

    assert fragment(found.report_summary()).count("data-row=") == len(found.outliers)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=200), st.integers(1, 40))
def test_an_outline_is_short_and_keeps_the_ends_and_extremes(values, most):
    kept = series.outline(np.array(values), most).tolist()

    assert len(kept) <= most + 3
    assert {0, len(values) - 1, np.argmin(values), np.argmax(values)} <= set(kept) <= set(range(len(values)))


def test_coordinates_keep_small_differences_of_large_numbers():
    assert coordinates(np.array([1.7e9 + 0.125, 1.7e9 + 0.25, np.nan])) == [1.7e9 + 0.125, 1.7e9 + 0.25, None]


def test_thinning_a_series_keeps_its_events_and_their_surroundings(monkeypatch):
    monkeypatch.setattr(series, "_OVERVIEW_POINTS", 20)
    monkeypatch.setattr(series, "_EVENT_POINTS", 40)
    monkeypatch.setattr(series, "_FEWEST_LINES", 1)
    (line,) = sections(outcrop.scan_series(made.metrics(), by="host"))["series"].chart["lines"]

    assert line["name"] == "beta · load"
    assert len(line["x"]) < 60
    assert [line["x"][point] for point in line["flagged"]] == [made.SPIKE * 3_600]
    assert {(made.SPIKE + step) * 3_600 for step in range(-10, 11)} <= set(line["x"])


def test_thinning_a_cube_keeps_the_way_to_each_exception(monkeypatch):
    found = outcrop.scan_cube(made.sales(), dimensions=[["region", "city"], "product", "month"])
    whole = sections(found)["cube"].chart
    monkeypatch.setattr(cube, "_MOST_CELLS", 1)
    thin = sections(found)["cube"].chart

    assert sum(len(table["value"]) for table in thin["tables"].values()) <= len(found.exceptions) * len(
        thin["tables"]
    )
    for key, table in thin["tables"].items():
        is_marked = table["self"] or any(table["paths"])
        assert is_marked, key
        assert table["leftOut"] == len(whole["tables"][key]["value"]) - len(table["value"])


def test_the_pivot_has_the_indicators_of_the_view():
    found = outcrop.scan_cube(made.sales(), dimensions=[["region", "city"], "product", "month"])
    table, view = sections(found)["cube"].chart["tables"]["1,1,0"], found.view(["region", "product"])

    assert table["value"] == [f"{value:,.0f}" for value in view["value"]]
    paths = [table["paths"][0].get(cell, 0) for cell in range(len(view))]
    assert paths == pytest.approx(view["path_exp_city"].to_list(), rel=0.01)
    assert any(paths)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made.blobs().write_csv("blobs.csv")
    made.metrics().write_csv("metrics.csv")
    made.sales().write_csv("sales.csv")
    made.labelled()["first"].write_csv("labelled.csv")
    return tmp_path


@pytest.mark.parametrize(
    ("line", "section"),
    [
        ("scan blobs.csv", "findings"),
        ("series metrics.csv --by host", "series"),
        ("cube sales.csv", "cube"),
        ("cube sales.csv --by product", "cube"),
        ("compare labelled.csv --method iqr", "trials"),
    ],
)
def test_every_command_writes_a_report(files, capsys, line, section):
    assert main([*line.split(), "--json", "--report", "out.html"]) == 0

    out, err = capsys.readouterr()
    assert json.loads(out)
    assert "Wrote out.html." in err
    assert f'<section data-section="{section}">' in (files / "out.html").read_text("utf-8")


@pytest.mark.parametrize("command", ["scan", "compare"])
@pytest.mark.parametrize(
    ("target", "message"),
    [("sales.csv", "with .html"), ("labelled.csv", "is an input"), ("nowhere/out.html", "no folder")],
)
def test_a_wrong_name_is_refused_and_nothing_is_lost(files, capsys, command, target, message):
    before = {path: path.read_bytes() for path in files.iterdir()}

    assert main([command, "labelled.csv", "--report", target]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in files.iterdir()} == before

import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import mixed

import outcrop
from outcrop.cli import main

MESSY = """code;day;price;share;city;note
00123;13.01.2024;1,50 €;10%;Berlin;ok
00124;14.01.2024;2,50 €;20%; berlin ;NA
00125;;?;;;"a;b"
00126;18.01.2024;4,00 €;1O%;Paris;
00127;19.01.2024;3,00 €;30%;Berlin;fine
"""


@pytest.fixture
def messy(tmp_path):
    (tmp_path / "in.csv").write_text(MESSY, encoding="utf-8")
    return tmp_path / "in.csv"


def test_with_no_option_nothing_changes(messy, tmp_path):
    cleaned = outcrop.clean(messy)

    log = cleaned.write(tmp_path / "out.csv")

    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == MESSY
    assert log.read_text() == "row;column;old;new;why;line\n"
    assert_frame_equal(cleaned.table, outcrop.read(messy))
    assert_frame_equal(outcrop.clean(mixed()).table, mixed())


def test_no_header_is_added_and_a_defused_formula_is_logged(tmp_path):
    (tmp_path / "in.csv").write_text("1,a\n2,=1+1\n3,a\n")

    log = outcrop.clean(tmp_path / "in.csv").write(tmp_path / "out.csv")

    assert (tmp_path / "out.csv").read_text() == "1,a\n2,'=1+1\n3,a\n"
    assert pl.read_csv(log).select("line", "column").rows() == [(2, "column_2")]


def test_new_cells_are_spelt_as_their_neighbours_are(messy, tmp_path):
    cleaned = outcrop.clean(messy, blanks={"day": "median", "price": "mean", "share": "mean", "city": "mode"})

    cleaned.write(tmp_path / "out.csv")

    mended = MESSY.replace(";;?;;;", ";16.01.2024;2,75 €;20%;Berlin;")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == mended
    assert cleaned.log.row(1) == (2, "price", "?", "2,75 €", "filled with the column's mean")
    assert cleaned.table.row(2)[1:3] == (date(2024, 1, 16), 2.75)


@pytest.mark.parametrize(
    "days",
    [
        ("45001", "45002", "45003"),
        ("3 Mar 2024", "4 Mar 2024", "5 Mar 2024"),
        ("3/14/24 9:05", "3/15/24 9:05", "3/16/24 9:05"),
    ],
)
def test_a_new_date_has_the_layout_of_the_others(days):
    cleaned = outcrop.clean(pl.DataFrame({"date": [days[0], None, days[2]]}), blanks="mean")

    assert cleaned.table["date"].to_list() == list(days)


@pytest.mark.parametrize("outliers", [None, "drop", "blank", "expected"])
@pytest.mark.parametrize("blanks", [None, "mean", "median", "mode", "expected", "drop"])
def test_the_log_is_exactly_the_difference(blanks, outliers):
    table = mixed()

    cleaned = outcrop.clean(table, blanks=blanks, outliers=outliers)

    is_drop = pl.col("why").str.starts_with("dropped")
    kept = np.setdiff1d(np.arange(400), cleaned.log.filter(is_drop)["row"])
    changed = {
        (int(kept[row]), name)
        for name in table.columns
        for row in table[kept][name].ne_missing(cleaned.table[name]).arg_true()
    }
    assert sorted(cleaned.log.filter(~is_drop).select("row", "column").rows()) == sorted(changed)
    assert cleaned.table.schema == table.schema
    assert (400.0 in cleaned.table["weight"]) == (outliers is None)
    assert cleaned.table["height"].has_nulls() == (blanks is None)


def test_a_whole_column_becomes_floats_only_for_a_fraction():
    table = pl.DataFrame({"n": [1, 2, None, 2]})

    assert outcrop.clean(table, blanks="median").table["n"].equals(pl.Series([1, 2, 2, 2]), check_dtypes=True)
    assert outcrop.clean(table, blanks="mean").table["n"][2] == pytest.approx(5 / 3)


def test_expected_values_come_from_the_rest_of_the_row():
    orders = outcrop.example()
    holed = orders.clone()
    holed[5, "total"] = holed[6, "country"] = None

    cleaned = outcrop.clean(holed, blanks="expected", outliers="expected")

    assert_frame_equal(cleaned.table[5:7], orders[5:7])
    assert ("country", "Germny", "Germany") in cleaned.log.select("column", "old", "new").rows()


def test_an_outlier_does_not_bend_the_fill_and_its_cell_is_logged_once():
    cleaned = outcrop.clean([1, 2, 3, None, 2, 900], outliers="blank", blanks="mean", method="iqr")

    assert cleaned.log.select("row", "old", "new").rows() == [(3, None, "2"), (5, "900", "2")]
    assert cleaned.log["why"][1].endswith("; then filled with the column's mean")


def test_an_unreadable_cell_is_an_outlier_and_not_a_blank():
    table = pl.DataFrame({"x": [*map(str, range(100, 130)), "12O"]})

    assert outcrop.clean(table, blanks="drop").log.is_empty()
    assert outcrop.clean(table, outliers="blank").log.select("old", "new").rows() == [("12O", None)]
    assert 100 < float(outcrop.clean(table, outliers="expected").table["x"][30]) < 130


def test_groups_have_their_own_figures():
    table = pl.DataFrame({"g": list("aaabbbc"), "x": [1, 3, None, 10, 30, None, None]})

    cleaned = outcrop.clean(table, blanks="mean", by="g")

    assert cleaned.log["new"].to_list() == ["2", "20", "11"]
    assert cleaned.log["why"][1:].to_list() == [
        "filled with its group's mean",
        "filled with the column's mean",
    ]


def test_given_values_go_where_they_fit():
    table = pd.DataFrame(
        {
            "x": [1.5, None, 2],
            "c": pd.Categorical(["a", None, "a"]),
            "d": pd.to_datetime(["2024-01-01", None, "2024-01-05"]),
        },
        index=pd.Index([7, 8, 9], name="id"),
    )

    assert outcrop.clean(table, fill=0).table.row(1) == (8, 0, None, None)
    assert outcrop.clean(table, fill="other").table.row(1) == (8, None, "other", None)
    assert outcrop.clean(table, fill={"d": "2024-02-03"}, blanks="mode").table.row(1) == (
        8,
        1.5,
        "a",
        pd.Timestamp("2024-02-03"),
    )


def test_a_code_for_missing_is_noticed_and_can_be_blanked():
    values = [*range(20), -999, -999, -999, None]

    assert "-999 looks like a code" in outcrop.clean(values, blanks="mean").notes[0]
    assert outcrop.clean(values, blanks="mean", missing=-999).log["new"].to_list() == ["9.5"] * 4


def test_an_empty_column_drops_no_rows():
    cleaned = outcrop.clean(pl.DataFrame({"x": [1, None, 3], "empty": [None] * 3}), blanks="drop")

    assert cleaned.table["x"].to_list() == [1, 3]
    assert cleaned.notes == ["Left 2 blanks in empty."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blanks": "medain"}, 'Did you mean "median"'),
        ({"blanks": {"colour": "mean"}}, '"colour" has the role category'),
        ({"blanks": {"height": "mean"}, "fill": {"height": 1}}, "Choose one"),
        ({"fill": {"height": "tall"}}, "holds numbers"),
        ({"fill": [1]}, "cannot be filled"),
        ({"missing": "x"}, "missing takes numbers"),
        ({"outliers": "fix"}, "drop, blank, expected"),
        ({"method": "iqr"}, "set outliers"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.clean(mixed(), **options)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_the_command_writes_the_table_and_the_log(messy, tmp_path, suffix, capsys):
    out = tmp_path / f"out{suffix}"

    assert main(["clean", str(messy), "--fill", "price=9,5", "--blanks", "city=mode", "--out", str(out)]) == 0

    assert "Changed 2 cells" in capsys.readouterr().out
    assert outcrop.read(out).select("code", "price", "city").row(2) == ("00125", 9.5, "Berlin")
    assert outcrop.read(tmp_path / "out.changes.csv")["line"].to_list() == [4, 4]


def test_the_input_is_never_written_over(messy, tmp_path):
    out = str(tmp_path / "out.csv")

    for targets in (["--out", str(messy)], ["--out", out, "--log", str(messy)], ["--out", out, "--log", out]):
        assert main(["clean", str(messy), "--blanks", "drop", *targets]) == 2

    assert list(tmp_path.iterdir()) == [messy]
    assert messy.read_text(encoding="utf-8") == MESSY


def test_profile_gives_each_columns_figures():
    table = mixed()

    seen = outcrop.profile(table)

    assert (seen.rows, seen.numeric, seen.categorical) == (400, 2, 2)
    height, described = seen.columns.filter(column="height"), table.to_pandas()["height"].describe()
    assert height.select("mean", "std", "min", "q1", "median", "q3", "max").row(0) == pytest.approx(
        described[1:].tolist()
    )
    assert height.select("blanks", "distinct").row(0) == (20, 380)
    assert height["histogram"][0].to_list() == np.histogram(table["height"].drop_nulls())[0].tolist()
    assert seen.columns.filter(column="colour")["levels"][0][0] == {
        "level": "red",
        "count": (table["colour"] == "red").sum(),
    }


def test_the_profile_command(messy, capsys):
    assert main(["profile", str(messy), "--json"]) == 0
    share = json.loads(capsys.readouterr().out)["columns"][3]
    assert (share["blanks"], share["unreadable"], share["mean"]) == (1, 1, 20)

    assert main(["profile", str(messy)]) == 0
    assert '"Berlin" 3, "Paris" 1' in capsys.readouterr().out


def test_a_summary_counts_by_kind_column_and_cluster():
    found = outcrop.scan(mixed(), method="kmeans", top=20)

    summary = found.summary()

    totals = summary.group_by("by", maintain_order=True).agg(pl.sum("count"), pl.sum("share").round(9))
    assert totals.rows() == [(by, 20, 1) for by in ("kind", "rule", "column", "cluster")]
    first = found.rows.filter(cluster=0)["is_outlier"]
    assert summary.filter(by="cluster", value="0").select("rows", "rate").row(0) == (
        len(first),
        pytest.approx(first.mean()),
    )
    assert outcrop.scan(list(range(200))).summary().is_empty()


def test_scan_takes_groups_and_prints_a_summary(tmp_path, capsys):
    mixed().write_csv(path := tmp_path / "in.csv")

    assert main(["scan", str(path), "--by", "member", "--method", "zscore", "--set", "p=5", "--summary"]) == 0

    printed = capsys.readouterr().out
    assert "Outliers by:" in printed and "for member" in printed

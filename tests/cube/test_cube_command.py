import json
from datetime import date

import polars as pl
import pytest
from cube_samples import inside, monthly, scaled

from outcrop.cli import main

CELL = {"product": "product2", "city": "city4", "date": date(2022, 5, 1)}


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "160")

    def run(facts, options=""):
        facts.write_csv("sales.csv")
        status = main(["cube", "sales.csv", *options.split()])
        return status, *capsys.readouterr()

    return run


def test_it_lists_exceptions_and_says_what_it_took(run):
    status, out, err = run(scaled(monthly(), 3, **CELL), "--out checked.csv")
    assert status == 0 and "1 exception." in out and "product2, city4, 2022-05: " in out
    assert "Took product, state > city and date as dimensions" in err
    assert pl.read_csv("checked.csv")["is_outlier"].sum() == 1


def test_the_pivot_table_marks_cells_and_names_the_drill_down(run):
    facts = scaled(monthly(), 3, **CELL)
    _, out, _ = run(facts, "--by product,year")
    assert "Best drill-down: product2, 2022, by " in out
    marked = [line.split() for line in out.splitlines() if line.startswith("  ") and "*" in line]
    assert [line[0] for line in marked] == ["product2"]
    _, out, _ = run(facts, "--by city --by month --where product=product2 --show 2")
    assert "columns fit" in out and "and 4 more" in out
    assert f"{facts.filter(inside(**CELL))['sales'].item():,.0f}▲" in out


def test_json_holds_the_exceptions_and_the_view(run):
    options = "--dimensions date,product,state/city --measure sales --by state --json"
    result = json.loads(run(scaled(monthly(), 3, **CELL), options)[1])
    assert result["exceptions"][0]["city"] == "city4"
    assert [(line["state"], line["in_exp"] > 0) for line in result["view"]] == [
        ("East", False),
        ("West", True),
    ]


def test_a_vanished_cell_fails_the_check(run):
    assert run(monthly(), "--fail-on-outliers")[0] == 0
    assert run(monthly().filter(~inside(**CELL)), "--fail-on-outliers")[0] == 1


@pytest.mark.parametrize("options", ["", "--by product,state", "--by state,product"])
def test_members_stay_text(run, options):
    facts = scaled(monthly(), 3, **CELL).with_columns(pl.col("product").replace("product2", "[red]\x1b[2J"))
    _, out, _ = run(facts, options)
    assert "[red]\\x1b[2J" in out and "\x1b" not in out


def test_an_unreadable_amount_is_named(run):
    facts = monthly().with_columns(pl.col("sales").cast(pl.String))
    _, _, err = run(facts.with_columns(facts["sales"].scatter(3, "12O")))
    assert 'On line 5, sales is "12O", which is not a number' in err


def test_bad_options_exit_with_2(run):
    status, _, err = run(monthly(), "--by colour")
    assert status == 2 and 'no level "colour"' in err

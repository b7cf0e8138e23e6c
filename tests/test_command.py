"""The command line, as a user meets it."""

import json
import subprocess
import sys

import polars as pl
import pytest
from samples import gaussian

import outcrop
from outcrop.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    outcrop.example().write_csv("orders.csv")

    def run(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    return run


def test_a_scan_prints_a_short_table(run):
    status, out, _ = run("scan orders.csv --show 4")

    assert status == 0
    assert out.startswith("3,000 rows, 7 columns used (order_id is an identifier). 5 outliers.")
    assert out.count("A-2") == 4 and "and 1 more" in out
    assert max(map(len, out.splitlines())) <= 80


def test_json_is_alone_on_standard_output(run):
    _, out, err = run("scan orders.csv --json --top 2 --out checked.parquet --ignore city,date")

    document = json.loads(out)
    assert (document["outlier_count"], document["roles"]["date"]) == (2, "ignored")
    assert pl.read_parquet("checked.parquet")["is_outlier"].sum() == 2
    assert "Wrote checked.parquet" in err


def test_roles_are_shown_on_request(run):
    assert "quantity    category" in run("scan orders.csv --roles --types quantity=category")[1]


def test_the_exit_code_can_tell_of_outliers(run):
    pl.DataFrame(gaussian()).write_csv("clean.csv")

    assert [run(f"scan {name} --fail-on-outliers")[0] for name in ("orders.csv", "clean.csv")] == [1, 0]


def test_the_truth_is_judged_against_and_not_seen(run):
    orders = outcrop.example()
    orders.with_columns(wrong=outcrop.scan(orders).rows["is_outlier"].cast(pl.Int8)).write_csv("known.csv")

    document = json.loads(run("scan known.csv --truth wrong --json")[1])

    assert (document["roles"]["wrong"], document["evaluation"]["f1"]) == ("ignored", 1)


def test_fit_and_then_scan(run):
    outcrop.example().head(2).with_columns(quantity=pl.Series([900, None])).write_csv("new.csv")

    assert "holds values from real rows" in run("fit orders.csv --trusted --out m.outcrop")[2]
    [outlier] = json.loads(run("scan new.csv --model m.outcrop --fdr 0.01 --json")[1])["outliers"]
    assert outlier["column"] == "quantity" and outlier["p_value"] < 0.001


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scan absent.csv", "No such file"),
        ("scan one.csv", "has 1 row"),
        ("scan orders.csv --ignore totl", 'Did you mean "total"'),
        ("scan orders.csv --out nowhere/out.csv", "there is no folder nowhere"),
        ("scan orders.csv --out orders.csv", "never writes over its input"),
        ("scan orders.csv --out out.doc", "Cannot tell the format"),
        ("scan orders.csv --top many", "--top"),
        ("scan orders.csv --nonsense", "--nonsense"),
        ("scan orders.csv --set k=3", 'no Default setting "k"'),
        ("scan orders.csv --fdr 0.1", "--trusted"),
        ("scan orders.csv --separator ab", "one ASCII character"),
        ("scan orders.csv --encoding klingon", "klingon"),
        ("scan orders.csv --model orders.csv", "not an Outcrop model"),
        ("example orders.csv", "already exists"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(run, tmp_path, line, message):
    (tmp_path / "one.csv").write_text("a,b\n1,2\n")

    status, out, err = run(line)

    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_standard_input_and_a_light_start():
    heavy = "{'sklearn', 'pandas', 'plotly', 'fastapi', 'distributed'} & {*sys.modules}"
    program = f"import sys, outcrop.cli; outcrop.cli.main(['scan', '-']); print({heavy})"
    text = outcrop.example().drop("order_id").write_csv()

    done = subprocess.run(
        [sys.executable, "-c", program], input=text, capture_output=True, text=True, check=True
    )

    assert "line  kind" in done.stdout and "2502  global" in done.stdout
    assert done.stdout.endswith("set()\n")


def test_a_mistyped_option_is_not_taken_for_a_file(capsys):
    assert main(["scan", "--exampel"]) == 2
    assert "Did you mean --example?" in capsys.readouterr().err

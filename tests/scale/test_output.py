"""What is written, what is never written over, and finishing a run that was cut short."""

import os
import re
from pathlib import Path

import polars as pl
import pytest
from made_files import orders, same_rows, write_folder

import outcrop
from outcrop import InputError, progress

QUICK = {"method": "zscore", "batch_rows": 250}


def interrupted(logs, out, **options):
    def stop(stage, done, total):
        if (stage, done) == ("Scoring the batches", 2):
            raise KeyboardInterrupt

    with progress.watching(stop), pytest.raises(KeyboardInterrupt):
        outcrop.scan_files(logs, out=out, **QUICK, **options)


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in Path(folder).glob("*.parquet")}


def test_a_finished_folder_is_plain_parquet_with_the_users_columns_first(logs, table):
    found = outcrop.scan_files(logs, out="checked", **QUICK)

    assert sorted(path.name for path in Path("checked").iterdir()) == [
        f"part-{i:06}.parquet" for i in range(16)
    ]
    assert pl.read_parquet("checked").equals(table.hstack(found.rows.collect()))


@pytest.mark.parametrize("out", ["checked", "all.parquet"])
def test_text_gains_a_type_only_where_no_file_loses_by_it(table, out):
    table = table.with_columns(code=pl.col("quantity").cast(pl.String), total=pl.col("total").cast(pl.String))
    table[3_999, "code"], table[3_998, "total"] = "007", "12O"

    outcrop.scan_files(write_folder(table, Path("logs"), suffix=".csv"), out=out, method="iqr")

    assert pl.read_parquet(out).select(table.columns).equals(table)


def test_a_column_of_the_users_keeps_its_name(table):
    table.rename({"order": "file", "total": "Score", "price": "*"}).write_parquet("in.parquet")

    found = outcrop.scan_files("in.parquet", out="checked", method="zscore")

    written = pl.read_parquet("checked")
    assert (written["file"][0], written["outcrop_file"][0]) == ("A-0", "in.parquet")
    assert written.to_series(6).to_list() == table["price"].to_list()
    assert written["outcrop_score"].equals(found.rows.collect()["score"])


@pytest.mark.parametrize("name", ["all.parquet", "all.csv", "all.jsonl", "all.xlsx"])
def test_out_may_name_one_file(table, name):
    table = table.head(600).with_columns(remark=pl.lit("=1+1"))
    table.write_parquet("in.parquet")

    found = outcrop.scan_files("in.parquet", out=name, **QUICK)

    written = outcrop.read(name)
    assert sorted(path.name for path in Path().iterdir()) == [name, "in.parquet"]
    assert written["order"].equals(table["order"]) and written["row"].to_list() == list(range(600))
    assert written["score"].to_list() == pytest.approx(found.rows.collect()["score"].to_list())
    assert written["remark"][-1] == ("'=1+1" if name == "all.csv" else "=1+1")


@pytest.mark.parametrize(
    ("paths", "out", "words"),
    [
        ("logs", "logs", "among the inputs"),
        ("logs", "logs/checked", "among the inputs"),
        ("logs/*.parquet", "logs/all.parquet", "among the inputs"),
        ("logs", "logs/week-1.parquet", "never writes over its input"),
        ("logs/*.csv.gz", "logs", "No table"),
        ("logs", "mine", "holds other files, such as notes.txt"),
        ("logs", "mine/notes.txt", "Cannot tell the format"),
        ("logs", "nowhere/checked", "there is no folder"),
    ],
)
@pytest.mark.parametrize("resume", [False, True])
def test_the_users_files_are_safe(logs, paths, out, words, resume):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}

    with pytest.raises(InputError, match=words):
        outcrop.scan_files(paths, out=out, resume=resume)

    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before


@pytest.mark.parametrize("cut", [{}, {"top": 30}], ids=str)
def test_resume_keeps_the_finished_parts_and_writes_the_rest(logs, cut):
    interrupted(logs, "checked", **cut)
    finished = stamps("checked")
    assert 2 <= len(finished) < 16 and Path("checked/_UNFINISHED").is_dir()
    with pytest.raises(InputError, match="unfinished scan"):
        outcrop.scan_files(logs, out="checked", **QUICK, **cut)
    with pytest.raises(InputError, match="unfinished output"):
        outcrop.scan_files("checked")

    found = outcrop.scan_files(logs, out="checked", resume=True, **QUICK, **cut)

    assert same_rows(found, outcrop.scan_files(logs, **QUICK, **cut))
    assert finished.items() < stamps("checked").items() and not Path("checked/_UNFINISHED").exists()


def test_a_finished_output_is_not_written_again(logs):
    first = outcrop.scan_files(logs, out="checked", **QUICK)
    finished = stamps("checked")

    with pytest.raises(InputError, match="already holds parts"):
        outcrop.scan_files(logs, out="checked", **QUICK)
    with pytest.raises(InputError, match="seed was 0, and is now 1"):
        outcrop.scan_files(logs, out="checked", resume=True, seed=1, **QUICK)

    assert outcrop.scan_files(logs, out="checked", resume=True, **QUICK).outliers.equals(first.outliers)
    assert stamps("checked") == finished


def test_one_file_appears_only_when_it_is_whole(logs):
    interrupted(logs, "all.csv")
    assert not Path("all.csv").exists() and Path("all.csv.unfinished").is_dir()

    outcrop.scan_files(logs, out="all.csv", resume=True, **QUICK)

    assert pl.read_csv("all.csv").height == 4_000 and not Path("all.csv.unfinished").exists()


def test_resume_refuses_other_settings_and_changed_inputs(logs):
    interrupted(logs, "checked")
    finished = stamps("checked")

    with pytest.raises(InputError, match=re.escape("ignore was None, and is now ['city']")):
        outcrop.scan_files(logs, out="checked", resume=True, ignore=["city"], **QUICK)
    os.utime(logs / "week-2.parquet", (0, 0))
    with pytest.raises(InputError, match="The input files changed"):
        outcrop.scan_files(logs, out="checked", resume=True, **QUICK)

    assert stamps("checked") == finished


def test_damage_in_a_late_file_fails_the_run_and_finished_parts_stay(logs):
    content = (logs / "week-4.parquet").read_bytes()
    (logs / "week-4.parquet").write_bytes(content[:-6_000] + bytes(3_000) + content[-3_000:])
    model, other = (outcrop.fit(orders(200, seed), method="zscore") for seed in (1, 2))

    with pytest.raises(InputError, match=r"Cannot read week-4.parquet"):
        outcrop.scan_files(logs, out="checked", model=model, batch_rows=1_000)

    assert len(stamps("checked")) == 3 and Path("checked/_UNFINISHED").is_dir()
    with pytest.raises(InputError, match="The model changed"):
        outcrop.scan_files(logs, out="checked", model=other, batch_rows=1_000, resume=True)


def test_long_integers_keep_their_digits_beside_floats(table):
    table[:50].with_columns(ticket=2**60 + 1).write_parquet("a.parquet")
    table[50:99].with_columns(ticket=12.0).write_parquet("b.parquet")

    outcrop.scan_files("*.parquet", method="iqr", out="checked")

    assert int(pl.read_parquet("checked")["ticket"][0]) == 2**60 + 1


def test_a_dash_is_not_taken_for_a_new_folder(logs):
    with pytest.raises(InputError, match="Cannot tell the format"):
        outcrop.scan_files(logs, out="-")


def test_nanoseconds_are_kept_beside_microseconds(table):
    times = pl.lit(1_700_000_000_123_456_789).cast(pl.Datetime("ns")) + pl.duration(
        hours=pl.row_index(), time_unit="ns"
    )
    for unit in ("ns", "us"):
        table[:50].with_columns(at=times.dt.cast_time_unit(unit)).write_parquet(f"{unit}.parquet")

    found = outcrop.scan_files("*.parquet", method="iqr", out="checked")

    assert found.roles["at"] == "time"
    assert pl.read_parquet("checked")["at"][0].endswith(".123456789")

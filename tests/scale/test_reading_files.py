"""Files that differ in harmless ways read as one table, and a large one reads in blocks as it does whole."""

import gzip
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from made_files import same_rows

import outcrop
from outcrop import InputError
from outcrop.files.reader import open_source
from outcrop.scale.inputs import find_inputs
from outcrop.scale.table import FileTable
from outcrop.scale.workers import Workers

QUICK = {"method": "zscore"}


def rewrite(path, change):
    change(pl.read_parquet(path.read_bytes())).write_parquet(path)


def in_blocks(path):
    table = FileTable.open(find_inputs(path), None, Path.cwd(), Workers(), batch_rows=300)
    assert len({piece.store.block for batch in table.batches for piece in batch.pieces}) > 3
    return table.shape.source(pl.concat(batch.read() for batch in table.batches))


def awkward_lines(mark=","):
    remarks = ['"two\nlines, and ""quotes"""', '5" of pipe', "plain", '"\n\n1,2,3\n"', ""]
    return [mark.join([f"K{i}", str(i % 97), remarks[i % 5], f"{i % 13}.5"]) for i in range(4_000)]


def messy_text():
    lines = awkward_lines(";")
    lines[2_000] += ";extra"
    lines[3_000] = "K3000;7"
    lines[3_500] = "K3500;1;Müller straße, café;2.5"
    lines[1_500:1_500] = ["", "key;size;remark;weight"]
    return "\r\n".join(["Export of May", "", "key;size;remark;weight", *lines, "", "Source: the warehouse"])


TEXTS = {
    "messy": messy_text().encode("cp1252"),
    "packed": gzip.compress(messy_text().encode("utf-8-sig")),
    "hinted": "\n".join(["sep=|", "key|size|remark|weight", *awkward_lines("|")]).encode(),
    "headless": "".join(f"{i},{i % 7}.25,{i * i}\n" for i in range(6_000)).encode(),
    "json": "".join(f'{{"key": "K{i}", "at": {{"x": {i}}}}}\n' for i in range(3_000)).encode(),
}


@pytest.mark.parametrize("name", TEXTS)
def test_blocks_give_the_cells_and_lines_that_the_whole_file_gives(name):
    Path("table").write_bytes(TEXTS[name])

    found, expected = in_blocks("table"), open_source("table")

    assert found.original.equals(expected.original)
    assert found.labels.equals(expected.labels)
    assert [(each.row, each.reason) for each in found.misfits] == [
        (m.row, m.reason) for m in expected.misfits
    ]


def test_a_huge_row_group_is_read_through_a_copy_in_runs(table, monkeypatch):
    monkeypatch.setattr("outcrop.scale.stores._LARGEST_ROW_GROUP", 1_000)
    monkeypatch.setattr("outcrop.scale.stores._RUN_CELLS", 8 * 700)
    table = table.with_columns(pl.col("city").cast(pl.Categorical))
    table.write_parquet("one.parquet")

    found = outcrop.scan_files("one.parquet", out="checked", batch_rows=1_000)

    assert [len(pl.read_parquet(part)) for part in sorted(Path("checked").iterdir())] == [*[700] * 5, 500]
    assert pl.read_parquet("checked").select(table.columns).equals(table)
    assert found.cells.drop("file", "file_row").equals(outcrop.scan(table).cells)


def test_columns_may_differ_in_order_case_and_numeric_type(logs, table):
    rewrite(
        logs / "week-2.parquet", lambda part: part.select(part.columns[::-1]).cast({"quantity": pl.UInt8})
    )
    rewrite(logs / "week-3.parquet", lambda part: part.cast({"quantity": float, "city": pl.Categorical}))
    rewrite(logs / "week-4.parquet", lambda part: part.rename({"price": "Price"}))

    assert same_rows(outcrop.scan_files(logs, out="checked", batch_rows=1_000), outcrop.scan(table))
    assert pl.read_parquet("checked").select(table.columns).equals(table.cast({"quantity": float}))


def test_formats_and_styles_may_be_mixed(logs, table):
    parts = [pl.read_parquet(path.read_bytes()) for path in sorted(logs.iterdir())]
    for number in (1, 2, 3):
        (logs / f"week-{number}.parquet").unlink()
    parts[0].write_csv(logs / "week-1.csv", separator=";", decimal_comma=True, date_format="%d/%m/%Y")
    parts[1].write_csv(logs / "week-2.csv", date_format="%m/%d/%Y")
    parts[2].write_ndjson(logs / "week-3.jsonl")

    assert same_rows(outcrop.scan_files(logs), outcrop.scan(table))


def test_a_file_whose_dates_prove_nothing_is_read_as_the_others(table):
    early = pl.col("day").dt.day() <= 12
    parts = [table.filter(early), table.filter(~early)]
    for name, part in zip(("a.csv", "b.csv"), parts, strict=True):
        part.write_csv(name, date_format="%d/%m/%Y")

    found = outcrop.scan_files(["a.csv", "b.csv"], batch_rows=1_000)

    assert same_rows(found, outcrop.scan(pl.concat(parts)))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda part: part.with_columns(price=pl.col("city")),
            "numbers in week-1.parquet, but text in week-3",
        ),
        (lambda part: part.drop("price"), '"price" is in week-1.parquet, but not in week-3.parquet'),
        (
            lambda part: part.with_columns(price=datetime(2025, 1, 1, tzinfo=UTC)),
            "times with a zone in week-3",
        ),
    ],
)
def test_a_real_clash_is_named_and_can_be_left_out(logs, change, words):
    rewrite(logs / "week-3.parquet", change)

    with pytest.raises(InputError, match=words):
        outcrop.scan_files(logs, out="checked")

    assert not Path("checked").exists()
    assert outcrop.scan_files(logs, out="checked", ignore="price", **QUICK).roles["price"] == "ignored"


def test_words_in_one_text_file_clash_with_numbers_in_another(table):
    table.write_csv("a.csv")
    table.with_columns(price=pl.col("city")).write_csv("b.csv")

    with pytest.raises(InputError, match=r'"price" holds numbers in a.csv, but text in b.csv'):
        outcrop.scan_files("*.csv")


def test_a_column_of_blanks_has_no_type_to_clash(logs):
    rewrite(logs / "week-1.parquet", lambda part: part.with_columns(city=pl.lit(None, pl.Float64)))

    assert outcrop.scan_files(logs, **QUICK).roles["city"] == "category"


def test_partition_folders_are_columns_and_other_files_are_passed_over(table, tmp_path):
    table.write_parquet("logs", partition_by="city", mkdir=True)
    for path in Path("logs").rglob("*.parquet"):
        rewrite(path, lambda part: part.drop("city", strict=False))
    for name, text in {"_SUCCESS": "", "README.md": "# Logs", "quiet.csv": ",".join(table.columns)}.items():
        Path("logs", name).write_text(text)
    Path("logs/city=Rome/up").symlink_to("..")

    found = outcrop.scan_files("logs", out="checked", **QUICK)

    written = pl.read_parquet("checked").sort("order").select("order", "city")
    assert written.equals(table.sort("order").select("order", "city"))
    assert found.notes[:2] == [
        "Skipped 1 file of another kind, such as README.md.",
        "Skipped 1 file with no rows, such as quiet.csv.",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("week-9.parquet", b"not Parquet at all"),
        ("week-9.parquet", b""),
        ("week-9.csv.gz", gzip.compress(b"order,day\n" * 500)[:-20]),
        ("week-9.csv", bytes(range(256)) * 20),
        ("week-9.csv", b"502 Bad Gateway"),
        ("week-9.jsonl", b'{"order": "A-1"'),
    ],
    ids=range(6),
)
def test_a_corrupt_file_is_named(logs, name, content):
    (logs / name).write_bytes(content)

    with pytest.raises(InputError, match=name):
        outcrop.scan_files(logs)


def test_a_glob_works_inside_a_folder_with_brackets_in_its_name(table, tmp_path, monkeypatch):
    (folder := tmp_path / "logs [old]").mkdir()
    monkeypatch.chdir(folder)
    table[:50].write_parquet("may.parquet")

    assert outcrop.scan_files("*.parquet", method="iqr").rows.collect()["file"][0] == "may.parquet"


def test_an_unclosed_quote_in_a_later_block_is_named_by_its_line():
    lines = ["a,b", *(f"{i},some text" for i in range(9_000))]
    lines[7_000] = '1,"open'
    Path("open.csv").write_text("\n".join(lines))

    with pytest.raises(InputError, match="Line 7,001 opens a quote"):
        outcrop.scan_files("open.csv", batch_rows=400)

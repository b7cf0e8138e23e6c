"""Output keeps the user's cells, keeps text as text, and never harms a file."""

import csv
import json
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from samples import mixed

import outcrop
from outcrop.files.writer import atomically

CONTENT = "zip;price;note;score\n" + "".join(
    f"{i * 7 % 50 + 1:05d};{i % 9},50;ok;{i % 3}\n" for i in range(60)
)


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "in.csv").write_text(CONTENT)
    return path


def test_the_users_cells_come_out_as_they_went_in(file, tmp_path):
    outcrop.scan(file).write(out := tmp_path / "out.csv")

    lines = out.read_text().splitlines()
    assert lines[0] == "zip;price;note;score;outcrop_score;is_outlier;kind;rule;column;reason"
    assert all(
        after.startswith(before + ";") for before, after in zip(CONTENT.splitlines(), lines, strict=True)
    )


@pytest.mark.parametrize("suffix", [".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_every_format_reads_back(file, tmp_path, suffix):
    found = outcrop.scan(file)
    found.write(out := tmp_path / f"out{suffix}")

    back = outcrop.read(out)
    assert back["zip", "price"].rows() == outcrop.read(file)["zip", "price"].rows()
    assert back["outcrop_score"].to_list() == pytest.approx(found.rows["score"].to_list())


def test_formulas_stay_text(tmp_path):
    cells = ["=1+1", "{=1+1}", "@SUM(A1)", "+cmd|x", "-2+3", "-5", "+44 20 7946"]
    found = outcrop.scan(mixed(70).with_columns(pl.Series("=name", cells * 10)))

    found.write(tmp_path / "out.csv")
    found.write(tmp_path / "out.xlsx")

    with (tmp_path / "out.csv").open() as lines:
        written = [row["'=name"] for row in csv.DictReader(lines)]
    assert written[:7] == ["'=1+1", "{=1+1}", "'@SUM(A1)", "'+cmd|x", "'-2+3", "-5", "+44 20 7946"]
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml")
    assert outcrop.read(tmp_path / "out.xlsx")["=name"].to_list()[:7] == cells


def test_the_input_is_never_written_over(file, tmp_path):
    (link := tmp_path / "link.csv").symlink_to(file)

    for write in (outcrop.scan(file).write, outcrop.fit(file).save):
        for target in (file, link):
            with pytest.raises(outcrop.InputError, match="never writes over its input"):
                write(target)
    assert file.read_text() == CONTENT


def test_a_failed_write_leaves_the_old_file(file, tmp_path):
    with pytest.raises(KeyboardInterrupt), atomically(file) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt

    assert file.read_text() == CONTENT
    assert list(tmp_path.iterdir()) == [file]


def test_the_draft_of_a_killed_writer_is_cleared_by_the_next(file, tmp_path):
    def kill_while_writing(path):
        with pytest.raises(KeyboardInterrupt), atomically(path) as draft:
            raise KeyboardInterrupt
        draft.write_text("half")
        return draft

    kill_while_writing(file)
    of_another_file = kill_while_writing(tmp_path / "other.csv")

    with atomically(file) as draft:
        draft.write_text("whole")

    assert set(tmp_path.iterdir()) == {file, of_another_file}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_cleaning_nothing_gives_the_same_text_file(tmp_path, encoding, end):
    lines = [";town;price; price", "1;Besançon ;1.200,50 €;007", '2;"two\r\nlines";n/a;012', "3; Köln;;345"]
    (path := tmp_path / "in.csv").write_bytes("".join(line + end for line in lines).encode(encoding))

    outcrop.clean(path).write(out := tmp_path / "out.csv")

    assert out.read_bytes() == path.read_bytes()


def test_what_the_inputs_encoding_cannot_hold_is_written_as_marked_utf8(tmp_path):
    (path := tmp_path / "in.csv").write_bytes("town,n\nBesançon,1\n,2\nMálaga,3\n".encode("cp1252"))

    outcrop.clean(path, fill={"town": "東京"}).write(out := tmp_path / "out.csv")

    assert out.read_bytes() == "town,n\nBesançon,1\n東京,2\nMálaga,3\n".encode("utf-8-sig")


def test_json_keeps_its_nesting_lists_and_mixed_values(tmp_path):
    records = [
        {
            "price": price,
            "at": {"city": "Köln", "geo": {"x": i}},
            "tags": ["a", i],
            "note": "[x]",
            "id": 10**40,
        }
        for i, price in enumerate([1.5, "n/a", 3, None, 2.5, True, "[x]", 4, 5, 6])
    ]
    (path := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))

    outcrop.clean(path, fill={"price": 9.5}).write(out := tmp_path / "out.jsonl")

    records[1]["price"] = records[3]["price"] = 9.5
    assert [json.loads(line) for line in out.read_text(encoding="utf-8").splitlines()] == records


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "at": [{"city": "Lyon", "x": 1}, None, {"city": None, "x": 3}],
        "tags": [[1], [], None],
        "sum": [Decimal("1.10"), Decimal("2.25"), None],
        "size": pl.Series(["S", "L", "S"], dtype=pl.Enum(["S", "L"])),
        "raw": [b"\xff", b"", None],
        "f": pl.Series([np.nan, np.inf, 1], dtype=pl.Float32),
    }
    pl.DataFrame(columns).write_parquet(path := tmp_path / "in.parquet")

    outcrop.clean(path).write(out := tmp_path / "out.parquet")

    assert_frame_equal(pl.read_parquet(out), pl.DataFrame(columns))


def sheet_cells(path):
    """By address, each cell's type and text."""
    with zipfile.ZipFile(path) as book:
        cells = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml")).findall(".//{*}c")
    return {cell.get("r"): (cell.get("t", "n"), "".join(cell.itertext())) for cell in cells}


def test_one_word_does_not_make_text_of_a_workbooks_numbers_and_dates(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "in.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["price", 1.5, "tbc", 3, 4])
        sheet.write_column(0, 1, ["due", date(2024, 1, 2), date(2024, 1, 3), "soon", date(2024, 1, 5)])

    outcrop.clean(path).write(out := tmp_path / "out.xlsx")

    cells = sheet_cells(out)
    assert [cells[at] for at in ("A2", "A3", "B2", "B4")] == [
        ("n", "1.5"),
        ("inlineStr", "tbc"),
        ("n", "45293.0"),
        ("inlineStr", "soon"),
    ]


def test_a_workbook_holds_any_cell(tmp_path):
    table = pl.DataFrame(
        {
            "text": ["<b>&amp;", "bell\x07\r\n_x0041_", "</t></is><f>1</f>"],
            "number": [0.1 + 0.2, -1e-300, None],
            "long": [10**18 + 1, 1, 2],
            "flag": [True, False, None],
            "day": [date(1850, 1, 1), date(1900, 2, 1), date(2024, 2, 29)],
            "moment": [datetime(2024, 1, 2, 3, 4, 5), None, datetime(1999, 12, 31, 23, 59, 59)],
            "zoned": [datetime(2024, 1, 2, 3, tzinfo=UTC)] * 3,
            "clock": [time(1, 2, 3), time(23, 59), None],
        }
    )

    outcrop.clean(table).write(out := tmp_path / "out.xlsx")

    assert_frame_equal(outcrop.read(out).drop("long"), table.drop("long"), check_exact=True)
    assert sheet_cells(out)["C2"] == ("inlineStr", "1000000000000000001")

"""Output keeps the user's cells, keeps text as text, and never harms a file."""

import csv
import zipfile

import polars as pl
import pytest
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

"""A cube's facts are summed a batch at a time."""

from pathlib import Path

import polars as pl
import pytest
from made_files import write_folder

import outcrop
from outcrop.cli import main


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_a_cube_of_files_is_the_cube_of_their_rows(table, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("outcrop.scale.table._MOST_BATCH_ROWS", 700)
    is_boosted = (pl.col("city") == "Rome") & (pl.col("product") == "lamp")
    table = table.with_columns(pl.col("quantity") * (1 + 4 * is_boosted))
    table[[9, 3_900], "quantity"] = None
    options = {"dimensions": ["day", "product", "city"], "measure": "quantity"}

    found = outcrop.scan_cube(write_folder(table, tmp_path / "logs", suffix=suffix), **options)
    found.write("facts.parquet")

    expected = outcrop.scan_cube(table, **options)
    assert len(found.exceptions) and found.to_dict() == expected.to_dict()
    assert found.rows.equals(expected.rows)
    assert pl.read_parquet("facts.parquet")["score"].equals(expected.rows["score"])


def test_the_command_takes_a_folder(logs, capsys):
    assert (
        main(
            [
                "cube",
                "logs",
                "--dimensions",
                "product,country/city",
                "--by",
                "product",
                "--report",
                "page.html",
            ]
        )
        == 0
    )
    assert "laptop" in capsys.readouterr().out and "4,000 rows" in Path("page.html").read_text()
    assert main(["cube", "logs", "--out", "logs/week-1.parquet"]) == 2

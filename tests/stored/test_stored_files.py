"""What an earlier release stored still opens, and gives what it gave then.

Run this file as a script to write the files of a new format version. Never write over those of an old one.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import outcrop
from outcrop.app.verdicts import VerdictFile
from outcrop.files.reader import open_source
from outcrop.files.store import FORMAT_VERSION
from outcrop.methods.base import METHODS

HERE = Path(__file__).parent


def result_of(path):
    new = pl.read_parquet(path.with_name("new.parquet"))
    if path.suffix == ".checkpoint":
        return outcrop.Stream.load(path).update(new)
    return outcrop.load(path).scan(new).rows


@pytest.mark.parametrize(
    "path",
    sorted([*HERE.glob("*/*.outcrop"), *HERE.glob("*/*.checkpoint")]),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_it_gives_the_scores_that_it_gave(path):
    expected = json.loads(path.with_name("scores.json").read_text())[path.stem]

    np.testing.assert_allclose(result_of(path)["score"], expected, rtol=1e-3, atol=1e-3)


def test_verdicts_of_version_1():
    folder = HERE / "version-1"

    verdicts = VerdictFile(folder, "new.parquet", "verdicts").load(open_source(folder / "new.parquet"), None)

    assert verdicts == {2: True, 0: False}


def write_current_version():
    (folder := HERE / f"version-{FORMAT_VERSION}").mkdir()
    orders = outcrop.example()
    fitted, new = orders[5::20], orders[[33, 402, 1_215, 1_902, 2_500, 1, 2, 3]]
    new.write_parquet(folder / "new.parquet")
    marks = pl.Series("mark", [1, 1, 0] + [None] * (len(fitted) - 3))
    models = {name: outcrop.fit(fitted, method=name) for name in METHODS} | {
        "trusted": outcrop.fit(fitted, trusted=True),
        "labelled": outcrop.fit(fitted.with_columns(marks), labels="mark"),
        "grouped": outcrop.fit(fitted, by="country"),
        "grouped-knn": outcrop.fit(fitted, by="country", method="knn"),
    }
    for name, model in models.items():
        model.save(folder / f"{name}.outcrop")
    stream = outcrop.Stream()
    stream.update(orders[5::5])
    stream.save(folder / "stream.checkpoint")
    paths = [path for path in sorted(folder.iterdir()) if path.suffix != ".parquet"]
    (folder / "scores.json").write_text(
        json.dumps({path.stem: result_of(path)["score"].to_list() for path in paths})
    )
    for row, is_outlier in ((2, True), (0, False)):
        VerdictFile(folder, "new.parquet", "verdicts").record(
            open_source(folder / "new.parquet"), None, row, is_outlier
        )


if __name__ == "__main__":
    write_current_version()

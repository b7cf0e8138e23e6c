"""The speed of reading and writing, beside pandas, which is told the layout that Outcrop has to work out."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from timing import best_time, parser, report

import outcrop


def orders(rows: int) -> pl.DataFrame:
    table = outcrop.example().sample(rows, with_replacement=True, seed=0)
    return table.with_columns(order_id=pl.format("A-{}", pl.int_range(rows)))


def reading(folder: Path, scale: float) -> None:
    table, dated = orders(int(500_000 * scale)), {"parse_dates": ["date"]}
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(300, int(3_000 * scale))).round(3))
    files = {
        "CSV": (table.write_csv(), lambda path: pd.read_csv(path, **dated)),
        "CSV below a title": (
            f"Orders\n\n{table.write_csv()}",
            lambda path: pd.read_csv(path, skiprows=2, **dated),
        ),
        "wide CSV": (wide.write_csv(), pd.read_csv),
        "JSON Lines": (table.write_ndjson(), lambda path: pd.read_json(path, lines=True)),
    }
    for name, (text, peer) in files.items():
        (path := folder / "table").write_text(text, encoding="utf-8")
        ours = best_time(lambda path=path: outcrop.read(path))
        report(f"reading {name}", ours, "pandas", best_time(lambda path=path, peer=peer: peer(path)))


def excel(folder: Path, scale: float) -> None:
    table, path = orders(int(50_000 * scale)), folder / "table.xlsx"
    cleaned, frame = outcrop.clean(table), table.to_pandas()
    theirs = best_time(lambda: frame.to_excel(path, index=False, engine="xlsxwriter"))
    report("writing Excel", best_time(lambda: cleaned.write(path)), "pandas", theirs)
    report(
        "reading Excel",
        best_time(lambda: outcrop.read(path)),
        "Polars",
        best_time(lambda: pl.read_excel(path)),
    )


PARTS = {part.__name__: part for part in (reading, excel)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--scale", type=float, default=1.0, help="shrink the inputs by this factor")
    options.add_argument("--only", choices=PARTS)
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name, part in PARTS.items():
            if given.only in (None, name):
                part(Path(scratch), given.scale)

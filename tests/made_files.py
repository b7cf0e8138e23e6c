"""Seeded orders with known mistakes, and folders of them."""

from datetime import date

import numpy as np
import polars as pl

PRICES = {"pen": 1.49, "notebook": 4.5, "lamp": 39.0, "chair": 85.0, "laptop": 1200.0}
COUNTRIES = {"Berlin": "Germany", "Hamburg": "Germany", "Paris": "France", "Lyon": "France", "Rome": "Italy"}


def orders(rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "order": [f"A-{i}" for i in range(rows)],
            "day": pl.date_range(date(2025, 1, 1), date(2025, 12, 31), eager=True).gather(
                np.sort(rng.integers(365, size=rows))
            ),
            "city": rng.choice(list(COUNTRIES), rows),
            "product": rng.choice(list(PRICES), rows),
            "quantity": rng.poisson(2.5, rows) + 1,
        }
    )
    price = (pl.col("product").replace_strict(PRICES) * pl.Series(rng.uniform(0.86, 1.14, rows))).round(2)
    table = table.with_columns(country=pl.col("city").replace_strict(COUNTRIES), price=price)
    return table.with_columns(total=(pl.col("price") * pl.col("quantity")).round(2))


def with_mistakes(table):
    """The table with a wrong total and a misspelt country near each end, and the rows that hold them."""
    table, last = table.clone(), table.height - 1
    for row in (5, last - 5):
        table[row, "total"] *= 10
    for row, slip in ((20, "Germny"), (last - 20, "Frannce")):
        table[row, "country"] = slip
    return table, [5, 20, last - 20, last - 5]


def write_folder(table, folder, files=4, suffix=".parquet"):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(table.iter_slices(-(-table.height // files)), 1):
        write = {".parquet": part.write_parquet, ".csv": part.write_csv, ".jsonl": part.write_ndjson}[suffix]
        write(folder / f"week-{number}{suffix}")
    return folder


def same_rows(found, expected, columns=("score", "is_outlier", "kind", "rule", "column", "reason")):
    """Whether a scan of files says of each row what another result does."""
    return found.rows.select(columns).collect().equals(expected.rows.lazy().select(columns).collect())

"""Any table gives a result or an InputError: never a traceback, a score that is not finite, or a lost row."""

import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import outcrop

MAKERS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 3, n).round(2),
    "counts": lambda rng, n: rng.poisson(0.5, n),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.05),
    "vast": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
    "tiny": lambda rng, n: rng.random(n) * 1e-200,
    "large integers": lambda rng, n: rng.integers(2**62, size=n),
    "coded": lambda rng, n: np.where(rng.random(n) < 0.2, -999, rng.integers(10, 90, n)),
    "single": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "levels": lambda rng, n: [f"level {i}" for i in rng.zipf(1.5, n).clip(max=200)],
    "flags": lambda rng, n: rng.random(n) < 0.1,
    "typed by hand": lambda rng, n: rng.choice(
        ["1", "2.5", "30", "4", "x", "", "inf"], n, p=[0.24] * 4 + [0.02, 0.01, 0.01]
    ),
    "dates": lambda rng, n: pl.Series(rng.integers(-30_000, 30_000, n)).cast(pl.Date),
    "moments": lambda rng, n: pl.Series(rng.integers(2**50, size=n)).cast(pl.Datetime("us", "Europe/Paris")),
    "clocks": lambda rng, n: pl.Series(rng.integers(86_400, size=n) * 10**9).cast(pl.Time),
    "waits": lambda rng, n: [timedelta(seconds=s) for s in rng.exponential(600, n)],
}


def any_table(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([3, 5, 12, 25, 70, 400]))
    columns = []
    for position, kind in enumerate(rng.choice(list(MAKERS), rng.integers(1, 7))):
        column = pl.Series(MAKERS[kind](rng, rows))
        if columns and rng.random() < 0.2:
            column = columns[rng.integers(len(columns))].clone()
        blanks = np.flatnonzero(rng.random(rows) < rng.choice([0, 0, 0.1, 0.9]))
        columns.append(column.scatter(blanks, None).alias(f"{kind} {position}"))
    return pl.DataFrame(columns)


@pytest.mark.parametrize("seed", range(40))
def test_any_table_is_scanned_fitted_and_written(seed, tmp_path):
    table = any_table(seed)
    look_for = ("both", "rows", "cells")[seed % 3]
    try:
        found = outcrop.scan(table, look_for=look_for, top=2)
    except outcrop.InputError as error:
        assert "No column can be scanned" in str(error)
        return
    outcrop.fit(table, look_for=look_for, trusted=seed % 2 == 0).save(tmp_path / "model")

    for result in (
        found,
        outcrop.load(tmp_path / "model").scan(table.reverse(), top=2),
        found.relabel({0: True}),
    ):
        assert result.rows.height == table.height
        assert result.rows["score"].is_finite().all()
        assert result.top(table.height)["reason"].str.contains(r"\bnan\b").not_().fill_null(False).all()
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["row_count"] == table.height
        assert repr(result).startswith(f"{table.height} rows")
    found.write(out := tmp_path / ("out" + (".csv", ".xlsx", ".parquet", ".jsonl")[seed % 4]))
    assert outcrop.read(out).height == table.height

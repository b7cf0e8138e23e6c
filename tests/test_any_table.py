"""Any table gives a result or an InputError: never a traceback, a score that is not finite, or a lost row."""

import json
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import outcrop
from outcrop.methods.base import METHODS

# Names that a result uses too, or that Polars could take for a pattern.
AWKWARD_NAMES = [
    "row",
    "score",
    "value",
    "column",
    "expected",
    "count",
    "line",
    "*",
    "^a.*$",
    "",
    "{0}",
    "a,b",
]
FORMATS = (".csv", ".xlsx", ".parquet", ".jsonl")


def among(*cells):
    return lambda rng, n: [cells[i] for i in rng.integers(len(cells), size=n)]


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
    "hours": lambda rng, n: pl.Series(np.arange(n) * 3_600_000).cast(pl.Datetime("ms")),
    "open ended": among(date(1, 1, 1), *[date(2024, 1, day) for day in range(1, 20)], date(9999, 12, 31)),
    "beyond the calendar": lambda rng, n: pl.Series(rng.integers(-1_000_000, 3_500_000, n)).cast(pl.Date),
    "markup": among("=1+1", "<script>", "[red]", "\x1b[31m", "{x}", "%s", "a\nb", "'q\"", "东京"),
    "money": among("$1,200.50", "$3", "($4.00)", "n/a", "$5.25"),
    "bytes": lambda rng, n: rng.integers(256, size=n).astype(np.uint8),
    "decimals": among(Decimal("1.10"), Decimal("-2.25"), Decimal("30.00")),
    "lists": among([1], [1, 2], []),
    "nested": among({"a": 1, "b": "x"}, {"a": 2, "b": None}, {"a": 7, "b": "y"}),
    "waits": lambda rng, n: [timedelta(seconds=s) for s in rng.exponential(600, n)],
}


def any_table(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([3, 5, 12, 25, 70, 400]))
    columns, names = [], rng.permutation(AWKWARD_NAMES).tolist()
    for position, kind in enumerate(rng.choice(list(MAKERS), rng.integers(1, 7))):
        column = pl.Series(MAKERS[kind](rng, rows))
        if columns and rng.random() < 0.2:
            column = columns[rng.integers(len(columns))].alias("")
        blanks = np.flatnonzero(rng.random(rows) < rng.choice([0, 0, 0.1, 0.9]))
        column = column.gather(pl.Series(range(rows)).scatter(blanks, None))
        columns.append(column.alias(names[position] if rng.random() < 0.3 else f"{kind} {position}"))
    return pl.DataFrame(columns)


def check_shown(result):
    assert json.dumps(result.to_dict(), allow_nan=False)
    assert "\x1b" not in repr(result)


def check_result(found, table):
    assert found.rows.height == table.height
    assert found.rows["score"].is_finite().all()
    assert not found.top(20)["reason"].str.contains(r"\bnan\b").any()
    check_shown(found)


def scan(table, seed, folder):
    found = outcrop.scan(table, look_for=("both", "rows", "cells")[seed % 3], top=2)
    check_result(found, table)
    check_result(found.relabel({0: True}), table)
    found.write(out := folder / f"out{FORMATS[seed % 4]}")
    assert outcrop.read(out).height == table.height
    if seed % 4 == 0:
        found.report(folder / "report.html")


def fit(table, seed, folder):
    outcrop.fit(table, trusted=seed % 2 == 0).save(folder / "model")
    check_result(outcrop.load(folder / "model").scan(table.reverse(), top=2), table)


def named_method(table, seed, folder):
    method, by = list(METHODS)[seed % len(METHODS)], None if seed % 5 else table.columns[0]
    check_result(outcrop.scan(table, method=method, by=by), table)
    outcrop.fit(table, method=method, by=by).save(folder / "model")
    check_result(outcrop.load(folder / "model").scan(table.reverse()), table)


def series(table, seed, folder):
    found = outcrop.scan_series(table, method=(None, "discords", None, "knn")[seed % 4])
    check_result(found, table)
    if seed % 4 == 0:
        found.report(folder / "report.html")


def cube(table, seed, folder):
    dimensions, aggregate = table.columns[:2] if seed % 2 else None, (None, "count", "mean")[seed % 3]
    found = outcrop.scan_cube(table, dimensions=dimensions, aggregate=aggregate)
    check_result(found, table)
    if seed % 4 == 0:
        found.report(folder / "report.html")


def stream(table, seed, folder):
    first = outcrop.Stream(warm_up=20)
    first.update(table.head(30))
    first.save(folder / "checkpoint")
    lines = (second := outcrop.Stream.load(folder / "checkpoint")).update(table)
    assert lines.height == table.height and lines["score"].is_finite().all()
    assert second.clusters().height >= second.assign(table)["cluster"].drop_nulls().n_unique()


def profile(table, seed, folder):
    seen = outcrop.profile(table)
    assert seen.rows == table.height and seen.columns["blanks"].is_between(0, table.height).all()
    check_shown(seen)


def clean(table, seed, folder):
    blanks = ("mean", "median", "mode", "expected", "drop")[seed % 5]
    cleaned = outcrop.clean(table, blanks=blanks, outliers=("drop", "blank", "expected")[seed % 3], top=2)
    dropped = cleaned.log["why"].str.starts_with("dropped").sum()
    assert cleaned.table.height + dropped == table.height
    cleaned.write(folder / f"out{FORMATS[seed % 4]}")
    check_shown(cleaned)


def compare(table, seed, folder):
    labelled = table.with_columns(is_outlier=pl.int_range(pl.len()) % 7 == 0)
    compared = outcrop.compare(labelled, methods=["default", list(METHODS)[seed % len(METHODS)]])
    assert not compared.rows["error"].str.contains(r"^\w+(Error|Warning|Exception):").any()
    check_shown(compared)


TABLES = {
    scan: 16,
    fit: 8,
    named_method: 32,
    series: 12,
    cube: 12,
    stream: 8,
    profile: 16,
    clean: 15,
    compare: 4,
}


@pytest.mark.parametrize("job", TABLES, ids=lambda job: job.__name__)
def test_any_table_gives_a_result_or_an_input_error(job, tmp_path):
    first, done = 1_000 * list(TABLES).index(job), 0
    for seed in range(first, first + TABLES[job]):
        print("seed", seed)  # shown when the test fails
        with suppress(outcrop.InputError):
            job(any_table(seed), seed, tmp_path)
            done += 1

    assert done >= TABLES[job] / 3

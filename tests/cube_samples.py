"""Small fact tables that follow the model, and ways to spoil them."""

from datetime import date

import numpy as np
import polars as pl

import outcrop

LEVELS = ["year", "quarter", "date", "product", "state", "city"]


def grid(seed=0, noise=0.04, **sizes):
    """One fact for every combination of members: a product of their sizes, with noise."""
    rng = np.random.default_rng(seed)
    codes = dict(zip(sizes, np.indices(list(sizes.values())).reshape(len(sizes), -1), strict=True))
    logs = sum(rng.normal(0, 0.6, size)[codes[name]] for name, size in sizes.items())
    members = {name: [f"{name}{code}" for code in codes[name]] for name in sizes}
    return pl.DataFrame(members).with_columns(sales=500 * np.exp(logs + rng.normal(0, noise, len(logs))))


def monthly(seed=0, years=3):
    """Six products in six cities of two states, growing, with a peak each December."""
    months = pl.date_range(date(2021, 1, 1), date(2020 + years, 12, 1), "1mo", eager=True).alias("date")
    facts = grid(seed, product=6, city=6).join(months.to_frame().with_row_index(), how="cross")
    facts = facts.sort("product", "city", "date")
    noise = np.random.default_rng(seed).normal(0, 0.04, len(facts))
    shape = (0.005 * pl.col("index") + 0.5 * (pl.col("date").dt.month() == 12) + noise).exp()
    state = pl.when(pl.col("city") < "city3").then(pl.lit("East")).otherwise(pl.lit("West"))
    return facts.select("date", "product", state.alias("state"), "city", pl.col("sales") * shape)


def inside(**members):
    parts = {"year": pl.col("date").dt.year(), "quarter": pl.col("date").dt.strftime("%Y-Q%q")}
    return pl.all_horizontal(parts.get(name, pl.col(name)) == member for name, member in members.items())


def scaled(facts, factor, **members):
    return facts.with_columns(pl.col("sales") * pl.when(inside(**members)).then(factor).otherwise(1))


def scan_monthly(facts, **options):
    return outcrop.scan_cube(
        facts, dimensions=["date", "product", ["state", "city"]], measure="sales", **options
    )


def named(found):
    """Each exception by the levels that it names."""
    lines = found.exceptions.drop("value", "expected", "score", "reason").to_dicts()
    return [{level: member for level, member in line.items() if member is not None} for line in lines]

"""Cubes: known events in real data, planted events, false alarms, and speed against DuckDB."""

import tracemalloc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from timing import best_time, parser, report

import outcrop

CLEAR = 7.0  # a planted factor of 3 is at least this many standard deviations of its cell's log total
NOISES = ("lognormal", "gamma", "normal", "poisson", "overdispersed")
PERIODS = {
    "year": pl.col("date").dt.year(),
    "quarter": pl.col("date").dt.strftime("%Y-Q%q"),
    "month": pl.col("date").dt.strftime("%Y-%m"),
    "date": pl.col("date"),
}


class Made(NamedTuple):
    facts: pl.DataFrame
    dimensions: list
    measure: str = "amount"


def generated(rng: np.random.Generator, noise: str, for_planting: bool = False) -> Made:
    """A cube that follows the model, of random shape, with the mean and variance of every base cell."""
    has_time, has_hierarchy = rng.random(2) < 0.6
    sizes = {"product": rng.integers(4, 20), "city": rng.choice([6, 12, 20])}
    if rng.random() < 0.4 or not has_time:
        sizes["channel"] = rng.integers(2, 7)
    if has_time:
        sizes["period"] = rng.choice([12, 24, 36, 48])
    codes = dict(zip(sizes, np.indices(list(sizes.values())).reshape(len(sizes), -1), strict=True))
    logs = sum(rng.normal(0, 0.7, size)[codes[name]] for name, size in sizes.items() if name != "period")
    pairs = rng.normal(
        0, rng.choice([0, 0.05, 0.05 if for_planting else 0.4]), (sizes["product"], sizes["city"])
    )
    logs += pairs[codes["product"], codes["city"]]
    columns = {name: [f"{name} {code}" for code in codes[name]] for name in sizes if name != "period"}
    dimensions: list = list(columns)
    if has_hierarchy:
        columns["state"] = [f"state {code % 3}" for code in codes["city"]]
        dimensions[1] = ["state", "city"]
    if has_time:
        period = codes["period"]
        logs += 0.004 * period + rng.choice([0, 0.2]) * np.sin(period * np.pi / 6)
        columns["date"] = [date(2020 + each // 12, each % 12 + 1, 1) for each in period]
        dimensions.append("date")
    spread = rng.choice([0.03, 0.1, 0.2])
    mean = np.exp(logs) * (rng.choice([0.5, 10, 300]) if noise in ("poisson", "overdispersed") else 1_000)
    variance = {"poisson": mean, "overdispersed": mean + (spread * mean) ** 2}.get(
        noise, (spread * mean) ** 2
    )
    wobble = rng.gamma(spread**-2, spread**2, len(mean))
    amount = {
        "lognormal": mean * rng.lognormal(0, spread, len(mean)),
        "gamma": mean * wobble,
        "normal": mean * rng.normal(1, spread, len(mean)),
        "poisson": rng.poisson(mean),
        "overdispersed": rng.poisson(mean * wobble),
    }[noise]
    facts = pl.DataFrame(columns).with_columns(amount=amount * 1.0, mean=mean, variance=variance)
    return Made(facts.filter(pl.col("amount") != 0), dimensions)


def real(data: Path) -> dict[str, Made]:
    def read(name: str) -> pl.DataFrame:
        return pl.read_parquet(data / "cubes" / f"{name}.parquet").drop(
            "year", "quarter", "month", strict=False
        )

    flights = read("nycflights13").group_by("date", "origin", "carrier").agg(pl.sum("cancelled", "distance"))
    return {
        "flights": Made(flights, ["date", "origin", "carrier"], "distance"),
        "tourism": Made(read("tourism"), ["date", ["state", "region"], "purpose"], "trips"),
        "retail": Made(read("aus_retail"), ["date", "state", ["industry_group", "industry"]], "turnover"),
    }


def scan(made: Made) -> outcrop.CubeResult:
    return outcrop.scan_cube(made.facts, dimensions=made.dimensions, measure=made.measure)


def known_events(data: Path) -> None:
    cubes = real(data)

    def rank(made: Made, *conditions: pl.Expr) -> list[int]:
        return scan(made).exceptions.with_row_index(offset=1).filter(*conditions)["index"].to_list()

    day, month = pl.col("date"), pl.col("date").dt.month()
    ranks = {
        "8 February (top 5)": rank(cubes["flights"]._replace(measure="cancelled"), day == date(2013, 2, 8)),
        "Adelaide Hills (top 10)": rank(cubes["tourism"], pl.col("region") == "Adelaide Hills"),
        "Snowy Mountains in winter (none)": rank(
            cubes["tourism"], pl.col("region") == "Snowy Mountains", month == 7
        ),
        "June or July 2000 (top 20)": rank(
            cubes["retail"], day.is_between(date(2000, 6, 1), date(2000, 7, 1))
        ),
        "any December (no ordinary peak)": rank(
            cubes["retail"], month == 12, pl.col("value") > pl.col("expected")
        ),
    }
    for event, places in ranks.items():
        print(f"{event}: ranks {places[:6]}", flush=True)


def false_alarms(count: int) -> None:
    for noise in NOISES:
        rng = np.random.default_rng(NOISES.index(noise))
        quiet = sum(scan(generated(rng, noise)).exceptions.is_empty() for _ in range(count))
        print(f"{noise} noise: {quiet} of {count} cubes report nothing (floor 90%)", flush=True)


class Planting(NamedTuple):
    made: Made
    """With a column for each level of time."""
    known: set[tuple]
    """The exceptions that the cube has anyway."""
    cell: dict
    factor: float
    kind: str


def clear_cells(made: Made, split: list[list[str]], time: str | None) -> pl.DataFrame:
    """The cells of a group-by in which a factor of 3 stands clear of the noise."""
    others = [level for levels in split for level in levels if level not in PERIODS]
    levels = [*others, *filter(None, [time])]
    if "variance" in made.facts.columns:
        # Noise is the cell's own, with a floor for the interactions that some cubes have.
        own = (pl.sum("variance") / pl.sum("mean") ** 2).sqrt()
        cells = made.facts.group_by(levels).agg(noise=own.clip(0 if time else 0.05), size=pl.sum("mean"))
        cells = cells.filter(pl.col("size") >= 100)
    else:
        cells = made.facts.group_by(levels).agg(noise=pl.sum(made.measure).log()).sort(levels)
        noise = pl.col("noise")
        if time:
            cells = cells.with_columns((noise.diff().std() / np.sqrt(2)).over(others or 0, order_by=time))
        else:  # what is left by the sizes of the members
            for own in 3 * split:
                cells = cells.with_columns(noise - noise.mean().over(own))
            cells = cells.with_columns(noise.std())
    return cells.filter(pl.col("noise") * CLEAR <= np.log(3)).select(levels).sort(levels)


def plantings(made: Made, rng: np.random.Generator) -> Iterator[Planting]:
    """Random cells at random levels."""
    before = scan(made)
    known = set(before.exceptions[:, :-4].rows())
    if "date" in made.facts.columns:
        made = made._replace(facts=made.facts.with_columns(**PERIODS))
    for _ in range(200):
        split = [own for levels in before.dimensions if (own := levels[: rng.integers(len(levels) + 1)])]
        time = next((own[-1] for own in split if own[-1] in PERIODS), None)
        if not time and len(split) < 2:  # a member's own size is no exception
            continue
        if (cells := clear_cells(made, split, time)).is_empty():
            continue
        sizes = [made.facts[own[-1]].n_unique() for own in split]
        if len(split) < 3 and min(sizes) == 2 and (not time or made.facts[time].n_unique() == 2):
            kind = "one of a pair"  # either could be the odd one
        else:
            kind = "all time" if not time else "few periods" if made.facts[time].n_unique() < 5 else "period"
        cell = cells.row(int(rng.integers(len(cells))), named=True)
        yield Planting(made, known, cell, rng.choice([3, 1 / 3]), kind)


def outcome(planting: Planting) -> str:
    made, known, cell, factor, _ = planting

    def inside(members: dict) -> pl.Series:
        named = (pl.col(name) == member for name, member in members.items() if member is not None)
        return made.facts.select(pl.all_horizontal(named)).to_series()

    planted = made.facts.with_columns(pl.col(made.measure) * np.where(inside(cell), factor, 1))
    exceptions = scan(made._replace(facts=planted)).exceptions[:, :-4]
    new = [line for line in exceptions.to_dicts() if tuple(line.values()) not in known]
    is_found = any(inside(line).equals(inside(cell)) for line in new[:3])
    return "missed" if not is_found else "alone" if len(new) == 1 else "found"


def planted_events(data: Path, count: int, seed: int) -> None:
    def tell(name: str, chosen: Iterable[Planting]) -> None:
        kinds: dict[str, Counter] = defaultdict(Counter)
        for planting in chosen:
            kinds[planting.kind][outcome(planting)] += 1
        for kind, outcomes in {"in all": sum(kinds.values(), Counter()), **kinds}.items():
            total = outcomes.total()
            print(
                f"{name}, {kind}: {total - outcomes['missed']} of {total} in the top three new, at the right "
                f"level; {outcomes['alone']} as the only new exception",
                flush=True,
            )

    print("Floor 90%, goal 99%")
    rng = np.random.default_rng(seed)
    cubes = (generated(rng, NOISES[i % len(NOISES)], for_planting=True) for i in range(count))
    tell("generated", (each for made in cubes for each in islice(plantings(made, rng), 3)))
    for name, made in real(data).items():
        tell(name, islice(plantings(made, rng), count * 2 // 3))


def many_facts(rows: int, kind: str) -> pl.DataFrame:
    """Four dimensions and a base cell for every twenty facts."""
    rng = np.random.default_rng(0)
    cells = rows // 20
    sizes = (2_000, 500, 100, 50) if kind == "sparse" else (max(cells // 5_000, 2), 50, 20, 5)
    chosen = (
        rng.choice(np.prod(sizes), cells, replace=False) if kind == "sparse" else np.arange(np.prod(sizes))
    )
    codes = np.unravel_index(rng.choice(chosen, rows), sizes)
    columns = {
        name: pl.Series([f"{name} {member}" for member in range(size)]).gather(code)
        for name, size, code in zip("abcd", sizes, codes, strict=True)
    }
    if kind == "dated":
        columns["a"] = pl.Series(codes[0] + 19_000).cast(pl.Date)
    sizes_by_member = sum(rng.normal(0, 0.5, size)[code] for size, code in zip(sizes, codes, strict=True))
    return pl.DataFrame(columns).with_columns(amount=rng.lognormal(3 + sizes_by_member, 0.5))


def speed(rows: int) -> None:
    import duckdb

    for kind in ("dense", "dated", "sparse"):
        facts = many_facts(rows, kind)
        database = duckdb.connect()
        database.register("given", facts.to_arrow())
        database.execute("create table facts as select * from given")
        query = "select a, b, c, d, sum(amount) from facts group by cube (a, b, c, d)"

        def ours(facts: pl.DataFrame = facts) -> pl.DataFrame:
            return scan(Made(facts, list("abcd"))).exceptions

        theirs = best_time(lambda: database.sql(query).to_arrow_table())  # noqa: B023
        report(f"{rows:,} facts, {kind} (floor: ratio 0.33)", best_time(ours), "DuckDB", theirs)
        tracemalloc.start()
        ours()
        print(
            f"  peak of the cells' arrays: {tracemalloc.get_traced_memory()[1] / 2**20:,.0f} MB", flush=True
        )
        tracemalloc.stop()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["known", "noise", "planted", "speed"])
    options.add_argument("--scale", type=float, default=1.0, help="shrink the inputs, for a quick try")
    options.add_argument("--seed", type=int, default=1, help="of the planted events")
    given = options.parse_args()
    parts = {
        "known": lambda: known_events(given.data),
        "noise": lambda: false_alarms(max(round(30 * given.scale), 2)),
        "planted": lambda: planted_events(given.data, max(round(36 * given.scale), 2), given.seed),
        "speed": lambda: speed(round(10_000_000 * given.scale)),
    }
    for name, part in parts.items():
        if given.only in (None, name):
            part()


if __name__ == "__main__":
    main()

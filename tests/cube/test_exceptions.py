from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from cube_samples import grid, inside, monthly, named, scaled, scan_monthly

import outcrop
from outcrop.jobs.cube import labels
from outcrop.jobs.cube.cube import Cube
from outcrop.jobs.cube.facts import Layout, base_cells

MAY = {"year": 2022, "quarter": "2022-Q2", "date": date(2022, 5, 1)}
CITY = {"state": "West", "city": "city4"}


def daily(days=200, seed=0):
    dates = pl.date_range(date(2024, 1, 15), date(2026, 1, 1), eager=True).head(days).alias("date")
    facts = grid(seed, shop=5).join(dates.to_frame(), how="cross").sort("shop", "date")
    noise = np.random.default_rng(seed).lognormal(0, 0.05, len(facts))
    return facts.with_columns(pl.col("sales") * noise * (1 + (pl.col("date").dt.weekday() == 6)))


@pytest.mark.parametrize("factor", [3, 1 / 3])
@pytest.mark.parametrize(
    "cell",
    [
        {**MAY, "product": "product2", **CITY},
        {**MAY, "product": "product2", "state": "West"},
        {**MAY, "product": "product2"},
        {**MAY, **CITY},
        MAY,
        {"year": 2022, "quarter": "2022-Q2", "product": "product2", **CITY},
        {"year": 2022, "product": "product2"},
        {"year": 2021},
        {"product": "product2", **CITY},
    ],
    ids="-".join,
)
def test_one_event_is_reported_once_at_its_own_level(cell, factor):
    found = scan_monthly(scaled(monthly(), factor, **cell))
    assert named(found) == [cell]
    assert (found.exceptions["value"] / found.exceptions["expected"]).item() == pytest.approx(
        factor, rel=0.15
    )


@pytest.mark.parametrize("factor", [3, 1 / 3])
@pytest.mark.parametrize("quarter", ["2021-Q2", "2021-Q4"])
def test_one_of_twelve_cells_does_not_hide_itself(quarter, factor):
    cell = {"quarter": quarter, "product": "product2"}
    facts = scaled(monthly(years=1).filter(pl.col("product") < "product3"), factor, **cell)
    december = {"quarter": "2021-Q4", "date": date(2021, 12, 1)}  # in one year, that is no season
    assert named(outcrop.scan_cube(facts, dimensions=["date", "product"])) == [cell, december]


@pytest.mark.parametrize("year", [2021, 2022])
def test_of_two_years_the_rest_of_the_cube_tells_which_is_odd(year):
    cell = {"year": year, "product": "product2", **CITY}
    assert named(scan_monthly(scaled(monthly(years=2), 3, **cell))) == [cell]


def test_a_table_of_three_by_two_mostly_shows_its_odd_pair():
    tables = (scaled(grid(seed, a=3, b=2), 3, a="a1", b="b1") for seed in range(10))
    rows = [outcrop.scan_cube(facts).exceptions["a"].to_list() for facts in tables]
    assert rows.count(["a1"]) >= 8


def test_a_crowd_of_far_cells_is_listed_whole_and_below_a_lone_one():
    facts, cell = grid(a=20, b=20, c=12), {"a": "a1", "b": "b2"}
    facts = scaled(facts, 1.2, **cell).with_columns(pl.col("sales") * (1 + (pl.int_range(4_800) % 121 == 7)))
    found = named(outcrop.scan_cube(facts))
    assert found[0] == cell and len(found) == 41


def test_separate_events_are_all_reported():
    cells = [{"a": "a1", "b": "b2"}, {"a": "a3", "b": "b0", "c": "c4"}, {"b": "b5", "c": "c1"}]
    facts = grid(a=8, b=7, c=6)
    for cell in cells:
        facts = scaled(facts, 3, **cell)
    assert sorted(named(outcrop.scan_cube(facts)), key=str) == sorted(cells, key=str)


@pytest.mark.parametrize("aggregate", ["sum", "mean"])
def test_cubes_that_follow_the_model_are_quiet(aggregate):
    cubes = [grid(seed, noise=0.15, a=3 + seed, b=6, c=2 + seed % 4) for seed in range(10)]
    assert sum(outcrop.scan_cube(facts, aggregate=aggregate).exceptions.is_empty() for facts in cubes) >= 9


@pytest.mark.parametrize(
    "facts", [monthly(), daily(), grid(noise=0, a=5, b=6, c=4)], ids=["december", "saturday", "exact"]
)
def test_seasons_partial_months_and_exact_figures_are_no_exceptions(facts):
    assert named(outcrop.scan_cube(facts)) == []


def test_a_big_member_is_no_exception():
    assert named(outcrop.scan_cube(scaled(grid(a=9, b=8), 100, a="a1"))) == []


def test_the_reason_gives_the_value_and_what_suggests_otherwise():
    facts = pl.DataFrame({"product": ["Cola", "Diet soda", "Tea", "Water"], "size": [1, 2, 3, 4]}).join(
        pl.DataFrame({"region": ["East", "North", "South", "West"], "share": [9, 20, 41, 33]}), how="cross"
    )
    facts = facts.select("product", "region", sales=1_000.0 * pl.col("size") * pl.col("share"))
    found = outcrop.scan_cube(scaled(facts, 20_200 / 66_000, product="Diet soda", region="West"))
    assert found.exceptions["reason"].to_list() == [
        "Diet soda, West: 20,200, where its product and region suggest 66,000"
    ]


@pytest.mark.parametrize("cell", [{**MAY, "product": "product2", **CITY}, {**MAY, **CITY}, MAY], ids=len)
def test_a_regular_cell_that_vanishes_is_a_finding(cell):
    found = scan_monthly(monthly().filter(~inside(**cell)))
    assert named(found) == [cell]
    assert found.exceptions["value"].item() == 0
    assert ": nothing, where" in found.exceptions["reason"].item()


def test_a_blank_total_is_unknown_and_has_not_vanished():
    blanked = pl.when(~inside(**MAY, **CITY)).then("sales")
    found = scan_monthly(monthly().with_columns(blanked))
    assert named(found) == [] and found.notes == ["Left out 6 rows where sales is blank."]


def test_a_cell_can_vanish_without_time():
    assert named(outcrop.scan_cube(grid(a=8, b=7).filter(~inside(a="a1", b="b2")))) == [
        {"a": "a1", "b": "b2"}
    ]


@pytest.mark.parametrize("series", [{"product": "product2", "city": "city4"}, {"city": "city4"}], ids=len)
@pytest.mark.parametrize(
    "absent", [pl.col("date") < date(2022, 3, 1), pl.col("date") > date(2023, 4, 1), True]
)
def test_a_series_that_starts_late_or_ends_is_no_finding(series, absent):
    assert named(scan_monthly(monthly().filter(~(inside(**series) & absent)))) == []


def test_gaps_are_no_findings_where_they_are_common():
    assert named(scan_monthly(monthly().sample(fraction=0.7, seed=0), aggregate="mean")) == []
    closed = (pl.col("shop") == "shop1") & (pl.col("date").dt.weekday() == 7)
    assert named(outcrop.scan_cube(daily().filter(~closed))) == []


@pytest.mark.parametrize(("count", "is_odd"), [(3, False), (30, True)])
def test_small_counts_need_a_large_excess(count, is_odd):
    facts = grid(a=12, b=12).drop("sales")
    facts = pl.concat([facts, *[facts.head(1)] * (count - 1)])
    assert named(outcrop.scan_cube(facts, aggregate="count")) == [{"a": "a0", "b": "b0"}] * is_odd


def test_signed_totals_and_a_lone_refund():
    cell = {"a": "a1", "b": "b2"}
    profits = grid(a=9, b=8).with_columns(pl.col("sales").log() - 6.2 - inside(**cell))
    assert named(outcrop.scan_cube(profits)) == [cell]
    assert named(outcrop.scan_cube(scaled(grid(a=9, b=8), -1, **cell))) == [cell]


def test_a_mean_of_few_rows_may_stray_further():
    rng = np.random.default_rng(0)
    cells = grid(a=12, b=12).with_columns(
        rows=rng.choice([2, 20, 200], 144), sales=pl.col("sales").log().round(9)
    )
    few, many = (cells.filter(rows=rows).select("a", "b").row(3, named=True) for rows in (2, 200))
    facts = cells.select(pl.all().repeat_by("rows").explode())
    facts = facts.with_columns(
        pl.col("sales") - 6 + rng.normal(0, 1, len(facts)) + (inside(**few) | inside(**many))
    )
    assert named(outcrop.scan_cube(facts, dimensions=["a", "b"], measure="sales", aggregate="mean")) == [many]


def test_rows_are_tied_to_their_exception():
    facts = scaled(monthly(), 3, **MAY, product="product2").sample(fraction=1, shuffle=True, seed=0)
    found = scan_monthly(facts)
    assert (
        found.rows["is_outlier"].to_list()
        == facts.select(inside(**MAY, product="product2")).to_series().to_list()
    )
    assert found.outliers["reason"].unique().to_list() == found.exceptions["reason"].to_list()
    assert found.top(10)["reason"].null_count() == 0
    assert found.cells.is_empty() and found.patterns.is_empty()


def test_the_cut_options():
    facts = scaled(monthly(), 3, **MAY, product="product2")
    five = scan_monthly(facts, top=5)
    assert len(five.exceptions) == 5 and five.exceptions["score"].min() >= five.cut
    assert named(five)[0] == {**MAY, "product": "product2"}
    assert len(scan_monthly(facts, sensitivity=32).exceptions) > 1
    assert len(scan_monthly(facts, threshold=2.5).exceptions) > 5


def test_dimensions_and_measure_are_proposed_and_named():
    facts = monthly().with_columns(
        year=pl.col("date").dt.year(), id=pl.int_range(pl.len()), price=pl.col("sales") % 7
    )
    facts[0, "state"] = "EAST"
    facts = facts.select(pl.col("date").dt.strftime("%Y-Q%q").alias("period"), pl.all())
    found = outcrop.scan_cube(facts)
    assert found.dimensions == [["product"], ["state", "city"], ["year", "quarter", "date"]]
    assert "Took product, state > city and date as dimensions" in found.notes[0]
    assert "the sum of sales" in found.notes[1]


@pytest.mark.parametrize("month", ["%m", "%B"])
def test_years_and_months_in_two_columns_are_time(month):
    facts = scaled(monthly(), 3, **MAY, product="product2")
    facts = facts.with_columns(year=pl.col("date").dt.year(), month=pl.col("date").dt.strftime(month)).drop(
        "date"
    )
    (cell,) = named(outcrop.scan_cube(facts))
    assert cell.keys() == {"product", "year", "month"} and cell["month"] in (5, "05", "May")


def test_moments_fall_into_days():
    facts = scaled(daily(), 3, shop="shop1", date=date(2024, 4, 9))
    found = outcrop.scan_cube(facts.with_columns(pl.col("date").dt.combine(datetime(1, 1, 1, 14).time())))
    assert named(found) == [
        {"shop": "shop1", "quarter": "2024-Q2", "month": "2024-04", "date": date(2024, 4, 9)}
    ]


@pytest.mark.parametrize("many", [10, 10**9])
def test_blanks_spellings_and_clashing_names(monkeypatch, many):
    monkeypatch.setattr(labels, "_MANY_FACTS", many)
    facts = scaled(grid(a=6, b=7), 3, a="a1", b="b2").with_columns(pl.col("a").replace("a1", "N/A"))
    facts = facts.with_columns(pl.when(inside(a="a0", b="b0")).then(pl.lit(" B0")).otherwise("b").alias("b"))
    found = outcrop.scan_cube(facts.rename({"b": "value"}), dimensions=["a", "value"], measure="sales")
    assert named(found) == [{"a": "(blank)", "value_2": "b2"}]
    assert len(found.view("value_2")) == 7 and len(found.outliers) == 1


def test_base_cells_of_batches_can_be_stacked():
    facts, layout = monthly(), Layout([["product"], ["state", "city"]], "sales", "mean")
    whole = Cube.of(base_cells(facts, layout), layout)
    stacked = Cube.of(pl.concat(base_cells(part, layout) for part in facts.iter_slices(100)), layout)
    assert stacked.totals == pytest.approx(whole.totals)
    assert stacked.facts.tolist() == whole.facts.tolist()


def test_a_sparse_cube_keeps_only_the_cells_that_exist():
    rng = np.random.default_rng(0)
    facts = pl.DataFrame({name: rng.integers(0, 10**6, 3_000) for name in "abcd"})
    found = outcrop.scan_cube(facts, dimensions=list("abcd"))
    assert len(found.view(list("abcd"))) == 3_000 and found.exceptions.is_empty()


def test_a_wide_cube_is_searched_to_a_stated_depth_or_refused():
    rng = np.random.default_rng(0)
    facts = pl.DataFrame({f"d{i}": rng.integers(0, 3, 500) for i in range(21)})
    found = outcrop.scan_cube(facts, dimensions=facts.columns[:13])
    assert "Searched to depth 2: the 92 of 8,192 group-bys" in found.notes[-1]
    with pytest.raises(outcrop.InputError, match="searched to depth 2"):
        found.view(["d0", "d1", "d2"])
    with pytest.raises(outcrop.InputError, match=r"8,192 group-bys; the limit is 1,000\. Name fewer"):
        outcrop.scan_cube(facts, dimensions=facts.columns[:13], depth=13)
    with pytest.raises(outcrop.InputError, match="21 dimensions"):
        outcrop.scan_cube(facts, dimensions=facts.columns)


@pytest.mark.parametrize("rows", [1, 3, 40])
@pytest.mark.parametrize("sales", [0, 7, -pl.col("sales")], ids=str)
def test_tiny_and_flat_cubes_give_finite_results(rows, sales):
    aggregate = "mean" if rows == 3 else "sum"
    found = scan_monthly(monthly().sample(rows, seed=0).with_columns(sales=sales), aggregate=aggregate)
    assert found.rows["score"].is_finite().all() and found.view("city")["expected"].is_finite().all()
    assert found.top(1)["reason"].item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dimensions": ["prodcut"]}, 'Did you mean "product"'),
        ({"dimensions": []}, "at least one column"),
        ({"dimensions": ["city", ["state", "city"]]}, "named twice"),
        ({"dimensions": ["city"], "ignore": "city"}, "both ignored"),
        ({"measure": "state"}, "does not hold numbers"),
        ({"aggregate": "median"}, 'no aggregate "median"'),
        ({"aggregate": "mean", "ignore": "sales"}, "--measure"),
        ({"ignore": ["date", "product", "state", "city"]}, "No column looks like a dimension"),
        ({"depth": 0}, "depth must be"),
        ({"threshold": -1}, "threshold must be"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.scan_cube(monthly(), **options)

"""What the default method finds, and what it says."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from samples import flagged, gaussian, scores

import outcrop
from outcrop.methods.default.view import bin_edges


def first(found):
    return found.top(1).row(0, named=True)


def spoilt(table, row, column, value):
    return table.with_columns(table[column].clone().scatter(row, value))


def shop(rows=600, seed=0, products=("pen", "laptop"), prices=(1.5, 1200.0)):
    rng = np.random.default_rng(seed)
    product = rng.integers(len(products), size=rows)
    product[0] = 0
    price = np.round(np.array(prices)[product] * rng.normal(1, 0.06, rows), 2)
    return pl.DataFrame({"product": np.array(products)[product], "price": price})


def test_the_example_gives_its_five_mistakes_and_nothing_else():
    found = outcrop.scan(outcrop.example())

    assert {
        column: (kind, rule)
        for kind, rule, column in found.outliers["kind", "rule", "column"].rows()
        if column != "country"
    } == {
        "total": ("contextual", "identity"),
        "date": ("global", "extreme"),
        "unit_price": ("contextual", "group range"),
    }
    expected = dict(found.cells["value", "expected"].rows())
    assert (expected["Germny"], expected["Spain"]) == ("Germany", "France")
    assert found.outliers.height == 5


@pytest.mark.parametrize("rows", [60, 600, 30_000])
def test_a_price_wrong_for_its_product(rows):
    table = spoilt(shop(rows), 0, "price", 150.0)

    found = outcrop.scan(table)

    assert flagged(found) == [0]
    assert (first(found)["kind"], first(found)["column"]) == ("contextual", "price")
    low, high = re.fullmatch(
        r'price is 150.00; for product "pen" it is usually (.+) to (.+)', first(found)["reason"]
    ).groups()
    pens = table.filter(product="pen")["price"]
    assert pens.is_between(float(low), float(high)).mean() == pytest.approx(0.9, abs=0.05)
    assert found.cells["expected_number"][0] == pytest.approx(1.5, abs=0.05)


def test_a_price_wrong_for_one_of_a_thousand_products():
    names, prices = [f"item {i}" for i in range(1_000)], np.geomspace(2, 2_000, 1_000)
    table = spoilt(shop(12_000, products=names, prices=prices), 0, "price", 30.0)

    assert (first(outcrop.scan(table))["row"], first(outcrop.scan(table))["column"]) == (0, "price")


def test_a_rare_kind_of_row_is_not_an_outlier_once_it_is_a_tenth_of_the_table():
    table = shop(2_000, products=("pen",) * 9 + ("laptop",), prices=(1.5,) * 9 + (1200.0,))

    assert flagged(outcrop.scan(table)) == []


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (pl.col("a") * pl.col("b"), ["a × b", "b × a"]),
        (pl.col("a") + pl.col("b"), ["a + b", "b + a"]),
        (pl.col("b") * 1.19, ["1.19 × b"]),
    ],
)
def test_a_total_that_breaks_an_identity(formula, words):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"a": rng.integers(0, 20, 800), "b": rng.uniform(5, 90, 800).round(2)})
    table = spoilt(table, 3, "a", 7).with_columns(total=formula.round(2))
    right = table["total"][3]

    found = outcrop.scan(spoilt(table, 3, "total", round(right * 1.1, 2)))

    assert flagged(found) == [3]
    assert first(found)["column"] == "total"
    assert any(
        f"in 99.9% of rows it equals {each}, here {right:,.2f}" in first(found)["reason"] for each in words
    )
    assert found.cells["expected_number"].to_list() == [right]


@pytest.mark.parametrize("typo", ["Germny", "Gemrany", "Germanyy", "Germeny"])
def test_a_misspelt_category(typo):
    table = pl.DataFrame({"country": [typo] + ["Germany", "France", "Spain"] * 100, "x": gaussian(301)[:, 0]})

    found = outcrop.scan(table)

    assert found.outliers["reason"].to_list() == [
        f'country is "{typo}", seen once; "Germany" is seen 100 times'
    ]


def test_similar_codes_are_not_misspellings():
    gates = np.random.default_rng(0).zipf(1.5, 3_000).clip(max=60)

    assert flagged(outcrop.scan(pl.DataFrame({"gate": [f"gate {gate}" for gate in gates]}))) == []


@pytest.mark.parametrize("rows", [200, 5_000])
def test_a_city_in_the_wrong_country(rows):
    places = {"Paris": "France", "Lyon": "France", "Rome": "Italy", "Milan": "Italy", "Bern": "Switzerland"}
    cities = ["Lyon", *np.random.default_rng(0).choice(list(places), rows - 1).tolist()]
    table = pl.DataFrame({"city": cities, "country": ["Italy"] + [places[city] for city in cities[1:]]})

    found = outcrop.scan(table)

    assert flagged(found) == [0]
    assert first(found)["reason"].startswith('country is "Italy"; for city "Lyon" it is "France" in 9')


def test_a_date_decades_off():
    days = [date(2024, 1, 1) + timedelta(i % 700) for i in range(900)]
    table = spoilt(pl.DataFrame({"day": days, "x": gaussian(900)[:, 0]}), 5, "day", date(2074, 3, 1))

    found = outcrop.scan(table)

    assert flagged(found) == [5]
    assert first(found)["reason"].startswith("day is 2074-03-01; 98% of values are 2024-01-")


def test_a_row_unlike_all_others_though_no_cell_is_extreme():
    data = gaussian(1_000, 12)
    data[9] = 3.2 * np.resize([1, -1], 12)

    found = outcrop.scan(data)

    assert flagged(found) == [9]
    assert (first(found)["kind"], first(found)["rule"]) == ("global", "remote row")
    assert found.cells.is_empty()


@pytest.mark.parametrize("size", [5, 12, 40])
def test_a_small_isolated_group(size):
    data = gaussian(2_000, 4)
    data[:size] = 7 + 0.2 * data[:size]

    found = outcrop.scan(data)

    assert flagged(found) == list(range(size))
    assert set(found.outliers["kind"]) == {"collective"}
    assert first(found)["reason"].startswith(f"one of {size} similar rows")


def test_a_value_off_a_line_though_ordinary_in_its_column():
    x, noise = gaussian(500).T
    y = 2 * x + 0.1 * noise
    x[4], y[4] = 1, -2

    assert flagged(outcrop.scan(np.column_stack([x, y]))) == [4]


def test_a_huge_value_does_not_hide_a_large_one():
    assert flagged(outcrop.scan(np.append(gaussian(3_000, 1), [15, 9_999_999]))) == [3_000, 3_001]


@pytest.mark.parametrize("values", [[1, 2, 3, None, 4, 90], [7] * 8 + [7.01, 900]])
def test_the_last_of_a_few_values_ranks_first(values):
    found = outcrop.scan(pl.DataFrame({"x": values}, strict=False))

    assert flagged(found) == [len(values) - 1]


def test_two_wrong_cells_in_a_row_are_both_named():
    data = gaussian(500, 5)
    data[3, [1, 4]] = 40, -60

    assert sorted(outcrop.scan(data).cells["row", "column"].rows()) == [(3, "column_2"), (3, "column_5")]


def test_a_wrong_sign_and_a_slipped_point():
    counts = np.random.default_rng(0).exponential(300, 2_000).round()
    counts[:2] = -250, 31.7

    found = outcrop.scan(counts)

    assert dict(found.outliers["row", "rule"].rows()) == {0: "sign", 1: "fraction"}
    assert found.cells.filter(row=0)["expected"].item() == "250"


def clean_tables():
    rng = np.random.default_rng(5)
    yield pytest.param(np.arange(200), id="counting")
    yield pytest.param(rng.random((2_000, 5)), id="uniform")
    yield pytest.param(
        rng.normal(size=(2_000, 3)) @ rng.normal(size=(3, 8)) + rng.normal(size=(2_000, 8)), id="normal"
    )
    yield pytest.param(rng.lognormal(size=(2_000, 4)), id="skewed")
    yield pytest.param(rng.exponential(size=(2_000, 4)) * (rng.random((2_000, 4)) < 0.1), id="mostly zero")
    yield pytest.param(rng.poisson(2, (2_000, 4)), id="counts")
    yield pytest.param(pl.DataFrame(rng.choice(list("abcd"), (2_000, 5))), id="categories")


@pytest.mark.parametrize("data", list(clean_tables()))
def test_a_clean_table_gives_nothing(data):
    found = outcrop.scan(data)

    assert flagged(found) == []
    assert found.patterns.is_empty()
    assert found.headline().endswith("No outliers found.")


def test_look_for_narrows_the_search():
    data = gaussian(1_000, 12)
    data[:, 1] = data[:, 0] + 0.01 * data[:, 1]
    data[9] = 3.2
    data[20, :2] = 0.5, -0.5

    assert flagged(outcrop.scan(data, look_for="rows")) == [9]
    assert flagged(outcrop.scan(data, look_for="cells")) == [20]
    assert flagged(outcrop.scan(data)) == [9, 20]


def test_a_scan_leaves_each_row_out_of_its_own_evidence():
    data = gaussian(60)

    as_own = scores(outcrop.scan(data, look_for="rows"))
    as_new = scores(outcrop.fit(data, look_for="rows").scan(data))

    assert (as_own >= as_new).all()
    assert (as_own > as_new).mean() > 0.8


def test_rows_that_do_not_exist_vouch_for_nothing():
    data = np.vstack([gaussian(500), 8 + 0.3 * gaussian(500, seed=1)])
    table = pl.DataFrame(data).with_columns(p=np.repeat([1.0, 0.002], 500))

    assert flagged(outcrop.scan(table, ignore="p")) == []
    assert flagged(outcrop.scan(table, types={"p": "probability"})) == list(range(500, 1_000))


@pytest.mark.parametrize("seed", range(4))
def test_the_fringe_of_one_cluster_is_not_taken_for_a_stray_from_the_next(seed):
    rng = np.random.default_rng(seed)
    blobs = rng.normal(size=(600, 2)) + np.array([[0, 0], [5.5, 25], [-20, 10]])[rng.integers(3, size=600)]

    assert flagged(outcrop.scan(shop(seed=seed))) == []
    assert len(flagged(outcrop.scan(blobs))) <= 1


def test_a_group_is_flagged_though_chance_might_give_any_one_of_its_rows():
    data = gaussian(5_000, 8)
    data[:60] = 2.3 + 0.2 * data[:60]

    found = outcrop.scan(data, look_for="rows")

    assert set(range(60)) <= set(flagged(found))
    assert len(flagged(found)) < 70


def test_a_large_table_with_many_wrong_cells_is_cut_as_its_sample_is():
    data = gaussian(400_000, 2)
    data[::500, 0] = 9

    assert flagged(outcrop.scan(data, look_for="cells")) == list(range(0, 400_000, 500))


def test_no_bin_spans_the_gap_between_two_clusters():
    rng = np.random.default_rng(0)
    ordered = np.sort(np.append(rng.normal(80, 5, 7_123), rng.normal(1_200, 60, 2_877)))

    edges = bin_edges(ordered)

    assert np.any((edges > 300) & (edges < 800))


def test_a_flag_written_as_0_and_1_makes_no_isolated_group():
    data = gaussian(5_000, 3)
    data[:, 0] = np.arange(5_000) % 60 == 0

    assert flagged(outcrop.scan(data)) == []


def test_a_fault_that_recurs_does_not_crowd_out_a_single_one():
    sizes = np.random.default_rng(0).lognormal(1.5, 0.2, 5_000).round(2)
    sizes[:20], sizes[20] = 0, 58.9

    found = outcrop.scan(sizes)

    assert flagged(found) == list(range(21))
    assert first(found)["row"] == 20


def test_counts_that_are_one_off_their_total():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"yes": rng.integers(40, size=900), "no": rng.integers(40, size=900)})
    table = table.with_columns(unsure=100 - pl.col("yes") - pl.col("no"))

    found = outcrop.scan(spoilt(table, 3, "unsure", table["unsure"][3] + 1))

    assert flagged(found) == [3]
    assert re.search(r"equals 100 − \w+ − \w+,", first(found)["reason"])


def test_a_rare_charge_among_zeros_is_no_stray_fraction():
    table = shop().with_columns(toll=np.where(np.arange(600) % 70 == 0, 6.55, 0))

    assert "fraction" not in outcrop.scan(table).top(20)["rule"]


def test_a_first_column_that_is_blank_in_every_second_row_is_scanned():
    data = gaussian(500, 3)
    data[1::2, 0], data[2, 0] = np.nan, 15

    assert flagged(outcrop.scan(data)) == [2]


def invoices(rows=2_000):
    rng = np.random.default_rng(0)
    ordered = rng.integers(20_000, 20_700, rows)
    return pl.DataFrame(
        {
            "quantity": rng.geometric(0.3, rows),
            "price": rng.lognormal(3, 1, rows).round(2),
            "discount": rng.choice([0, 0.05, 0.1, 0.2], rows),
            "vat": rng.choice([7, 19], rows),
            "fee": rng.choice([2.5, 4.9, 9.9], rows),
            "height": rng.normal(170, 9, rows).round(),
            "ordered": pl.Series(ordered).cast(pl.Date),
            "shipped": pl.Series(ordered + rng.geometric(0.02, rows)).cast(pl.Date),
        }
    )


@pytest.mark.parametrize(
    ("formula", "ending"),
    [
        (lambda t: t["quantity"] * t["price"] * (1 - t["discount"]), "× (1 − discount)"),
        (lambda t: t["price"] * (1 + t["vat"] / 100), "equals price × (1 + 0.01 × vat)"),
        (lambda t: t["quantity"] * t["price"] + t["fee"], "+ fee"),
        (lambda t: t["price"] / (t["height"] / 100) ** 2, "equals 10,000 × price / height^2"),
    ],
)
def test_a_product_with_a_discount_a_tax_a_fee_or_a_square(formula, ending):
    table = invoices().with_columns(total=formula(invoices()).round(2))

    found = outcrop.scan(spoilt(table, 3, "total", round(table["total"][3] * 1.13, 2)))

    assert flagged(found) == [3]
    assert f"{ending}, here {table['total'][3]:,.2f}" in first(found)["reason"]


def test_dates_in_the_wrong_order():
    table = invoices()

    found = outcrop.scan(spoilt(table, 3, "shipped", table["ordered"][3] - timedelta(6)))

    assert flagged(found) == [3]
    assert first(found)["rule"] == "order"
    assert re.match(r"shipped is .*, before ordered|ordered is .*, after shipped", first(found)["reason"])


def test_a_credit_among_debits():
    rng = np.random.default_rng(0)
    kind = rng.choice(["food", "fuel", "refund"], 1_000)
    kind[3] = "fuel"
    table = pl.DataFrame(
        {"kind": kind, "amount": (rng.lognormal(3, 1, 1_000) * np.where(kind == "refund", 1, -1)).round(2)}
    )

    found = outcrop.scan(spoilt(table, 3, "amount", 15.0))

    assert (first(found)["row"], first(found)["is_outlier"]) == (3, True)
    assert re.fullmatch(
        r'amount is 15.00; for kind "fuel", 99.7% of values are not positive', first(found)["reason"]
    )
    assert found.cells["expected_number"][0] == -15


def test_a_common_blank_is_evidence():
    rng = np.random.default_rng(0)
    has_left = np.arange(3_000) % 7 == 1
    table = pl.DataFrame({"left": np.where(has_left, rng.random(3_000), np.nan), "active": ~has_left})

    assert flagged(outcrop.scan(spoilt(table, 0, "active", False))) == [0]


def survey(rows):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "month": rng.integers(1, 13, rows),
            "rating": rng.choice([1, 2, 3, 4, 5], rows, p=[0.1, 0.1, 0.2, 0.3, 0.3]),
            "share": np.round(rng.random(rows) * 100, 1),
            "visits": rng.poisson(3, rows),
        }
    )


@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize(
    ("column", "value", "bound"),
    [("month", 13, "at most 12"), ("rating", 0, "at least 1"), ("share", 112, "at most")],
)
def test_a_value_just_past_where_its_column_stops(rows, column, value, bound):
    found = outcrop.scan(spoilt(survey(rows), 7, column, value))

    assert flagged(found) == [7]
    assert bound in first(found)["reason"]
    assert "100%" not in first(found)["reason"]


def test_a_counter_may_run_past_the_fitted_rows():
    table = survey(1_100).with_columns(elapsed=pl.int_range(1_100) * 1.5)

    assert flagged(outcrop.fit(table[:1_000]).scan(table[1_000:])) == []


def test_a_cluster_that_crosses_zero_is_not_judged_by_its_log():
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) + rng.choice([1.9, 6, 25], 20_000)

    assert flagged(outcrop.scan(pl.DataFrame({"level": values}))) == []


def test_the_usual_range_leaves_out_the_values_that_it_is_set_against():
    values = np.append(np.zeros(322), [35_000, 49_000, 62_000, 81_000, 99_000])
    values[:40] = np.arange(40)

    found = outcrop.scan(pl.DataFrame({"admissions": values}))

    assert found.outliers.height == 5
    assert all(reason.endswith("are 0 to 39") for reason in found.outliers["reason"])


def test_a_predicted_range_has_no_more_digits_than_it_can_bear():
    rng = np.random.default_rng(0)
    sales = rng.integers(20, 400, 500)
    table = pl.DataFrame({"sales": sales, "volume": (sales * rng.normal(150_000, 6_000, 500)).round()})
    table = table.with_columns(listings=sales * 3 + rng.integers(30, size=500))

    found = outcrop.scan(spoilt(table, 0, "volume", table["volume"][0] / 2))

    assert re.search(r"about [\d,]+,000 to [\d,]+,000$", first(found)["reason"])


def test_a_code_in_another_format():
    rng = np.random.default_rng(0)
    depots = np.array([f"{code:05}" for code in rng.integers(99_999, size=300)])
    table = pl.DataFrame({"depot": depots[rng.zipf(1.2, 3_000) % 300], "load": rng.normal(size=3_000)})

    found = outcrop.scan(spoilt(table, 5, "depot", "4O1-77"), types={"depot": "category"})

    assert found.outliers.filter(rule="format")["row"].to_list() == [5]
    assert first(found)["reason"].endswith(f'of values have the form of "{table["depot"].mode()[0]}"')


@pytest.mark.parametrize(("start", "broken"), [(2_000, 1), (8_010, 0), (995, 0)])
def test_a_malformed_identifier_is_a_pattern_unless_the_numbers_just_change_length(start, broken):
    table = shop(2_000).with_columns(order=pl.format("A-{}", pl.int_range(start, start + 2_000)))

    patterns = outcrop.scan(spoilt(table, 9, "order", "A-20x1") if broken else table).patterns

    assert patterns["reason"].to_list() == broken * [
        'order has the form of "A-2000" in all but 1 row, where it is "A-20x1"'
    ]


def test_a_blank_in_a_full_column_is_a_pattern_and_no_outlier():
    found = outcrop.scan(spoilt(shop(), 3, "price", None))

    assert flagged(found) == []
    assert ("price", 1, "price is blank in 1 row, and filled in all the rest") in found.patterns.rows()


def test_a_sentence_that_many_outliers_share_is_shown_once():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"depth": rng.normal(60, 2, 5_000), "width": rng.normal(size=5_000)})

    found = outcrop.scan(spoilt(table, range(6), "depth", 0.0))

    assert flagged(found) == list(range(6))
    assert len(found.listing().lines) == 1
    assert found.patterns["reason"].to_list() == [f"in 6 rows, {first(found)['reason']}"]

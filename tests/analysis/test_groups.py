import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import flagged, mixed, scores

import outcrop
from outcrop.methods.base import METHODS

NAMED = sorted(set(METHODS) - {"default"})


def shops(count, size, seed=0):
    """Every shop has its own prices, climate and currency."""
    rng = np.random.default_rng(seed)
    levels, offsets, spreads = np.random.default_rng(9).normal(size=(3, count))
    shop = rng.permutation(np.repeat(np.arange(count), size))
    price = np.round(np.exp(4 + levels[shop] + rng.normal(0, 0.1, len(shop))), 2)
    quantity = rng.poisson(3, len(shop)) + 1
    return pl.DataFrame(
        {
            "shop": [f"S{each}" for each in shop],
            "price": price,
            "warmth": np.round(100 * offsets[shop] + np.exp(spreads[shop]) * rng.normal(size=len(shop)), 2),
            "quantity": quantity,
            "total": np.round(price * quantity, 2),
            "currency": np.array(["EUR", "USD", "GBP"])[shop % 3],
            "colour": rng.choice(["red", "green", "blue"], len(shop)),
        }
    )


@pytest.mark.parametrize("method", NAMED)
def test_a_group_is_flagged_as_if_scanned_alone(method):
    table = shops(3, 80).select("shop", "price", "warmth", "colour").with_row_index("position")
    table[5, "warmth"] += 40

    found = outcrop.scan(table, method=method, by="shop", ignore="position")

    for part in table.partition_by("shop"):
        alone = outcrop.scan(part, method=method, ignore=["position", "shop"])
        assert found.rows["is_outlier"].gather(part["position"]).equals(alone.rows["is_outlier"])
    assert found.rows["group"].to_list() == table["shop"].to_list()
    assert all(line["reason"].startswith(f'for shop "{line["group"]}": ') for line in found.top(9).to_dicts())


@pytest.mark.parametrize("method", sorted(METHODS))
def test_a_grouped_model_is_saved_whole_and_takes_any_batch(method, tmp_path):
    table = pl.concat([shops(2, 60), shops(6, 8)])
    new = shops(7, 5, seed=1)
    model = outcrop.fit(table, method=method, by="shop")
    model.save(tmp_path / "model")

    found = model.scan(new)

    assert_frame_equal(outcrop.load(tmp_path / "model").scan(new).rows, found.rows, check_exact=True)
    for row in range(0, 35, 9):
        alone = model.scan(new[row])
        assert (scores(alone)[0], alone.cut) == pytest.approx((scores(found)[row], found.cut))
    assert found.top(35)["reason"].null_count() == 0
    assert "name of each group" in model.notes[-1]


@pytest.mark.parametrize("method", sorted(METHODS))
def test_degenerate_groups_get_finite_scores_and_reasons(method):
    table = pl.DataFrame(
        {
            "g": ["same"] * 4 + ["half"] * 4 + ["one", "two", "two"] + ["void"] * 3 + [None] * 4,
            "x": [1.0] * 4 + [None] * 4 + [1, 2, 3] + [None] * 3 + [1, 2, 3, 9],
            "c": ["a"] * 4 + ["a", "b", "a", None] + ["a"] * 3 + [None] * 3 + [None] * 4,
        }
    )

    found = outcrop.scan(table, method=method, by="g")

    assert np.isfinite(scores(found)).all()
    assert found.top(18)["reason"].null_count() == 0
    assert not found.rows["is_outlier"][8:14].any()
    assert "Did not judge 6 rows in 3 groups" in found.notes[1]


def test_the_default_finds_each_kind_of_fault_in_many_small_groups():
    table = shops(500, 12)
    usual = table.filter(shop=table["shop"][20])["warmth"]
    table[10, "price"], table[10, "total"] = table[10, "price"] * 5, table[10, "total"] * 5
    table[20, "warmth"] = round(usual.median() + 25 * usual.std(), 2)
    table[30, "currency"] = "USD" if table[30, "currency"] != "USD" else "EUR"
    table[40, "total"] += 3
    table[50, "colour"] = "gren"

    found = outcrop.scan(table, by="shop")

    assert {10, 20, 30, 40, 50} <= set(flagged(found)) and len(found.outliers) <= 7
    assert found.rows["column"][[20, 30, 50]].to_list() == ["warmth", "currency", "colour"]
    low, high = table.filter(shop=table["shop"][20])["warmth"].sort()[[1, -2]]
    assert f"it is usually {low:.2f} to {high:.2f}" in found.rows["reason"][20]
    assert found.cells.filter(row=20)["expected_number"][0] == pytest.approx(
        usual.median(), abs=2 * usual.std()
    )


@pytest.mark.parametrize(("count", "size"), [(12, 100), (2_000, 5)])
def test_many_clean_groups_give_next_to_nothing(count, size):
    assert len(outcrop.scan(shops(count, size), by="shop").outliers) <= 2


def test_the_default_finds_a_departure_from_what_is_fixed_in_a_large_group():
    table = shops(3, 300).sort("shop").select("shop", "warmth", "currency")
    table[[3, 4, 5], "currency"] = "USD"

    for found in (outcrop.scan(table, by="shop"), outcrop.fit(table, by="shop").scan(table)):
        assert list(flagged(found)) == [3, 4, 5]
        assert found.rows["reason"][3].endswith('currency is "USD"; it is "EUR" in 297 rows of the group')


def test_levels_are_counted_and_repaired_within_the_group():
    table = pl.concat(
        [mixed(seed=1).with_columns(g=1), mixed().with_columns(g=2, colour="x" + pl.col("colour"))]
    )
    table[500, "colour"] = "xgren"
    count = table.filter(colour="xgreen").height

    cell = outcrop.scan(table, by="g").cells.filter(row=500)

    assert cell["expected"][0] == "xgreen"
    assert f"seen {count} times" in cell["reason"][0]


def test_a_new_group_is_compared_with_all_rows():
    model = outcrop.fit(shops(3, 50), method="iqr", by="shop")

    found = model.scan(shops(3, 1).with_columns(shop=pl.lit("new"), warmth=1e6))

    assert (
        found.outliers["reason"].str.starts_with('for shop "new", compared with all rows: warmth').sum() == 3
    )
    with pytest.raises(outcrop.InputError, match='"shop"'):
        model.scan(shops(3, 1).drop("shop"))


def test_several_columns_form_groups_and_details_name_them():
    table = shops(2, 90)

    found = outcrop.scan(table, method=outcrop.methods.FuzzyCMeans(2), by=["shop", "colour"])

    memberships = found.details["memberships"].sort("row")
    assert memberships["group"].to_list() == (table["shop"] + " / " + table["colour"]).to_list()
    assert len(found.details["centres"]) == 12
    assert " and colour " in found.top(1)["reason"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "shp"}, 'Did you mean "shop"'),
        ({"by": "shop", "ignore": "shop"}, "cannot form the groups"),
        ({"by": "warmth"}, "No group by warmth has 3 rows"),
        ({"by": ["shop", "warmth"]}, "no column can be scanned"),
    ],
)
def test_bad_groups_are_refused(options, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.scan(shops(3, 5).select("shop", "warmth"), **options)

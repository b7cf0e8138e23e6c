"""Roles, cuts, patterns and display: what every scan shares."""

import cloudpickle
import numpy as np
import polars as pl
import pytest
from samples import flagged, gaussian, mixed

import outcrop


def test_roles_are_inferred():
    table = mixed().with_columns(
        customer_id=np.arange(400) // 2 + 7_000,
        shop_id=np.arange(400) % 5,
        answer=np.resize(["Yes", "no", "yes"], 400),
        number_of_calls=np.arange(400) % 30,
    )

    assert list(outcrop.scan(table).roles.values()) == [
        *("identifier", "number", "number", "category", "boolean", "time", "text", "constant"),
        *("identifier", "category", "boolean", "number"),
    ]


def test_roles_can_be_overridden():
    found = outcrop.scan(mixed(), ignore="Weight", types={"height": "text", "member": "category"})

    assert [found.roles[name] for name in ("weight", "height", "member")] == ["ignored", "text", "category"]
    assert 7 not in flagged(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ["wieght"]}, 'no column "wieght". Did you mean "weight"'),
        ({"types": {"weight": "float"}}, 'no type "float"'),
        ({"method": "magic"}, 'no method "magic"'),
        ({"look_for": "all"}, "look_for must be both or rows or cells"),
        ({"top": 0}, "top must be a whole number above 0"),
        ({"contamination": 5}, "between 0 and 1"),
        ({"top": 3, "sensitivity": 2}, "only one of sensitivity and top"),
        ({"ignore": ["weight", "height", "colour", "member", "joined"]}, "No column can be scanned"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.scan(mixed(), **options)


def test_the_cut_can_be_moved_or_replaced():
    data = np.random.default_rng(0).standard_t(3, (2_000, 3))
    counts = [outcrop.scan(data, sensitivity=each).outliers.height for each in (1 / 8, 1, 8)]

    assert counts[0] < counts[1] < counts[2]
    assert outcrop.scan(data, top=17).outliers.height == 17
    assert outcrop.scan(data, contamination=0.05).outliers.height == 100


def test_ties_at_the_cut_are_flagged_together():
    assert flagged(outcrop.scan(np.append(gaussian(200, 1), [50, 50]), top=1)) == [200, 201]


def test_a_common_code_is_one_pattern_and_hides_nothing():
    values = np.random.default_rng(0).normal(40, 3, 1_000).round(1)
    values[::5], values[1] = -200, 95

    found = outcrop.scan(values)

    assert flagged(found) == [1]
    assert found.patterns["column", "count"].rows() == [("column_1", 200)]
    assert "-200.0 in 200 rows (20%)" in found.patterns["reason"][0]


def test_a_rare_code_is_flagged_in_each_row_and_shown_once():
    values = np.random.default_rng(0).integers(18, 90, 2_000)
    values[:10] = 999

    found = outcrop.scan(values)

    assert flagged(found) == list(range(10))
    assert repr(found).count("999") == 1


def test_repeated_rows_and_keys_are_patterns():
    table = mixed()
    table = pl.concat([table, table[20:23], table[30].with_columns(weight=51.0)])

    assert outcrop.scan(table).patterns["column", "count"].rows() == [(None, 3), ("key", 1)]


def test_letter_case_makes_no_new_level():
    table = mixed()
    shouted = table.with_columns(table["colour"].clone().scatter(0, table["colour"][0].upper()))

    found = outcrop.scan(shouted)

    assert found.rows.equals(outcrop.scan(table).rows)
    assert found.patterns["column", "count"].rows() == [("colour", 1)]


def test_rows_are_shown_by_identifier_or_index():
    table = mixed()
    frame = table.drop("key").to_pandas().set_axis(range(1_000, 1_400))

    assert outcrop.scan(table).listing().lines[0][0] == "K00007"
    assert outcrop.scan(frame).listing().lines[0][0] == "1007"


def test_users_text_stays_text_on_screen():
    name = "<script>[red]\x1b[2J"

    found = outcrop.scan(mixed().rename({"weight": name}))

    assert r"<script>[red]\x1b[2J is 400" in repr(found)
    assert "&lt;script&gt;" in found._repr_html_() and "<script>" not in found._repr_html_()


def test_a_result_can_come_back_from_joblib_or_dask():
    found = outcrop.scan(gaussian(), method="kmeans")
    copy = cloudpickle.loads(cloudpickle.dumps(found))
    assert copy.top(30).equals(found.top(30))
    assert copy.details["centres"].equals(found.details["centres"])


def test_a_results_rows_are_evaluated_as_the_result_is():
    values = np.random.default_rng(0).normal(size=200)
    values[:3] = 40, -50, 60
    found, truth = outcrop.scan(values, method="zscore"), np.arange(200) < 4

    judged = outcrop.evaluate(found.rows, truth)

    assert judged == outcrop.evaluate(found, truth) and judged.true_positives == 3
    with pytest.raises(outcrop.InputError, match="a label for each"):
        outcrop.evaluate(found.rows, "truth")

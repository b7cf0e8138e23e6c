"""Series as people really have them."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_series import hourly, quiet

import outcrop

SPIKE = 1_500


@pytest.fixture
def table():
    wave = 20 * np.sin(np.arange(3_000) * np.pi / 12)
    return hourly((quiet("noise", 3_000) + wave + 10 * (np.arange(3_000) == SPIKE)).round(2))


def odd_times(data, **options):
    return outcrop.scan_series(data, **options).events["start"].to_list()


def test_unsorted_rows_are_answered_in_their_own_order(table):
    order = np.random.default_rng(0).permutation(len(table))
    assert (
        outcrop.scan_series(table[order])
        .rows.drop("row")
        .equals(outcrop.scan_series(table).rows.drop("row")[order])
    )


def test_gaps_blanks_and_repeats_raise_no_alarm(table):
    is_kept = np.random.default_rng(0).random(len(table)) > 0.05
    is_kept[300:437], is_kept[SPIKE] = False, True
    messy = pl.concat([table.filter(is_kept), table[2_000:2_020]])
    messy[5, "value"] = messy[9, "time"] = None
    found = outcrop.scan_series(messy)
    assert found.events["start"].to_list() == [table["time"][SPIKE]]
    assert found.notes == ["Did not score 1 row with no time."]
    assert [reason.split()[1] for reason in found.patterns["reason"]] == ["repeats", "skips", "is"]
    assert found.rows.select("score", "expected").row(5) == (0, None)


def test_of_two_rows_at_one_time_only_the_wrong_one_is_flagged(table):
    twin = table[SPIKE].with_columns(pl.col("value") - 10)
    assert outcrop.scan_series(pl.concat([table, twin])).outliers["row"].to_list() == [SPIKE]


def test_a_stray_time_far_from_the_rest_costs_nothing(table):
    table[0, "time"] = datetime(1970, 1, 1)
    assert odd_times(table) == [table["time"][SPIKE]]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("name", ["timestamp", "recorded"])
def test_epoch_numbers_are_times(table, tmp_path, unit, name):
    table.select(pl.col("time").dt.epoch(unit).alias(name), "value").write_csv(tmp_path / "a.csv")
    assert odd_times(tmp_path / "a.csv") == [table["time"][SPIKE]]


@pytest.mark.parametrize("keeps_to_the_wall", [True, False])
@pytest.mark.parametrize("is_text", [True, False])
def test_a_clock_change_raises_no_alarm(tmp_path, keeps_to_the_wall, is_text):
    times = pl.datetime_range(
        date(2024, 2, 1), date(2024, 12, 1), "30m", time_zone="Europe/Warsaw", eager=True
    )
    clock = times if keeps_to_the_wall else times.dt.convert_time_zone("UTC")
    values = quiet("noise", len(times)) + 30 * clock.dt.hour().is_between(9, 17).to_numpy()
    values[7_000] += 12
    data = pl.DataFrame({"at": times, "load": values})
    if is_text:
        data.write_csv(tmp_path / "a.csv", datetime_format="%Y-%m-%dT%H:%M:%S%:z")
    found = outcrop.scan_series(tmp_path / "a.csv" if is_text else data)
    assert found.outliers["row"].to_list() == [7_000]
    assert found.events["reason"].item().startswith(times[7_000].strftime("%a %Y-%m-%d %H:%M"))


def test_the_time_may_be_a_pandas_index_or_two_columns(table):
    wanted = [table["time"][SPIKE]]
    indexed = pd.Series(table["value"].to_numpy(), pd.DatetimeIndex(table["time"].to_numpy(), name="at"))
    assert odd_times(indexed) == odd_times(indexed, time="at") == wanted
    assert (
        odd_times(table.select("value", day=pl.col("time").dt.date(), hour=pl.col("time").dt.time()))
        == wanted
    )


def test_months_have_a_yearly_season():
    months = pl.date_range(date(2005, 1, 1), date(2024, 12, 1), "1mo", eager=True)
    sales = quiet("noise", 240) + 30 * (months.dt.month() == 12).to_numpy()
    sales[101] += 25
    found = outcrop.scan_series({"month": months.to_numpy(), "sales": sales})
    assert found.outliers["row"].to_list() == [101]
    assert found.events["reason"].item().endswith("at this time of year")


def test_the_reason_names_the_channel(table):
    both = table.with_columns(
        calm=quiet("noise", 3_000, seed=1), memory=pl.col("value") * 2 + quiet("noise", 3_000, 2)
    )
    found = outcrop.scan_series(both)
    assert found.events["column"].to_list() == ["value"] == [found.rows["channel"][SPIKE]]
    assert found.events["reason"].item().endswith("; memory is odd too")


def test_restless_channels_must_agree_and_a_calm_one_is_believed_alone():
    rng = np.random.default_rng(0)
    roughness = np.exp([quiet("wander", 3_000, seed) / 6 for seed in range(12)])
    channels = rng.normal(size=(12, 3_000)) * roughness
    channels[:6, 2_000:2_010] += 25
    calm = quiet("noise", 3_000) + 9 * (np.arange(3_000) == 700)
    alone = sum(len(outcrop.scan_series(channel).events) for channel in channels[6:])
    found = outcrop.scan_series(np.vstack([channels, calm]).T)
    assert found.rows["event"][2_005] == 0 and found.rows["is_outlier"][700]
    assert len(found.events) < alone / 2


def test_a_code_for_missing_is_one_pattern_and_hides_no_event(table):
    is_out = pl.Series(np.arange(3_000) % 400 < 7)
    coded = pl.when(is_out).then(-200).otherwise
    data = table.with_columns(value=coded("value"), calm=coded(pl.Series(quiet("noise", 3_000, 1).round(2))))
    found = outcrop.scan_series(data)
    assert found.outliers["row"].to_list() == [SPIKE]
    assert found.patterns["reason"].item().startswith("value and calm are -200.00 in 112 cells of 56 rows")


def test_a_code_in_one_stretch_is_an_event(table):
    table[[100, 101, 102], "value"] = -999
    found = outcrop.scan_series(table)
    assert found.events["start"][0] == table["time"][100] and found.patterns.is_empty()


def test_fractional_years_read_as_years(table):
    found = outcrop.scan_series(table.select("value", year=1_888.25 + pl.int_range(3_000) / 12))
    assert found.events["reason"].item().startswith("year 2013.25: ")


def test_each_of_many_series_is_scored_as_it_is_alone(table):
    parts = [
        table.with_columns(pl.col("value") * size, host=pl.lit(host))
        for host, size in (("a", 1), ("A", 100), (None, 3))
    ]
    short = table[:3].with_columns(host=pl.lit("new"))
    data = pl.concat([*parts, short], how="vertical_relaxed").sort("time", maintain_order=True)
    found = outcrop.scan_series(data, by="host")
    assert sorted(found.events["host"].fill_null("")) == ["", "A", "a"]
    assert found.rows.filter(data["host"] == "A")["score"].equals(outcrop.scan_series(parts[1]).rows["score"])
    assert found.notes == ["Did not score 1 series of under 5 values."]
    unasked = outcrop.scan_series(data)
    assert unasked.rows.equals(found.rows) and "each host" in unasked.notes[0]


def test_a_group_named_as_a_result_column_overwrites_nothing(table):
    events = outcrop.scan_series(table.with_columns(kind=pl.lit("disk")), by="kind").events
    assert events.select("kind", "kind_2").row(0) == ("contextual", "disk")


def test_an_unreadable_cell_is_an_event(table, tmp_path):
    texts = table.cast({"value": pl.String})
    texts[40, "value"] = "5O.1"
    texts.write_csv(tmp_path / "a.csv")
    events = outcrop.scan_series(tmp_path / "a.csv").events.sort("start")
    assert events["start"].to_list() == table["time"][[40, SPIKE]].to_list()
    assert events["reason"][0] == 'value is "5O.1", which is not a number'


def test_text_that_keeps_coming_back_is_one_pattern(table, tmp_path):
    texts = table.cast({"value": pl.String})
    texts[list(range(40, 1_000, 50)), "value"] = "ERR"
    texts.write_csv(tmp_path / "a.csv")
    found = outcrop.scan_series(tmp_path / "a.csv")
    assert found.outliers["row"].to_list() == [SPIKE]
    assert found.patterns["reason"].item() == 'in 20 rows, value is "ERR", which is not a number'


def test_labels_are_not_taken_for_a_channel(table):
    found = outcrop.scan_series(table.with_columns(is_anomaly=(np.arange(3_000) == 9) * 1))
    assert found.roles == {"time": "time", "value": "number", "is_anomaly": "ignored"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"value": "valeu"}, 'Did you mean "value"'),
        ({"time": "site"}, "neither dates nor numbers"),
        ({"time": "value", "value": "value"}, "only one of"),
        ({"ignore": "value"}, "No column holds numbers"),
        ({"value": "site"}, "No series has"),
        ({"by": "value"}, "No column holds numbers"),
        ({"window": 20}, "needs no window"),
        ({"method": "discords", "window": 2}, "at least 3"),
        ({"method": "discords", "window": 2_000}, "needs a series of 4,000"),
        ({"method": "discords", "representation": 2}, "no representation"),
        ({"method": "zscore", "representation": 6}, "no representation"),
        ({"method": "zscore", "representation": "values", "window": 9}, "window means nothing"),
    ],
)
def test_bad_options_are_named(table, options, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.scan_series(table.with_columns(site=pl.lit("north")), **options)

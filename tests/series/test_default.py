"""What the default method finds, what it leaves alone, and what it says."""

import re

import numpy as np
import polars as pl
import pytest
from made_series import FAULTS, QUIET, hourly, quiet, three_seasons, with_fault
from sklearn.metrics import average_precision_score

import outcrop


def flagged(found):
    return found.rows["is_outlier"].arg_true().to_list()


@pytest.mark.parametrize("kind", QUIET)
def test_a_series_with_nothing_wrong_has_no_event(kind):
    assert all(outcrop.scan_series(hourly(quiet(kind, seed=seed))).events.is_empty() for seed in (100, 101))


@pytest.mark.parametrize(
    "values",
    [
        np.arange(200),
        np.full(300, 7.5),
        np.sin(np.arange(3_000) / 7),
        np.arange(2_000) // 12 % 2,
        np.arange(500.0) ** 2,
    ],
    ids=["count", "constant", "sine", "square", "parabola"],
)
def test_a_series_without_noise_has_no_event(values):
    assert flagged(outcrop.scan_series(values)) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_one_event_of_its_own_kind(fault):
    values, truth = with_fault(fault)
    found = outcrop.scan_series(hourly(values))
    rule = {"spike": "out of season", "shift": "level shift", "flat": "flat line"}.get(fault, fault)
    assert found.events.select("rule", "kind").rows() == [
        (rule, "contextual" if fault == "spike" else "collective")
    ]
    assert outcrop.evaluate(found, truth).f1 > 0.85


def test_a_value_wrong_for_its_weekday_is_told_so_truly():
    values = quiet("weekly", 3_000).round(1)
    values[1_035:1_038] += 15
    found = outcrop.scan_series(hourly(values))
    assert flagged(found) == [1_035, 1_036, 1_037]
    words = r"Tue 2024-02-13 03:00 to 05:00: value \D+ (\S+), where Tuesdays at this hour are (\S+) to (\S+)"
    value, low, high = map(float, re.fullmatch(words, found.events["reason"].item()).groups())
    assert value in values[1_035:1_038] and value > high
    assert any(low <= np.median(values[hour % 168 :: 168]) <= high for hour in range(1_035, 1_038))
    assert sorted(found.cells["row"]) == [1_035, 1_036, 1_037]


def test_a_lasting_step_is_reported_where_it_happens():
    values = quiet("daily", 3_000) + 6 * (np.arange(3_000) >= 1_700)
    found = outcrop.scan_series(hourly(values.round()))
    assert flagged(found)[0] == 1_700 and len(found.events) == 1
    assert "steps up from a level of about 50 to about 56" in found.events["reason"].item()


@pytest.mark.parametrize("huge", [9_999_999, 1e300])
def test_a_huge_value_hides_no_smaller_one(huge):
    values = quiet("noise", 3_000)
    values[[700, 2_000]] += 15, huge
    found = outcrop.scan_series(values)
    assert flagged(found) == [700, 2_000]
    assert found.events.select("start", "kind").rows() == [(2_000, "global"), (700, "global")]


@pytest.mark.parametrize("place", [0, 999])
def test_a_spike_at_either_end_is_found(place):
    values = quiet("trend", 1_000)
    values[place] += 12
    assert flagged(outcrop.scan_series(values)) == [place]


def test_a_spike_in_a_series_without_noise_is_one_row():
    for values in (np.full(500, 3.5), np.sin(np.arange(500) * np.pi / 10)):
        values[200] += 4
        assert flagged(outcrop.scan_series(values)) == [200]


@pytest.mark.parametrize("seed", range(8))
def test_a_short_steep_curve_is_scanned(seed):
    assert flagged(outcrop.scan_series(quiet("growth", (200, 1_000)[seed % 2], seed))) == []


def test_a_long_standstill_is_reported_where_it_ends():
    values = np.where(np.arange(3_000) < 1_800, 50, quiet("noise", 3_000))
    found = outcrop.scan_series(values)
    assert 1_799 in flagged(found) and len(flagged(found)) < 200
    assert (
        "stays at exactly 50 for 1,800 points"
        in outcrop.scan_series(values).top(3_000)["reason"].str.join().item()
    )


def test_of_a_crowd_of_like_spikes_only_the_one_that_stands_out_is_reported():
    values, rng = quiet("wander", 6_000), np.random.default_rng(0)
    values[rng.choice(6_000, 40, replace=False)] += rng.uniform(25, 35, 40)
    values[3_333] += 150
    found = outcrop.scan_series(values)
    assert found.rows["event"][3_333] == 0 and len(found.events) < 10
    assert found.notes[0].startswith("Spikes are common")


def test_a_price_that_leaps_within_its_wide_band_is_found():
    values = 100 + np.random.default_rng(0).normal(size=1_500).cumsum()
    values[700] += 12
    values[1_100:] -= 15
    found = outcrop.scan_series(values.round(2))
    assert {700, 1_100} <= set(flagged(found)) <= {699, 700, 701, 1_099, 1_100, 1_101}
    reason = found.events.sort("start")["reason"][1]
    assert f"drops from {values[1_099]:.2f} to {values[1_100]:.2f}; 99% of its moves" in reason


def test_a_burst_among_rare_counts_takes_no_zero_with_it_and_makes_no_season():
    values = np.random.default_rng(0).poisson(0.2, 3_000)
    values[1_000:1_003] = 9
    found = outcrop.scan_series(hourly(values))
    assert {1_000, 1_001, 1_002} <= set(flagged(found)) <= set(np.flatnonzero(values))
    assert len(found.events) == 1 and found.details["seasons"].is_empty()


def test_a_dip_is_told_with_its_time():
    values = quiet("daily", 2_000).round(1)
    values[1_010:1_018] -= [8, 9, 10, 30, 10, 9, 8, 8]
    reason = outcrop.scan_series(hourly(values)).events["reason"].item()
    assert reason.startswith("Mon 2024-02-12 02:00 to 09:00: value is about")
    assert f"falls to {values[1_013]:.1f} at 05:00, where" in reason


def test_a_handful_of_values():
    found = outcrop.scan_series([1, 2, 3, None, 4, 90])
    assert flagged(found) == [5]
    assert found.patterns["count"].to_list() == [1]


def test_spikes_are_ranked_under_a_trend_and_three_seasons():
    for seed in range(4):
        values, truth, _ = three_seasons(seed)
        assert average_precision_score(truth, outcrop.scan_series(values).rows["score"]) > 0.9


def test_seasons_need_not_be_whole_numbers_of_steps():
    values, _, periods = three_seasons(2)
    found = outcrop.scan_series(values).details["seasons"]["steps"].sort()
    np.testing.assert_allclose(found, periods, rtol=0.01)


def test_a_nightly_job_is_expected_and_a_missed_one_is_not():
    values = quiet("noise", 288 * 20)
    values[36::288] += 40
    values[36 + 288 * 9] -= 40
    times = 1_700_006_400 + 300 * np.arange(len(values))
    assert flagged(outcrop.scan_series({"ts": times, "load": values})) == [36 + 288 * 9]


def test_the_band_holds_nearly_all_ordinary_points_and_follows_their_spread():
    values = quiet("counts")
    rows = outcrop.scan_series(hourly(values)).rows
    assert 0.98 < np.mean((rows["low"].to_numpy() <= values) & (values <= rows["high"].to_numpy())) < 1
    widths = rows.sort("expected").select(pl.col("high") - pl.col("low")).to_series()
    assert widths[-500:].mean() > 2 * widths[:500].mean()
    assert rows["low"].min() >= 0


def test_a_blank_leaves_the_other_points_as_they_were():
    values = np.sin(np.arange(2_000) * np.pi / 25)
    before = outcrop.scan_series(values).rows["score"].scatter(700, 0)
    values[700] = np.nan
    np.testing.assert_allclose(outcrop.scan_series(values).rows["score"], before, atol=0.1)


@pytest.mark.parametrize("change", [lambda values: values + 1.7e9, lambda values: values * 1e-9])
def test_neither_origin_nor_unit_matters(change):
    values, _ = with_fault("shape")
    scores = [outcrop.scan_series(each).rows["score"] for each in (values, change(values))]
    np.testing.assert_allclose(*scores, atol=0.01)


def test_threads_do_not_change_the_scores(monkeypatch):
    values, scores = quiet("weekly", 70_000), []
    for threads in "13":
        monkeypatch.setenv("OUTCROP_THREADS", threads)
        scores.append(outcrop.scan_series(values).rows["score"])
    assert scores[0].equals(scores[1])


def test_the_cut_can_be_moved_or_replaced():
    values, _, _ = three_seasons(5)
    counts = [len(flagged(outcrop.scan_series(values, sensitivity=each))) for each in (0.0001, 1, 16)]
    assert counts[0] < counts[1] < counts[2]
    found = outcrop.scan_series(values, top=40)
    assert len(flagged(found)) == found.events["points"].sum() == 40
    assert found.top(100).select("kind", "column", "reason").null_count().row(0) == (0, 0, 0)


@pytest.mark.parametrize("seed", range(30))
def test_any_series_gets_finite_scores_and_reasons(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([8, 13, 47, 48, 130, 700]))
    values = [rng.standard_cauchy(count), rng.random(count) < 0.05, np.ones(count), np.arange(count) % 2][
        seed % 4
    ] * 1.0
    values[rng.random(count) < 0.1 * (count > 8)] = np.nan
    times = [
        np.arange(count),
        rng.integers(count // 4, size=count),
        np.zeros(count),
        rng.lognormal(0, 5, count),
        rng.random(count),
    ]
    method = [None, "discords", "zscore"][seed % 3]
    found = outcrop.scan_series({"t": times[seed % 5], "v": values}, time="t", value="v", method=method)
    assert found.rows["score"].is_finite().all() and len(found.rows) == count
    assert not found.top(count)["reason"].has_nulls()
    assert found.headline() in " ".join(repr(found).split())

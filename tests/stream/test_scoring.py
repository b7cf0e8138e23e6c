import dataclasses
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from stream_samples import readings

from outcrop import InputError, Reading, Stream


def fed(stream, table, size):
    return pl.concat(stream.update(batch) for batch in table.iter_slices(size))


def flagged(rows):
    return rows.filter("is_outlier")["row"].to_list()


def normal(rows, width=3, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width))


@pytest.mark.parametrize("name", ["^t.*$", "*"])
def test_a_name_that_polars_takes_for_a_pattern(name):
    table = readings(600).with_columns(pl.col("temperature").alias(name)).drop("temperature")
    assert flagged(Stream(probability="p").update(table)) == [499]


def test_wrong_cells_are_found_and_explained():
    found = Stream(probability="p").update(readings(3_000)).filter("is_outlier")
    assert found["row"].to_list() == list(range(499, 3_000, 500))
    assert set(found["column"]) == {"temperature"}
    assert found["reason"][0].startswith("temperature is 85.0; recently it was usually 18.")


def test_the_warm_up_is_stated():
    stream = Stream(warm_up=50)
    first = stream.update({"a": 1.5, "b": "x"}).row(0, named=True)
    assert (first["score"], first["is_outlier"], first["rule"]) == (0, False, "warm-up")
    rows = stream.update(pl.DataFrame({"a": normal(60, 1).ravel(), "b": "x"}))
    assert rows["rule"].to_list() == ["warm-up"] * 49 + [None] * 11
    assert rows["row"].to_list() == list(range(1, 61))


@pytest.mark.parametrize("options", [{}, {"by": "room"}, {"by": ["room", "is_open"], "most_keys": 5}])
def test_batches_leave_no_trace(options):
    table = readings(2_400)
    table = table.with_columns(pl.col("humidity") + 100 * (pl.int_range(pl.len()) > 1_200))
    results = []
    for size in (2_400, 501, 7):
        stream = Stream(probability="p", warm_up=30, memory=600, **options)
        results.append((fed(stream, table, size), stream.clusters(), stream.flush()))
    for other in results[1:]:
        for mine, theirs in zip(results[0], other, strict=True):
            assert_frame_equal(mine, theirs, check_exact=True)


def test_every_kind_of_table_gives_the_same_scores():
    table = readings(520)
    expected = Stream().update(table)
    assert_frame_equal(Stream().update(table.to_pandas()), expected)
    assert_frame_equal(Stream().update(table.to_arrow()), expected)
    stream = Stream()
    sparse = [{name: cell for name, cell in row.items() if cell is not None} for row in table.to_dicts()]
    assert_frame_equal(pl.concat(stream.update(row) for row in sparse), expected)


@pytest.mark.parametrize("kind", [pl.UInt64, pl.Int128, pl.Float32])
def test_every_kind_of_number_gives_the_same_scores(kind):
    table = pl.DataFrame(np.random.default_rng(0).integers(50, size=(400, 2)))
    assert_frame_equal(fed(Stream(), table.cast({"column_0": kind}), 250), Stream().update(table))


def test_a_row_is_scored_before_it_is_learnt():
    rows = normal(1_500)
    changed = np.vstack([rows[:1_000], rows[1_000:] + 50])
    assert_frame_equal(Stream().update(rows)[:1_000], Stream().update(changed)[:1_000])


@pytest.mark.parametrize(
    "later", [normal(4_000, seed=1) + 9, normal(4_000, seed=1) * 40, normal(4_000) + 1e9]
)
def test_a_lasting_regime_is_flagged_and_then_becomes_normal(later):
    later = later.copy()
    later[3_900, 0] += 20 * later[:, 0].std()
    is_outlier = Stream().update(np.vstack([normal(3_000), later]))["is_outlier"].to_numpy()
    assert is_outlier[3_000:3_100].mean() > 0.95
    assert list(np.flatnonzero(is_outlier[3_300:])) == [3_600]


def test_a_trend_is_followed():
    rows = normal(6_000) + 0.05 * np.arange(6_000)[:, None]
    assert Stream().update(rows)["is_outlier"][1_000:].mean() < 0.005


def test_a_burst_does_not_hide_what_follows():
    rows = normal(4_000)
    rows[2_000:2_100] += 1e6
    rows[3_500, 1] = 10
    assert flagged(Stream().update(rows)) == [*range(2_000, 2_100), 3_500]


@pytest.mark.parametrize("draw", ["random", "standard_normal", "standard_exponential", "poisson"])
def test_a_clean_stream_is_quiet(draw):
    rows = getattr(np.random.default_rng(3), draw)(size=(8_000, 4))
    assert len(flagged(Stream(clustering=False).update(rows))) <= 3


def test_units_do_not_matter():
    rows = normal(1_000)
    scores = Stream().update(rows)["score"].to_numpy()
    assert Stream().update(rows * [1e6, 1e-4, 1] + [0, 0, 1.7e9])["score"].to_numpy() == pytest.approx(
        scores, abs=1e-3
    )


def test_scores_stay_finite():
    rows = np.c_[np.full(900, 7.0), normal(900, 2)]
    rows[300:310] = [1e308, -1e308, np.nan]
    rows[400], rows[500, 1] = np.nan, np.inf
    found = Stream().update(rows)
    assert found["score"].is_finite().all()
    assert found["reason"][500] == 'column_2 is "inf", which is not a finite number'


def test_a_new_category_is_flagged_and_soon_known():
    table = readings(3_000).with_columns(pl.col("temperature").clip(0, 25))
    table[np.arange(2_000, 3_000, 5), "room"] = "attic"
    found = Stream(ignore="p").update(table).filter("is_outlier")
    assert found["row"][0] == 2_000
    assert found["reason"][0].startswith('room is "attic", unlike any of')
    assert found.height <= 6


def test_a_constant_may_start_to_vary():
    table = pl.DataFrame({"a": normal(900, 1).ravel(), "errors": 0, "state": "ok"})
    table[700, "errors"], table[800, "state"] = 3, "down"
    assert Stream().update(table).filter("is_outlier")["column"].to_list() == ["errors", "state"]


def test_a_value_can_be_wrong_for_its_category():
    rng = np.random.default_rng(0)
    product = rng.choice(["pen", "laptop"], 2_000)
    price = np.where(product == "pen", 1.5, 1_200) * rng.lognormal(0, 0.05, 2_000)
    product[1_500], price[1_500] = "pen", 1_200
    found = Stream().update({"product": product, "price": price}).filter("is_outlier")
    assert found.select("row", "kind").rows() == [(1_500, "contextual")]


def test_clocks_are_set_aside():
    times = [datetime(2024, 1, 1) + timedelta(seconds=3 * i) for i in range(600)]
    stream = Stream()
    rows = stream.update(
        pl.DataFrame({"at": times, "v": normal(600, 1).ravel(), "n": 1.7e9 + np.arange(600.0) ** 1.1})
    )
    assert stream.roles == {"at": "ignored", "v": "number", "n": "ignored"}
    assert not flagged(rows)


def test_each_key_has_its_own_normal():
    sensor = np.tile(["a", "b"], 1_000)
    value = normal(2_000, 1).ravel() + 100 * (sensor == "b")
    value[1_500] = 100
    table = pl.DataFrame({"sensor": sensor, "value": value})
    rows = Stream(by="sensor").update(table)
    assert flagged(rows) == [1_500]
    assert rows["score"][::2].to_list() == Stream().update(table[::2, ["value"]])["score"].to_list()


def test_unlikely_rows_teach_little():
    rows = normal(3_000, 2)
    rows[::4] += 15
    table = pl.DataFrame(rows).with_columns(p=np.where(np.arange(3_000) % 4, 1, 0.001))
    assert Stream(probability="p").update(table)["is_outlier"][200::4].all()
    assert not Stream(ignore="p").update(table)["is_outlier"].any()


@pytest.mark.parametrize("bad", [None, 1.5, -0.1])
def test_a_bad_probability_names_its_row_and_changes_nothing(bad):
    table, stream = readings(600), Stream(probability="p")
    first = stream.update(table[:300])
    broken = table[300:].clone()
    broken[7, "p"] = bad
    with pytest.raises(InputError, match="In row 307, p is"):
        stream.update(broken)
    assert_frame_equal(pl.concat([first, stream.update(table[300:])]), Stream(probability="p").update(table))


def test_percentages_are_probabilities():
    table = readings(400).with_columns(p=pl.Series([0.25, 0.5, 1.0, 0.75] * 100))
    written = table.with_columns(p=pl.format("{}%", (100 * pl.col("p")).cast(pl.Int64)))
    assert_frame_equal(Stream(probability="p").update(written), Stream(probability="p").update(table))


def test_the_warm_up_fixes_how_numbers_and_dates_are_written():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "cost": [f"{value:.2f}".replace(".", ",") for value in rng.normal(50, 5, 300)],
            "born": [f"{day}/{month}/1990" for day, month in rng.integers(1, [29, 13], (300, 2))],
        }
    )
    stream = Stream()
    stream.update(table)
    assert stream.update({"cost": "3.291", "born": "1/2/1990"})["reason"][0].startswith("cost is 3,291.00;")
    assert stream.update({"cost": "50", "born": "1/2/1890"})["reason"][0].startswith("born is 1890-02-01;")
    assert (
        stream.update({"cost": "12O", "born": "1/2/1990"})["reason"][0]
        == 'cost is "12O", which is not a number'
    )


def test_ambiguous_dates_name_the_option():
    table = pl.DataFrame({"born": ["03/02/1990", "01/02/1990"] * 150, "v": normal(300, 1).ravel()})
    with pytest.raises(InputError, match="day-first"):
        Stream().update(table)
    assert Stream(reading=Reading(day_first=True)).update(table).height == 300


def test_the_cut_moves_and_the_scores_do_not():
    rows = normal(6_000)
    usual, share, keen = (
        Stream(**cut).update(rows) for cut in ({}, {"contamination": 0.05}, {"sensitivity": 8})
    )
    assert usual["score"].equals(share["score"])
    assert share["is_outlier"].mean() == pytest.approx(0.05, abs=0.015)
    assert keen["is_outlier"].sum() > usual["is_outlier"].sum()
    assert share.filter("is_outlier")["reason"].null_count() == 0


def size_of(value):
    """The count of stored numbers and entries."""
    if isinstance(value, np.ndarray):
        return value.size
    if dataclasses.is_dataclass(value):
        value = vars(value)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else ()
    return 1 + sum(map(size_of, parts))


def test_memory_is_bounded():
    stream, sizes = (
        Stream(by="key", types={"name": "category"}, warm_up=20, memory=100, most_keys=3, clustering=False),
        [],
    )
    for step in range(80):
        names = [f"name {step} {i}" for i in range(300)]
        stream.update({"key": [step // 2] * 300, "name": names, "v": normal(300, 1, step).ravel()})
        stream.state.encoder.levels.room = min(stream.state.encoder.levels.room, 1_000)
        sizes.append(size_of(stream.state))
    assert max(sizes[-30:]) < 1.2 * max(sizes[10:40])
    assert "more than 3 keys" in stream.notes[-1]


@pytest.mark.parametrize("saved_at", [0, 90, 1_234])
def test_a_checkpoint_goes_on_as_if_unbroken(tmp_path, saved_at):
    table = readings(2_500)
    whole, first = (
        Stream(by="is_open", probability="p"),
        Stream(by="is_open", probability="p", seed=np.int64(0)),
    )
    expected, before = whole.update(table), first.update(table[:saved_at])
    first.save(tmp_path / "s.outcrop")
    second = Stream.load(tmp_path / "s.outcrop")
    assert_frame_equal(pl.concat([before, second.update(table[saved_at:])]), expected, check_exact=True)
    assert_frame_equal(second.flush(), whole.flush())
    assert_frame_equal(second.clusters(), whole.clusters())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"warm_up": 2}, "warm_up must be"),
        ({"memory": 1.5}, "memory must be"),
        ({"sensitivity": 0}, "sensitivity must be"),
        ({"by": "rom"}, 'Did you mean "room"'),
        ({"probability": "chance"}, "chance"),
        ({"ignore": ["room", "temperature", "humidity", "is_open", "p"]}, "No column can be scored"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Stream(**options).update(readings(300))


def test_columns_are_matched_by_name():
    table, stream = readings(600), Stream()
    stream.update(table[:300])
    with pytest.raises(InputError, match='needs the column "humidity"'):
        stream.update(table[300:].drop("humidity"))
    shuffled = table[300:, ::-1].rename({"humidity": "Humidity"})
    assert_frame_equal(stream.update(shuffled), Stream().update(table)[300:])


@pytest.mark.parametrize(
    "columns",
    [
        {"a": 7.0, "p": 1.0},
        {"a": "x", "p": 1.0},
        {"a": np.nan, "b": normal(900, 1).ravel(), "p": 1.0},
        {"a": np.where(np.arange(900) > 600, 1.0, np.nan), "p": 1.0},
        {"a": normal(900, 1).ravel(), "p": 0.0},
        {"a": normal(900, 1).ravel() * 1e-300, "p": (np.arange(900) % 300 == 0) * 1.0},
        {"a": [timedelta(seconds=i % 7) for i in range(900)], "p": 0.5},
    ],
    ids=["constant", "one level", "blank column", "late column", "no real row", "few real rows", "durations"],
)
def test_degenerate_streams(columns):
    table = pl.DataFrame({"n": range(900)}).with_columns(
        pl.Series(name, cells) if np.ndim(cells) else pl.lit(cells).alias(name)
        for name, cells in columns.items()
    )
    stream = Stream(probability="p", ignore="n", contamination=0.1)
    rows = stream.update(table)
    assert rows["score"].is_finite().all()
    assert rows.filter("is_outlier")["reason"].null_count() == 0
    assert stream.flush()["reason"].null_count() == 0
    assert set(stream.assign(table)["cluster"].drop_nulls()) == set(stream.clusters()["cluster"])

"""What every method guarantees. A new method is held to this as soon as it is defined."""

import json
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import gaussian, mixed, scores

import outcrop
from outcrop import progress
from outcrop.methods.base import METHODS


@pytest.fixture(params=sorted(METHODS))
def method(request):
    return METHODS[request.param]()


def test_every_kind_of_column_works_unprepared(method):
    found = outcrop.scan(mixed(), method=method)

    assert found.rows["row"].to_list() == list(range(400))
    assert np.isfinite(scores(found)).all()
    assert (found.rows["is_outlier"] == (found.rows["score"] >= found.cut)).all()
    assert [found.roles[name] for name in ("key", "remark", "source")] == ["identifier", "text", "constant"]
    assert "key is an identifier; remark is free text; source is constant" in found.headline()


def test_outliers_and_top_rows_have_reasons(method):
    found = outcrop.scan(mixed(), method=method)

    for lines in (found.outliers, found.top(15)):
        assert lines.select("kind", "rule", "column", "reason").null_count().row(0) == (0, 0, 0, 0)
        assert set(lines["kind"]) <= {"global", "contextual", "collective"}
        assert set(lines["column"]) <= {"weight", "height", "colour", "member", "joined"}
        assert lines["score"].is_sorted(descending=True)
    assert found.top(15).height == 15


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(np.vstack([gaussian(), np.zeros((12, 2))]), id="copies"),
        pytest.param(np.repeat(gaussian(3), 40, axis=0), id="three distinct rows"),
        pytest.param(np.column_stack([gaussian(), np.ones(200)]), id="constant column"),
        pytest.param(np.array([7.0] * 8 + [7.01, 900]), id="zero spread"),
        pytest.param(gaussian(12, 40), id="more columns than rows"),
        pytest.param(np.array([1.0, 2, 4]), id="three rows"),
        pytest.param(np.append(gaussian(99, 1), 1e300), id="huge value"),
        pytest.param(np.where(gaussian(60, 3, seed=1) > 0, gaussian(60, 3), np.nan), id="half blank"),
    ],
)
def test_scores_are_finite_on_degenerate_tables(method, data):
    found = outcrop.scan(data, method=method)

    assert np.isfinite(scores(found)).all()
    assert found.top(3)["reason"].null_count() == 0


def test_a_large_offset_changes_no_ranking(method):
    data = gaussian(200, 20)
    data[5] += 4
    shifted = data.copy()
    shifted[:, 3] += 1.7e9

    before, after = (scores(outcrop.scan(each, method=method)) for each in (data, shifted))

    np.testing.assert_allclose(after, before, rtol=1e-3, atol=1e-3)


def test_units_and_level_names_change_no_ranking(method):
    table = mixed()
    renamed = pl.col("colour").replace({"red": "zinc", "green": "amber", "blue": "moss"})
    changed = table.with_columns(renamed, pl.col("height") / 2.54)

    before, after = (scores(outcrop.scan(each, method=method)) for each in (table, changed))

    np.testing.assert_allclose(after, before, rtol=1e-3, atol=1e-3)


def test_the_number_of_threads_changes_nothing(method, monkeypatch):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OUTCROP_THREADS", threads)
        results.append(outcrop.scan(mixed(3_000), method=method, seed=4).rows)

    assert_frame_equal(*results, check_exact=True)


def test_simultaneous_scans_do_not_disturb_each_other(method):
    tables = [mixed(seed=seed) for seed in range(3)]

    def scan(table):
        return scores(outcrop.scan(table, method=method)).tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(scan, tables)) == [scan(table) for table in tables]


def test_equal_rows_get_equal_flags(method):
    table = mixed().drop("key", "remark")
    found = outcrop.scan(pl.concat([table, table.head(50)]), method=method, top=25)

    assert found.rows["is_outlier"][:50].to_list() == found.rows["is_outlier"][400:].to_list()


def test_a_model_scores_a_row_the_same_in_any_batch(method):
    model, new = outcrop.fit(mixed(), method=method), mixed(seed=1)
    together = model.scan(new)

    for row in (0, 7, 11):
        alone = model.scan(new[row])
        assert scores(alone)[0] == pytest.approx(scores(together)[row], rel=1e-12)
        assert alone.cut == together.cut
    assert_frame_equal(model.scan(new).rows, together.rows, check_exact=True)


def test_a_model_matches_columns_by_name(method):
    model, new = outcrop.fit(mixed(), method=method), mixed(seed=1)

    assert_frame_equal(model.scan(new.select(reversed(new.columns))).rows, model.scan(new).rows)
    with pytest.raises(outcrop.InputError, match='"weight"'):
        model.scan(new.drop("weight"))


def test_a_model_takes_unseen_levels_and_blanks(method):
    new = mixed(seed=1).head(5).with_columns(colour=pl.lit("mauve"), weight=None)

    found = outcrop.fit(mixed(), method=method).scan(new)

    assert np.isfinite(scores(found)).all()
    assert found.top(5)["reason"].null_count() == 0


@pytest.mark.parametrize("table", [mixed(), pl.DataFrame(gaussian())], ids=["mixed", "numbers"])
def test_a_saved_model_is_plain_data_and_gives_the_same_result(method, table, tmp_path):
    model, path = outcrop.fit(table, method=method), tmp_path / "model.outcrop"
    model.save(path)

    assert_frame_equal(outcrop.load(path).scan(table).rows, model.scan(table).rows, check_exact=True)
    with zipfile.ZipFile(path) as archive:
        document = archive.read("model.json").decode()
        arrays = [np.load(archive.open(name), allow_pickle=False) for name in archive.namelist()[1:]]
    assert json.loads(document)["version"] == 1
    assert "K00007" not in document and "several words" not in document
    assert all(array.dtype.kind in "biuf" for array in arrays)


def test_memory_does_not_grow_with_rows_squared(method):
    data = gaussian(20_000)
    outcrop.scan(data[:500], method=method).top()  # compile first

    tracemalloc.start()
    outcrop.scan(data, method=method).top()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 100e6  # one byte for each pair of rows would be 400 MB


def test_a_watcher_can_stop_the_work(method):
    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    with progress.watching(interrupt), pytest.raises(KeyboardInterrupt):
        outcrop.scan(gaussian(20_000), method=method)


def test_an_unknown_setting_is_named(method):
    with pytest.raises(outcrop.InputError, match="nonsense"):
        type(method)(nonsense=1)

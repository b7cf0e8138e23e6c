import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score
from stream_samples import shapes

from outcrop import InputError, Stream


def blobs(rows, centres, seed=0):
    rng = np.random.default_rng(seed)
    return np.array(centres, float)[rng.integers(len(centres), size=rows)] + rng.normal(
        size=(rows, len(centres[0]))
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_four_shapes_in_noise(seed):
    table, truth = shapes(60_000, seed)
    stream = Stream(probability="p")
    stream.update(table)
    found = stream.assign(table)["cluster"].fill_null(-1).to_numpy()
    assert set(stream.clusters()["cluster"]) == set(found) - {-1}
    assert stream.clusters().height == 4
    assert adjusted_rand_score(truth[truth >= 0], found[truth >= 0]) >= 0.95


def test_clusters_are_described_in_the_users_terms():
    rng = np.random.default_rng(0)
    product = rng.choice(["pen", "laptop"], 3_000, p=[0.7, 0.3])
    stream = Stream()
    stream.update(
        {"product": product, "share": np.where(product == "pen", 2, 1_200) + rng.normal(0, 0.1, 3_000)}
    )
    clusters = stream.clusters()
    assert clusters["product"].to_list() == ["pen", "laptop"]
    assert clusters["share"].to_list() == pytest.approx([0.7, 0.3], abs=0.03)
    assert clusters["share_2"].to_list() == pytest.approx([2, 1_200], abs=0.1)
    assert 'product is "laptop"' in clusters["description"][1]


def test_old_clusters_fade_and_the_others_keep_their_labels():
    stream, probes = Stream(memory=500), np.array([[0.0, 0], [20, 0], [0, 20]])
    stream.update(blobs(3_000, probes[:2]))
    kept, lost, unborn = stream.assign(probes)["cluster"]
    stream.update(blobs(6_000, probes[::2]))
    now = stream.assign(probes)["cluster"].to_list()
    assert unborn is None
    assert now[:2] == [kept, None]
    assert now[2] not in (kept, lost, None)


def test_asking_changes_nothing():
    table, _ = shapes(2_000)
    asked, rows = Stream(probability="p"), []
    for batch in table.iter_slices(130):
        rows.append(asked.update(batch))
        asked.assign(batch.drop("p"))
        asked.clusters()
    assert_frame_equal(pl.concat(rows), Stream(probability="p").update(table))


def test_a_stray_is_confirmed_and_a_new_group_is_cleared():
    stream = Stream()
    stream.update(blobs(3_000, [[0, 0], [20, 20]]))
    stream.flush()
    assert stream.update([[0.0, -30.0], [0.0, 20.0]])["cluster"].to_list() == [None, None]
    assert stream.verdicts().is_empty()
    stream.update(0.1 * blobs(5, [[0, 200]]))
    cleared = stream.verdicts()
    assert 3_001 in cleared["row"]
    assert set(cleared["verdict"]) == {"cleared"}
    last = stream.flush()
    assert last.select("row", "verdict", "column").rows() == [(3_000, "confirmed", "column_2")]
    assert last["reason"][0].startswith("in no cluster: column_2 is -30 (the nearest group of rows: about")
    assert stream.verdicts().is_empty()


def test_each_suspect_gets_one_verdict():
    table, truth = shapes(8_000)
    stream = Stream(probability="p")
    rows = stream.update(table)
    verdicts = pl.concat([stream.verdicts(), stream.flush()])
    assert verdicts["row"].is_unique().all()
    assert rows[verdicts["row"]]["cluster"].is_null().all()
    assert (truth[verdicts.filter("is_outlier")["row"]] < 0).mean() > 0.9


def test_probabilities_weigh_the_clusters():
    rows = blobs(4_000, [[0, 0], [20, 20]])
    stream = Stream(probability="p")
    stream.update(pl.DataFrame(rows).with_columns(p=np.where(rows[:, 0] < 10, 0.9, 0.3)))
    assert stream.clusters()["share"].to_list() == pytest.approx([0.75, 0.25], abs=0.03)


def test_keys_have_their_own_clusters():
    key = np.tile(["a", "b"], 2_000)
    table = pl.DataFrame(blobs(4_000, [[0, 0]]) + 30 * (key == "b")[:, None], schema=["x", "y"]).with_columns(
        key=key
    )
    stream = Stream(by="key")
    stream.update(table)
    assert stream.clusters().select("key", pl.col("x").round()).rows() == [("a", 0), ("b", 30)]
    probes = {"x": [0.0] * 3, "y": [0.0] * 3, "key": ["a", "b", "c"]}
    assert stream.assign(probes)["cluster"].is_null().to_list() == [False, True, True]


def test_flush_ends_a_short_warm_up():
    stream, rows = Stream(), blobs(150, [[0, 0], [40, 40]])
    stream.update(rows)
    assert stream.clusters().is_empty()
    assert stream.assign(rows)["cluster"].is_null().all()
    stream.flush()
    assert stream.clusters().height == 2
    assert stream.update(rows)["rule"].to_list().count("warm-up") == 50


def test_blanks_are_left_out_of_distances():
    rows = blobs(4_000, [[0, 0, 0], [20, 20, 20]])
    rows[np.arange(0, 4_000, 7), np.arange(0, 4_000, 7) % 3] = np.nan
    stream = Stream()
    stream.update(rows)
    assert stream.clusters().height == 2
    assert stream.assign(rows)["cluster"].null_count() < 20


def test_clustering_can_be_turned_off():
    stream = Stream(clustering=False)
    assert "cluster" not in stream.update(blobs(300, [[0]])).columns
    with pytest.raises(InputError, match="clustering=False"):
        stream.clusters()

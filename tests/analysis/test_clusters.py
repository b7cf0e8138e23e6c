import numpy as np
import polars as pl
import pytest
from samples import flagged, gaussian, mixed, scores
from sklearn.cluster import KMeans as Lloyd

import outcrop
from outcrop.methods import Entropy, FuzzyCMeans, KMeans
from outcrop.methods.clusters import search
from outcrop.table.encoded import prepare, typed_source
from outcrop.table.space import Space

BOTH = [KMeans, FuzzyCMeans]


def blobs(sizes, columns=2, apart=12, seed=0):
    centres = np.random.default_rng(seed).normal(size=(len(sizes), columns))
    centres = apart * (np.eye(len(sizes), columns) if columns >= len(sizes) else centres)
    return np.repeat(centres, sizes, axis=0) + gaussian(sum(sizes), columns, seed)


def centres_of(found):
    return found.details["centres"].select(pl.selectors.starts_with("column")).to_numpy()


def memberships_of(found):
    return found.details["memberships"].drop("row").to_numpy()


def slow_memberships(data, centres, m):
    distances = np.linalg.norm(data[:, None] - centres, axis=2)
    return 1 / ((distances[:, :, None] / distances[:, None, :]) ** (2 / (m - 1))).sum(axis=2)


def slow_fuzzy(data, centres, m, tolerance, steps):
    shares = slow_memberships(data, centres, m)
    for step in range(1, steps + 1):
        centres = (shares**m).T @ data / (shares**m).sum(axis=0)[:, None]
        earlier, shares = shares, slow_memberships(data, centres, m)
        if np.abs(shares - earlier).max() < tolerance:
            return centres, step
    return centres, steps


def in_order(centres):
    return centres[np.argsort(centres[:, 0])]


@pytest.mark.parametrize(("m", "tolerance"), [(1.3, 1e-5), (2, 1e-5), (3.5, 1e-3), (20, 0)])
def test_fuzzy_c_means_follows_its_definition(m, tolerance):
    data = blobs([300, 200, 100], 3, apart=3)
    start = centres_of(outcrop.scan(data, method=FuzzyCMeans(3, m, max_iter=0, scale="none")))

    found = outcrop.scan(data, method=FuzzyCMeans(3, m, tolerance, 40, scale="none"))

    centres, steps = slow_fuzzy(data, start, m, tolerance, 40)
    assert found.details["run"]["iterations"][0] == steps
    np.testing.assert_allclose(in_order(centres_of(found)), in_order(centres), atol=1e-8)
    np.testing.assert_allclose(
        memberships_of(found), slow_memberships(data, centres_of(found), m), atol=1e-10
    )
    assert (memberships_of(found).argmax(axis=1) == found.rows["cluster"].to_numpy()).all()


@pytest.mark.parametrize("m", [1.001, 2, 20])
def test_a_row_on_a_centre_belongs_to_it_alone(m):
    found = outcrop.scan([0.0] * 30 + [5.0] * 20, method=FuzzyCMeans(2, m))

    np.testing.assert_allclose(memberships_of(found)[[0, -1]], np.eye(2), atol=1e-12)


@pytest.mark.parametrize("method", BOTH)
def test_ten_blobs_in_a_hundred_dimensions_are_counted_and_kept_apart(method):
    found = outcrop.scan(
        blobs([50] * 10, 100, apart=40) @ np.linalg.qr(gaussian(100, 100))[0], method=method()
    )

    assert found.details["centres"]["rows"].to_list() == [50] * 10
    assert found.rows["cluster"].rle_id().max() == 9


@pytest.mark.parametrize("method", BOTH)
def test_empty_clusters_are_dropped(method):
    found = outcrop.scan([0] * 20 + [1] * 20 + [50], method=method(8))

    assert len(found.details["centres"]) == 3
    assert found.outliers.select("row", "rule", "kind").rows() == [(40, "small cluster", "global")]


@pytest.mark.parametrize("method", BOTH)
def test_a_stray_does_not_decide_the_number_of_clusters(method):
    data = np.vstack([blobs([200, 150, 100], 3), [[60, 60, 60]]])

    found = outcrop.scan(data, method=method())

    assert found.details["centres"].filter(~pl.col("is_small")).height == 3
    assert flagged(found) == [450]


@pytest.mark.parametrize("method", BOTH)
def test_rows_pull_on_a_centre_by_their_probability(method):
    table = pl.DataFrame({"column": [0.0, 1, 10, 1000], "p": [0.75, 0.25, 0, 0]})

    assert centres_of(outcrop.scan(table, method=method(1), probability="p")).item() == pytest.approx(0.25)
    with pytest.raises(outcrop.InputError, match="Every probability is 0"):
        outcrop.scan(table.with_columns(p=0), method=method(), probability="p")


def test_a_method_that_cannot_weigh_rows_refuses_a_probability():
    with pytest.raises(outcrop.InputError, match=r"iqr cannot use a probability.*kmeans"):
        outcrop.fit(mixed().with_columns(p=0.5), method="iqr", probability="p")


@pytest.mark.parametrize(("rows", "columns", "offset"), [(82_000, 3, 0), (3_000, 12, 0), (3_000, 12, 1e8)])
def test_skipping_settled_rows_changes_no_iteration(rows, columns, offset):
    data = gaussian(rows, columns)
    table = prepare(*typed_source(data + offset)).table
    cloud = search.cloud_of(Space.fit(table, "euclidean", "none"), table)

    centres, (steps,) = search.refine(cloud, data[:5] + offset, 15)

    assert steps == 15
    np.testing.assert_allclose(
        centres - offset, Lloyd(5, init=data[:5], max_iter=15, tol=0).fit(data).cluster_centers_, atol=1e-5
    )


@pytest.mark.parametrize("metric", ["gower", "euclidean", "manhattan"])
def test_centres_hold_the_means_and_modes_of_the_rows_nearest_them(metric):
    table = prepare(*typed_source(mixed(1_000))).table
    space = Space.fit(table, metric)
    cloud = search.cloud_of(space, table)

    centres, _ = search.refine(cloud, search.starting_centres(space, cloud, 5, 2, 0), 300)

    found = search.nearest(space, cloud, centres)
    distances = space.distances(cloud.points[:, :, None], centres.T[:, None, :])
    np.testing.assert_allclose(np.sort(distances)[:, :2], np.column_stack([found.distances, found.second]))
    for label, centre in enumerate(centres):
        for values, is_category, value in zip(
            cloud.points[:, found.labels == label], table.is_category, centre, strict=True
        ):
            filled = values[~np.isnan(values)]
            assert value == pytest.approx(
                np.bincount(filled.astype(int)).argmax() if is_category else filled.mean()
            )


@pytest.mark.parametrize("rule", ["cluster", "classic"])
def test_influential_rows_are_those_of_the_definition(rule):
    data = np.vstack([blobs([200, 100], apart=8), 0.2 * gaussian(100) - 8])

    found = outcrop.scan(data, method=KMeans(3, p=0.05, rule=rule, metric="gower"))

    labels = found.rows["cluster"].to_numpy()
    similarity = 1 - (np.abs(data - centres_of(found)[labels]) / np.ptp(data, axis=0)).mean(axis=1)
    means = (
        similarity.mean()
        if rule == "classic"
        else (np.bincount(labels, similarity) / np.bincount(labels))[labels]
    )
    rows = found.outliers.filter(rule="influential row")["row"].sort().to_numpy()
    is_judged_alone = ~found.details["centres"]["is_influential"].to_numpy()[labels]
    assert (
        len(rows) and rows.tolist() == np.flatnonzero((similarity < 0.95 * means) & is_judged_alone).tolist()
    )


def test_a_cluster_far_from_the_others_is_influential():
    data = np.concatenate([np.repeat([0, 10, 20], 100), np.full(30, 500)]) + gaussian(330, 1)[:, 0]

    found = outcrop.scan(data, method=KMeans(4))

    assert flagged(found) == list(range(300, 330))
    assert found.outliers.select("rule", "kind").unique().rows() == [("influential cluster", "collective")]
    assert not found.notes
    assert "needs three clusters" in outcrop.scan(data, method=KMeans(2)).notes[0]
    assert "reaches 1" in outcrop.scan(data, method=KMeans(4, p=0.4)).notes[0]


@pytest.mark.parametrize(("size", "is_small"), [(3, True), (4, False)])
def test_the_limit_for_a_small_cluster(size, is_small):
    found = outcrop.scan(blobs([100, 100, size], 3, apart=50), method=KMeans(3))  # ⌈2³ / 3⌉ is 3

    assert found.details["centres"]["is_small"].to_list() == [False, False, is_small]
    assert ("small cluster" in found.outliers["rule"]) == is_small


def test_per_column_finds_cells(tmp_path):
    table = mixed()
    table[3, "colour"] = "rde"
    method = KMeans(per_column=True)

    found = outcrop.scan(table, method=method)

    assert {(7, "weight"), (3, "colour")} <= set(found.cells.select("row", "column").rows())
    assert len(found.outliers) < 10
    outcrop.fit(table, method=method).save(tmp_path / "model")
    np.testing.assert_array_equal(scores(outcrop.load(tmp_path / "model").scan(table)), scores(found))


def test_centres_are_in_the_users_terms():
    table = mixed().rename({"weight": "rows"})

    centres = outcrop.scan(table, method=KMeans(1)).details["centres"]

    assert centres["rows"][0] == pytest.approx(table["rows"].mean())
    assert centres.select("rows_2", "colour").row(0) == (400, "red")
    assert centres["joined"].dtype == pl.Date


@pytest.mark.parametrize("settings", [{"m": 0.5}, {"m": 1}, {"clusters": 0}, {"max_iter": 1.5}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(outcrop.InputError, match=f"^{next(iter(settings))} must be"):
        FuzzyCMeans(**settings)


@pytest.mark.parametrize("method", [*BOTH, Entropy])
@pytest.mark.parametrize("seed", range(3))
def test_rows_with_a_blank_do_not_gather_round_a_stray_and_hide_it(method, seed):
    rows = np.random.default_rng(seed).normal(size=(500, 3))
    rows[100:300, 0], rows[2, 0] = np.nan, 15
    assert 2 in flagged(outcrop.scan(rows, method=method()))

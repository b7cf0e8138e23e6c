import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import outcrop
from outcrop.methods import COF, KNN, LCOF, LOF, FuzzyCMeans, IsolationForest, KMeans, Mahalanobis, Radius
from outcrop.methods.groups import batches


def small_groups():
    """Of three sizes. Some have copies, blanks, a wholly blank column or a single distinct row."""
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat(np.arange(36), [4, 12, 12, 26] * 9))
    x, y = rng.normal(size=(2, len(group))) * (1 + group) + 50 * group
    x += (rng.random(len(group)) < 0.3) * 12 * (1 + group) + (rng.random(len(group)) < 0.03) * 9_000
    colour = (rng.integers(3, size=len(group)) + group) % 5
    is_copy = (group == 5) | ((group % 7 == 0) & (rng.random(len(group)) < 0.4))
    x[is_copy], y[is_copy], colour[is_copy] = 1, 2, 3
    y[(group == 9) | ((group % 3 == 0) & (rng.random(len(group)) < group / 70))] = np.nan
    x[(group % 8 == 2) & (rng.random(len(group)) < 0.3)] = y[
        (group % 8 == 2) & (rng.random(len(group)) < 0.7)
    ] = np.nan
    colours = pl.Series(list("abcde")).gather(colour).scatter(np.flatnonzero(group == 10)[:3], None)
    return pl.DataFrame({"g": group, "x": x, "y": y, "colour": colours, "p": rng.uniform(0.5, 1, len(x))})


@pytest.mark.parametrize(
    "method",
    [
        KNN(),
        KNN(aggregate="mean", metric="gower"),
        LOF(k=8),
        COF(k=2, scale="standard"),
        LCOF(k=6),
        Radius(),
        Radius(1.5, fraction=0.8, metric="euclidean"),
        Mahalanobis(alpha=0.02),
        IsolationForest(trees=20),
        KMeans(),
        KMeans(4, rule="classic", metric="euclidean"),
        FuzzyCMeans(),
    ],
    ids=lambda method: method.name,
)
def test_batches_give_what_each_group_gives_alone(method, monkeypatch):
    options = {"probability": "p"} if "means" in method.name else {"ignore": "p"}
    options |= {"method": method, "by": "g", "contamination": 0.04}
    scanned = []
    scan_batch = type(method).scan_batch
    monkeypatch.setattr(type(method), "scan_batch", lambda *given: scanned.append(1) or scan_batch(*given))
    together = outcrop.scan(small_groups(), **options)
    count = len(scanned)

    monkeypatch.setattr(batches, "_FEWEST", 1_000)
    alone = outcrop.scan(small_groups(), **options)

    assert 0 < count == len(scanned)
    assert_frame_equal(together.rows, alone.rows, rel_tol=1e-7)
    assert_frame_equal(together.cells, alone.cells, rel_tol=1e-7)
    assert together.notes == alone.notes
    for name, frame in alone.details.items():
        assert_frame_equal(together.details[name], frame, check_column_order=False)

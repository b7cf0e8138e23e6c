"""Sparse cubes against their definition."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from samples import flagged, gaussian, scores

import outcrop
from outcrop.methods import Sparsity


def slow_scores(codes, dimensions):
    """-1 is a blank."""
    best = np.zeros(len(codes))
    for columns in combinations(range(codes.shape[1]), dimensions):
        rows = np.flatnonzero((codes[:, columns] >= 0).all(axis=1))
        part = codes[rows][:, columns]
        counts, margins = Counter(map(tuple, part)), [Counter(column) for column in part.T]
        for row, cube in zip(rows, map(tuple, part), strict=True):
            share = math.prod(margin[code] / len(rows) for margin, code in zip(margins, cube, strict=True))
            sparsity = (counts[cube] - len(rows) * share) / math.sqrt(len(rows) * share * (1 - share))
            best[row] = max(best[row], -sparsity)
    return best


@pytest.mark.parametrize("dimensions", [2, 3])
def test_scores_follow_the_definition(dimensions):
    data = gaussian(400, 5) + gaussian(400, 1, seed=1)

    found = outcrop.scan(data, method=Sparsity(4, dimensions))

    np.testing.assert_allclose(
        scores(found), slow_scores(data.argsort(0).argsort(0) // 100, dimensions), atol=1e-9
    )


def test_ties_categories_and_blanks_use_the_true_shares():
    codes = np.random.default_rng(0).choice([0, 1, 2, -1], (500, 3), p=[0.7, 0.15, 0.1, 0.05])
    table = pl.DataFrame(codes, ["a", "b", "c"]).select(pl.all().replace(-1, None))

    found = outcrop.scan(table, method=Sparsity(4, 2), types={"c": "category"})

    np.testing.assert_allclose(scores(found), slow_scores(codes, 2), atol=1e-9)


def planted(dimensions):
    """One column is the sum of others, wrapped so that fewer of them show nothing. Two rows break that."""
    data, columns = np.random.default_rng(0).random((2_000, 100)), [4, 33, 91][:dimensions]
    data[:2, columns] = [[0.15], [0.6]]
    data[:, columns[-1]] = (data[:, columns[:-1]].sum(axis=1) + 0.45 * (np.arange(2_000) < 2)) % 1
    return data, [f"column_{j + 1}" for j in columns]


@pytest.mark.parametrize("dimensions", [2, 3])
def test_it_names_the_columns_among_a_hundred(dimensions):
    data, names = planted(dimensions)

    found = outcrop.scan(data, method=Sparsity())

    assert {0, 1} <= set(flagged(found))
    assert found.details["cubes"]["columns"][0].to_list() == names
    assert all(f"{name} is" in found.rows["reason"][0] for name in names)


@pytest.mark.parametrize("mixing", [0, 0.3])
def test_the_genetic_search_finds_the_sparsest_cubes(mixing, monkeypatch):
    monkeypatch.setattr("outcrop.methods.sparsity.method._BRED", 9_000)  # of 19,600 sets
    data = gaussian(600, 50) @ (np.eye(50) + mixing * gaussian(50, 50, seed=1))

    every, bred = (
        set(outcrop.scan(data, method=Sparsity(3, 3, search)).details["cubes"]["cube"][:20])
        for search in ("exhaustive", "genetic")
    )

    assert len(every & bred) >= 18


def test_a_new_row_in_an_empty_cube_is_flagged():
    table = pl.DataFrame({"city": ["Lyon", "Rome"] * 100, "country": ["France", "Italy"] * 100})
    new = pl.DataFrame({"city": ["Lyon", "Lyon"], "country": ["France", "Italy"]})

    found = outcrop.fit(table, method="sparsity").scan(new)

    assert found.outliers.select("row", "reason").rows() == [
        (
            1,
            'city is "Lyon" and country is "Italy"; '
            '0 fitted rows have city "Lyon" and country "Italy", against 50 expected',
        )
    ]


@pytest.mark.parametrize(
    ("method", "width", "message"),
    [
        (Sparsity(dimensions=3), 2, "2 usable columns"),
        (Sparsity(50, 4), 5, "Lower ranges or dimensions"),
        (Sparsity(2, 6, "exhaustive"), 100, "search=genetic"),
    ],
)
def test_what_cannot_be_searched_is_refused(method, width, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.scan(gaussian(200, width), method=method)

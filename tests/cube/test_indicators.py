"""Views against a slow twin that works from the facts and from the definitions."""

from datetime import date
from itertools import product

import numpy as np
import polars as pl
import pytest
from cube_samples import grid, monthly, scaled, scan_monthly
from hypothesis import given, settings
from hypothesis import strategies as st

import outcrop

DIMENSIONS = [["a"], ["group", "b"], ["c"]]


@st.composite
def cubes(draw):
    sizes = {name: draw(st.integers(2, 5)) for name in "abc"}
    seed = draw(st.integers(0, 1_000))
    facts = grid(seed, **sizes).sample(fraction=draw(st.sampled_from([0.7, 1])), seed=seed)
    facts = facts.with_columns(group=pl.col("b") < "b2")
    for levels in draw(st.lists(st.sampled_from(["ab", "bc", "abc"]), max_size=2)):
        facts = scaled(facts, draw(st.sampled_from([0.2, 4])), **{name: f"{name}1" for name in levels})
    return facts, draw(st.sampled_from(["sum", "mean"]))


def naive_self_exp(found, group_by, threshold):
    """By the members that each cell names."""
    judged = found.search.judged[group_by]
    labels = pl.DataFrame(found.search.cube.labels(judged.cells)).to_dicts()
    cells = (frozenset(pair for pair in line.items() if pair[1] is not None) for line in labels)
    return {cell: max(abs(z) - threshold, 0) for cell, z in zip(cells, judged.deviations, strict=True)}


@settings(max_examples=8, deadline=None, derandomize=True)
@given(cubes(), st.sampled_from([1.0, 2.5]))
def test_indicators_follow_their_definitions(cube, threshold):
    facts, aggregate = cube
    found = outcrop.scan_cube(
        facts, dimensions=DIMENSIONS, measure="sales", aggregate=aggregate, threshold=threshold
    )
    group_bys = list(product(*(range(len(levels) + 1) for levels in DIMENSIONS)))
    self_exp = {cell: own for by in group_bys for cell, own in naive_self_exp(found, by, threshold).items()}
    for depths in group_bys:
        by = [level for levels, depth in zip(DIMENSIONS, depths, strict=True) for level in levels[:depth]]
        steps = [levels[depth] for levels, depth in zip(DIMENSIONS, depths, strict=True) if levels[depth:]]
        view = found.view(by)
        assert view.columns == [
            *by,
            "value",
            "expected",
            "self_exp",
            "in_exp",
            *(f"path_exp_{s}" for s in steps),
        ]
        assert len(view) >= (facts.n_unique(by) if by else 1)
        for line in view.to_dicts():
            members = {level: line[level] for level in by}
            amounts = facts.filter(True, **members)["sales"]
            assert line["value"] == pytest.approx(getattr(amounts, aggregate)())
            cell = frozenset(members.items())
            beneath = {other: own for other, own in self_exp.items() if cell < other}
            assert line["self_exp"] == pytest.approx(self_exp[cell])
            assert line["in_exp"] == pytest.approx(max(beneath.values(), default=0))
            for step in steps:
                reached = [own for other, own in beneath.items() if step in dict(other)]
                assert line[f"path_exp_{step}"] == pytest.approx(max(reached, default=0))


def test_self_exp_is_the_studentised_residual_of_a_log_linear_fit():
    facts = scaled(grid(3, noise=0.05, a=30, b=30), 1.4, a="a7", b="b7")
    logs = np.log(facts["sales"].to_numpy())
    design = facts.select("a", "b").to_dummies().to_numpy().astype(float)
    others = ~facts.select((pl.col("a") == "a7") & (pl.col("b") == "b7")).to_series().to_numpy()
    residuals = logs - design @ np.linalg.lstsq(design[others], logs[others])[0]
    spread = np.sqrt(np.sum(residuals[others] ** 2) / (29**2 - 1)) * 30 / 29
    cell = outcrop.scan_cube(facts, threshold=2.5).view(where={"a": "a7", "b": "b7"}).row(0, named=True)
    assert cell["expected"] == pytest.approx(np.exp(logs - residuals)[~others][0], rel=0.01)
    assert cell["self_exp"] + 2.5 == pytest.approx(residuals[~others][0] / spread, rel=0.15)


@pytest.mark.parametrize(
    ("kind", "unit"), [("amounts", 1e-6), ("counts", 0.37), ("signed", 1234.5), ("mean", 1e9)]
)
def test_the_unit_changes_no_ranking(kind, unit):
    facts = scaled(monthly(years=2), 3, product="product1", date=date(2021, 5, 1))
    sales = pl.col("sales")
    facts = facts.with_columns({"counts": (sales / 100).round(), "signed": sales.log() - 6}.get(kind, sales))
    options = {"top": 8, "aggregate": "mean" if kind == "mean" else "sum"}
    plain, other = (scan_monthly(facts.with_columns(sales * k), **options).exceptions for k in (1, unit))
    assert len(plain) == 8
    assert plain[:, :-4].equals(other[:, :-4])
    assert other["score"].to_list() == pytest.approx(plain["score"].to_list(), abs=1e-4)


def test_the_indicators_lead_down_to_an_exception():
    found = scan_monthly(scaled(monthly(), 3, product="product2", city="city4", date=date(2022, 5, 1)))
    where = {}
    for level in ("product", "state", "city", "year", "quarter", "month"):
        best = found.view([level], where).sort(pl.max_horizontal("self_exp", "in_exp")).row(-1)
        where[level] = best[0]
    assert list(where.values()) == ["product2", "West", "city4", 2022, "2022-Q2", date(2022, 5, 1)]


def test_members_are_matched_as_people_type_them():
    found = scan_monthly(monthly())
    typed = found.view("Product", {"month": "2022-05", "STATE": ["west "]})
    assert len(typed) == 6
    assert typed.equals(found.view(["product"], {"date": date(2022, 5, 1), "state": "West"}))
    with pytest.raises(outcrop.InputError, match=r'no state "Wets"\. Did you mean "West"'):
        found.view(where={"state": "Wets"})
    with pytest.raises(outcrop.InputError, match='no level "colour"'):
        found.view("colour")

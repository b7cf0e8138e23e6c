from collections import defaultdict

import numpy as np
import pytest

from outcrop.jobs.cube.numbering import find, number
from outcrop.kernels import pooling
from outcrop.kernels.tally import tally
from outcrop.kernels.variances import calm_sums


@pytest.fixture(params=range(4))
def grouped(request):
    rng = np.random.default_rng(request.param)
    groups, count = number([rng.integers(0, 12, 150) ** 2 // 9], 150)
    starts = np.concatenate([[0], np.cumsum(np.bincount(groups))])
    members = [np.flatnonzero(groups == group) for group in range(count)]
    return rng, groups, pooling.sort_into_groups(groups, starts), starts, members


def cautious_median(values):
    known = sorted(values[~np.isnan(values)])
    return min(known[len(known) // 2], known[(len(known) - 1) // 2], key=abs) if len(known) > 1 else 0


def windows(members, reach):
    for cells in members:
        for at, cell in enumerate(cells):
            nearest = np.argsort(np.abs(np.arange(len(cells)) - at))[: 2 * reach + 1]
            yield cell, cells[nearest], nearest - at


def test_medians_of_groups_and_windows(grouped):
    rng, _, order, starts, members = grouped
    values = np.where(rng.random(150) < 0.3, np.nan, rng.normal(size=150))
    assert order.tolist() == np.concatenate(members).tolist()
    assert pooling.group_medians(values, order, starts).tolist() == [
        cautious_median(values[m]) for m in members
    ]
    medians = pooling.window_medians(values, order, starts, 3, 1)
    assert all(medians[cell] == cautious_median(values[near]) for cell, near, _ in windows(members, 3))


def test_means_of_groups(grouped):
    rng, groups, _, _, members = grouped
    values, weights = rng.normal(size=150), rng.random(150)
    means, totals = pooling.group_means(values, weights, groups, len(members))
    assert means == pytest.approx([np.average(values[m], weights=weights[m]) for m in members])
    assert totals == pytest.approx([weights[m].sum() for m in members])


@pytest.mark.parametrize("sloped", [False, True])
def test_window_fits_are_least_squares(grouped, sloped):
    rng, _, order, starts, members = grouped
    values, weights = rng.normal(size=150), rng.uniform(0.5, 1, 150)
    fits, precisions = pooling.window_fits(values, weights, order, starts, 2, sloped)
    for cell, near, offsets in windows(members, 2):
        design = np.vander(offsets, 1 + (sloped and len(near) > 1), increasing=True)
        covariance = np.linalg.inv(design.T * weights[near] @ design)
        assert fits[cell] == pytest.approx((covariance @ (design.T * weights[near]) @ values[near])[0])
        assert precisions[cell] == pytest.approx(1 / covariance[0, 0])


def test_calm_sums_hold_in_the_cells_that_are_far_for_their_group(grouped):
    rng, groups, _, _, members = grouped
    squares, chosen = rng.standard_cauchy(150) ** 2, rng.random(150) < 0.9
    added, sums, sizes = calm_sums(squares, chosen, groups, len(members), 4.0)
    for group, cells in enumerate(cells[chosen[cells]] for cells in members):
        distances = np.sort(np.sqrt(squares[cells]).clip(max=16))[:-1]
        variance = max(distances.sum() / (0.8 * len(distances) + 1), 1) ** 2
        wanted = np.where(squares[cells] > 16 * variance, 3 * variance, squares[cells])
        assert added[cells] == pytest.approx(wanted)
        assert (sums[group], sizes[group]) == pytest.approx((wanted.sum(), len(cells)))


def test_leverage_gives_the_residual_without_the_cell():
    values, weights = np.array([1.0, 4.0, 2.0, 9.0]), np.array([1.0, 2.0, 0.5, 3.0])
    gain, doubt = np.ones(4), np.ones(4)
    pooling.add_leverage(np.full(4, weights.sum()), weights, weights, gain, doubt)
    for cell in range(4):
        others = np.arange(4) != cell
        left_out = values[cell] - np.average(values[others], weights=weights[others])
        assert (values[cell] - np.average(values, weights=weights)) * gain[cell] == pytest.approx(left_out)
        assert doubt[cell] / weights[cell] == pytest.approx(1 / weights[cell] + 1 / weights[others].sum())


@pytest.mark.parametrize("threads", ["1", "3"])
def test_tally_adds_in_the_order_of_the_rows(monkeypatch, threads):
    monkeypatch.setenv("OUTCROP_THREADS", threads)
    rng = np.random.default_rng(0)
    keys = rng.choice(np.append(rng.integers(0, 2**64, 30_000, np.uint64), np.uint64(0)), 120_000)
    amounts = np.where(rng.random(len(keys)) < 0.1, np.nan, rng.normal(size=len(keys)))
    rows = defaultdict(list)
    for row in np.flatnonzero(~np.isnan(amounts)):
        rows[keys[row]].append(row)
    firsts, totals, counts = tally(keys, amounts)
    assert firsts.tolist() == [each[0] for each in rows.values()]
    assert totals.tolist() == [sum(amounts[row] for row in each) for each in rows.values()]
    assert counts.tolist() == [len(each) for each in rows.values()]


@pytest.mark.parametrize("largest", [3, 40, 10**7])
def test_combinations_are_numbered_in_order_however_many_there_could_be(largest):
    codes = np.random.default_rng(0).choice([0, 1, largest], (5, 400))
    distinct, ranks = np.unique(codes.T, axis=0, return_inverse=True)
    numbers, count = number(list(codes), 400)
    assert (numbers.tolist(), count) == (ranks.tolist(), len(distinct))
    assert find(list(distinct.T[:, 1:]), list(codes)).tolist() == (ranks - 1).tolist()

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import entropy

from outcrop.kernels.entropy import screen


def screened(rows, weights=None, groups=None, **options):
    weights = np.ones(len(rows)) if weights is None else weights
    groups = np.zeros(len(rows), np.int64) if groups is None else groups
    return screen(rows.T, np.full(rows.shape[1], np.inf), weights, groups, **options)


def slow_entropy(values, weights):
    places = (values - values.min()) / np.ptp(values) * 7
    return entropy([(weights * np.maximum(1 - abs(places - cell), 0)).sum() for cell in range(8)])


def test_deviations_and_rise_equal_the_slow_ones():
    rng = np.random.default_rng(0)
    rows, weights = rng.random((60, 3)), rng.uniform(0.2, 1, 60)
    rows[17, 2] = 9
    found = screened(rows, weights)
    assert found.deviations == pytest.approx(cdist(rows, rows) @ weights / (weights.sum() - weights))
    rest = np.arange(60) != 17
    rise = slow_entropy(rows[rest, 2], weights[rest]) - slow_entropy(rows[:, 2], weights)
    assert found.rises == pytest.approx(np.where(rest, 0, rise))
    assert found.columns[17] == 2


@pytest.mark.parametrize("width", [2, 10])
def test_outliers_side_by_side_are_found_in_their_own_group(width):
    rows = np.random.default_rng(1).normal(size=(300, width))
    rows[[4, 7], 0] = 14, 14.2
    rows[11, 1] = -12
    assert list(np.flatnonzero(screened(rows, groups=np.arange(300) % 3).rises)) == [4, 7, 11]


@pytest.mark.parametrize("size", [10, 30, 200])
def test_clean_groups_are_cleared(size):
    rows = np.random.default_rng(2).normal(size=(6_000, 5))
    assert np.mean(screened(rows, groups=np.arange(6_000) // size).rises > 0) < 0.002


def test_a_narrow_box_and_rows_without_a_group_show_nothing():
    rows = np.zeros((20, 1))
    rows[3] = 0.5
    assert screened(rows).rises[3] > 0
    assert not screened(rows, narrowest=1).rises.any()
    assert not screened(rows, groups=np.full(20, -1)).rises.any()

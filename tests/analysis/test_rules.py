import numpy as np
import polars as pl
import pytest
from samples import flagged, gaussian, mixed, scores
from scipy import stats
from sklearn.datasets import load_iris

import outcrop
from outcrop.methods import IQR, Grubbs, Mahalanobis, ZScore
from outcrop.table.runs import Runs

RULES = [ZScore(), ZScore(center="median", spread="mad"), IQR(), Grubbs(), Mahalanobis()]
ROBUST = RULES[1:]

# Rosner (1983), as the NIST/SEMATECH e-Handbook of Statistical Methods gives it in section 1.3.5.17.3.
ROSNER = """
-0.25 0.68 0.94 1.15 1.20 1.26 1.26 1.34 1.38 1.43 1.49 1.49 1.55 1.56 1.58 1.65 1.69 1.70 1.76 1.77
1.81 1.91 1.94 1.96 1.99 2.06 2.09 2.10 2.14 2.15 2.23 2.24 2.26 2.35 2.37 2.40 2.47 2.54 2.62 2.64 2.90 2.92
2.92 2.93 3.21 3.26 3.30 3.59 3.68 4.30 4.64 5.34 5.42 6.01"""


@pytest.mark.parametrize(
    ("method", "count"),
    [(ZScore(1.5), 46), (ZScore(2), 11), (ZScore(3), 1), (IQR(1.5), 4), (IQR(2), 1), (IQR(3), 0)],
)
def test_the_published_counts_for_iris(method, count):
    assert len(outcrop.scan(load_iris().data, method=method).outliers) == count


def test_z_scores_are_those_of_the_definition():
    data = np.where(gaussian(5_000, 3, seed=1) > 1, np.nan, gaussian(5_000, 3))
    data[:, 0] = gaussian(5_000, 1, seed=2)[:, 0]
    plain = np.abs(stats.zscore(data, ddof=1, nan_policy="omit"))
    robust = np.abs(data - np.nanmedian(data, 0)) / stats.median_abs_deviation(
        data, scale="normal", nan_policy="omit"
    )

    for method, expected in zip(RULES, (plain, robust), strict=False):
        np.testing.assert_allclose(
            scores(outcrop.scan(data, method=method)), np.nanmax(expected, 1), atol=1e-8
        )


def test_a_value_on_the_fence_is_out_for_iqr_and_in_for_zscore():
    assert flagged(outcrop.scan([0.1, 0.1, 0.2, 0.3, 0.6], method=IQR())) == [4]
    assert flagged(outcrop.scan([0.1, 0.4, 0.7], method=ZScore(1))) == []


@pytest.mark.parametrize("shape", ["normal", "sorted", "ties", "periodic", "blanks"])
def test_quantiles_of_a_long_column_are_exact(shape):
    values = gaussian(220_003, 1)[:, 0]
    values = {
        "normal": values,
        "sorted": np.sort(values),
        "ties": values.round(),
        "periodic": values + 100 * (np.arange(len(values)) % 11 == 0),
        "blanks": np.where(values > 0.3, np.nan, values),
    }[shape]

    found = Runs(values, np.array([0, len(values)])).quantiles(0.25, 0.5, 0.75)

    np.testing.assert_allclose(np.ravel(found), np.nanquantile(values, [0.25, 0.5, 0.75]), atol=1e-12)


def test_grubbs_gives_rosners_example():
    found = outcrop.scan(np.array(ROSNER.split(), float), method=Grubbs(most=10))

    assert flagged(found) == [51, 52, 53]
    steps = found.details["steps"]
    np.testing.assert_allclose(steps["statistic"], [3.118, 2.942, 3.179, 2.810], atol=1e-3)
    np.testing.assert_allclose(steps["critical"], [3.158, 3.151, 3.143, 3.136], atol=1e-3)


def slow_esd(values, alpha, most):
    left, removed, count = list(range(len(values))), [], 0
    for step in range(most):
        n, sizes = len(left), np.abs(stats.zscore(values[left], ddof=1))
        t = stats.t.isf(alpha / (2 * n), n - 2)
        count = step + 1 if sizes.max() > (n - 1) * t / np.sqrt(n * (n - 2 + t * t)) else count
        removed.append(left.pop(sizes.argmax()))
    return sorted(removed[:count])


@pytest.mark.parametrize("seed", range(25))
def test_grubbs_agrees_with_the_plain_procedure(seed):
    rng = np.random.default_rng(seed)
    values, most = rng.standard_t(2, rng.integers(12, 150)), int(rng.integers(1, 6))
    values[0] *= 10.0 ** rng.choice([0, 12])

    found = outcrop.scan(values, method=Grubbs(0.05, most))

    assert flagged(found) == slow_esd(values, 0.05, most)
    assert (found.outliers["p_value"] < 0.05).all()


def test_grubbs_tests_a_new_value_as_if_it_had_been_in_the_sample():
    sample = gaussian(30, 1)[:, 0]

    new = outcrop.fit(sample, method=Grubbs()).scan([3.5]).rows["p_value"][0]

    assert new == pytest.approx(outcrop.scan(np.append(sample, 3.5), method=Grubbs()).rows["p_value"][30])


@pytest.mark.parametrize("method", ROBUST)
def test_zero_spread_does_not_flag_every_other_value(method):
    found = outcrop.scan([7.0] * 8 + [7.01, 900], method=method)

    assert flagged(found) == [9]
    assert scores(found)[9] > 100 * scores(found)[8]
    assert flagged(outcrop.scan([0] * 90 + [100] * 10, method=method)) == []
    assert flagged(outcrop.scan([7] * 99 + [900], method=method)) == [99]


@pytest.mark.parametrize("method", RULES)
def test_a_blank_is_skipped(method):
    assert outcrop.scan([1, 2, 3, None, 4, 90], method=method).top(1)["row"][0] == 5


@pytest.mark.parametrize("method", RULES)
def test_a_new_extreme_is_flagged_and_blamed(method):
    found = outcrop.fit(gaussian(), method=method).scan(np.array([[50.0, 0]]))

    assert found.rows.select("is_outlier", "column").row(0) == (True, "column_1")
    assert abs(found.cells["expected_number"][0]) < 0.5


@pytest.mark.parametrize("method", RULES)
def test_the_columns_that_a_rule_cannot_use_are_named(method):
    assert "left out colour, member and joined" in outcrop.scan(mixed(), method=method).notes[0]

    found = outcrop.scan(mixed().select("colour", "member"), method=method)

    assert found.outliers.is_empty()
    assert "no numeric column" in found.notes[0]
    assert found.top(2)["reason"].null_count() == 0


def test_every_cell_beyond_the_fence_is_listed_and_the_worst_speaks():
    table = pl.DataFrame({"a": [1, 2, 3, 4, 20], "b": [1, 2, 3, 4, -90]})

    found = outcrop.scan(table, method="iqr")

    assert found.cells.select("column", "expected").rows() == [("b", "2"), ("a", "3")]
    assert found.outliers["reason"][0] == (
        "b is -90, which is 45.50 interquartile ranges below the middle half of the values, 1 to 3"
    )


def correlated(rows, seed=0):
    return gaussian(rows, 3, seed) @ np.array([[1, 0.95, 0.5], [0, 0.3, 0.1], [0, 0, 1]])


def test_mahalanobis_finds_a_broken_correlation_that_many_rows_share():
    data = correlated(1_000)
    data[:150] = [1.5, -1.5, 0] + 0.05 * gaussian(150, 3)

    found = outcrop.scan(data, method=Mahalanobis())

    assert flagged(found) == list(range(150))
    assert set(found.outliers["kind"]) == {"contextual"}


def test_mahalanobis_flags_normal_rows_at_the_rate_asked_for_with_or_without_blanks():
    data = correlated(20_000)
    data[10_000:][gaussian(10_000, 3, seed=5) > 0.8] = np.nan

    flags = outcrop.scan(data, method=Mahalanobis(0.05)).rows["is_outlier"]

    assert [flags[:10_000].mean(), flags[10_000:].mean()] == pytest.approx([0.05, 0.05], abs=0.008)


def test_mahalanobis_measures_a_row_in_the_columns_that_it_has():
    model = outcrop.fit(correlated(20_000), method=Mahalanobis(), trusted=False)
    covariance = np.cov(correlated(20_000).T)[:2, :2]

    p_value = model.scan(np.array([[1, 0.5, np.nan]])).rows["p_value"][0]

    assert p_value == pytest.approx(
        stats.chi2.sf([1, 0.5] @ np.linalg.solve(covariance, [1, 0.5]), 2), rel=0.03
    )


def test_mahalanobis_takes_an_exact_sum_in_its_stride():
    data = gaussian(500).round(2)
    data = np.column_stack([data, data.sum(axis=1)])
    data[3, 2] += 0.5

    assert flagged(outcrop.scan(data, method=Mahalanobis())) == [3]

"""Each kernel against a slow, obvious twin."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from outcrop.kernels import robust, sliding, windows
from outcrop.kernels.matrix_profile import matrix_profile

RNG = np.random.default_rng(0)
SAMPLES = [
    RNG.normal(size=201),
    RNG.integers(3, size=100).astype(float),
    np.arange(64.0),
    np.full(9, 7.0),
    np.array([2.0, 1.0]),
]


def naive_profile(values, width):
    parts = sliding_window_view(values, width)
    is_flat = np.ptp(parts, axis=1) == 0
    centred = parts - parts.mean(axis=1, keepdims=True)
    scaled = np.where(is_flat[:, None], 0, centred / np.where(is_flat, 1, centred.std(axis=1))[:, None])
    distances = np.array([np.linalg.norm(scaled - one, axis=1) for one in scaled])
    starts = np.arange(len(parts))
    distances[np.isnan(distances) | (np.abs(starts - starts[:, None]) <= math.ceil(width / 4))] = np.inf
    return distances


def wave(count=700):
    return np.sin(np.arange(count) / 5) + np.random.default_rng(1).normal(0, 0.1, count)


def with_values(values, *changes):
    for where, value in changes:
        values[where] = value
    return values


FAINT = 1e-3 * np.random.default_rng(2).normal(size=120)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(wave(), id="wave"),
        pytest.param(np.random.default_rng(3).normal(size=2_300).cumsum(), id="several tasks"),
        pytest.param(
            np.concatenate([FAINT, 1e6 * wave(400), FAINT, 1e3 * wave(300), FAINT]),
            id="restarts in both bands",
        ),
        pytest.param(wave() + 1.7e9, id="far from zero"),
        pytest.param(with_values(wave(), (slice(100, 150), 0.1), (slice(400, 440), 3)), id="two flat runs"),
        pytest.param(with_values(wave(), (slice(100, 121), 0.1)), id="one short flat run"),
        pytest.param(with_values(wave(), (300, np.nan)), id="a blank"),
        pytest.param(with_values(wave(), (slice(50, None, 90), 1e12)), id="huge spikes"),
        pytest.param(wave(24), id="too short to match"),
    ],
)
def test_the_matrix_profile_is_exact(values):
    distances, neighbours = matrix_profile(values, 20)
    every = naive_profile(values, 20)
    np.testing.assert_allclose(distances, every.min(axis=1), atol=1e-5)
    is_matched = np.isfinite(distances)
    assert (neighbours[~is_matched] == -1).all()
    np.testing.assert_allclose(every[is_matched, neighbours[is_matched]], distances[is_matched], atol=1e-5)


@pytest.mark.parametrize("values", SAMPLES)
@pytest.mark.parametrize("reach", [1, 4, 16])
def test_running_statistics(values, reach):
    width = min(2 * reach + 1, len(values))
    whole = sliding_window_view(values, width)[
        np.clip(np.arange(len(values)) - reach, 0, len(values) - width)
    ]
    np.testing.assert_array_equal(sliding.running_median(values, reach), np.median(whole, axis=1))
    np.testing.assert_allclose(sliding.running_mean(values, reach), whole.mean(axis=1), atol=1e-12)
    largest = [values[max(i - reach, 0) : i + reach + 1].max() for i in range(len(values))]
    np.testing.assert_array_equal(sliding.running_max(values, reach), largest)


def test_same_phase_median_leaves_out_the_point_and_blanks():
    values = with_values(wave(60), ([3, 17, 24], np.nan))
    for i, found in enumerate(sliding.same_phase_median(values, 7.0, 4)):
        others = sorted((j for j in range(i % 7, 60, 7) if j != i), key=lambda j: (abs(j - i), j))
        assert found == np.median([values[j] for j in others if not np.isnan(values[j])][:4])


@pytest.mark.parametrize("values", SAMPLES)
def test_order_statistics(values):
    def at(sizes, share):
        return np.sort(sizes)[int(share * (len(sizes) - 1) + 0.5)]

    assert robust.median(values) == np.median(values)
    assert [robust.quantile(values, share) for share in (0.0, 0.3, 1.0)] == [
        at(values, share) for share in (0, 0.3, 1)
    ]
    assert robust.spread(values) == at(abs(values), 0.8) / 1.28
    np.testing.assert_array_equal(robust.clipped(values, 1.0), values.clip(-1, 1))
    scale = at(values, 0.9) - at(values, 0.5) + 0.1 * values.std() + 0.5
    np.testing.assert_allclose(robust.excess(values, 0.5), (values - at(values, 0.5)).clip(0) / scale)
    blocks = [values[min(i, len(values) - 2) :][:2] for i in range(0, len(values), 2)]
    np.testing.assert_array_equal(robust.block_medians(values, 2), np.median(blocks, axis=1))


def test_no_values_have_no_median():
    assert math.isnan(robust.median(np.zeros(0)))


def test_the_spread_of_few_or_mostly_zero_values():
    assert robust.spread(np.array([1.0, -1, 1, -1, 1e6])) == 1 / 1.28
    assert robust.spread(1.0 * (np.arange(100) < 10)) == 0.1
    assert robust.spread(1.0 * (np.arange(200) < 1)) == 0.005


def test_a_long_sample_does_not_fall_in_with_a_season():
    assert robust.sample(np.arange(2.0**17) % 4).mean() == pytest.approx(1.5, abs=0.02)


def test_trend_knots_are_running_medians_about_a_line():
    ticks = np.arange(300)
    values = wave(300) + 0.5 * ticks
    times, levels, slope = robust.trend_knots(values, ticks, 5, 8)
    blocks = np.median(values.reshape(-1, 5), axis=1)
    assert slope == pytest.approx(np.median(blocks[4:] - blocks[:-4]) / 20)
    np.testing.assert_array_equal(times, np.arange(-3, 305, 5))
    level = np.median((values - slope * ticks).reshape(-1, 5), axis=1)
    np.testing.assert_allclose(levels[9:-9], np.median(sliding_window_view(level, 17), axis=1))


def test_trend_knots_follow_a_line_past_a_wild_value_at_its_end():
    _, levels, slope = robust.trend_knots(
        with_values(3 + 2 * np.arange(30.0), (28, 500)), np.arange(30), 1, 8
    )
    assert slope == 2 and (levels == 3).all()


def test_distances_are_spread_over_the_slots():
    starts, distances = np.array([0, 4, 8, 10]), wave(4)
    np.testing.assert_allclose(
        windows.at_slots(distances, starts, 3.5, 18), np.interp(range(18), starts + 3.5, distances)
    )


@pytest.mark.parametrize(("is_centred", "faint"), [(False, 0.0), (True, 0.0), (True, 0.2)])
def test_nearest_windows(is_centred, faint):
    values, offsets, starts = wave(300), np.arange(8) * 2, np.arange(0, 280, 2)
    known = windows.scattered(starts, 2, 50)
    assert (np.diff(known) >= 0).all() and (known % 2).any() and known.max() <= starts[-1]
    parts = values[np.arange(280)[:, None] + offsets]
    parts -= parts.mean(axis=1, keepdims=True) * is_centred
    parts /= parts.std(axis=1, keepdims=True) + faint if faint else 1
    naive = [min(np.linalg.norm(parts[i] - parts[j]) for j in known if abs(i - j) >= 16) for i in starts]
    found = windows.nearest_distances(windows.Windows(values, offsets, is_centred, faint), starts, known, 16)
    np.testing.assert_allclose(found, naive, atol=1e-5)


def test_a_twin_is_found_though_few_windows_are_drawn():
    values, starts = wave(2_000), np.arange(0, 1_985, 2)
    values[500:516] = values[1_500:1_516] = 5 * np.cos(np.arange(16))
    alone, forgiven = (
        windows.match_distances(values, starts, 16, False, False, 20, forgives)[[250, 750]]
        for forgives in (False, True)
    )
    assert alone.min() > 5 and forgiven.max() == 0

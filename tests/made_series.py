"""Series with known faults, or with none."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

QUIET = (
    "noise",
    "trend",
    "curve",
    "growth",
    "daily",
    "weekly",
    "growing",
    "counts",
    "small counts",
    "rare counts",
    "wander",
    "skewed",
)
FAULTS = ("spike", "shift", "flat", "variance", "shape")


def hourly(values, **more):
    start = datetime(2024, 1, 1)
    times = pl.datetime_range(start, start + timedelta(hours=len(values) - 1), "1h", eager=True)
    return pl.DataFrame({"time": times, "value": values, **more})


def quiet(kind, count=10_000, seed=0):
    """Hourly values with nothing wrong."""
    rng, t = np.random.default_rng(seed), np.arange(count)
    noise, day = rng.normal(size=count), np.sin(2 * np.pi * t / 24 + rng.uniform(0, 6))
    weekday = t // 24 % 7 < 5
    return {
        "noise": lambda: 50 + noise,
        "trend": lambda: 50 + rng.uniform(5, 200) * t / count + noise,
        "curve": lambda: 50 + 40 * (t / count) ** 2 + 5 * day + noise,
        "growth": lambda: 10 * np.exp(3.3 * t / count) + noise,
        "daily": lambda: 50 + rng.uniform(2, 30) * day + noise,
        "weekly": lambda: 50 + 10 * t / count + 10 * day * (0.5 + 0.5 * weekday) + 8 * weekday + noise,
        "growing": lambda: (50 + 100 * t / count) * (1 + 0.4 * day) * (1 + 0.03 * noise),
        "counts": lambda: rng.poisson(rng.uniform(3, 60) * (1 + 0.8 * day) * (0.6 + 0.4 * weekday)),
        "small counts": lambda: rng.poisson(5 + 4.5 * day),
        "rare counts": lambda: rng.poisson(rng.choice([0.05, 0.3, 1, 3]), count),
        "wander": lambda: np.convolve(rng.normal(size=count + 199), 0.95 ** np.arange(200), "valid"),
        "skewed": lambda: rng.gamma(3, size=count),
    }[kind]().astype(float)


def three_seasons(seed, count=1_680):
    """A trend, three seasons and noise, with a few spikes of various sizes, and where they are."""
    rng, t = np.random.default_rng(seed), np.arange(count)
    periods = (12, 24, 168) if seed % 2 else (rng.uniform(7, 20), rng.integers(25, 70), rng.uniform(90, 250))
    values = rng.normal(size=count) + rng.uniform(-60, 60) * t / count
    for period in periods:
        values += rng.uniform(2, 15) * np.sin(2 * np.pi * t / period + rng.uniform(0, 6))
    spikes = rng.choice(count, rng.integers(3, 16), replace=False)
    values[spikes] += rng.choice([-1, 1], len(spikes)) * rng.uniform(4, 14, len(spikes))
    return values, np.isin(t, spikes), periods


def with_fault(fault, seed=0, count=4_000):
    """A daily wave with one fault, and where it is."""
    rng, t = np.random.default_rng(seed), np.arange(count)
    wave, noise = 10 * np.sin(2 * np.pi * t / 24), rng.normal(size=count)
    start = int(rng.integers(count // 5, count * 4 // 5))
    where = slice(start, start + (1 if fault == "spike" else int(rng.integers(30, 120))))
    values = 100 + wave + noise
    values[where] = {
        "spike": values[where] + 8,
        "shift": values[where] + 4,
        "flat": values[start],
        "variance": (100 + wave + 4 * noise)[where],
        "shape": (100 + 10 * np.sin(2 * np.pi * t / 9) + noise)[where],
    }[fault]
    return values, (t >= where.start) & (t < where.stop)

"""Made-up streams."""

import numpy as np
import polars as pl


def shapes(rows, seed=0, noise=0.05):
    """A ring, a disc inside it, a wave and a slanted bar among uniform noise, and each row's shape or -1."""
    rng = np.random.default_rng(seed)
    truth = np.where(rng.random(rows) < noise, -1, rng.integers(4, size=rows))
    along, jitter = rng.random(rows), rng.normal(size=(rows, 2))
    turn = np.c_[np.cos(2 * np.pi * along), np.sin(2 * np.pi * along)]
    choices = [
        (27, 70) + 20 * turn + 1.2 * jitter,
        (27, 70) + 3 * jitter,
        np.c_[10 + 80 * along, 20 + 9 * np.sin(9 * along)] + 1.2 * jitter,
        np.c_[62 + 28 * along, 50 + 40 * along] + 2 * jitter,
        100 * rng.random((rows, 2)),
    ]
    x, y = np.array(choices)[truth, np.arange(rows)].T
    return pl.DataFrame({"x": x, "y": y, "p": rng.normal(0.7, 0.15, rows).clip(0.01, 1)}), truth


def readings(rows, seed=0):
    """Mixed columns with blanks, and a wrong temperature in every 500th row."""
    rng = np.random.default_rng(seed)
    room = rng.choice(["lab", "hall", "store"], rows)
    temperature = np.round(rng.normal(20, 1, rows) + 3 * (room == "lab"), 1)
    temperature[499::500] = 85.0
    humidity = np.where(rng.random(rows) < 0.05, np.nan, np.round(rng.normal(45, 5, rows)))
    return pl.DataFrame(
        {
            "id": [f"R-{i}" for i in range(rows)],
            "room": room,
            "temperature": temperature,
            "humidity": pl.Series(humidity, nan_to_null=True),
            "is_open": rng.random(rows) < 0.3,
            "p": np.round(rng.uniform(0.5, 1, rows), 2),
        }
    )

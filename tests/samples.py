"""Small seeded tables that many tests share."""

from datetime import date, timedelta

import numpy as np
import polars as pl


def gaussian(rows=200, columns=2, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def mixed(rows=400, seed=0):
    """Every role at once, with blanks, and with row 7 far out in `weight`."""
    rng = np.random.default_rng(seed)
    colour = rng.choice(["red", "green", "blue"], rows, p=[0.5, 0.3, 0.2])
    weight = rng.normal(50, 5, rows)
    weight[7] = 400
    height = rng.normal(170, 8, rows) + 10 * (colour == "red")
    height[rng.choice(np.arange(10, rows), rows // 20, replace=False)] = np.nan
    return pl.DataFrame(
        {
            "key": [f"K{i:05d}" for i in range(rows)],
            "weight": weight,
            "height": pl.Series(height).fill_nan(None),
            "colour": [None if i % 40 == 11 else name for i, name in enumerate(colour.tolist())],
            "member": rng.random(rows) < 0.4,
            "joined": [date(2024, 1, 1) + timedelta(days) for days in rng.integers(365, size=rows).tolist()],
            "remark": [f"a remark in several words, number {i}" for i in range(rows)],
            "source": "survey",
        }
    )


def scores(found):
    return found.rows["score"].to_numpy()


def flagged(found):
    return sorted(found.outliers["row"])

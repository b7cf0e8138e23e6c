"""Small inputs for every job, with one known fault each. `name` turns each name and level into other text."""

from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

START = datetime(2025, 3, 3)
SPIKE = 500
AWKWARD = pl.DataFrame(
    {
        "huge": [*np.linspace(0, 1, 38), float("inf"), -1e300],
        "tiny": np.linspace(0, 1e-200, 40),
        "day": [date(2020, 1, 1) + timedelta(i) for i in range(39)] + [date(9999, 12, 31)],
        "moment": pl.Series([datetime(2020, 1, 1, i % 24) for i in range(40)]).dt.replace_time_zone(
            "Asia/Tokyo"
        ),
        "clock": [time(9, i) for i in range(39)] + [time(23)],
        "wait": [timedelta(seconds=i) for i in range(39)] + [timedelta(9)],
        "flag": [True] * 38 + [False, None],
        "text": [str(i % 7) for i in range(38)] + ["seven", None],
        "sparse": [None] * 38 + [1.0, 2.0],
    }
)


def metrics(points=24 * 40, name=str):
    """Hourly load of two hosts. The second has a spike at `SPIKE`."""
    rng, hours = np.random.default_rng(0), np.arange(points)
    load = 50 + 10 * np.sin(hours * np.pi / 12) + rng.normal(size=(2, points))
    load[1, SPIKE] = 95
    times = pl.datetime_range(START, START + timedelta(hours=points - 1), "1h", eager=True)
    hosts = np.repeat([name("alpha"), name("beta")], points)
    return pl.DataFrame({"time": pl.concat([times, times]), name("host"): hosts, name("load"): load.ravel()})


def sales(name=str):
    """Monthly sales. Those of tea in Oslo, which is in the north, are trebled in July."""
    rng = np.random.default_rng(0)
    cities = {"Oslo": "north", "Bergen": "north", "Umeå": "north", "Rome": "south", "Bari": "south"}
    lines = [
        (name(region), name(city), name(product), date(2024, month, 1), base * size * rng.normal(1, 0.02))
        for size, (city, region) in enumerate(cities.items(), 2)
        for product, base in {"tea": 100, "coffee": 250, "cocoa": 60, "juice": 140}.items()
        for month in range(1, 13)
    ]
    frame = pl.DataFrame(lines, [*map(name, ("region", "city", "product")), "month", "sales"], orient="row")
    is_odd = (frame[:, 1] == name("Oslo")) & (frame[:, 2] == name("tea")) & (frame["month"].dt.month() == 7)
    return frame.with_columns((frame["sales"] * (1 + 2 * is_odd.to_numpy())).round())


def blobs(rows=300, name=str):
    """Three clusters of 50%, 30% and 20% of the rows, but for the first row, which is far from all."""
    rng = np.random.default_rng(0)
    centres = np.repeat([[0, 0], [10, 0], [0, 10]], [rows // 2, rows * 3 // 10, rows // 5], axis=0)
    points = centres + rng.normal(size=centres.shape)
    points[0] = -9, -9
    return pl.DataFrame(points, [name("x"), name("y")])


def labelled(name=str):
    """Two files with three far rows each. Of those two are labelled, and so is one ordinary row."""
    frames = {}
    for seed, file in enumerate(("first", "second")):
        points = np.random.default_rng(seed).uniform(size=(100, 2))
        points[:3, 0] = 30, 40, 50
        truth = np.isin(np.arange(100), [1, 2, 3])
        frames[name(file)] = pl.DataFrame(points, ["a", "b"]).with_columns(is_outlier=truth)
    return frames

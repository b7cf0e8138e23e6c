"""Radius, Density, LCOF and Entropy on made data: what they find, and how fast."""

import math

import numpy as np
import polars as pl
from scipy.spatial import cKDTree
from timing import best_time, parser, report

import outcrop
from outcrop.methods import LCOF, LOF, Density, Entropy, Radius


def flags(data, method, **options):
    return outcrop.scan(data, method=method, **options).rows["is_outlier"].to_numpy()


def radius(scale):
    """Our time includes a reason for every outlier. The peer only counts."""
    method = Radius(distance=20.2, fraction=0.9995, min_probability=0.8, scale="none")
    rng = np.random.default_rng(0)
    for rows in (2_000, *(int(each * scale) for each in (150_000, 250_000, 450_000, 650_000))):
        points = rng.random((rows, 2)) * 1_000
        table = pl.DataFrame(points).with_columns(p=rng.random(rows))
        ours = best_time(lambda table=table: flags(table, method, probability="p"))
        theirs = best_time(
            lambda x=points: cKDTree(x).query_ball_point(x, 20.2, return_length=True, workers=-1)
        )
        if rows != 2_000:  # that one compiles
            report(f"Radius, {rows:,} rows", ours, "cKDTree", theirs)


def around(rng, centre, distances):
    angles = rng.random(len(distances)) * 2 * math.pi
    return centre + distances[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def discs(rng, rows, strays, layout, neighbours):
    """Discs, then ringing strays, then scattered ones. A ring's unit is the mean distance to `neighbours`."""
    shares = np.array([density * radius**2 for _, _, radius, density in layout])
    parts, rings = [], []
    for (*centre, radius, _), count in zip(layout, np.round(shares / shares.sum() * rows), strict=True):
        parts.append(disc := around(rng, centre, radius * np.sqrt(rng.random(int(count)))))
        unit = cKDTree(disc).query(disc[:3_000], neighbours + 1)[0][:, 1:].mean()
        rings.append(around(rng, centre, radius + unit * rng.uniform(5, 10, strays // 2 // len(layout))))
    centres, radii = np.array(layout)[:, :2], np.array(layout)[:, 2]
    low, high = centres.min() - 4 * radii.max(), centres.max() + 4 * radii.max()
    far = rng.uniform(low, high, (10 * strays, 2))
    far = far[(np.linalg.norm(far[:, None] - centres, axis=2) > radii + radii.max() / 2).all(axis=1)]
    points = np.vstack([*parts, *rings, far[: strays - sum(map(len, rings))]])
    return points, np.arange(len(points)) >= len(points) - strays


LAYOUTS = {  # x, y, radius and density of each disc
    "equal counts": [(0, 0, 10, 100), (300, 0, 100, 1)],
    "five discs": [
        (0, 0, 20, 100),
        (200, 0, 35, 30),
        (0, 300, 50, 10),
        (300, 300, 80, 3),
        (600, 100, 100, 1),
    ],
    "equal radii": [(0, 0, 100, 100), (300, 0, 100, 1)],
}


def density(scale):
    for name, layout in LAYOUTS.items():
        for neighbours, unit in ((10, "auto"), (1, "auto"), (1, "robust")):
            points, is_stray = discs(
                np.random.default_rng(0), int(650_000 * scale), int(1_000 * scale), layout, neighbours
            )
            for rule, method in (
                ("adaptive", Density(scale=unit)),
                ("fixed", Density(adaptive=False, scale=unit)),
            ):
                found = flags(points, method)
                print(
                    f"Density, {name}, rings by the nearest {neighbours}, scale {unit}, {rule}: "
                    f"misses {(is_stray & ~found).sum()}, wrongly flags {(found & ~is_stray).sum()}",
                    flush=True,
                )


def lcof(scale):
    rng, firsts = np.random.default_rng(0), 0
    for _ in range(50):
        along, angle = np.linspace(-1, 1, rng.integers(30, 200)), rng.uniform(0.5, math.pi / 2)
        step = along[1] - along[0]
        lines = [np.outer(along, [math.cos(turn), math.sin(turn)]) for turn in (0, angle)]
        between = rng.uniform(3, 6) * step * np.array([1 / math.tan(angle / 2), 1])
        points = np.vstack([between, *lines]) + rng.normal(0, step / 10, (2 * len(along) + 1, 2))
        firsts += outcrop.scan(points, method=LCOF()).top(1)["row"][0] == 0
    print(f"LCOF ranks first the point between two lines in {firsts} of 50 tables", flush=True)
    points, _ = discs(rng, int(650_000 * scale), int(1_000 * scale), LAYOUTS["five discs"], 10)
    lof = best_time(lambda: flags(points, LOF()))
    for method in (LCOF(), Density(), Entropy()):
        ours = best_time(lambda method=method: flags(points, method))
        report(f"{type(method).__name__}, {len(points):,} rows", ours, "our LOF", lof)


def planted(rng, width):
    """Four or five normal clusters with outliers around them, some in pairs; and how many outliers."""
    count = rng.integers(4, 6)
    centres = np.zeros((1, width))
    while len(centres) < count:
        centre = rng.uniform(-30, 30, width)
        if np.linalg.norm(centres - centre, axis=1).min() > 14:
            centres = np.vstack([centres, centre])
    size, spreads = rng.choice([50, 200, 1_000]), rng.uniform(0.7, 1.3, count)
    parts = [
        rng.normal(*pair, (int(size * rng.uniform(1, 2)), width))
        for pair in zip(centres, spreads, strict=True)
    ]
    outliers, wanted = [], rng.integers(6, 21)
    while len(outliers) < wanted:
        way, least = rng.normal(size=width), 5.5 + math.sqrt(width)
        point = rng.choice(centres) + way / np.linalg.norm(way) * least * rng.uniform(1, 2)
        if (np.linalg.norm(centres - point, axis=1) > least * spreads).all():
            outliers += [point, point + rng.normal(0, 0.1, width)][: rng.integers(1, 3)]
    return np.vstack([*parts, outliers]), len(outliers)


def entropy(scale):
    rng, tables = np.random.default_rng(0), max(int(100 * scale), 5)
    for width in (2, 10):
        made = [planted(rng, width) for _ in range(tables)]
        errors = np.array([flags(points, Entropy()).sum() - count for points, count in made])
        print(
            f"Entropy, {width} columns: within one in {(abs(errors) <= 1).sum()} of {tables} tables, "
            f"exact in {(errors == 0).sum()}; errors from {errors.min()} to {errors.max()}",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (radius, density, lcof, entropy)}
    options = parser(__doc__)
    options.add_argument("--only", choices=parts)
    options.add_argument("--scale", type=float, default=1.0, help="shrinks the inputs")
    given = options.parse_args()
    for name in [given.only] if given.only else parts:
        parts[name](given.scale)

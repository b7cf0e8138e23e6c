"""Streams: ranking, clustering and speed, beside River.

python benchmarks/streams.py DATA [--only PART] [--scale 0.1]
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from river import anomaly, cluster, preprocessing
from sklearn.metrics import adjusted_rand_score, average_precision_score
from timing import best_time, parser, report

from outcrop import Stream

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stream_samples import shapes

RIVER_ROWS = 5_000  # River's time a row is constant, so it is timed on these and scaled


def ours(table: pl.DataFrame, **options) -> np.ndarray:
    stream = Stream(**options)
    return pl.concat(stream.update(batch) for batch in table.iter_slices(500))["score"].to_numpy()


def half_space_trees(rows: list[dict]) -> list[float]:
    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for row in rows:
        scores.append(model.score_one(row))
        model.learn_one(row)
    return scores


def river_time(table: pl.DataFrame) -> float:
    rows = table.select(pl.selectors.numeric()).head(RIVER_ROWS).to_dicts()
    return best_time(partial(half_space_trees, rows), 2) * table.height / len(rows)


def labelled(data: Path, scale: float) -> Iterator[tuple[str, pl.DataFrame, np.ndarray]]:
    """The tables of at least 5,000 rows, shuffled and cut to 10,000."""
    for path in sorted((data / "classes").glob("*.parquet")):
        if (table := pl.read_parquet(path)).height >= 5_000:
            table = table[
                np.random.default_rng(0).permutation(table.height)[: max(int(10_000 * scale), 2_000)]
            ]
            yield path.stem, table.drop("is_outlier"), table["is_outlier"].to_numpy()


def network(data: Path, scale: float) -> pl.DataFrame:
    table = pl.read_parquet(data / "streams" / "kddcup99_10pct.parquet")
    return table.head(max(int(table.height * scale), 12_000))


def normal(rows: float, width: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        rng.normal(size=(int(rows), width)) + 6 * rng.normal(size=(4, width))[rng.integers(4, size=int(rows))]
    )


def ranking(data: Path, scale: float) -> None:
    found = []
    for name, table, truth in labelled(data, scale):
        scores = ours(table), half_space_trees(table.to_dicts())
        found.append([average_precision_score(truth[1_000:], each[1_000:]) for each in scores])
        print(f"{name}: AP {found[-1][0]:.3f}; half-space trees {found[-1][1]:.3f}", flush=True)
    print("Mean AP {:.3f}; half-space trees {:.3f}".format(*np.mean(found, axis=0)), flush=True)


def speed(data: Path, scale: float) -> None:
    times = [(best_time(partial(ours, table)), river_time(table)) for _, table, _ in labelled(data, scale)]
    mine, theirs = np.sum(times, axis=0)
    report("Labelled tables in batches of 500", mine, "River", theirs)
    for name, table in long_streams(data, scale):
        theirs = river_time(table)
        report(f"{name} in batches of 500", best_time(partial(ours, table), 2), "River", theirs)
        report("  without clustering", best_time(partial(ours, table, clustering=False), 2), "River", theirs)


def long_streams(data: Path, scale: float) -> list[tuple[str, pl.DataFrame]]:
    return [
        ("Blobs in 10 columns", normal(500_000 * scale, 10)),
        ("KDD Cup 1999", network(data, scale).drop("label")),
    ]


def command(data: Path, scale: float) -> None:
    """Our time includes starting and parsing. River's is for scoring and learning alone."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows"
        arguments = [sys.executable, "-m", "outcrop", "stream", path]
        for name, table in long_streams(data, scale):
            theirs = river_time(table)
            for form, write in {"CSV": table.write_csv, "JSON Lines": table.write_ndjson}.items():
                write(path)
                mine = best_time(partial(subprocess.run, arguments, capture_output=True, check=True), 2)
                report(f"outcrop stream, {name} as {form}", mine, "River", theirs)


def columns(data: Path, scale: float) -> None:
    for width in range(10, 70, 10):
        seconds = best_time(partial(ours, normal(100_000 * scale, width)))
        print(f"{width} columns: {seconds:.3f} s, {1e3 * seconds / width:.1f} ms a column", flush=True)


def four_shapes(data: Path, scale: float) -> None:
    for seed in range(5):
        (table, truth), stream = shapes(int(60_000 * scale), seed), Stream(probability="p")
        stream.update(table)
        found = stream.assign(table)["cluster"].fill_null(-1).to_numpy()
        agreement = adjusted_rand_score(truth[truth >= 0], found[truth >= 0])
        print(
            f"Four shapes, seed {seed}: {stream.clusters().height} clusters, ARI {agreement:.3f}", flush=True
        )


def purity(labels: pl.Series, groups: pl.Series) -> float:
    """Rows without a cluster count as one more cluster."""
    counts = pl.DataFrame({"label": labels, "group": groups}).group_by("label", "group").len()
    return counts.group_by("group").agg(pl.max("len"))["len"].sum() / len(labels)


def den_stream(rows: list[dict], judged: int, epsilon: float) -> list[int]:
    model = cluster.DenStream(decaying_factor=0.001, beta=0.5, mu=4, epsilon=epsilon, n_samples_init=200)
    for row in rows:
        model.learn_one(row)
    return [model.predict_one(row) for row in rows[-judged:]]


def windows(data: Path, scale: float) -> None:
    """DenStream is too slow for the whole stream. It learns each window afresh, from the numbers scaled to
    0..1 over the whole file, at two radii."""
    table = network(data, scale)
    table = table.with_columns(p=np.random.default_rng(0).normal(0.7, 0.15, table.height).clip(0.01, 1))
    numbers = table.drop("p").select(pl.selectors.numeric())
    numbers = numbers.select((pl.all() - pl.all().min()) / (pl.all().max() - pl.all().min())).fill_nan(0)
    stream, lines = Stream(probability="p", ignore="label"), []
    for window, scaled in zip(table.iter_slices(1_000), numbers.iter_slices(1_000), strict=True):
        stream.update(window)
        labels = window["label"]
        if labels.value_counts()["count"].max() >= 0.9 * len(labels):
            continue
        groupings = {"Outcrop": stream.assign(window)["cluster"].fill_null(-1), "service": window["service"]}
        groupings["one cluster"] = pl.Series([0] * len(labels))
        for epsilon in (0.5, 0.8):
            groupings[f"DenStream {epsilon}"] = pl.Series(den_stream(scaled.to_dicts(), len(labels), epsilon))
        lines += [
            (name, purity(labels, each), adjusted_rand_score(labels, each), each.n_unique())
            for name, each in groupings.items()
        ]
    frame = pl.DataFrame(lines, schema=["name", "purity", "ari", "clusters"], orient="row")
    for (name,), part in frame.group_by("name", maintain_order=True):
        figures = f"purity {part['purity'].mean():.3f}, ARI {part['ari'].mean():.3f}"
        print(
            f"{name}, {part.height} windows: {figures}, at most {part['clusters'].max()} clusters", flush=True
        )


PARTS = {part.__name__: part for part in (ranking, speed, command, columns, four_shapes, windows)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS)
    options.add_argument("--scale", type=float, default=1.0, help="shrink the inputs")
    given = options.parse_args()
    ours(normal(1_000, 2))  # compiles
    for name in [given.only] if given.only else PARTS:
        PARTS[name](given.data, given.scale)

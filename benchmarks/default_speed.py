"""The default scan beside PyOD's ADEngine and scikit-learn's isolation forest, on resampled diamonds."""

import resource
import shutil
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from os import environ
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_time, parser, report

import outcrop


def diamonds(data: Path, rows: int, seed: int = 0) -> pl.DataFrame:
    """Rows drawn with replacement, each number moved by 1%."""
    rng = np.random.default_rng(seed)
    table = pl.read_parquet(data / "tables" / "diamonds.parquet")
    table = table[rng.integers(table.height, size=rows)]
    return table.with_columns(
        column * rng.normal(1, 0.01, rows) for column in table if column.dtype.is_numeric()
    )


def encoded(table: pl.DataFrame) -> np.ndarray:
    numbers = table.select(pl.selectors.numeric()).to_numpy()
    levels = table.select(pl.selectors.string()).to_dummies().to_numpy()
    return np.hstack([(numbers - numbers.mean(axis=0)) / numbers.std(axis=0), levels])


def scan_time(table: pl.DataFrame) -> float:
    """Scores, flags and every outlier's reason."""
    return best_time(lambda: outcrop.scan(table).rows)


def against_adengine(data: Path) -> None:
    from pyod.utils.ad_engine import ADEngine

    table = diamonds(data, 100_000)
    matrix = encoded(table)
    report("100,000 rows", scan_time(table), "ADEngine", best_time(lambda: ADEngine().investigate(matrix)))


def against_forest(data: Path) -> None:
    from joblib import parallel_backend
    from sklearn.ensemble import IsolationForest

    table = diamonds(data, 1_000_000)
    matrix = encoded(table)
    with parallel_backend("threading", n_jobs=-1):  # without it, the forest scores on one core
        theirs = best_time(lambda: IsolationForest(n_jobs=-1).fit(matrix).score_samples(matrix), patience=15)
    report("1,000,000 rows", scan_time(table), "isolation forest", theirs)


def peak_megabytes(data: Path) -> float:
    _ = outcrop.scan(diamonds(data, 1_000_000)).rows
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1_024


def memory(data: Path) -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        print(f"1,000,000 rows: {fresh.submit(peak_megabytes, data).result():.0f} MB at the peak")


def growth(data: Path) -> None:
    base = scan_time(diamonds(data, 100_000))
    wide = pl.concat(
        [diamonds(data, 100_000, seed).select(pl.all().name.suffix(f"_{seed}")) for seed in range(10)],
        how="horizontal",
    )
    print(f"ten times the rows: {scan_time(diamonds(data, 1_000_000)) / base:.1f} times as long")
    print(f"ten times the columns: {scan_time(wide) / base:.1f} times as long")


def command(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        diamonds(data, 3_000).write_csv(file := Path(folder, "diamonds.csv"))
        cache = {**environ, "NUMBA_CACHE_DIR": folder}

        def run(*words: object) -> None:
            subprocess.run([*map(str, words)], env=cache, check=True, capture_output=True)

        theirs = best_time(lambda: run(sys.executable, "-c", "import sklearn.ensemble"), repeats=5)
        for job, repeats in (("the command's first run", 1), ("the command on 3,000 rows", 5)):
            ours = best_time(lambda: run(shutil.which("outcrop"), "scan", file), repeats)
            report(job, ours, "import sklearn.ensemble", theirs)


PARTS = {part.__name__: part for part in (memory, against_adengine, against_forest, growth, command)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    _ = outcrop.scan(diamonds(arguments.data, 3_000)).rows  # compile first
    for name in [arguments.only] if arguments.only else PARTS:
        PARTS[name](arguments.data)

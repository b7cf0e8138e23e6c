"""A scan of 50,000,000 made-up orders in Parquet files: its memory and speed, here and on workers.

The files take about 1 GB in the cache folder, and the output as much again while it is measured.
"""

import resource
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from multiprocessing import get_context
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from timing import best_time, parser

import outcrop
from outcrop.scale.workers import local_cluster

ROWS, FILES = 50_000_000, 50
FILES_IN_MEMORY, FILES_ON_WORKERS = 5, 8
MANY_WORKERS, MANY_ROWS = 100, 10_000_000_000
PRICES = {"pen": 1.49, "notebook": 4.5, "stapler": 12.0, "lamp": 39.0, "chair": 85.0, "laptop": 1200.0}
COUNTRIES = {"Berlin": "Germany", "Hamburg": "Germany", "Paris": "France", "Lyon": "France", "Rome": "Italy"}
MISTAKES = ("total", "price", "spelling", "country", "sign")
EACH = 10  # of every mistake, in the first file and in the last


def orders(number: int, rows: int) -> pl.DataFrame:
    """One file's rows. In the first and the last, the first rows hold `MISTAKES` in turn."""
    rng = np.random.default_rng(number)
    days = pl.date_range(date(2025, 1, 1), date(2025, 12, 31), eager=True)
    table = pl.DataFrame(
        {
            "order": "A-" + pl.int_range(number * rows, (number + 1) * rows, eager=True).cast(pl.String),
            "day": days.gather(np.sort(rng.integers(365, size=rows) + 365 * number) // FILES),
            "city": pl.Series(list(COUNTRIES)).gather(rng.integers(len(COUNTRIES), size=rows)),
            "product": pl.Series(list(PRICES)).gather(rng.integers(len(PRICES), size=rows)),
            "is_gift": rng.random(rows) < 0.1,
            "quantity": rng.poisson(2.5, rows) + 1,
            "minutes": pl.Series(rng.lognormal(3, 0.4, rows)).set(pl.Series(rng.random(rows) < 0.03), None),
        }
    )
    row = pl.int_range(pl.len())

    def wrong(kind: str, value: pl.Expr, right: pl.Expr) -> pl.Expr:
        is_wrong = (row // EACH == MISTAKES.index(kind)) & (number in (0, FILES - 1))
        return pl.when(is_wrong).then(value).otherwise(right)

    price = (pl.col("product").replace_strict(PRICES) * pl.Series(rng.uniform(0.86, 1.14, rows))).round(2)
    country = pl.col("city").replace_strict(COUNTRIES)
    letters = pl.Series(list(ascii_lowercase)).gather(rng.integers(26, size=rows))
    slip = pl.concat_str(country.str.slice(0, 2), letters, country.str.slice(2))
    elsewhere = pl.when(country == "Italy").then(pl.lit("France")).otherwise(pl.lit("Italy"))
    table = table.with_columns(
        country=wrong("spelling", slip, wrong("country", elsewhere, country)),
        price=wrong("price", (price * 100).round(2), price),
        minutes=wrong("sign", -pl.col("minutes").fill_null(20), pl.col("minutes")),
    )
    total = (pl.col("price") * pl.col("quantity")).round(2)
    return table.with_columns(total=wrong("total", total * 10, total))


def make_files(folder: Path, rows: int) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"orders-{number:02}.parquet" for number in range(FILES)]
    for number, path in enumerate(paths):
        if not path.exists():
            orders(number, rows // FILES).write_parquet(draft := folder / ".draft", compression="snappy")
            draft.replace(path)
    return paths


def alone(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def megabytes(paths: list[Path]) -> float:
    return sum(path.stat().st_size for path in paths) / 1e6


def warm_up(paths: list[Path], out: Path, **options: Any) -> Path:
    """Load the kernels, here or on every worker, by scanning a small file."""
    pl.scan_parquet(paths[0]).head(40_000).collect().write_parquet(few := out.with_name("few.parquet"))
    outcrop.scan_files(few, out=out, sample=10_000, batch_rows=5_000, **options).listing()
    shutil.rmtree(out)
    return few


def rate_in_memory(paths: list[Path]) -> float:
    """Rows a second, for scores, flags and reasons. Nothing is read from disk, or written."""
    table = pl.read_parquet(paths).rechunk()
    _ = outcrop.scan(table.head(40_000)).rows
    return table.height / best_time(lambda: outcrop.scan(table).rows, repeats=2, patience=10)


def scan_on_disk(paths: list[Path], out: Path) -> tuple[float, float, pl.DataFrame]:
    """The seconds, the peak gigabytes, and the outliers."""
    warm_up(paths, out)
    started = time.perf_counter()
    outliers = outcrop.scan_files(paths, out=out).outliers
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, peak / 1e9, outliers


def out_of_core(paths: list[Path], rows: int, out: Path) -> None:
    theirs = alone(rate_in_memory, paths[:FILES_IN_MEMORY])
    seconds, peak, outliers = alone(scan_on_disk, paths, out)
    print(f"{rows:,} rows, from {len(paths)} files to a folder of parts: {seconds:.1f} s, peak {peak:.2f} GB")
    print(
        f"{rows / seconds:,.0f} rows a second; {rows * FILES_IN_MEMORY // FILES:,} rows in memory: "
        f"{theirs:,.0f}; ratio {rows / seconds / theirs:.2f}"
    )
    found = 0
    for name, path in (("first", paths[0]), ("last", paths[-1])):
        planted = outliers.filter(pl.col("file_row") < EACH * len(MISTAKES), file=path.name)["file_row"]
        kinds, found = Counter(MISTAKES[row // EACH] for row in planted), found + len(planted)
        each = ", ".join(f"{kind} {kinds[kind]}" for kind in MISTAKES)
        print(f"planted in the {name} file: {len(planted)} of {EACH * len(MISTAKES)} flagged ({each})")
    print(f"other rows flagged: {len(outliers) - found:,}", flush=True)


class Run(NamedTuple):
    seconds: float
    busy: float
    """Seconds that the workers spent in tasks."""
    batches: int
    steering: float
    """Processor seconds of the client and the scheduler, which share this process."""
    sent: float
    """Megabytes over loopback."""


def metered(client: Any, paths: Path | list[Path], out: Path, **options: Any) -> Run:
    import psutil
    from distributed import get_task_stream

    def meters() -> np.ndarray:
        loopback = next(each for name, each in psutil.net_io_counters(True).items() if name.startswith("lo"))
        return np.array([time.perf_counter(), time.process_time(), loopback.bytes_sent / 1e6])

    shutil.rmtree(out, ignore_errors=True)
    with get_task_stream(client) as tasks:
        before = meters()
        found = outcrop.scan_files(paths, out=out, client=client, **options)
        found.listing()
        seconds, steering, sent = meters() - before
    spans = [span for task in tasks.data for span in task["startstops"] if span["action"] == "compute"]
    return Run(
        seconds,
        sum(span["stop"] - span["start"] for span in spans),
        len(found.scanned.receipts),
        steering,
        sent,
    )


def run_on_workers(paths: list[Path], out: Path, count: int) -> list[Run]:
    """A few rows in few batches and in many, whose difference is the cost of a batch; and then `paths`."""
    from distributed import Client

    shutil.rmtree(out, ignore_errors=True)
    with local_cluster(count) as cluster, Client(cluster) as client:
        few = warm_up(paths, out, client=client)
        sizes = (4_000, 400) if count > 1 else ()
        runs = [metered(client, few, out, sample=10_000, batch_rows=size) for size in sizes]
        return [*runs, metered(client, paths, out)]


def on_workers(paths: list[Path], rows: int, out: Path) -> None:
    paths, rows = paths[:FILES_ON_WORKERS], rows * FILES_ON_WORKERS // FILES
    (one,), (coarse, fine, two) = (alone(run_on_workers, paths, out, count) for count in (1, 2))
    serial, read, written = one.seconds - one.busy, megabytes(paths), megabytes(list(out.iterdir()))
    more = fine.batches - coarse.batches
    steering, sent = (fine.steering - coarse.steering) / more, (fine.sent - coarse.sent) / more
    print(
        f"{rows:,} rows in {two.batches} batches: one single-thread worker {one.seconds:.1f} s, "
        f"two {two.seconds:.1f} s; ratio {one.seconds / two.seconds:.2f}\n"
        f"serial, while the one worker is idle: {serial:.1f} s, or {serial / one.seconds:.1%}\n"
        f"moved: {two.sent:.1f} MB over the network, {read:.0f} MB of input and {written:.0f} MB of parts\n"
        f"each further batch: {1e3 * steering:.0f} ms of the client and scheduler, and {1e3 * sent:.0f} kB"
    )
    times = MANY_ROWS / rows
    work, batches = one.busy * times / MANY_WORKERS, two.batches * times
    print(
        f"estimate for {MANY_ROWS:,} rows on {MANY_WORKERS} such workers: serial {serial:.0f} s + "
        f"max(work {work:.0f} s, steering {steering * batches:.0f} s) = "
        f"{(serial + max(work, steering * batches)) / 60:.1f} min; "
        f"{(two.sent + sent * batches) / 1e3:.1f} GB over the network, {read * times / 1e3:.0f} GB of input "
        f"read up to three times, and {written * times / 1e3:.0f} GB written"
    )


PARTS = {"out-of-core": out_of_core, "workers": on_workers}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS)
    options.add_argument("--scale", type=float, default=1.0, help="a share of the rows, for a quick try")
    options.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "outcrop-scale"))
    given = options.parse_args()
    rows = round(ROWS * given.scale / FILES) * FILES
    paths = alone(make_files, given.cache / f"{rows}-rows", rows)
    for name, part in PARTS.items():
        if given.only in (None, name):
            with tempfile.TemporaryDirectory(dir=given.cache) as folder:
                part(paths, rows, Path(folder, "checked"))


if __name__ == "__main__":
    main()

"""Reports of a million rows: their size, their cost beside the scan, and how quickly Chromium answers."""

import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright
from timing import best_time, parser

import outcrop

DRAWN = (
    "[...document.querySelectorAll('.chart')].every(each => !each.clientWidth || each.querySelector('svg'))"
)
CLICK = """async line => {
    const started = performance.now();
    line.click();
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - started;
}"""


def flights(data: Path, rows: int) -> pl.DataFrame:
    """Real flights, repeated in later years until there are enough."""
    year = pl.read_parquet(data / "cubes" / "nycflights13.parquet")
    years = (year.with_columns(pl.col(pl.Date).dt.offset_by(f"{i}y")) for i in range(rows // len(year) + 1))
    return pl.concat(years).head(rows)


def waves(rows: int, hosts: int) -> pl.DataFrame:
    """One point in 2,000 is a spike."""
    rng, minutes = np.random.default_rng(0), np.arange(rows) // hosts
    load = 50 + 10 * np.sin(minutes * np.pi / 720) + rng.normal(size=rows) + 30 * (rng.random(rows) < 5e-4)
    times = (1_700_000_000_000 + 60_000 * minutes).astype("datetime64[ms]")
    return pl.DataFrame({"time": times, "host": np.arange(rows) % hosts, "load": load})


def numbers(rows: int) -> np.ndarray:
    return np.random.default_rng(0).standard_t(5, (rows, 30))


JOBS = {
    "table": lambda data, rows: partial(outcrop.scan, flights(data, rows), contamination=0.01),
    "clusters": lambda _, rows: partial(
        outcrop.scan, numbers(rows), method=outcrop.methods.FuzzyCMeans(clusters=5, max_iter=5), top=5_000
    ),
    "series": lambda _, rows: partial(outcrop.scan_series, waves(rows, 1).drop("host")),
    "many-series": lambda _, rows: partial(outcrop.scan_series, waves(rows, rows // 2_000), by="host"),
    "cube": lambda data, rows: partial(outcrop.scan_cube, flights(data, rows)),
}


def browse(path: Path) -> str:
    if not (chromium := shutil.which("chromium")):
        return "there is no chromium on PATH"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("pageerror", print)
        started = time.perf_counter()
        page.goto(path.as_uri(), timeout=0)
        page.wait_for_function(DRAWN, timeout=0)
        opened = time.perf_counter() - started
        clicks = [line.evaluate(CLICK) for line in page.locator(".listing tr[tabindex]").all()[:5]]
    return (
        f"opens in {opened:.1f} s; the slowest of {len(clicks)} clicks takes {max(clicks, default=0):.0f} ms"
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=JOBS)
    options.add_argument("--scale", type=float, default=1.0, help="of the million rows")
    given = options.parse_args()
    rows = round(1e6 * given.scale)
    for name in [given.only] if given.only else JOBS:
        scan = JOBS[name](given.data, rows)
        started = time.perf_counter()
        found = scan()
        found.listing()
        print(f"{name}: {found.headline()} First scan: {time.perf_counter() - started:.1f} s", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "report.html")
            seconds = best_time(partial(found.report, path))
            size = path.stat().st_size / 1e6
            print(f"  {size:.1f} MB (at most 15), written in {seconds:.2f} s; {browse(path)}", flush=True)


if __name__ == "__main__":
    main()

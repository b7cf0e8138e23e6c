"""Time series: speed beside STUMPY, scaling, ranking beside STL, and silence on series with nothing wrong."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score
from timing import best_time, parser, report

import outcrop

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from made_series import QUIET, hourly, quiet, three_seasons

WINDOW = 100


def labelled(data: Path, scale: float) -> None:
    """Point by point, with no point adjustment."""
    lines = []
    for path in sorted((data / "series").glob("*/*.parquet"))[:: round(1 / scale)]:
        found = outcrop.scan_series(path, value="value")
        judged = outcrop.evaluate(found, "is_outlier")
        is_clean = judged.average_precision is None
        flagged = 100 * len(found.outliers) / len(found.rows)
        figures = (None, None, flagged) if is_clean else (judged.average_precision, judged.f1, None)
        lines.append((path.parent.name, *figures))
    schema = {"family": pl.String, **dict.fromkeys(["AP", "F1", "clean flagged %"], pl.Float64)}
    frame = pl.DataFrame(lines, schema=schema, orient="row")
    with pl.Config(float_precision=3):
        print(pl.concat([frame.group_by("family", maintain_order=True).mean(), frame.mean()]), flush=True)


def channels(data: Path, _: float) -> None:
    for path in sorted((data / "multivariate").glob("*.parquet")):
        judged = outcrop.evaluate(outcrop.scan_series(path), "is_outlier")
        print(
            f"{path.stem}: {judged.events_found} of {judged.events_labelled} events found, "
            f"{judged.false_alarms} false alarms, AP {judged.average_precision:.2f}",
            flush=True,
        )


def silence(_: Path, scale: float) -> None:
    seeds = range(1_000, 1_000 + max(round(30 * scale), 1))
    for kind in QUIET:
        silent = sum(outcrop.scan_series(hourly(quiet(kind, seed=seed))).events.is_empty() for seed in seeds)
        print(f"{kind}, 10,000 points: no event in {silent} of {len(seeds)}", flush=True)


def seasons(_: Path, scale: float) -> None:
    """STL is given the true periods, and Outcrop nothing."""
    from statsmodels.tsa.seasonal import MSTL

    ours, theirs = [], []
    for seed in range(1_000, 1_000 + max(round(20 * scale), 2)):
        values, truth, periods = three_seasons(seed)
        ours.append(average_precision_score(truth, outcrop.scan_series(values).rows["score"]))
        residuals = MSTL(values, periods=[round(period) for period in periods]).fit().resid
        theirs.append(average_precision_score(truth, np.abs(residuals)))
    print(f"trend and three seasons: AP {np.mean(ours):.3f}; STL residual: {np.mean(theirs):.3f}", flush=True)


def profile(_: Path, scale: float) -> None:
    import stumpy

    values = quiet("weekly", round(50_000 * scale))
    table = hourly(values)

    def discords() -> pl.DataFrame:
        return outcrop.scan_series(table, method="discords", window=WINDOW).rows

    exact = stumpy.stump(values, WINDOW)[:, 0].astype(float)
    error = np.abs(discords()["distance"].drop_nulls().to_numpy() - exact).max()
    print(f"largest difference from STUMPY's profile: {error:.1e}", flush=True)
    outcrop.scan_series(table)
    theirs = best_time(lambda: stumpy.stump(values, WINDOW), patience=10)
    report(f"discords, {len(values):,} points", best_time(discords), "stumpy.stump", theirs)
    default = best_time(lambda: outcrop.scan_series(table).rows)
    report(f"default, {len(values):,} points", default, "stumpy.stump", theirs)


def scaling(_: Path, scale: float) -> None:
    count = round(1_000 * scale)
    one = hourly(quiet("weekly", 1_000 * count))
    many = pl.concat(hourly(quiet("weekly", 1_000, seed), host=f"host {seed}") for seed in range(count))
    tenth = one[: len(one) // 10]
    outcrop.scan_series(tenth)
    small, large = (best_time(lambda table=table: outcrop.scan_series(table).rows) for table in (tenth, one))
    print(
        f"{len(tenth):,} points: {small:.3f} s; {len(one):,}: {large:.3f} s; {large / small:.1f}x", flush=True
    )
    apart = best_time(lambda: outcrop.scan_series(many, by="host").rows, patience=10)
    print(f"{count:,} series of 1,000: {apart:.3f} s; {apart / large:.2f}x one of {len(one):,}", flush=True)


PARTS = {part.__name__: part for part in (labelled, channels, silence, seasons, profile, scaling)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS)
    options.add_argument("--scale", type=float, default=1.0, help="shrinks the inputs")
    given = options.parse_args()
    for name, part in PARTS.items():
        if given.only in (None, name):
            part(given.data, given.scale)

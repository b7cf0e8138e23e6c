"""How well the default method finds planted slips, beside LOF, and how much a review with verdicts gains."""

from pathlib import Path

import numpy as np
import polars as pl
from default_speed import diamonds, scan_time
from sklearn.metrics import average_precision_score
from sklearn.neighbors import LocalOutlierFactor
from slips import plant_slips
from timing import best_time, parser, report

import outcrop

REVIEWED = 50


def for_peers(table: pl.DataFrame) -> np.ndarray:
    """Filled, standardised numbers and one-hot categories."""
    numbers = table.select(pl.selectors.numeric())
    numbers = numbers.select(pl.all().fill_null(pl.all().median())).to_numpy()
    numbers = numbers[:, numbers.std(axis=0) > 0]
    levels = [
        column.to_dummies() for column in table.select(pl.selectors.string()) if column.n_unique() <= 200
    ]
    return np.hstack([(numbers - numbers.mean(axis=0)) / numbers.std(axis=0), *levels])


def slips(data: Path) -> None:
    precisions = []
    for path in sorted((data / "tables").glob("*.parquet")):
        for seed in range(3):
            table, planted = plant_slips(pl.read_parquet(path), seed)
            truth = np.isin(np.arange(table.height), planted["row"])
            theirs = -LocalOutlierFactor(n_jobs=-1).fit(for_peers(table)).negative_outlier_factor_
            precisions.append(
                [average_precision_score(truth, each) for each in (outcrop.scan(table).rows["score"], theirs)]
            )
    ours, lof = np.mean(precisions, axis=0)
    print(f"slips: AP {ours:.3f}; LOF {lof:.3f}; ratio {ours / lof:.2f}")


def review(data: Path) -> None:
    fixed = taught = 0
    for path in sorted((data / "classes").glob("*.parquet")):
        table = pl.read_parquet(path).sample(fraction=1, shuffle=True, seed=0).head(10_000)
        truth, found = table["is_outlier"], outcrop.scan(table, ignore="is_outlier")
        verdicts: dict[int, bool] = {}
        for _ in range(REVIEWED):
            row = found.relabel(verdicts).to_review(1)["row"].item()
            verdicts[row] = bool(truth[row])
        fixed += truth.gather(found.top(REVIEWED)["row"]).sum()
        taught += sum(verdicts.values())
    print(f"review: {taught} outliers with verdicts; {fixed} in the fixed order; ratio {taught / fixed:.2f}")


def rerank(data: Path) -> None:
    table = diamonds(data, 100_000)
    found = outcrop.scan(table)
    verdicts = {row: row % 2 == 0 for row in found.top(REVIEWED)["row"]}
    report(
        "re-ranking 100,000 rows",
        best_time(lambda: found.relabel(verdicts).to_review(1)),
        "their scan",
        scan_time(table),
    )


PARTS = {part.__name__: part for part in (slips, review, rerank)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS)
    arguments = options.parse_args()
    for name in [arguments.only] if arguments.only else PARTS:
        PARTS[name](arguments.data)

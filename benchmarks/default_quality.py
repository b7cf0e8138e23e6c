"""How well the default method finds planted slips, beside LOF."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score
from sklearn.neighbors import LocalOutlierFactor
from slips import plant_slips
from timing import parser

import outcrop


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


if __name__ == "__main__":
    slips(parser(__doc__).parse_args().data)

"""The speed of the rules, the clustering methods and groups, beside their peers.

Clustering is unscaled, as the peers' is, and both sides run the same number of iterations from one start.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import skfuzzy
from kmodes.kprototypes import KPrototypes
from sklearn import cluster
from timing import best_time, parser, report

import outcrop
from outcrop.methods import IQR, FuzzyCMeans, KMeans, Method, ZScore
from outcrop.methods.base import METHODS


def blobs(rows: int, columns: int, count: int = 4) -> np.ndarray:
    """Clusters that overlap, so that no run ends early."""
    rng = np.random.default_rng(0)
    return (
        rng.normal(size=(rows, columns))
        + 1.5 * rng.normal(size=(count, columns))[rng.integers(count, size=rows)]
    )


def iterations(found: outcrop.Result) -> int:
    return found.details["run"]["iterations"][0]


def ours(data: object, method: Method | str, **options: str) -> float:
    """Through `scan`, up to the line for every row with its reason."""
    return best_time(lambda: outcrop.scan(data, method=method, **options).rows, repeats=4)


def fuzzy(scale: float, steps: int = 100) -> None:
    for m in (2, 20):
        for columns in (1, 10):
            data = blobs(int(300_000 * scale), columns)
            method = partial(FuzzyCMeans, 4, m, 0, scale="none")
            start = outcrop.scan(data, method=method(0)).details["memberships"].drop("row").to_numpy().T
            theirs = []
            seconds = best_time(
                lambda data=data, m=m, start=start, theirs=theirs: theirs.append(
                    skfuzzy.cmeans(data.T, 4, m, 0, steps, init=start)[0]
                ),
                repeats=1,
            )
            job = f"fuzzy c-means, m = {m}, {len(data):,} × {columns}, {steps} iterations"
            report(job, ours(data, method(steps)), "scikit-fuzzy", seconds)
            centres = outcrop.scan(data, method=method(steps)).details["centres"][:, -columns:].to_numpy()
            gap = np.abs(centres[:, None] - theirs[0]).max(axis=2).min(axis=1).max()
            remark = " (this case is chaotic: the peer differs as much from itself with the rows reversed)"
            print(
                f"  from the same start, the centres differ by {gap:.1e}{remark * (m > 2 and columns == 1)}",
                flush=True,
            )


def k_means(scale: float) -> None:
    for columns, count in ((2, 8), (10, 4), (10, 8), (50, 16)):
        data = blobs(int(300_000 * scale), columns, count=3)
        method = KMeans(count, starts=1, max_iter=30, scale="none")
        steps = iterations(outcrop.scan(data, method=method))
        peers = [
            cluster.KMeans(count, n_init=1, max_iter=steps, tol=0, algorithm=name, random_state=0)
            for name in ("lloyd", "elkan")
        ]
        seconds = min(best_time(partial(peer.fit, data), repeats=2) for peer in peers)
        job = f"k-means, {count} clusters, {len(data):,} × {columns}, {steps} iterations"
        report(job, ours(data, method), f"scikit-learn ({peers[0].n_iter_} iterations)", seconds)


def mixed(scale: float) -> None:
    numbers = blobs(int(30_000 * scale), 10)
    table = pd.DataFrame(numbers[:, :5]).add_prefix("x")
    for j in range(5, 10):
        table[f"c{j}"] = np.array(list("abcde"))[np.digitize(numbers[:, j], [-2, -1, 0, 1])]
    peer = KPrototypes(8, max_iter=5, n_init=1, init="Huang", random_state=0)
    seconds = best_time(lambda: peer.fit(table, categorical=list(range(5, 10))), repeats=1)
    method = KMeans(8, starts=1, max_iter=peer.n_iter_)
    steps = iterations(outcrop.scan(table, method=method))
    job = f"k-means on mixed columns, {len(table):,} × 10, {steps} iterations"
    report(job, ours(table, method), f"k-prototypes ({peer.n_iter_} iterations)", seconds)


def rules(scale: float) -> None:
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(int(5_000_000 * scale), 10))).add_prefix("x")

    def z_score() -> pd.Series:
        return ((table - table.mean()).abs() > 3 * table.std()).any(axis=1)

    def interquartile() -> pd.Series:
        low, high = table.quantile([0.25, 0.75]).to_numpy()
        return ((table <= low - 1.5 * (high - low)) | (table >= high + 1.5 * (high - low))).any(axis=1)

    for method, peer in ((ZScore(), z_score), (IQR(), interquartile)):
        flags = outcrop.scan(table, method=method).rows["is_outlier"].to_numpy()
        job, seconds = f"{method.name}, {len(table):,} × 10", best_time(peer)
        report(job, best_time(partial(outcrop.scan, table, method=method)), "pandas", seconds)
        report(f"  with {flags.sum():,} reasons", ours(table, method), "pandas, with none", seconds)
        print(f"  flags that differ: {np.count_nonzero(flags != peer())}", flush=True)


def groups(scale: float) -> None:
    rng, count = np.random.default_rng(0), int(10_000 * scale)
    group = rng.permutation(np.repeat(np.arange(count), 20))
    table = pd.DataFrame(
        rng.normal(size=(len(group), 4)) + 10 * rng.normal(size=(count, 4))[group]
    ).add_prefix("x")
    table["group"] = group
    for method in METHODS:
        outcrop.scan(table.query("group < 60"), method=method, by="group").top()
        # These take the same time for each group, so a tenth of the groups is enough.
        share = 10 if method in ("density", "entropy", "sparsity") else 1
        part = table[table["group"] < count // share]
        seconds = best_time(
            lambda m=method, part=part: outcrop.scan(part, method=m, by="group").rows, patience=2
        )
        print(f"{method} in {count:,} groups of 20: {'~' * (share > 1)}{share * seconds:.3f} s", flush=True)


PARTS: dict[str, Callable[[float], None]] = {
    part.__name__: part for part in (fuzzy, k_means, mixed, rules, groups)
}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--scale", type=float, default=1.0, help="shrink the inputs by this factor")
    options.add_argument("--only", choices=PARTS)
    given = options.parse_args()
    for name, part in PARTS.items():
        if given.only in (None, name):
            part(given.scale)

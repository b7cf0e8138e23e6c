"""The neighbour methods, the isolation forest and sparse cubes, beside their peers.

Outcrop is timed from an array to `scan(...).rows`. Each table's neighbour peer is the fastest of pykdtree,
SciPy, scikit-learn and faiss, chosen on a sample of queries. A time marked ~ is scaled up from that sample.
"""

import math
import statistics
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import faiss
import gower
import joblib
import numpy as np
import polars as pl
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn import ensemble
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from timing import best_time, parser, report

import outcrop
from outcrop.methods import KNN, LOF, Method, Sparsity

K = 20
PATIENCE = 6.0  # seconds that a peer may be expected to take, and still be run in full

Query = Callable[[np.ndarray], object]


def tables(data: Path, scale: float) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)

    def normal(rows: int, columns: int) -> np.ndarray:
        return rng.normal(size=(int(rows * scale), columns))

    def real(path: str) -> np.ndarray:
        frame = pl.read_parquet(data / f"{path}.parquet").drop("is_outlier", strict=False)
        return frame.head(int(len(frame) * scale)).cast(pl.Float64).to_numpy(order="c", writable=True)

    clusters = normal(200_000, 5)
    return {
        "normal": normal(1_000_000, 2),
        "cloud": real("clouds/table_scene_mug_stereo"),
        "skewed": np.exp(normal(300_000, 3)),
        "clusters": clusters + 8 * rng.normal(size=(20, 5))[rng.integers(20, size=len(clusters))],
        **{name: real(f"classes/{name}") for name in ("cover", "donors", "aloi", "celeba", "campaign")},
        "correlated": normal(40_000, 8) @ rng.normal(size=(8, 50)) + 0.1 * normal(40_000, 50),
        "wide": normal(20_000, 100),
    }


def with_faiss(rows: np.ndarray) -> Query:
    faiss.cvar.distance_compute_blas_threshold = 20
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows.astype(np.float32))
    return lambda queries: index.search(queries.astype(np.float32), K + 1)


PEERS: dict[str, Callable[[np.ndarray], Query]] = {
    "pykdtree": lambda rows: partial(KDTree(rows).query, k=K + 1),
    "SciPy": lambda rows: partial(cKDTree(rows, balanced_tree=False).query, k=K + 1, workers=-1),
    "scikit-learn": lambda rows: NearestNeighbors(n_neighbors=K + 1, n_jobs=-1).fit(rows).kneighbors,
    "faiss": with_faiss,
}


def estimate(build: Callable[[np.ndarray], Query], rows: np.ndarray) -> float:
    started = time.perf_counter()
    query, count = build(rows), 64
    building = time.perf_counter() - started
    while True:
        # Runs of rows, as neighbouring rows often share their part of a tree.
        starts = np.linspace(0, len(rows) - count // 16, 16).astype(int)
        took = best_time(partial(query, rows[(starts[:, None] + np.arange(count // 16)).ravel()]), 1)
        if took > 0.2 or 4 * count > len(rows):
            return building + took * len(rows) / count
        count *= 4


class Benchmark:
    def __init__(self, data: Path, scale: float) -> None:
        self.tables, self.scale = tables(data, scale), scale
        self.fastest_peer = cache(self._fastest_peer)

    def _fastest_peer(self, name: str) -> tuple[str, float]:
        rows = self.tables[name]
        estimates = {peer: estimate(build, rows) for peer, build in PEERS.items()}
        if (seconds := estimates[peer := min(estimates, key=estimates.__getitem__)]) > PATIENCE:
            return f"{peer} ~", seconds
        return peer, best_time(lambda: PEERS[peer](rows)(rows), 2, 2)

    def race(
        self, job: str, names: list[str], peer: Callable[[str], tuple[str, float]], **options: object
    ) -> None:
        ratios = []
        for name in names:
            rows = self.tables[name]
            ours = best_time(lambda rows=rows: outcrop.scan(rows, **options).rows, 3, 1.5)
            label, theirs = peer(name)
            report(f"{job}, {name} {rows.shape}", ours, label, theirs)
            ratios.append(theirs / ours)
        print(f"== {job}: geometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.2f}\n")

    def neighbours(self) -> None:
        self.race(f"{K} neighbours", list(self.tables), self.fastest_peer, method=KNN(K, scale="none"))

    def top(self) -> None:
        names = [name for name, rows in self.tables.items() if len(rows) >= 200_000 * self.scale]
        self.race("top 100", names, self.fastest_peer, method=KNN(K, scale="none"), top=100)

    def lof(self) -> None:
        def peer(name: str) -> tuple[str, float]:
            return "scikit-learn", best_time(
                lambda: LocalOutlierFactor(K, n_jobs=-1).fit(self.tables[name]), 1
            )

        # scikit-learn needs minutes for the two that are left out.
        names = [name for name in self.tables if name not in ("donors", "celeba")]
        self.race("LOF", names, peer, method=LOF(K, scale="none"))

    def forest(self) -> None:
        def peer(name: str) -> tuple[str, float]:
            rows = self.tables[name]

            def run(jobs: int) -> None:
                forest = ensemble.IsolationForest().fit(rows)  # which is slower on several threads
                with joblib.parallel_config("threading", n_jobs=jobs):
                    forest.score_samples(rows)

            return "scikit-learn", min(best_time(partial(run, jobs), 2, 0.5) for jobs in (1, -1))

        self.race("isolation forest", list(self.tables), peer, method="isolationforest")

    def gower(self) -> None:
        rng, count = np.random.default_rng(0), int(10_000 * self.scale)
        numbers = {f"number {j}": rng.lognormal(size=count) for j in range(5)}
        levels = {f"level {j}": rng.choice(list("abcdefgh"[: 2 + j]), count) for j in range(5)}
        table = pl.DataFrame(numbers | levels).to_pandas().astype(dict.fromkeys(levels, object))
        ours = best_time(lambda: outcrop.scan(table, method=KNN(K, metric="gower")).rows)
        theirs = best_time(lambda: np.argpartition(gower.gower_matrix(table), K, axis=1), 1)
        report(f"Gower neighbours {table.shape}", ours, "gower", theirs)

    def agreement(self) -> None:
        for columns in (2, 10, 50):
            rows = np.random.default_rng(0).normal(size=(3_000, columns))
            distances, _ = NearestNeighbors(n_neighbors=K).fit(rows).kneighbors()
            factors = -LocalOutlierFactor(K).fit(rows).negative_outlier_factor_
            for method, theirs in ((KNN(K, scale="none"), distances[:, -1]), (LOF(K, scale="none"), factors)):
                gap = np.abs(scores(rows, method) / theirs - 1).max()
                print(f"{method.name}, {columns} columns: within {gap:.1e} of scikit-learn", flush=True)

    def sparsity(self) -> None:
        for dimensions in (2, 3):
            named = sum(names_the_columns(dimensions, seed) for seed in range(5))
            print(f"outliers in {dimensions} of 100 columns: named in {named} of 5 tables", flush=True)
        noise = np.random.default_rng(0).normal(size=(1_000, 100))
        trials = {"noise": noise[:, :60], "wider noise": noise} | {
            name: self.tables[name][:2_000] for name in ("aloi", "campaign", "correlated")
        }
        for name, rows in trials.items():
            every, bred = (sparsest(rows, search) for search in ("exhaustive", "genetic"))
            sets = math.comb(rows.shape[1], 3)
            print(
                f"genetic search, {name} ({sets:,} triples): {len(every & bred)} of the 20 sparsest",
                flush=True,
            )


def scores(rows: np.ndarray, method: Method) -> np.ndarray:
    return outcrop.scan(rows, method=method).rows["score"].to_numpy()


def sparsest(rows: np.ndarray, search: str) -> set[str]:
    return set(outcrop.scan(rows, method=Sparsity(3, 3, search)).details["cubes"]["cube"][:20])


def names_the_columns(dimensions: int, seed: int) -> bool:
    """One column follows the wrapped sum of others, except in three rows. Are those flagged, and why?"""
    rng = np.random.default_rng(seed)
    rows, columns = rng.random((3_000, 100)), rng.choice(100, dimensions, replace=False)
    rows[:, columns[-1]] = (rows[:, columns[:-1]].sum(axis=1) + 0.5 * (np.arange(3_000) < 3)) % 1
    reasons = outcrop.scan(rows, method="sparsity").rows["reason"][:3].fill_null("")
    return all(reasons.str.contains(f"column_{j + 1} is").sum() >= 2 for j in columns)


PARTS = ("neighbours", "top", "lof", "forest", "gower", "agreement", "sparsity")

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS, action="append")
    options.add_argument("--scale", type=float, default=1.0, help="shrink the tables, to try the benchmark")
    given = options.parse_args()
    benchmark = Benchmark(given.data, given.scale)
    for name in ("knn", "lof", "isolationforest"):  # compile first
        for sample in (benchmark.tables["donors"][:500], outcrop.example()):
            outcrop.scan(sample, method=name).top()
    for part in given.only or PARTS:
        getattr(benchmark, part)()

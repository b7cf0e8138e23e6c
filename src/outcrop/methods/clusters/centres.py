"""Fitted centres, and what can be said of a row by comparing it with one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.source import unique_names
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.wording import counted
from outcrop.kernels.clusters import Cloud
from outcrop.methods.clusters.search import nearest, subset
from outcrop.table.column import Column
from outcrop.table.decoding import decoded
from outcrop.table.encoded import Table
from outcrop.table.space import Space


def digits(rows: float) -> int:
    return len(str(round(rows)))


def small_limit(sizes: Floats) -> int:
    """The most rows that a small cluster has: ⌈2^j / k⌉, where the row count has j digits."""
    return math.ceil(2 ** digits(sizes.sum()) / len(sizes))


@stored("centres")
@dataclass(frozen=True)
class Centres:
    """Largest cluster first."""

    space: Space
    points: Floats
    sizes: Floats
    """How many of the fitted rows each has, counting a row by its probability."""
    is_small: Bools
    """Never the first."""
    iterations: int

    def reference(self, cloud: Cloud, labels: Ints, distances: Floats, is_odd: Bools) -> tuple[Ints, Floats]:
        """Each row's nearest centre that is not odd, and its distance, given its nearest of all."""
        rows = np.flatnonzero(is_odd[labels])
        usual = np.flatnonzero(~is_odd) if not is_odd.all() else np.zeros(1, np.int64)
        found = nearest(self.space, subset(cloud, rows), self.points[usual])
        labels, distances = labels.copy(), distances.copy()
        labels[rows], distances[rows] = usual[found.labels], found.distances
        return labels, distances

    def frame(self, columns: Sequence[Column], **more: np.ndarray) -> pl.DataFrame:
        """A line for each cluster, in the user's units. Their columns keep their names."""
        theirs = [decoded(*pair) for pair in zip(columns, self.space.restore(self.points.T), strict=True)]
        ours = {"cluster": np.arange(len(self.sizes)), "rows": self.sizes, "is_small": self.is_small, **more}
        names = unique_names(ours, [column.name for column in columns])
        return pl.DataFrame([*map(pl.Series, names, ours.values()), *theirs])

    def run(self) -> pl.DataFrame:
        return pl.DataFrame({"clusters": [len(self.sizes)], "iterations": [self.iterations]})

    def names(self, labels: Ints) -> pl.Series:
        """cluster 2 (31 rows)"""
        sizes = (counted(max(round(size), 1), "row") for size in self.sizes)
        return pl.Series([f"cluster {label} ({size})" for label, size in enumerate(sizes)]).gather(labels)

    def contrast(self, rows: Table, labels: Ints) -> tuple[pl.Series, Floats, pl.Expr]:
        """Where each row differs most from a centre: the column, the centre's value, and a phrase."""
        centres, lines = self.points[labels].T, np.arange(len(rows))
        parts, expected = (
            np.fmax(self.space.parts(self.space.place(rows), centres), -1),
            self.space.restore(centres),
        )

        def texts(columns: Ints) -> tuple[pl.Series, pl.Series]:
            values = phrases.by_column(phrases.show, rows.columns, columns, rows.values[columns, lines])
            cells = phrases.names(rows.columns, columns) + " is " + values
            return cells, phrases.by_column(phrases.about, rows.columns, columns, expected[columns, lines])

        first = parts.argmax(axis=0)
        cells, others = texts(first)
        most, parts[first, lines] = parts[first, lines], -1
        if (has_two := parts.max(axis=0) > np.maximum(most / 2, 0)).any():
            cells, others = (
                (one + " and " + two).zip_with(pl.Series(has_two), one)
                for one, two in zip((cells, others), texts(parts.argmax(axis=0)), strict=True)
            )
        words = pl.format("{}, against {} at the centre of {}", cells, others, self.names(labels))
        return phrases.names(rows.columns, first), expected[first, lines], words

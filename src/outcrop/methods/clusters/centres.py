"""Fitted centres, and what can be said of a row by comparing it with one."""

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
from outcrop.methods.clusters.runs import Run
from outcrop.methods.clusters.search import nearest, subset
from outcrop.table.column import Column
from outcrop.table.decoding import decoded
from outcrop.table.encoded import Table
from outcrop.table.space import Space


def digits(sizes: Floats) -> Floats:
    """Of the number of rows in all the clusters, for each of them."""
    return np.floor(np.log10(np.maximum(np.rint(sizes.sum(axis=-1, keepdims=True)), 1))) + 1


def small_limit(sizes: Floats) -> Floats:
    """The most rows that a small cluster has: ⌈2^j / k⌉, where the row count has j digits."""
    return np.ceil(2 ** digits(sizes) / sizes.shape[-1])


@stored("centres")
@dataclass(frozen=True)
class Centres:
    """Largest cluster first. For a batch they are laid out as `search` says."""

    space: Space
    points: Floats
    sizes: Floats
    """How many of the fitted rows each has, counting a row by its probability."""
    is_small: Bools
    """Never the first."""
    iterations: int | Ints

    @classmethod
    def of(cls, run: Run, is_small: Bools) -> "Centres":
        is_small[..., 0] = False
        iterations = int(run.iterations[0]) if run.sizes.ndim == 1 else run.iterations
        return cls(run.space, run.points, run.sizes, is_small, iterations)

    @property
    def count(self) -> int:
        return int(self.sizes.shape[-1])

    def numbers(self, labels: Ints) -> Ints:
        """Each group numbers its clusters from 0."""
        return labels if self.sizes.ndim == 1 else labels % self.count

    def reference(self, cloud: Cloud, labels: Ints, distances: Floats, is_odd: Bools) -> tuple[Ints, Floats]:
        """Each row's nearest centre that is not odd, and its distance, given its nearest of all."""
        is_usual = ~is_odd
        is_usual[..., 0] |= is_odd.all(axis=-1)
        rows = np.flatnonzero(is_odd[labels]) if is_odd.ndim == 1 else np.arange(len(labels))
        found = nearest(self.space, subset(cloud, rows), self.points, is_usual)
        labels, distances = labels.copy(), distances.copy()
        labels[rows], distances[rows] = found.labels, found.distances
        return labels, distances

    def frame(self, columns: Sequence[Column], **more: np.ndarray) -> pl.DataFrame:
        """A line for each cluster, in the user's units. Their columns keep their names."""
        values = self.space.restore(np.moveaxis(self.points, -1, 0)).reshape(len(columns), -1)
        theirs = [decoded(*pair) for pair in zip(columns, values, strict=True)]
        numbers = self.numbers(np.arange(self.sizes.size))
        ours = {"cluster": numbers, "rows": self.sizes, "is_small": self.is_small, **more}
        names = unique_names(ours, [column.name for column in columns])
        return pl.DataFrame([*map(pl.Series, names, map(np.ravel, ours.values())), *theirs])

    def run(self) -> pl.DataFrame:
        iterations = np.ravel(self.iterations)
        return pl.DataFrame({"clusters": np.full(len(iterations), self.count), "iterations": iterations})

    def names(self, labels: Ints) -> pl.Series:
        """cluster 2 (31 rows)"""
        named, places = np.unique(labels, return_inverse=True)
        sizes = (counted(max(round(size), 1), "row") for size in self.sizes.take(named).tolist())
        names = [
            f"cluster {number} ({size})" for number, size in zip(self.numbers(named), sizes, strict=True)
        ]
        return pl.Series(names).gather(places)

    def contrast(self, rows: Table, labels: Ints) -> tuple[pl.Series, Floats, pl.Expr]:
        """Where each row differs most from a centre: the column, the centre's value, and a phrase."""
        space, lines = self.space.take(labels // self.count), np.arange(len(rows))
        centres = self.points.reshape(-1, rows.width)[labels].T
        parts, expected = np.fmax(space.parts(space.place(rows), centres), -1), space.restore(centres)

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

"""Tukey's fences."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.kernels.threads import each
from outcrop.methods.base import Task, setting
from outcrop.methods.rules.fences import Cells, Fences, _Rule, side, stacked
from outcrop.table.column import Column
from outcrop.table.runs import Runs


class IQR(_Rule):
    """The rule of the box plot. Flags a number p or more interquartile ranges beyond the nearer quartile."""

    p: float = setting(1.5, "How many interquartile ranges from a quartile its fence is.", above=0, most=1e9)

    def fit_columns(
        self, positions: Ints, columns: list[Column], runs: list[Runs], task: Task
    ) -> "Quartiles":
        return Quartiles(positions, stacked(each(_bounds, runs), columns), Cut(self.p, self.p / 4))


def _bounds(runs: Runs) -> tuple[Floats, ...]:
    low, median, high = runs.quantiles(0.25, 0.5, 0.75)
    spreads = (
        np.where(low == high, runs.tied_spread(median), high - low) if (low == high).any() else high - low
    )
    return low, high, spreads, median


@stored("fences.iqr")
@dataclass(frozen=True)
class Quartiles(Fences):
    rule = "IQR"

    def words(self, cells: Cells, position: int) -> pl.Expr:
        low, high, spreads, _ = cells.bounds
        middle = pl.format("the middle half of the values, {} to {}", cells.figure(low), cells.figure(high))
        direction, score = side(cells.values > high[cells.groups]), phrases.fixed(cells.scores, 2)
        words = pl.format(", which is {} interquartile ranges {} {}", score, direction, middle)
        if (cells.scores <= 0).any():
            words = (
                pl.when(pl.Series(cells.scores <= 0)).then(pl.format(", within {}", middle)).otherwise(words)
            )
        if (is_tied := (low == high)[cells.groups]).any():
            tied = pl.format(
                "; at least half of the values are {}, and the spread of the rest is {}",
                cells.figure(low),
                cells.figure(spreads),
            )
            words = pl.when(pl.Series(is_tied)).then(tied).otherwise(words)
        return words

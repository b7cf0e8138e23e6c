"""The z-score rule."""

import math
from dataclasses import dataclass
from typing import Literal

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


class ZScore(_Rule):
    """For columns that are roughly normal. Flags a number more than p spreads from its column's centre."""

    p: float = setting(3.0, "How many spreads from the centre are allowed.", above=0, most=1e9)
    center: Literal["mean", "median"] = setting("mean", "The centre of a column.")
    spread: Literal["std", "mad"] = setting(
        "std", "The standard deviation, or the median absolute deviation, which outliers do not stretch."
    )

    def fit_columns(self, positions: Ints, columns: list[Column], runs: list[Runs], task: Task) -> "Spreads":
        cut = Cut(math.nextafter(self.p, math.inf), self.p / 6)
        return Spreads(positions, stacked(each(self._bounds, runs), columns), cut, self.center, self.spread)

    def _bounds(self, runs: Runs) -> tuple[Floats, ...]:
        centres, spreads = runs.moments()
        if self.center == "median" or self.spread == "mad":
            medians = runs.quantiles(0.5)[0]
            centres = medians if self.center == "median" else centres
            spreads = runs.robust_spread(medians) if self.spread == "mad" else spreads
        return centres, centres, spreads, centres


@stored("fences.zscore")
@dataclass(frozen=True)
class Spreads(Fences):
    center: str
    spread: str

    rule = "z-score"

    def words(self, cells: Cells, position: int) -> pl.Expr:
        centres, _, spreads, _ = cells.bounds
        return pl.format(
            ", which is {} {} of {} {} the {} of {}",
            phrases.fixed(cells.scores, 2),
            pl.lit("standard deviations" if self.spread == "std" else "robust deviations"),
            cells.figure(spreads),
            side(cells.values > centres[cells.groups]),
            pl.lit(self.center),
            cells.figure(centres),
        )

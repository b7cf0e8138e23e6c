"""The discordancy test of Grubbs (1969), repeated as Rosner's (1983) generalised ESD test."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.details import Details
from outcrop.findings.finding import Judgement
from outcrop.kernels.fences import peel
from outcrop.kernels.keys import keys_of, locate
from outcrop.kernels.threads import each
from outcrop.methods.base import Task, setting
from outcrop.methods.rules.fences import Cells, Fences, _Rule, side, stacked
from outcrop.table.column import Column
from outcrop.table.encoded import Table
from outcrop.table.runs import Runs


@stored("grubbs_steps")
class Steps(NamedTuple):
    """One column's tests, group after group, up to the first that found nothing more."""

    groups: Ints
    values: Floats
    counts: Ints
    statistics: Floats
    p_values: Floats
    """The least of this step and the later ones: a value is discordant when a milder one is."""


class Grubbs(_Rule):
    """A significance test for normal columns, as laboratories use. Gives each row a p-value."""

    alpha: float = setting(0.05, "The chance of any false alarm in a normal column.", above=0, most=0.5)
    most: int | None = setting(
        None, "The most outliers in a column. By default a tenth of it. 1 is the plain test.", least=1
    )

    def fit_columns(
        self, positions: Ints, columns: list[Column], runs: list[Runs], task: Task
    ) -> "Discordance":
        alpha = self.alpha * task.share
        tests = each(lambda column: self._test(column, alpha), runs)
        bounds = stacked([bounds for bounds, _ in tests], columns)
        steps = tuple(steps for _, steps in tests)
        return Discordance(positions, bounds, Cut(1.0, 0.08), steps, alpha, task.share)

    def _test(self, runs: Runs, alpha: float) -> tuple[tuple[Floats, ...], Steps]:
        sizes = runs.counts
        wanted = self.most or np.maximum(sizes // 10, np.clip((sizes - 1) // 4, 1, 3))
        tested = np.clip((sizes - 1) // 2, 0, wanted)
        low, median, high = runs.quantiles(0.25, 0.5, 0.75)
        floors = (
            np.where(low == high, runs.tied_spread(median), 0) if (low == high).any() else np.zeros(len(low))
        )
        peeled = np.empty((len(sizes) + tested.sum(), 3))
        peel(runs.ordered, runs.starts, sizes, tested, floors, peeled)

        values, means, deviations = peeled.T
        firsts, groups = np.cumsum(tested + 1) - tested - 1, np.repeat(np.arange(len(sizes)), tested + 1)
        step = np.arange(len(groups)) - firsts[groups]
        counts, statistics = sizes[groups] - step, np.abs(values - means) / np.maximum(deviations, 1e-100)
        p_values = np.where(step < tested[groups], p_value(statistics, counts), 1.0)
        found = np.maximum.reduceat(np.where(p_values < alpha, step + 1, 0), firsts)

        # The fence is where one more value would be discordant, kept between the values that are and are not.
        clean = firsts + found
        mean, deviation = means[clean], deviations[clean]
        gaps = np.abs(values - mean[groups])
        limit = np.maximum(_reach(counts[clean], alpha) * deviation, gaps[clean] * (1 + 1e-6))
        limit = np.minimum(limit, np.minimum.reduceat(np.where(step < found[groups], gaps, np.inf), firsts))

        shown = np.flatnonzero(step <= np.minimum(found, tested - 1)[groups])
        adjusted = pl.DataFrame({"group": groups, "p": p_values}).select(
            pl.col("p").cum_min(reverse=True).over("group")
        )
        steps = Steps(
            groups[shown], values[shown], counts[shown], statistics[shown], adjusted["p"].to_numpy()[shown]
        )
        return (mean, mean, limit, mean, deviation, counts[clean]), steps


def p_value(statistics: Floats, counts: Ints | Floats) -> Floats:
    """Of a value this many standard deviations from the mean of `counts` values, itself among them."""
    room = np.maximum((counts - 1.0) ** 2 - counts * statistics**2, 1e-100)
    return _two_sided(np.sqrt(counts * np.maximum(counts - 2.0, 0) * statistics**2 / room), counts)


def _two_sided(t: Floats, counts: Ints | Floats) -> Floats:
    from scipy.special import stdtr

    p_values = np.ones(len(t))
    # Student's tail is heavier than the normal one, whose bound already gives 1 for most values.
    at = np.flatnonzero((counts >= 3) & (counts * np.exp(-(np.minimum(t, 1e3) ** 2) / 2) < 1.3 * (t + 1.3)))
    p_values[at] = np.minimum(2 * counts[at] * stdtr(counts[at] - 2.0, -t[at]), 1)
    return p_values


def critical_value(counts: Ints, alpha: float) -> Floats:
    t = _critical_t(counts, alpha)
    return (counts - 1) * t / np.sqrt(counts * (counts - 2 + t**2))


def _critical_t(counts: Ints, alpha: float) -> Floats:
    from scipy.special import stdtrit

    distinct, places = np.unique(np.maximum(counts, 3), return_inverse=True)
    return -stdtrit(distinct - 2.0, alpha / (2 * distinct))[places]


def _reach(counts: Ints, alpha: float) -> Floats:
    """How many standard deviations from the mean of `counts` values a further one is discordant."""
    return _critical_t(counts + 1, alpha) * np.sqrt(1 + 1 / np.maximum(counts, 1))


@stored("fences.grubbs")
@dataclass(frozen=True)
class Discordance(Fences):
    """The spread is the critical distance, so 1 is the cut.

    `bounds` goes on with the standard deviation and the number of the values that are not discordant.
    """

    steps: tuple[Steps, ...]
    alpha: float
    """For the fitted rows, which are `share` of those that a p-value must allow for."""
    share: float = 1.0

    rule = "Grubbs"

    @property
    def holds_rows(self) -> bool:
        return bool(self.steps)

    def judge_groups(self, table: Table, groups: Ints, *, own: bool) -> Judgement:
        judgement = super().judge_groups(table, groups, own=own)
        among = groups if len(groups) else np.zeros(len(table), np.int64)
        p_values = np.ones(len(table))
        for position, j in enumerate(self.columns):
            np.fmin(p_values, self._p_values(position, table.values[j], among, own), out=p_values)
        details = Details(
            {"steps": lambda: self._step_frame(table)} if self.steps and not len(groups) else {}
        )
        return replace(judgement, extras={"p_value": np.minimum(p_values / self.share, 1)}, details=details)

    def words(self, cells: Cells, position: int) -> pl.Expr:
        means, _, limits, _, deviations, _ = cells.bounds
        return pl.format(
            ", which is {} {} the mean of {}; the test allows {}, for a standard deviation of {} "
            "without outliers",
            phrases.statistic(cells.column, np.abs(cells.values - means[cells.groups])),
            side(cells.values > means[cells.groups]),
            cells.figure(means),
            cells.figure(limits),
            cells.figure(deviations),
        )

    def _p_values(self, position: int, values: Floats, groups: Ints, own: bool) -> Floats:
        """A new value is tested as if it joined the values that are not discordant."""
        means, _, _, _, deviations, counts = self.bounds[:, position]
        counts = counts[groups]
        sizes = np.abs(values - means[groups]) / np.maximum(deviations, 1e-100)[groups]
        if not own:
            return _two_sided(sizes / np.sqrt(1 + 1 / np.maximum(counts, 1)), counts + 1)
        p_values, steps = p_value(np.minimum(sizes, 1e50), counts), self.steps[position]
        at = np.flatnonzero(p_values < 1)
        tested = locate(
            keys_of([steps.groups.astype(float), steps.values]),
            keys_of([groups[at].astype(float), values[at]]),
        )
        p_values[at[tested >= 0]] = steps.p_values[tested[tested >= 0]]
        return p_values

    def _step_frame(self, table: Table) -> pl.DataFrame:
        return pl.concat(
            pl.DataFrame(
                {
                    "column": pl.Series([table.columns[j].name] * len(steps.values), dtype=pl.String),
                    "value": steps.values,
                    "count": steps.counts,
                    "statistic": steps.statistics,
                    "critical": critical_value(steps.counts, self.alpha),
                    "p_value": np.minimum(steps.p_values / self.share, 1),
                }
            )
            for j, steps in zip(self.columns, self.steps, strict=True)
        )

"""Choosing and fitting the checks for every column."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from outcrop.arrays import Bytes, Ints
from outcrop.kernels import trees
from outcrop.kernels.threads import each
from outcrop.methods.default.bounds import bound_checks
from outcrop.methods.default.extremes import number_checks
from outcrop.methods.default.groupings import Grouping
from outcrop.methods.default.groups import GroupRange
from outcrop.methods.default.identities import Identity
from outcrop.methods.default.levels import level_checks
from outcrop.methods.default.linear import Linear, Space
from outcrop.methods.default.peers import Combination, best_keys, grow_forest
from outcrop.methods.default.regression import Regression
from outcrop.methods.default.signs import GroupSign, Order, Sign
from outcrop.methods.default.spreads import winsorised_mean
from outcrop.methods.default.view import Check, View

_PANEL = 250  # columns are compared only within a panel, so that time stays linear in their number
_SURVEY = 2_000  # rows that suffice to choose predictors and fit linear parts
_PREDICTORS = 8
_KEY_CANDIDATES = 6
_EXACT_SKILL = 0.9


def fit_checks(sample: View, seed: int) -> tuple[Check, ...]:
    checks: list[Check] = []
    survey = sample.take(np.sort(np.random.default_rng(seed).permutation(len(sample))[:_SURVEY]))
    _ = sample.bins, sample.logs  # computed once, before the threads want them
    for columns in np.array_split(np.arange(len(sample.columns)), -(-len(sample.columns) // _PANEL)):
        panel = _Panel.of(sample, survey, columns)
        for found in each(partial(panel.checks, seed), columns.tolist(), "Learning the columns"):
            checks += found
    return tuple(checks)


@dataclass(frozen=True)
class _Panel:
    sample: View
    survey: View
    columns: Ints
    coarse_bins: Bytes
    repeats: dict[int, bool]
    """Whether a column's values recur enough to serve as a key."""
    spaces: tuple[Space, ...]

    @classmethod
    def of(cls, sample: View, survey: View, columns: Ints) -> "_Panel":
        numbers = np.array([j for j in columns if not sample.columns[j].is_category], np.int64)
        has_logs = bool(sample.lens.has_log[numbers].any())
        spaces = tuple(Space.of(survey, numbers, is_log) for is_log in (False, True)[: 1 + has_logs])
        repeats = {int(j): len(np.unique(sample.values[j])) <= len(sample) / 2 for j in columns}
        return cls(sample, survey, columns, np.array([_coarse(survey, j) for j in columns]), repeats, spaces)

    def checks(self, seed: int, column: int) -> list[Check]:
        """Among checks of one rule, the plainest come first."""
        related = self._related(column)
        predictors = np.array(related[:_PREDICTORS], np.int64)
        if self.sample.is_category[column]:
            groupings = [[key] for _, key in self._keys(column, related)]
            forest = grow_forest(self.sample, column, predictors, np.random.default_rng([seed, column]))
            combinations = [
                Combination.fit(self.sample, column, each) for each in (*groupings, forest) if each
            ]
            return [*level_checks(self.sample, column), *combinations]
        return [
            *number_checks(self.sample, column),
            *bound_checks(self.sample, column),
            *filter(None, self._relations(column, related, predictors)),
        ]

    def _relations(self, column: int, related: list[int], predictors: Ints) -> Iterator[Check | None]:
        """How a number follows from the other columns. An exact relation makes looser ones needless."""
        sample = self.sample
        categories = [j for j in related if sample.is_category[j]]
        groups = GroupRange.fit(
            sample, column, list(dict.fromkeys([*categories[:3], *self._many_levelled(related)]))
        )
        linears = [space.fit(column) for space in self.spaces]
        numbers = [j for j in related if not sample.is_category[j]][:_PREDICTORS]
        yield Sign.fit(sample, column) or GroupSign.fit(sample, column, categories[:3])
        yield from Order.fit(sample, column, numbers)
        yield (identity := Identity.fit(sample, column, linears, numbers))
        if identity and identity.is_strict:
            yield groups
            return
        keys = self._keys(column, related)
        yield from (Combination.fit(sample, column, [key]) for _, key in keys)
        if all(skill < _EXACT_SKILL for skill, _ in keys):
            yield groups
            regression = Regression.fit(
                sample, column, min(linears, key=partial(self._misfit, column)), predictors
            )
            if regression and not (groups and self._error(groups) <= self._error(regression)):
                yield regression

    def _error(self, check: Check) -> float:
        """How far a check's expected values are from the real ones. The median stands in for none."""
        column, lens = check.column, self.survey.lens
        values, expected = self.survey.logs[column], lens.log(column, check.expected(self.survey))
        is_filled = ~np.isnan(values)
        if not is_filled.any():
            return np.inf
        errors = values - np.nan_to_num(expected, nan=np.median(values[is_filled]))
        return winsorised_mean(np.abs(errors[is_filled]), 0.03)

    def _keys(self, column: int, related: list[int]) -> list[tuple[float, Grouping]]:
        if not self.repeats[column]:
            return []
        candidates = [
            *[j for j in related if self.repeats[j]][:_KEY_CANDIDATES],
            *self._many_levelled(related),
        ]
        return best_keys(self.sample, column, list(dict.fromkeys(candidates)))

    def _many_levelled(self, related: list[int]) -> list[int]:
        """Binning hides what a column of many levels knows, so a few such columns are always tried."""
        return [j for j in related if len(self.sample.columns[j].counts) > 16][:3]

    def _related(self, column: int) -> list[int]:
        """The other columns, those most tied to this one first."""
        strengths = np.empty(len(self.columns))
        trees.associations(self.coarse_bins, column - int(self.columns[0]), strengths)
        return [j for j in self.columns[np.argsort(-strengths, kind="stable")].tolist() if j != column]

    def _misfit(self, column: int, linear: Linear) -> float:
        """Minus the log-likelihood of a row, up to a constant, so that plain and log fits compare."""
        target = linear.space(self.survey)[column]
        residuals = np.abs(target - linear.predict(self.survey))
        if np.isnan(residuals).all():
            return np.inf
        is_logged = linear.is_log and self.survey.lens.has_log[column]
        stretch = float(np.nanmean(target)) if is_logged else 0.0
        return float(np.log(winsorised_mean(residuals[~np.isnan(residuals)], 0.03) + 1e-300)) + stretch


def _coarse(view: View, column: int) -> Bytes:
    """At most 16 bins, the last for blanks."""
    bins = view.bins[column]
    if view.columns[column].is_category:
        coarse = np.minimum(bins, 14)
    else:
        used = int(np.isfinite(view.lens.edges[column]).sum()) + 1
        coarse = (bins.astype(np.int64) * min(used, 8) // used).astype(np.uint8)
    return np.where(bins == trees.BLANK_BIN, np.uint8(15), coarse)

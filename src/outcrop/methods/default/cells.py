"""Choosing and fitting the checks for every column."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from outcrop.arrays import Bytes, Ints
from outcrop.kernels import trees
from outcrop.kernels.threads import each
from outcrop.methods.default.extremes import number_checks
from outcrop.methods.default.groups import GroupRange
from outcrop.methods.default.knobs import K
from outcrop.methods.default.levels import level_checks
from outcrop.methods.default.linear import Linear, Space, winsorised_mean
from outcrop.methods.default.peers import forest_check, keyed_checks
from outcrop.methods.default.regression import Identity, Regression
from outcrop.methods.default.view import Check, View

_PANEL = 250  # columns are compared only within a panel, so that time stays linear in their number
_SURVEY = 2_000  # rows that suffice to choose predictors and fit linear parts


def fit_checks(sample: View, seed: int) -> tuple[Check, ...]:
    checks: list[Check] = []
    survey = sample.take(slice(None, None, -(-len(sample) // _SURVEY)))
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
    distinct: dict[int, int]
    spaces: tuple[Space, ...]

    @classmethod
    def of(cls, sample: View, survey: View, columns: Ints) -> "_Panel":
        numbers = np.array([j for j in columns if not sample.columns[j].is_category], np.int64)
        has_logs = bool(sample.lens.has_log[numbers].any())
        spaces = tuple(Space.of(survey, numbers, is_log) for is_log in (False, True)[: 1 + has_logs])
        distinct = {int(j): len(np.unique(sample.values[j])) for j in columns}
        return cls(sample, survey, columns, np.array([_coarse(survey, j) for j in columns]), distinct, spaces)

    def checks(self, seed: int, column: int) -> list[Check]:
        """The plainest come first: where several fire, the first gives the reason."""
        sample, related = self.sample, self._related(column)
        keys = [j for j in related if self.distinct[j] <= len(sample) / 2]
        # Binning hides what a column of many levels knows, so such columns are always tried.
        many = [j for j in keys if sample.columns[j].is_category and self.distinct[j] > 16][:3]
        keys = (
            list(dict.fromkeys([*keys[: K.nkeys], *many])) if self.distinct[column] <= len(sample) / 2 else []
        )
        if sample.columns[column].is_category:
            forest = forest_check(
                sample, column, np.array(related[: K.npred], np.int64), np.random.default_rng([seed, column])
            )
            return [*level_checks(sample, column), *keyed_checks(sample, column, keys), *forest]

        categories = list(dict.fromkeys([*[j for j in related if sample.columns[j].is_category][:3], *many]))
        linears = [space.fit(column) for space in self.spaces]
        identity = next(filter(None, (Identity.fit(sample, column, linear) for linear in linears)), None)
        linear = min(linears, key=partial(self._misfit, column))
        predictors = np.array(related[: K.npred], np.int64)
        regression = None if identity and K.skipreg else Regression.fit(sample, column, linear, predictors)
        found = [
            identity,
            *keyed_checks(sample, column, keys),
            GroupRange.fit(sample, column, categories),
            regression,
        ]
        return [*number_checks(sample, column), *filter(None, found)]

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

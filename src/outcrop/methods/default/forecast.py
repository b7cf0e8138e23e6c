"""A number predicted from the rest of its row: a linear part, boosted trees, and a spread that varies."""

from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Bytes, Floats, Ints
from outcrop.files.store import stored
from outcrop.kernels import trees
from outcrop.methods.default.linear import Linear
from outcrop.methods.default.spreads import least_spread, winsorised_mean
from outcrop.methods.default.view import View, bin_edges

_FEWEST_ROWS = 20
_STRETCH = 0.05


@stored("forecast")
@dataclass(frozen=True)
class Forecast:
    """Works on the linear part's scale, plain or log."""

    column: int
    linear: Linear
    predictors: Ints
    """The columns that the trees split. After them comes the linear part's value, binned by `edges`."""
    edges: Floats
    correction: trees.Boosted
    log_spread: trees.Boosted
    least_spread: float

    @classmethod
    def fit(
        cls, sample: View, column: int, linear: Linear, predictors: Ints
    ) -> "tuple[Forecast, Floats] | None":
        """With each row's deviation in spreads, or None when the other columns say nothing."""
        base, target = linear.predict(sample), linear.space(sample)[column]
        rows = np.flatnonzero(~np.isnan(target - base))
        if len(rows) < _FEWEST_ROWS:
            return None
        edges = bin_edges(np.sort(base[rows]))
        bins = np.ascontiguousarray(_bins(sample, predictors, base, edges).T[rows])
        is_category, target = np.append(sample.is_category[predictors], False), target[rows]
        smallest = int(np.clip(len(rows) ** 0.5 / 4, 5, 40))

        growth = trees.Growth(rounds=14, depth=4, smallest=smallest, rate=0.65)
        correction, residuals = trees.boost(bins, is_category, target - base[rows], growth)
        if not len(correction.clips) and not len(linear.inputs):
            return None

        is_log = linear.is_log and sample.lens.has_log[column]
        least = least_spread(target, sample.lens.steps[column], is_log)
        least = max(least, 0.2 * winsorised_mean(np.abs(residuals), 0.05))
        log_sizes = np.log(np.abs(residuals) + least)
        growth = trees.Growth(rounds=2, depth=3, smallest=3 * smallest, rate=0.8)
        log_spread, unexplained = trees.boost(bins, is_category, log_sizes, growth)

        deviations, spread = np.full(len(sample), np.nan), np.maximum(np.exp(log_sizes - unexplained), least)
        deviations[rows] = residuals / (spread + _stretch(base[rows], edges))
        return cls(column, linear, predictors, edges, correction, log_spread, least), deviations

    def predict(self, view: View) -> tuple[Floats, Floats]:
        """The prediction and its spread. The prediction is NaN where the linear part lacks an input."""
        base = self.linear.predict(view)
        bins = _bins(view, self.predictors, base, self.edges)
        own = np.where(view.own, self.linear.space(view)[self.column], np.nan)
        predicted = base + trees.predict(self.correction, bins, own - base)
        own_log_sizes = np.log(np.abs(own - predicted) + self.least_spread, where=view.own, out=own)
        spread = np.exp(trees.predict(self.log_spread, bins, own_log_sizes))
        return predicted, np.maximum(spread, self.least_spread) + _stretch(base, self.edges)

    def deviations(self, view: View) -> Floats:
        predicted, spread = self.predict(view)
        return (self.linear.space(view)[self.column] - predicted) / spread

    def drivers(self, sample: View) -> Ints:
        """Up to three columns, by how much they move the prediction."""
        weights = np.zeros(len(sample.columns) + 1)  # the last is for the linear part's value
        for j, term in zip(self.linear.inputs, self.linear.terms(sample), strict=True):
            weights[j] = winsorised_mean(np.abs(term[~np.isnan(term)]))
        (columns, masks), steps = self.correction.trees, self.correction.steps
        sizes = np.abs(steps).sum(axis=1) / np.count_nonzero(steps, axis=1).clip(1)
        # A tree's typical step is credited to its top three splits.
        credits = sizes[:, None] * [0.5, 0.25, 0.25] * (masks[:, :3] != 0)
        np.add.at(weights, np.append(self.predictors, -1)[columns[:, :3]], credits)
        weights[self.column] = -1
        order = np.argsort(-weights[:-1], kind="stable")[:3]
        return order[weights[order] >= 0.25 * weights[order[0]]]


def _stretch(base: Floats, edges: Floats) -> Floats:
    """Added to the spread in the outermost bins, where the trees cannot follow a bend."""
    last = edges[max(int(np.searchsorted(edges, np.inf)) - 1, 0)]
    return _STRETCH * np.abs(base - base.clip(edges[0], last)) if np.isfinite(last) else np.zeros(len(base))


def _bins(view: View, predictors: Ints, base: Floats, edges: Floats) -> Bytes:
    bins = np.empty((len(predictors) + 1, len(view)), np.uint8)
    bins[:-1] = view.bins[predictors]
    trees.bin_numbers(base[None], edges[None], bins[-1:])
    return bins

"""A number predicted from the rest of its row: a linear part, boosted trees, and a spread that varies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Bytes, Floats, Ints
from outcrop.files.store import stored
from outcrop.kernels import trees
from outcrop.methods.default.knobs import K
from outcrop.methods.default.linear import Linear
from outcrop.methods.default.spreads import least_spread, winsorised_mean
from outcrop.methods.default.view import View, bin_edges

_FEWEST_ROWS = 20


@stored("correction")
class Correction(NamedTuple):
    """Boosted trees that split some columns and, after them, an earlier estimate: the guide."""

    guide_edges: Floats
    offset: float
    boosted: trees.Boosted

    @classmethod
    def fit(
        cls, bins: Bytes, is_category: Bools, guide: Floats, target: Floats, growth: trees.Growth
    ) -> tuple["Correction", Floats]:
        """Also returns what is left of `target`."""
        edges, offset = bin_edges(np.sort(guide)), float(np.median(target))
        guided = _with_guide(bins, guide, edges)
        boosted, left = trees.boost(guided, np.append(is_category, False), target - offset, growth)
        return cls(edges, offset, boosted), left

    def predict(self, bins: Bytes, guide: Floats, own: Floats) -> Floats:
        if not len(self.boosted.clips):
            return np.full(len(guide), self.offset)
        guided = _with_guide(bins, guide, self.guide_edges)
        return self.offset + trees.predict(self.boosted, guided, own - self.offset)


@stored("forecast")
@dataclass(frozen=True)
class Forecast:
    """Works on the linear part's scale, plain or log."""

    column: int
    linear: Linear
    predictors: Ints
    mean: Correction
    log_spread: Correction
    least_spread: float
    span: Floats
    """Nearly all fitted predictions lie between these. Beyond them, less is known."""

    @classmethod
    def fit(
        cls, sample: View, column: int, linear: Linear, predictors: Ints
    ) -> "tuple[Forecast, Floats] | None":
        """With each row's deviation in spreads, or None when the other columns say nothing."""
        base, target = linear.predict(sample), linear.space(sample)[column]
        rows = np.flatnonzero(~np.isnan(target - base))
        if len(rows) < _FEWEST_ROWS:
            return None
        base, target, bins = base[rows], target[rows], sample.bins[predictors].take(rows, axis=1)
        is_category = sample.is_category[predictors]
        smallest = int(np.clip(len(rows) ** 0.5 / K.leafdiv, K.leafmin, 40))
        growth = trees.Growth(rounds=K.rounds, depth=K.depth, smallest=smallest, rate=K.rate)
        mean, residuals = Correction.fit(bins, is_category, base, target - base, growth)
        if not len(mean.boosted.clips) and not len(linear.inputs):
            return None

        predicted, sizes = target - residuals, np.abs(residuals)
        least = least_spread(target, sample.lens.steps[column], linear.is_log and sample.lens.has_log[column])
        least = max(least, K.sp_floor * winsorised_mean(sizes, 0.05))
        log_sizes = np.log(sizes + least)
        growth = trees.Growth(rounds=K.srounds, depth=K.sdepth, smallest=K.sleaf * smallest, rate=K.srate)
        log_spread, left = Correction.fit(bins, is_category, predicted, log_sizes, growth)

        forecast = cls(
            column, linear, predictors, mean, log_spread, least, np.quantile(predicted, [0.005, 0.995])
        )
        deviations = np.full(len(sample), np.nan)
        deviations[rows] = residuals / forecast._spread(log_sizes - left, predicted)
        return forecast, deviations

    def predict(self, view: View) -> tuple[Floats, Floats]:
        """The prediction and its spread. NaN where the linear part lacks an input."""
        base, bins = self.linear.predict(view), view.bins[self.predictors]
        own = np.where(view.own, self.linear.space(view)[self.column], np.nan)
        predicted = base + self.mean.predict(bins, base, own - base)
        own_log_sizes = np.log(np.abs(own - predicted) + self.least_spread, where=view.own, out=own)
        return predicted, self._spread(self.log_spread.predict(bins, predicted, own_log_sizes), predicted)

    def deviations(self, view: View) -> Floats:
        predicted, spread = self.predict(view)
        return (self.linear.space(view)[self.column] - predicted) / spread

    def drivers(self, sample: View) -> Ints:
        """Up to three columns, by how much they move the prediction."""
        weights = np.zeros(len(sample.columns) + 1)  # the last is for the guide
        for j, term in zip(self.linear.inputs, self.linear.terms(sample), strict=True):
            weights[j] = winsorised_mean(np.abs(term[~np.isnan(term)]))
        (columns, masks), steps = self.mean.boosted.trees, self.mean.boosted.steps
        sizes = np.abs(steps).sum(axis=1) / np.count_nonzero(steps, axis=1).clip(1)
        # A tree's typical step is credited to its top three splits.
        credits = sizes[:, None] * [0.5, 0.25, 0.25] * (masks[:, :3] != 0)
        np.add.at(weights, np.append(self.predictors, -1)[columns[:, :3]], credits)
        weights[self.column] = -1
        order = np.argsort(-weights[:-1], kind="stable")[:3]
        return order[weights[order] >= 0.25 * weights[order[0]]]

    def _spread(self, log_spread: Floats, predicted: Floats) -> Floats:
        low, high = self.span
        beyond = np.abs(predicted - predicted.clip(low, high)) / (high - low + self.least_spread)
        return np.maximum(np.exp(log_spread), self.least_spread) * (1 + K.beyond * beyond)


def _with_guide(bins: Bytes, guide: Floats, edges: Floats) -> Bytes:
    guided = np.empty((len(bins) + 1, len(guide)), np.uint8)
    guided[:-1] = bins
    trees.bin_numbers(guide, edges, guided[-1])
    return guided

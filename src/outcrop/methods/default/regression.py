"""A number against what the rest of its row predicts: a linear part, boosted trees, and a varying spread."""

from dataclasses import dataclass, replace

import numpy as np

from outcrop.arrays import Bytes, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.tails import Tail, Tails
from outcrop.findings.wording import cell_is, listed, percent, with_value
from outcrop.kernels import trees
from outcrop.methods.default.formulas import Formula
from outcrop.methods.default.knobs import K
from outcrop.methods.default.linear import Linear, winsorised_mean
from outcrop.methods.default.view import Check, View, bin_edges


@stored("check.regression")
@dataclass(frozen=True)
class Regression(Check):
    linear: Linear
    predictors: Ints
    """The columns that the trees split. After them comes the linear part's value, binned by `edges`."""
    edges: Floats
    mean: trees.Boosted
    spread_edges: Floats
    log_spread: trees.Boosted
    """Splits the predictors, and then the whole prediction, binned by `spread_edges`."""
    typical_log_spread: float
    least_spread: float
    span: Floats
    """Nearly all fitted predictions lie between these. Beyond them, less is known."""
    drivers: Ints
    """The columns that matter most, for the reason."""
    tails: Tails
    band: Floats
    """The deviations, in spreads, that 5% of rows fall below and above."""

    kind, rule = "contextual", "prediction"

    @classmethod
    def fit(cls, sample: View, column: int, linear: Linear, predictors: Ints) -> "Regression | None":
        base, target = linear.predict(sample), linear.space(sample)[column]
        rows = np.flatnonzero(~np.isnan(target - base))
        if len(rows) < 20:
            return None
        base, target = base[rows], target[rows]
        is_category = np.array([*(sample.columns[j].is_category for j in predictors), False])
        edges = bin_edges(np.sort(base))
        bins = _with_bin(sample.bins[predictors][:, rows], base, edges)
        smallest = int(np.clip(len(rows) ** 0.5 / K.leafdiv, K.leafmin, 40))
        mean, residuals = trees.boost(
            bins, is_category, target - base, rounds=K.rounds, depth=K.depth, smallest=smallest, rate=K.rate
        )
        if not len(mean.clips) and not len(linear.inputs):
            return None

        predicted, sizes = target - residuals, np.abs(residuals)
        step = sample.columns[column].step / (
            np.exp(np.median(target)) if linear.is_log and sample.lens.has_log[column] else 1
        )
        whole = winsorised_mean(np.abs(target - np.median(target)))
        least = max(
            K.sp_floor * winsorised_mean(sizes, 0.05), K.whole_floor * whole, K.step_floor * step, 1e-300
        )
        log_sizes = np.log(sizes + least)
        typical = float(np.mean(log_sizes))
        spread_edges = bin_edges(np.sort(predicted))
        trees.bin_numbers(predicted, spread_edges, bins[-1])
        log_spread, unexplained = trees.boost(
            bins,
            is_category,
            log_sizes - typical,
            rounds=K.srounds,
            depth=K.sdepth,
            smallest=K.sleaf * smallest,
            rate=K.srate,
        )

        drivers = _drivers(sample, linear, predictors, mean, bins)
        no_tail = Tail(1, 1, 1, 1)
        span = np.quantile(predicted, [0.005, 0.995])
        draft = cls(
            column,
            linear,
            predictors,
            edges,
            mean,
            spread_edges,
            log_spread,
            typical,
            least,
            span,
            drivers,
            Tails(no_tail, no_tail),
            span,
        )
        deviations = residuals / draft._widened(np.exp(log_sizes - unexplained), predicted, sample)
        return replace(
            draft,
            tails=Tails.fit(deviations, floor=K.reg_floor, lightness=K.reg_light),
            band=np.quantile(deviations, [0.05, 0.95]),
        )

    def _predict(self, view: View) -> tuple[Floats, Floats, Floats]:
        """The target, its prediction and its spread, on the linear part's scale."""
        base, target = self.linear.predict(view), self.linear.space(view)[self.column]
        own = np.where(view.own, target, np.nan)
        bins = _with_bin(view.bins[self.predictors], base, self.edges)
        predicted = base + trees.predict(self.mean, bins, own - base)
        trees.bin_numbers(predicted, self.spread_edges, bins[-1])
        own_log_size = (
            np.log(np.abs(own - predicted) + self.least_spread) - self.typical_log_spread
            if view.own.any()
            else own
        )
        spread = np.exp(self.typical_log_spread + trees.predict(self.log_spread, bins, own_log_size))
        return target, predicted, self._widened(spread, predicted, view)

    def _widened(self, spread: Floats, predicted: Floats, view: View) -> Floats:
        beyond = np.maximum(np.maximum(self.span[0] - predicted, predicted - self.span[1]), 0)
        return np.maximum(spread, self.least_spread) * (
            1 + K.beyond * beyond / (self.span[1] - self.span[0] + self.least_spread)
        )

    def surprise(self, view: View) -> Floats:
        target, predicted, spread = self._predict(view)
        return self.tails.surprise((target - predicted) / spread)

    def _unscaled(self, view: View, values: Floats) -> Floats:
        return view.lens.unlog(self.column, values) if self.linear.is_log else values

    def expected(self, view: View) -> Floats:
        return self._unscaled(view, self._predict(view)[1])

    def reasons(self, view: View) -> list[str]:
        column, (_, predicted, spread) = view.columns[self.column], self._predict(view)
        lows, highs = (self._unscaled(view, predicted + side * spread) for side in self.band)
        reasons = []
        for cells, low, high in zip(view.values.T, lows, highs, strict=True):
            context = listed([with_value(view.columns[j], cells[j]) for j in self.drivers])
            reasons.append(
                f"{cell_is(column, cells[self.column])}; with {context} it would be about {column.between(low, high)}"
            )
        return reasons


@stored("check.identity")
@dataclass(frozen=True)
class Identity(Check):
    """A formula that nearly every row obeys to within rounding."""

    formula: Formula
    share: float

    kind, rule = "contextual", "identity"

    @classmethod
    def fit(cls, sample: View, column: int, linear: Linear) -> "Identity | None":
        formula = Formula.nearest(sample, column, linear)
        if formula is None:
            return None
        misses = formula.misses(sample, column)
        misses = misses[~np.isnan(misses)]
        share = float(np.mean(misses <= 1)) if len(misses) else 0.0
        return cls(column, formula, share) if share >= 0.9 else None

    def surprise(self, view: View) -> Floats:
        misses = self.formula.misses(view, self.column)
        out = np.zeros(len(view))
        broken = np.flatnonzero(misses > 1)
        # An identity that often fails is only a habit.
        out[broken] = (
            np.minimum(np.log(misses[broken]) * K.id1 + K.id0, K.idmax)
            * min(1, K.idshare / max(1 - self.share, 1e-9)) ** 0.5
        )
        return out

    def expected(self, view: View) -> Floats:
        return self.formula.evaluate(view)[0]

    def reasons(self, view: View) -> list[str]:
        column = view.columns[self.column]
        rule = f"in {percent(self.share)} of rows it equals {self.formula.text(view.columns)}"
        return [
            f"{cell_is(column, value)}; {rule}, here {column.about(expected)}"
            for value, expected in zip(view.values[self.column], self.expected(view), strict=True)
        ]


def _with_bin(bins: Bytes, values: Floats, edges: Floats) -> Bytes:
    extended = np.empty((len(bins) + 1, len(values)), np.uint8)
    extended[:-1] = bins
    trees.bin_numbers(values, edges, extended[-1])
    return extended


def _drivers(sample: View, linear: Linear, predictors: Ints, mean: trees.Boosted, bins: Bytes) -> Ints:
    """Up to three columns, by how much they move the prediction."""
    weight = np.zeros(len(sample.columns) + 1)
    for j, term in zip(linear.inputs, linear.terms(sample), strict=True):
        weight[j] = winsorised_mean(np.abs(term[~np.isnan(term)]))
    for columns, masks, steps in zip(*mean.trees, mean.steps, strict=True):
        for node in np.flatnonzero(masks[:3]):
            weight[np.append(predictors, -1)[columns[node]]] += (
                np.abs(steps[steps != 0]).sum() / max(np.count_nonzero(steps), 1) / (2 if node == 0 else 4)
            )
    order = np.argsort(-weight[:-1], kind="stable")[:3]
    return order[weight[order] >= 0.25 * weight[order[0]]]

"""A number against what the rest of its row predicts."""

from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.tails import Tails
from outcrop.findings.wording import cell_is, estimated_range, listed, with_value
from outcrop.methods.default.forecast import Forecast
from outcrop.methods.default.lapses import Lapses
from outcrop.methods.default.linear import Linear
from outcrop.methods.default.view import Check, View


@stored("check.regression")
@dataclass(frozen=True)
class Regression(Check):
    forecast: Forecast
    tails: Tails
    lapses: Lapses
    band: Floats
    """The deviations, in spreads, that 5% of rows fall below and above."""
    drivers: Ints
    """The columns that the reason names."""
    lowest: float
    """No expected value is negative in a column that is not."""

    kind, rule = "contextual", "prediction"

    @classmethod
    def fit(cls, sample: View, column: int, linear: Linear, predictors: Ints) -> "Regression | None":
        if (fitted := Forecast.fit(sample, column, linear, predictors)) is None:
            return None
        forecast, deviations = fitted
        known = deviations[~np.isnan(deviations)]
        tails = Tails.fit(known, floor=1.5)
        lapses = Lapses.fit(sample, predictors, tails.surprise(deviations))
        lowest = 0.0 if np.count_nonzero(sample.values[column] < 0) <= len(known) / 100 else -np.inf
        return cls(
            column,
            forecast,
            tails,
            lapses,
            np.quantile(known, [0.05, 0.95]),
            forecast.drivers(sample),
            lowest,
        )

    @property
    def predictors(self) -> list[int]:
        return self.drivers.tolist()

    def surprise(self, view: View) -> Floats:
        return self.lapses.damp(view, self.tails.surprise(self.forecast.deviations(view)))

    def expected(self, view: View) -> Floats:
        return self._in_units(view, self.forecast.predict(view)[0])

    def _in_units(self, view: View, values: Floats) -> Floats:
        return np.maximum(
            view.lens.unlog(self.column, values) if self.forecast.linear.is_log else values, self.lowest
        )

    def reasons(self, view: View) -> list[str]:
        column, (predicted, spread) = view.columns[self.column], self.forecast.predict(view)
        lows, highs = (self._in_units(view, predicted + side * spread) for side in self.band)
        reasons = []
        for cells, low, high in zip(view.values.T, lows, highs, strict=True):
            context = listed([with_value(view.columns[j], cells[j]) for j in self.drivers])
            usual = estimated_range(column, low, high)
            reasons.append(f"{cell_is(column, cells[self.column])}; with {context} it would be about {usual}")
        return reasons

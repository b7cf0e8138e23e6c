"""The plain formula behind a linear fit, where there is one: a sum, or a product."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.methods.default.linear import Linear
from outcrop.methods.default.view import View
from outcrop.table.column import Column, number

_RELATIVE_ERROR = 1e-6  # single precision, with room for a few operations


@stored("formula")
class Formula(NamedTuple):
    """constant + Σ weight × input, or constant × Π input ^ weight."""

    is_product: bool
    inputs: Ints
    weights: Floats
    constant: float
    tolerance: float = 1.0
    """How much of the inputs' rounding really shows. Counts and list prices have none."""

    @classmethod
    def nearest(cls, sample: View, column: int, linear: Linear) -> "Formula | None":
        """The fit with round weights, if it leaves next to nothing unexplained."""
        target = linear.space(sample)[column]
        residuals = np.abs(target - linear.predict(sample))
        rows = np.flatnonzero(~np.isnan(residuals))
        if not len(linear.inputs) or len(rows) < 20:
            return None
        if np.quantile(residuals[rows], 0.8) >= 0.03 * np.ptp(np.quantile(target[rows], [0.1, 0.9])):
            return None
        has_logs = sample.lens.has_log[[column, *linear.inputs]]
        if linear.is_log and (
            not has_logs.all() or np.abs(linear.slopes - np.rint(linear.slopes)).max() > 0.03
        ):
            return None
        order = np.argsort(-linear.slopes > 0, kind="stable")
        inputs, slopes, view = linear.inputs[order], linear.slopes[order], sample.take(rows[:2_000])
        drafts = (
            [cls(True, inputs, np.rint(slopes), 1.0)]
            if linear.is_log
            else [cls(False, inputs, _rounded(slopes, digits), 0.0) for digits in (1, 2, 3, 4, 6)]
        )
        formulas = [formula for draft in drafts for formula in draft._completed(view, column)]
        shares = np.array([np.mean(formula.misses(view, column) <= 1) for formula in formulas])
        return formulas[int(np.argmax(shares >= shares.max() - 0.002))]

    def _completed(self, view: View, column: int) -> list["Formula"]:
        """With each plausible constant and tolerance, simplest first."""
        bare, target = self.evaluate(view)[0], view.values[column]
        with np.errstate(all="ignore"):
            gaps = target / bare if self.is_product else target - bare
        gap = np.median(gaps[np.isfinite(gaps)], keepdims=True) if np.isfinite(gaps).any() else np.ones(1)
        constants = dict.fromkeys(
            [self.constant, *(float(_rounded(gap, digits)[0]) for digits in (2, 3, 4, 6, 12))]
        )
        counts_are_exact = any(view.columns[j].decimals for j in self.inputs)
        return [
            self._replace(constant=constant, tolerance=tolerance)
            for tolerance in ((0.0, 1.0) if counts_are_exact else (0.0,))
            for constant in constants
        ]

    def evaluate(self, view: View) -> tuple[Floats, Floats]:
        """The formula's value, and how far the rounding of its inputs could move it."""
        value, slack = np.full(len(view), self.constant), np.zeros(len(view))
        with np.errstate(all="ignore"):
            for j, weight in zip(self.inputs, self.weights, strict=True):
                cells, column = view.values[j], view.columns[j]
                rounding = self.tolerance * column.step / 2 if column.decimals else 0.0
                if self.is_product:
                    value *= cells**weight
                    slack += abs(weight) * (rounding / np.maximum(np.abs(cells), 1e-300) + _RELATIVE_ERROR)
                else:
                    value += weight * cells
                    slack += abs(weight) * (
                        rounding + (_RELATIVE_ERROR * np.abs(cells) if column.decimals is None else 0)
                    )
            value = value.clip(-1e100, 1e100)
            return value, slack * np.abs(value) if self.is_product else slack

    def misses(self, view: View, column: int) -> Floats:
        """How far each row is from the formula, in units of what rounding explains."""
        (value, slack), cells = self.evaluate(view), view.values[column]
        allowed = slack + 0.501 * view.columns[column].step + 1e-12 * np.abs(cells) + 1e-100
        return np.abs(cells - value) / allowed

    def text(self, columns: Sequence[Column]) -> str:
        terms = [
            (columns[j].name, weight)
            for j, weight in zip(self.inputs, self.weights.tolist(), strict=True)
            if weight
        ]
        if self.is_product:
            factors = "".join(
                f" {'×' if power > 0 else '/'} {name}" + f"^{abs(power):g}" * (abs(power) != 1)
                for name, power in terms
            )
            return (number(self.constant, 6) + factors).removeprefix("1 × ")
        parts = [
            (name if abs(weight) == 1 else f"{number(abs(weight), 6)} × {name}", weight)
            for name, weight in terms
        ]
        if self.constant:
            is_gap = columns[self.inputs[0]].role == "time" and list(self.weights) == [1]
            size = (
                Column("", "number", "duration").show(abs(self.constant))
                if is_gap
                else number(abs(self.constant), 6)
            )
            parts.append((size, self.constant))
        return (
            "".join(f" {'+' if sign > 0 else '−'} {part}" for part, sign in parts).removeprefix(" +").strip()
        )


def _rounded(values: Floats, digits: int) -> Floats:
    return np.array([float(f"{value:.{digits}g}") if math.isfinite(value) else 0.0 for value in values])

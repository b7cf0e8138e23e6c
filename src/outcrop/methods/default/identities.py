"""Sums and products that nearly every row obeys, such as total = quantity × price."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.wording import cell_is, estimate_beside, most
from outcrop.methods.default.linear import Linear
from outcrop.methods.default.view import Check, View
from outcrop.table.column import Column, number

_FLOAT_ERROR = 1e-6  # single precision, with room for a few operations
_DIGITS = (1, 2, 3, 4, 6, 12)
_TRIAL_ROWS = 400
_FEWEST_ROWS = 20
_USUALLY = 0.9
_BROKEN = 26.0  # the surprise at a plain breach of a strict identity


@stored("formula")
class Formula(NamedTuple):
    """constant + Σ weight × input, or constant × Π input ^ weight."""

    is_product: bool
    inputs: Ints
    weights: Floats
    constant: float
    inputs_are_rounded: bool = False
    """Whether the inputs lost digits after the formula was applied. List prices do not."""

    def evaluate(self, view: View) -> tuple[Floats, Floats]:
        """The formula's value, and how far the rounding of its inputs could move it."""
        value, slack = np.full(len(view), self.constant), np.zeros(len(view))
        with np.errstate(all="ignore"):
            for j, weight in zip(self.inputs, self.weights, strict=True):
                cells, column = view.values[j], view.columns[j]
                if column.decimals is None:
                    error = _FLOAT_ERROR * np.abs(cells)
                else:
                    error = np.full(1, column.step / 2 if self.inputs_are_rounded and column.decimals else 0)
                if self.is_product:
                    value *= cells**weight
                    slack += abs(weight) * error / np.maximum(np.abs(cells), 1e-100)
                else:
                    value += weight * cells
                    slack += abs(weight) * error
            value[np.isinf(value)] = np.nan
            return value, slack * np.abs(value) if self.is_product else slack

    def misses(self, view: View, column: int) -> Floats:
        """How far each row is from the formula, in units of what rounding explains."""
        (value, slack), cells, step = self.evaluate(view), view.values[column], view.columns[column].step
        return np.abs(cells - value) / (
            slack + 0.501 * step + (1e-12 if step else _FLOAT_ERROR) * np.abs(cells) + 1e-100
        )

    def share(self, view: View, column: int) -> float:
        """Of the rows that have the cells, those that obey."""
        misses = self.misses(view, column)
        judged = np.count_nonzero(~np.isnan(misses))
        return np.count_nonzero(misses <= 1) / judged if judged >= len(view) / 10 else 0.0

    def text(self, columns: Sequence[Column]) -> str:
        terms = [
            (columns[j].name, weight) for j, weight in zip(self.inputs, self.weights.tolist(), strict=True)
        ]
        if self.is_product:
            text = number(self.constant, 6)
            for name, power in terms:
                text += f" {'×' if power > 0 else '/'} {name}" + f"^{abs(power):g}" * (abs(power) != 1)
            return text.removeprefix("1 × ")
        parts = [
            (f"{number(abs(weight), 6)} × {name}".removeprefix("1 × "), weight) for name, weight in terms
        ]
        if self.constant:
            is_delay = columns[self.inputs[0]].role == "time" and self.weights.tolist() == [1]
            size = Column("", "number", "duration" if is_delay else "plain").show(abs(self.constant))
            parts.append((size, self.constant))
        return (
            "".join(f" {'+' if sign > 0 else '−'} {part}" for part, sign in parts).removeprefix(" +").strip()
        )


@stored("check.identity")
@dataclass(frozen=True)
class Identity(Check):
    formula: Formula
    share: float
    """Of the fitted rows, those that obey it."""

    kind, rule = "contextual", "identity"

    @classmethod
    def fit(cls, sample: View, column: int, linears: list[Linear], related: list[int]) -> "Identity | None":
        """The plainest formula that leaves only rounding unexplained, if there is one."""
        rows = np.flatnonzero(~np.isnan(sample.values[column]))
        if len(rows) < _FEWEST_ROWS:
            return None
        trial = sample.take(rows[:: len(rows) // _TRIAL_ROWS + 1])
        drafts = [
            *_products(trial, column, related),
            *(f for linear in linears for f in _near(trial, column, linear)),
        ]
        formulas = list(_completed(trial, column, drafts))
        shares = np.array([formula.share(trial, column) for formula in formulas])
        if shares.max(initial=0) < _USUALLY:
            return None
        formula = formulas[int(np.argmax(shares >= shares.max() - 0.002))]
        share = formula.share(sample, column)
        return (
            cls(column, formula, share)
            if share >= _USUALLY and _needs_every_input(sample, column, formula)
            else None
        )

    def surprise(self, view: View) -> Floats:
        misses = self.formula.misses(view, self.column)
        surprises = np.zeros(len(view))
        broken = np.flatnonzero(misses > 1)
        # One that often fails is only a habit.
        strength = _BROKEN * (0.005 / max(1 - self.share, 0.005)) ** 0.3
        sizes = np.log(misses[broken])
        surprises[broken] = strength * sizes / (sizes + 1.5)
        return surprises

    def expected(self, view: View) -> Floats:
        return self.formula.evaluate(view)[0]

    def reasons(self, view: View) -> list[str]:
        column = view.columns[self.column]
        rule = f"in {most(self.share)} of rows it equals {self.formula.text(view.columns)}"
        return [
            f"{cell_is(column, value)}; {rule}, here {estimate_beside(column, expected, value)}"
            for value, expected in zip(view.values[self.column], self.expected(view), strict=True)
        ]


def _products(trial: View, column: int, related: list[int]) -> Iterator[Formula]:
    """a × b and a / b, tried directly, since zeros and negative values keep them from the log fit."""
    values, target = trial.values[related, :100], trial.values[column, :100]
    values, target = values[:, target != 0], target[target != 0]
    for power in (1, -1):
        with np.errstate(all="ignore"):
            is_close = np.abs(values[:, None] * values**power / target - 1) < 0.01
        holds = is_close.sum(axis=2) > len(target) / 2
        for a, b in np.argwhere(np.triu(holds, 1) if power == 1 else holds)[:4]:
            yield Formula(True, np.array([related[a], related[b]]), np.array([1.0, power]), 1.0)


def _near(trial: View, column: int, linear: Linear) -> Iterator[Formula]:
    """A nearly exact fit, with ever less round weights."""
    target = linear.space(trial)[column]
    residuals = np.abs(target - linear.predict(trial))
    is_close = residuals < 0.03 * np.ptp(np.quantile(target, [0.1, 0.9]))
    if not len(linear.inputs) or is_close.sum() < 0.8 * np.count_nonzero(~np.isnan(residuals)):
        return
    order = np.argsort(linear.slopes < 0, kind="stable")
    inputs, slopes = linear.inputs[order], linear.slopes[order]
    if not linear.is_log:
        for weights in dict.fromkeys(
            tuple(_rounded(slope, digits) for slope in slopes) for digits in _DIGITS
        ):
            yield Formula(False, inputs, np.array(weights), 0.0)
    elif (powers := np.rint(slopes)).all() and np.abs(slopes - powers).max() < 0.03:
        yield Formula(True, inputs, powers, 1.0)


def _completed(trial: View, column: int, drafts: list[Formula]) -> Iterator[Formula]:
    """The drafts as they are, and then with ever less round constants."""
    formulas, target = list(drafts), trial.values[column]
    for draft in drafts:
        with np.errstate(all="ignore"):
            gaps = (
                target / draft.evaluate(trial)[0] if draft.is_product else target - draft.evaluate(trial)[0]
            )
        if len(gaps := gaps[np.isfinite(gaps)]):
            gap = float(np.median(gaps))
            formulas += [draft._replace(constant=c) for c in dict.fromkeys(_rounded(gap, n) for n in _DIGITS)]
    for formula in formulas:
        yield formula
        if any(trial.columns[j].decimals for j in formula.inputs):
            yield formula._replace(inputs_are_rounded=True)


def _needs_every_input(sample: View, column: int, formula: Formula) -> bool:
    """A formula can hold merely because a column is nearly always the same. It must hold where it is not."""
    misses = formula.misses(sample, column)
    for j in (column, *formula.inputs):
        cells = sample.values[j][~np.isnan(misses)]
        elsewhere = misses[~np.isnan(misses)][cells != np.median(cells)]
        if np.count_nonzero(elsewhere <= 1) <= 0.75 * len(elsewhere):
            return False
    return True


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")

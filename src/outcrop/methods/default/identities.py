"""Sums and products that nearly every row obeys, such as total = quantity × price."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.wording import cell_is, estimate_beside, most
from outcrop.methods.default.formula import Formula
from outcrop.methods.default.linear import Linear
from outcrop.methods.default.view import Check, View

_DIGITS = (1, 2, 3, 4, 6, 12)
_TRIAL_ROWS, _GLIMPSE = 400, 16
_ADJUSTMENTS: tuple[tuple[Literal["share", "amount"], float], ...] = (
    *(("share", weight) for weight in (-1.0, 1.0, -0.01, 0.01)),
    ("amount", -1.0),
    ("amount", 1.0),
)
_FEWEST_ROWS = 20
_USUALLY, _STRICT = 0.9, 0.97
_BROKEN = 26.0  # the surprise at a plain breach of a strict identity


@stored("check.identity")
@dataclass(frozen=True)
class Identity(Check):
    formula: Formula
    share: float
    """Of the fitted rows, those that obey it."""
    is_exact: bool = False
    """Whether rounding never comes into it, as in a sum of counts. Then one off is a plain breach."""

    kind, rule = "contextual", "identity"

    @classmethod
    def fit(cls, sample: View, column: int, linears: list[Linear], related: list[int]) -> "Identity | None":
        """The plainest formula that leaves only rounding unexplained, if there is one."""
        rows = np.flatnonzero(~np.isnan(sample.values[column]))
        if len(rows) < _FEWEST_ROWS:
            return None
        trial = sample.take(rows[:: len(rows) // _TRIAL_ROWS + 1])
        glimpse = _glimpse(trial, column, related)
        drafts = [
            *_products(*glimpse, related),
            *(f for linear in linears for f in _near(trial, column, linear)),
        ]
        formulas = [
            *_completed(trial, column, drafts),
            *_adjusted_products(*glimpse, related, trial.columns[column].step),
        ]
        shares = np.array([formula.share(trial, column) for formula in formulas])
        if shares.max(initial=0) < _USUALLY:
            return None
        formula = formulas[int(np.argmax(shares >= shares.max() - 0.002))]
        share = formula.share(sample, column)
        if share < _USUALLY or not _needs_every_input(sample, column, formula):
            return None
        misses = formula.misses(sample, column)
        near_misses = np.count_nonzero((misses > 0.01) & (misses < 5))
        return cls(column, formula, share, bool(near_misses <= max(0.003 * len(sample), 2)))

    @property
    def is_strict(self) -> bool:
        return self.share >= _STRICT

    def surprise(self, view: View) -> Floats:
        misses = self.formula.misses(view, self.column)
        surprises = np.zeros(len(view))
        broken = np.flatnonzero(misses > 1)
        # One that often fails is only a habit.
        strength = _BROKEN * (0.005 / max(1 - self.share, 0.005)) ** 0.3
        sizes = np.log(misses[broken] * (20 if self.is_exact else 1))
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


def _products(values: Floats, target: Floats, related: list[int]) -> Iterator[Formula]:
    """Multiples of a × b, a / b, a × b² and a / b². Zeros and narrow columns keep them from the log fit."""
    for power in (1, -1, 2, -2):
        with np.errstate(all="ignore"):
            ratios = values[:, None] * values**power / target
            middles = np.sort(ratios, axis=2)[..., len(target) // 2, None]
            counts = np.count_nonzero(np.abs(ratios / middles - 1) < 0.01, axis=2)
        counts = np.triu(counts, 1) if power == 1 else counts * ~np.eye(len(related), dtype=bool)
        for a, b in _best(counts, len(target) / 2):
            yield Formula(True, np.array([related[a], related[b]]), np.array([1.0, power]), 1.0)


def _adjusted_products(values: Floats, target: Floats, related: list[int], step: float) -> Iterator[Formula]:
    """A price or a × b, with a discount, a tax or a fee in a further column."""
    # The diagonal stands for a column alone.
    bases = np.where(np.eye(len(related), dtype=bool)[..., None], 1, values) * values[:, None]
    a, b, c = np.indices((len(related),) * 3)
    is_other = (c != a) & (c != b)
    tolerance = 0.6 * step + 0.001 * np.abs(target)
    for how, weight in _ADJUSTMENTS:
        changes = weight * values * (bases[:, :, None] if how == "share" else 1)
        counts = np.count_nonzero(np.abs(bases[:, :, None] + changes - target) <= tolerance, axis=3)
        for *factors, last in _best(counts * (is_other & (a < b + (how == "share"))), 0.7 * len(target)):
            inputs = [related[j] for j in (*dict.fromkeys(factors), last)]
            weights = np.append(np.ones(len(inputs) - 1), weight)
            yield Formula(True, np.array(inputs), weights, 1.0, adjustment=how)


def _glimpse(trial: View, column: int, related: list[int]) -> tuple[Floats, Floats]:
    """A few rows from all over, enough to rule out nearly every candidate."""
    rows = np.flatnonzero(trial.values[column] != 0)
    rows = rows[:: len(rows) // _GLIMPSE + 1] if len(rows) else np.zeros(1, np.int64)
    return trial.values[related][:, rows], trial.values[column, rows]


def _best(counts: Ints, least: float) -> list[list[int]]:
    """The positions of the three highest counts, of those above `least`."""
    if counts.max(initial=0) <= least:
        return []
    found = np.argwhere(counts > least)
    return found[np.argsort(-counts[counts > least], kind="stable")[:3]].tolist()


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

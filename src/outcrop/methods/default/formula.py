"""A sum or product of columns: its value, what rounding explains, and how it reads."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.methods.default.view import View
from outcrop.table.column import Column, number

_FLOAT_ERROR = 1e-6  # single precision, with room for a few operations


@stored("formula")
class Formula(NamedTuple):
    """constant + Σ weight × input, or constant × Π input ^ weight."""

    is_product: bool
    inputs: Ints
    weights: Floats
    constant: float
    inputs_are_rounded: bool = False
    """Whether the inputs lost digits after the formula was applied. List prices do not."""
    adjustment: Literal["share", "amount"] | None = None
    """The last input of a product may count as × (1 + weight × input), or as + weight × input."""

    def evaluate(self, view: View) -> tuple[Floats, Floats]:
        """The formula's value, and how far the rounding of its inputs could move it."""
        value, slack = np.full(len(view), self.constant), np.zeros(len(view))
        with np.errstate(all="ignore"):
            for j, weight, how in self._terms():
                cells, column = view.values[j], view.columns[j]
                if column.decimals is None:
                    error = _FLOAT_ERROR * np.abs(cells)
                else:
                    error = np.full(1, column.step / 2 if self.inputs_are_rounded and column.decimals else 0)
                if how == "amount":
                    value, slack = value + weight * cells, slack + abs(weight) * error
                    continue
                factor = cells**weight if how == "power" else 1 + weight * cells
                slope = factor / np.maximum(np.abs(cells), 1e-100) if how == "power" else 1.0
                value, slack = value * factor, slack * np.abs(factor) + np.abs(value * weight * slope) * error
            value[np.isinf(value)] = np.nan
            return value, slack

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
        text = number(self.constant, 6) if self.is_product else ""
        for j, weight, how in self._terms():
            name, sign = columns[j].name, "+" if weight > 0 else "−"
            term = f"{number(abs(weight), 6)} × {name}".removeprefix("1 × ")
            if how == "power":
                text += f" {'×' if weight > 0 else '/'} {name}" + f"^{abs(weight):g}" * (abs(weight) != 1)
            else:
                text += f" × (1 {sign} {term})" if how == "share" else f" {sign} {term}"
        if self.constant and not self.is_product:
            is_delay = columns[self.inputs[0]].role == "time" and self.weights.tolist() == [1]
            size = Column("", "number", "duration" if is_delay else "plain").show(abs(self.constant))
            leads = self.constant > 0 > self.weights[0]
            text = size + text if leads else f"{text} {'+' if self.constant > 0 else '−'} {size}"
        return text.removeprefix("1 × ").removeprefix(" +").strip()

    def _terms(self) -> Iterator[tuple[int, float, str]]:
        ways = ["power" if self.is_product else "amount"] * len(self.inputs)
        ways[-1] = self.adjustment or ways[-1]
        return zip(self.inputs.tolist(), self.weights.tolist(), ways, strict=True)

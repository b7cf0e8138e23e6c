"""Robust, sparse linear fits of one number on the others, plain or in logs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.methods.default.spreads import centres_and_scales
from outcrop.methods.default.view import View

_SHORTLIST = 12
_RIDGE = 1e-10
_SIGNIFICANT = 14.0  # a squared t statistic
_WORTHWHILE = 0.02  # of the squared error


@stored("linear")
class Linear(NamedTuple):
    is_log: bool
    inputs: Ints
    slopes: Floats
    centres: Floats
    """Of the inputs, so that large values such as dates lose no precision."""
    intercept: float

    def space(self, view: View) -> Floats:
        return view.logs if self.is_log else view.values

    def terms(self, view: View) -> list[Floats]:
        columns = self.space(view)
        return [
            slope * (columns[j] - centre)
            for j, slope, centre in zip(self.inputs, self.slopes, self.centres, strict=True)
        ]

    def predict(self, view: View) -> Floats:
        """NaN where an input is blank, or is too small to have a log."""
        predicted = sum(self.terms(view), np.full(len(view), self.intercept))
        for j in self.inputs[view.lens.has_log[self.inputs] & self.is_log]:
            predicted[view.values[j] < view.lens.log_floors[j]] = np.nan
        return predicted


@dataclass(frozen=True)
class Space:
    """Some numeric columns, standardised once for all the fits among them."""

    is_log: bool
    columns: Ints
    centres: Floats
    scales: Floats
    standard: Floats
    is_blank: np.ndarray
    weights: Floats
    """Low for rows with an extreme cell, which would otherwise decide the fit."""
    partial: Floats
    """The size of each pair's correlation, given all other columns."""

    @classmethod
    def of(cls, sample: View, columns: Ints, is_log: bool) -> "Space":
        values = (sample.logs if is_log else sample.values)[columns]
        centres, scales = centres_and_scales(values)
        is_blank = np.isnan(values)
        standard = np.where(is_blank, 0, (values - centres[:, None]) / scales[:, None]).clip(-1e30, 1e30)
        weights = np.maximum(np.abs(standard).max(axis=0, initial=0) / 4, 1) ** -2.0
        gram = _gram(standard, weights)[0]
        spread = np.sqrt(gram.diagonal()) + 1e-150
        precision = np.linalg.inv(gram / spread / spread[:, None] + 0.02 * np.eye(len(columns)))
        partial = np.abs(precision) / np.sqrt(precision.diagonal())
        return cls(is_log, columns, centres, scales, standard, is_blank, weights, partial)

    def fit(self, column: int) -> Linear:
        target = int(np.searchsorted(self.columns, column))
        rows = np.flatnonzero(~self.is_blank[target])
        ranked = np.argsort(-self.partial[target], kind="stable")
        ranked = ranked[ranked != target][: 2 * _SHORTLIST]
        is_mostly_filled = self.is_blank[ranked][:, rows].sum(axis=1) <= len(rows) / 10
        inputs = ranked[is_mostly_filled][: min(_SHORTLIST, len(rows) // 10)]
        rows = rows[~self.is_blank[inputs][:, rows].any(axis=0)]
        if len(rows) < 10:
            return Linear(self.is_log, inputs[:0], np.zeros(0), np.zeros(0), float(self.centres[target]))
        kept, slopes, intercept = _robust_fit(
            self.standard[np.append(inputs, target)][:, rows], self.weights[rows]
        )
        inputs = inputs[kept]
        slopes = slopes * self.scales[target] / self.scales[inputs]
        intercept = self.centres[target] + intercept * self.scales[target]
        return Linear(self.is_log, self.columns[inputs], slopes, self.centres[inputs], float(intercept))


def _gram(lines: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Weighted covariances, times the total weight, and means."""
    means = np.einsum("ji,i->j", lines, weights) / weights.sum()
    centred = (lines - means[:, None]) * np.sqrt(weights)
    return centred @ centred.T, means


def _inverse(gram: Floats) -> Floats:
    return np.linalg.inv(gram + np.diag(_RIDGE * gram.diagonal() + 1e-100))  # type: ignore[return-value]


def _robust_fit(lines: Floats, leverage: Floats) -> tuple[Ints, Floats, float]:
    """Reweighted least squares of the last line on the others, keeping those that matter."""
    weights, kept = leverage, np.arange(len(lines) - 1)
    for turn in range(6):
        gram, means = _gram(lines, weights)
        if turn in (2, 4):
            useful = _useful(gram, float(weights.sum()))
            kept, useful = kept[useful], np.append(useful, -1)
            lines, gram, means = lines[useful], gram[np.ix_(useful, useful)], means[useful]
        slopes = _inverse(gram[:-1, :-1]) @ gram[:-1, -1]
        intercept = float(means[-1] - slopes @ means[:-1])
        if not len(kept):
            return kept, slopes, 0.0
        residuals = np.abs(lines[-1] - intercept - np.einsum("j,ji->i", slopes, lines[:-1])) * np.sqrt(
            leverage
        )
        rank = int(0.9 * len(residuals))
        weights = leverage / (1 + (residuals / (2 * np.partition(residuals, rank)[rank] + 1e-12)) ** 4)
    return kept, slopes, intercept


def _useful(gram: Floats, count: float) -> Ints:
    """Drop inputs, weakest first, until each that is left clearly lowers the error."""
    inverse, alive = _inverse(gram[:-1, :-1]), np.ones(len(gram) - 1, bool)
    while alive.any():
        slopes = inverse @ gram[:-1, -1]
        error = max(gram[-1, -1] - slopes @ gram[:-1, -1], 1e-9 * gram[-1, -1])
        gains = np.where(alive, slopes**2 / np.maximum(inverse.diagonal(), 1e-300), np.inf)
        weakest = int(gains.argmin())
        if gains[weakest] > error * max(_SIGNIFICANT / count, _WORTHWHILE):
            break
        inverse = inverse - np.outer(inverse[weakest], inverse[weakest]) / inverse[weakest, weakest]
        alive[weakest] = False
    return np.flatnonzero(alive)

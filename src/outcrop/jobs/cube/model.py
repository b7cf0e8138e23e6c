"""What each cell of one group-by should hold, and how many standard deviations it is from that."""

import math
from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.jobs.cube import noise, rough
from outcrop.jobs.cube.forms import Additive, Observed
from outcrop.jobs.cube.terms import Term
from outcrop.kernels.pooling import MOST_LEVERAGE, add_leverage

_TRUSTED, _IGNORED = 3.0, 4.5  # deviations between which a cell's say in the fit fades
_TINY = 40  # cells
_SMALL, _LARGE = 2_000, 50_000  # cells; among more, terms settle in fewer rounds
_FEW_LEFT = 30  # degrees of freedom
_RARE_IN_GROUP_BY, _RARE_IN_SERIES = 0.02, 0.05
_COMMON_GAP = 2.0  # deviations


@dataclass(frozen=True)
class Fit:
    form: Additive
    expected: Floats
    own_pull: Floats
    """How far each cell drew its expected value toward itself."""
    spreads: Floats
    doubt: Floats
    """The factor by which a cell's variance is raised, as its expected value is itself unsure."""
    freedom: tuple[Floats, Floats]
    """Degrees of freedom of the noise below the expected values, and above."""
    left: float
    """The degrees of freedom that the terms leave."""

    def deviations(self, values: Floats) -> Floats:
        """How far `values` lie from what the other cells suggest, as normal deviates."""
        form = self.form
        residuals = form.residuals(values, self.expected) + self.own_pull
        deviations = noise.as_normal(residuals / self.spreads, np.where(residuals < 0, *self.freedom))
        if self.left < _FEW_LEFT:
            # A few cells leave their noise so unsure that a t would excuse anything. So a cell is also
            # held against several times that noise, and against what is ordinary in any table.
            known = np.minimum(form.counting_variances(self.expected) * self.doubt, self.spreads**2)
            unsure = (1 + 2 / math.sqrt(self.left)) ** 2 * (self.spreads**2 - known)
            generous = np.sqrt(known + unsure + (1 + 2 / self.left) * form.modest_noise**2)
            plain = noise.as_normal(residuals / generous, _FEW_LEFT)
            deviations = np.where(np.abs(plain) > np.abs(deviations), plain, deviations)
        is_empty = (form.observed.facts == 0) | (form.is_log & (values == 0))
        return _with_common_gaps_excused(deviations, is_empty, form.observed)


def fit(form: Additive, terms: list[Term]) -> Fit | None:
    """Medians find the exceptions, and weighted means without them settle the terms. None if too few."""
    observed, expected = form.observed, _median_polish(form, terms)
    # Undoing a cell's own pull on its terms multiplies its residual by `gain`, and its variance by `doubt`.
    gain = doubt = variances = np.ones(len(expected))
    for rounds_left in reversed(range(3 if len(expected) > _LARGE else 5 if len(expected) > _SMALL else 7)):
        is_telling = form.is_present & (gain < 1 / (1 - MOST_LEVERAGE))
        if is_telling.sum() < 3:
            return None
        residuals = form.residuals(observed.values, expected)
        alone, sample = residuals * gain / np.sqrt(doubt), noise.sample_of(is_telling)
        is_aside = np.zeros(len(alone), np.bool_)
        if len(sample) <= _TINY:
            # Among so few, one exception would raise the noise enough to hide in it.
            is_aside[sample[(alone**2 / variances)[sample].argmax()]] = True
            sample = sample[~is_aside[sample]]
        law, variances, freedom = _noise(form, expected, alone**2, is_telling & ~is_aside, sample)
        deviations = alone / np.sqrt(variances)
        trust = np.clip((_IGNORED - np.abs(deviations)) / (_IGNORED - _TRUSTED), 0, 1) * ~is_aside
        if rounds_left:
            form.adapt(law, deviations[sample], variances[sample])
            gain, doubt = _refit(form, terms, expected, form.precisions(expected, variances), trust)

    left = max(0.8 * float(np.sum(trust / gain, where=is_telling)) - 1, 1)
    below, above = (
        np.minimum(freedom, min(left, noise.tail_freedom(sign * deviations[sample], form.heaviest_tail)))
        for sign in (-1, 1)
    )
    spreads = np.sqrt(variances * doubt)
    # A cell further out than this would have lost its pull.
    own_pull = np.clip(residuals * (gain - 1), -_TRUSTED * spreads, _TRUSTED * spreads)
    return Fit(form, expected, own_pull, spreads, doubt, (below, above), left)


def _median_polish(form: Additive, terms: list[Term]) -> Floats:
    residuals = form.linked()
    centre = rough.median(residuals[noise.sample_of(form.is_present)])
    residuals -= centre
    # Medians alone can settle on the wrong cells of a small table, so they start from plain means.
    broad = [term for term in terms if term.is_broad]
    for term in broad:
        term.centre(residuals)
    unsettled = [term for term in terms if not (term.is_broad and term.is_crowded)]
    for term in unsettled if len(residuals) > _LARGE else broad + 3 * terms:
        term.polish(residuals)
    linked = np.full(len(residuals), centre)
    for term in terms:
        linked += term.at_cells(term.effects)
    return form.expected(linked)


def _noise(
    form: Additive, expected: Floats, squares: Floats, is_telling: Bools, sample: Ints
) -> tuple[noise.VarianceLaw, Floats, Floats]:
    """The law, each cell's variance, and the degrees of freedom of its series' own part in that."""
    log_sizes, least = form.log_sizes(expected), form.least_variances(expected)
    law = noise.VarianceLaw.fit(squares[sample], log_sizes[:, sample], may_rise=not form.is_log)
    variances, freedom = law.variances(log_sizes), np.full(1, noise.SURE)
    for groups in filter(None, (form.observed.series, form.observed.seasons)):
        own, own_freedom = noise.own_variances(squares / (variances + least), is_telling, *groups)
        variances, freedom = variances * own, np.minimum(freedom, own_freedom)
    return law, variances + least, freedom


def _refit(
    form: Additive, terms: list[Term], expected: Floats, precisions: Floats, trust: Floats
) -> tuple[Floats, Floats]:
    """One pass over the terms, which moves `expected`. Gives each cell's gain and doubt."""
    trusted = precisions * trust
    for term in terms:
        trusted = term.discounted(trusted)
    gain, doubt = np.ones(len(expected)), np.ones(len(expected))
    for term in terms:
        weights = term.heeded(trusted)
        change, known = term.refit(form.working(expected), weights, form.is_log)
        form.move(expected, term, change)
        add_leverage(term.at_cells(known), weights, precisions, gain, doubt)
    return gain, doubt


def _with_common_gaps_excused(deviations: Floats, is_empty: Bools, observed: Observed) -> Floats:
    """An empty cell is no surprise where gaps are common, in its group-by, its series or its season."""
    is_gap = is_empty & (np.abs(deviations) > _TRUSTED)
    if not is_gap.any():
        return deviations
    is_common = is_gap.sum() > max(_RARE_IN_GROUP_BY * np.sum(~is_empty), 2)
    if series := observed.series:
        gaps, lengths = np.bincount(series[0], is_empty), np.bincount(series[0])
        is_common |= (gaps > np.maximum(_RARE_IN_SERIES * lengths, 1 + (lengths >= 10)))[series[0]]
        if seasons := observed.seasons:
            alike = series[0] * seasons[1] + seasons[0]
            is_common |= np.bincount(alike, is_empty)[alike] > 2
    return np.where(is_gap & is_common, np.sign(deviations) * _COMMON_GAP, deviations)

"""How far the cells of a group-by stray by chance."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.jobs.cube import rough
from outcrop.kernels.variances import calm_sums

FAR = 4.0
"""A cell this many deviations out has no say in the noise."""

SURE = 1e9
"""The degrees of freedom of what is as good as known."""

_SAMPLE = 6_000
# Steps of the golden ratio do not fall in with the rhythm of a dimension.
_PICKS = np.sort(np.arange(_SAMPLE) * 0.6180339887 % 1)
_CURVED_FROM = 400  # cells
_LEAST_VARIANCE = 1e-6  # a thousandth of a typical value is no exception, even among exact figures
_STEADIEST = 0.2  # of the law's variance
_TAIL = 0.01
_FEW_FAR = 5  # cells


@dataclass(frozen=True)
class VarianceLaw:
    """Variance as a scale times a power of each size. With enough cells, the powers may drift with size."""

    centres: Floats
    lows: Floats
    highs: Floats
    coefficients: Floats
    """Of the log variance: the constant, one for each log size, and one for each square."""
    may_rise: bool
    """Whether variance may rise with a size. That of a ratio may not: ρ is at most 2."""

    @classmethod
    def fit(cls, squares: Floats, log_sizes: Floats, may_rise: bool) -> "VarianceLaw":
        """Maximum likelihood by Fisher scoring, on squared residuals."""
        count = len(squares)
        centres = log_sizes.mean(axis=1, dtype=np.float64)
        offsets = log_sizes - centres[:, None]
        design = np.vstack([np.ones(count), offsets, offsets**2])
        slopes = np.ones(len(centres))
        ridge = np.diag([1e-9, *2 * slopes, *(50 if count >= _CURVED_FROM else 1e9) * slopes])
        coefficients = np.zeros(len(design))
        inexact = squares[squares > 1e-4 * _LEAST_VARIANCE]  # a median fits one cell of its group exactly
        coefficients[0] = math.log(rough.median(inexact) / 0.45 if len(inexact) else _LEAST_VARIANCE)
        squares, inverse = squares + 1e-3 * _LEAST_VARIANCE, np.linalg.inv(design @ design.T + ridge)
        highest = np.repeat([np.inf, np.inf if may_rise else 0, np.inf], [1, len(centres), len(centres)])
        # Far cells pull at first, or a steep law is never found; but one of few must not hide itself.
        for pull in (min(max(count / 10, 1), FAR**2),) * 4 + (1,) * 3:
            ratios = squares / rough.exp(coefficients @ design)
            ratios[ratios > FAR**2] = pull
            step = inverse @ (design @ (ratios - 1) - ridge @ coefficients)
            coefficients = np.minimum(coefficients + step / max(np.abs(step @ design).max() / 2, 1), highest)
        return cls(centres, offsets.min(axis=1), offsets.max(axis=1), coefficients, may_rise)

    def variances(self, log_sizes: Floats) -> Floats:
        # Plain floats keep the sums in the precision of the sizes.
        logs, (slopes, bends) = self.coefficients[0].item(), self.coefficients[1:].reshape(2, -1).tolist()
        for k, sizes in enumerate(log_sizes):
            offsets = np.clip(sizes - self.centres[k].item(), self.lows[k].item(), self.highs[k].item())
            steepness = slopes[k] + bends[k] * offsets
            logs = logs + offsets * (steepness if self.may_rise else np.minimum(steepness, 0))
        return np.maximum(rough.exp(logs), _LEAST_VARIANCE)


def quantum_of(totals: Floats) -> float:
    """The commonest step between neighbouring totals, if most totals are multiples of it; otherwise 0."""
    totals = np.abs(totals[sample_of(totals != 0)])
    sizes, counts = np.unique(np.append(totals, 0), return_counts=True)
    steps, votes = np.diff(sizes), np.minimum(counts[1:], counts[:-1])
    is_step = steps > 1e-9 * sizes[1:]  # else the same total, summed in another order
    if not is_step.any():
        return 0.0
    steps, votes = steps[is_step], votes[is_step]
    logs = np.log(steps)
    _, first, kinds = np.unique((logs - logs.min()).round(4), return_index=True, return_inverse=True)
    step = float(steps[first[np.bincount(kinds, votes).argmax()]])
    rests = totals % step
    return step if np.mean(np.minimum(rests, step - rests) < 1e-3 * step) > 0.6 else 0.0


def sample_of(chosen: Bools) -> Ints:
    """Enough of the chosen cells to fit the noise to."""
    cells = np.flatnonzero(chosen)
    return cells if len(cells) <= _SAMPLE else cells[(_PICKS * len(cells)).astype(np.int64)]


def left_skew(deviations: Floats) -> float:
    """The bend that would even out the two tails, less what chance could give."""
    tail = min(max(0.025, 2 / len(deviations)), 0.5)  # one exception is no skew
    low, middle, high = rough.quantiles(deviations, tail, 0.5, 1 - tail)
    return float(2 * middle - low - high - 6 / math.sqrt(len(deviations))) / 1.96**2


def own_variances(ratios: Floats, chosen: Bools, groups: Ints, count: int) -> tuple[Floats, Floats]:
    """How much noisier than the law each cell's group is, without that cell; and the degrees of freedom.

    Each group is drawn toward the law as far as groups are alike (Smyth's moderated variance, 2004).
    """
    squares, sums, sizes = calm_sums(ratios, chosen, groups, count, FAR)
    is_long = sizes >= 4
    if is_long.sum() < 3:
        return np.ones(1), np.full(1, SURE)
    logs = np.log(np.maximum(sums[is_long] / sizes[is_long], 0.01))
    unlike = float(np.var(logs, ddof=1) - np.mean(2.6 / (sizes[is_long] - 1)))
    prior = max(2 / max(unlike, 1e-6), 6.0)
    freedom = (prior + sizes).take(groups) - chosen
    return np.maximum(((prior + sums).take(groups) - squares) / freedom, _STEADIEST), freedom


def tail_freedom(deviations: Floats, heaviest: float) -> float:
    """The degrees of freedom of a t whose upper tail is as heavy as this one; many when that is not clear."""
    if len(deviations) < 3 / _TAIL:
        return SURE
    normal = NormalDist().inv_cdf(1 - _TAIL)
    excess = float(rough.quantiles(deviations, 1 - _TAIL)[0]) - normal
    return max((normal**3 + normal) / (4 * max(excess, 1e-9)), heaviest)


def with_crowd_discounted(deviations: Floats, threshold: float) -> Floats:
    """Where many cells lie beyond the threshold, lying further still says less. Their order is kept."""
    far = np.flatnonzero(np.abs(deviations) > threshold)
    if len(far) <= _FEW_FAR:
        return deviations
    discounted, edges = deviations.copy(), np.copysign(threshold, deviations[far])
    discounted[far] = edges + (deviations[far] - edges) * _FEW_FAR / len(far)
    return discounted


def as_normal(deviations: Floats, freedom: Floats | float) -> Floats:
    """The normal deviates with the same tail chances as these t deviates (Wallace, 1959)."""
    return np.sign(deviations) * np.sqrt((freedom - 0.5) * np.log1p(deviations**2 / freedom))

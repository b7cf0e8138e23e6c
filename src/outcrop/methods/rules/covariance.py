"""A covariance that outliers do not stretch: the reweighted minimum covariance determinant.

The concentration steps are those of Rousseeuw and Van Driessen (1999), from two fixed starts.
"""

import math
from functools import cache

import numpy as np

from outcrop.arrays import Floats
from outcrop.table.runs import Runs

_CORE = 0.75  # the share of rows that must be ordinary
_KEPT = 0.999  # the share of normal rows that reweighting takes back
_SEARCH = 2_000  # rows in which the core is sought
_MOST_STEPS = 12


def robust_covariance(values: Floats, steps: Floats, trusted: bool) -> tuple[Floats, Floats, Floats]:
    """The centre, each column's scale, and the inverse covariance in those scales. `steps` are roundings."""
    width, count = values.shape
    if not width:
        return np.zeros(0), np.zeros(0), np.zeros((0, 0))
    runs = Runs(values.ravel(), np.arange(width + 1) * count)
    medians = runs.quantiles(0.5)[0]
    scales = runs.robust_spread(medians)
    scales = np.where(scales > 1e-100, scales, np.maximum(steps, 1e-9 * np.abs(medians) + 1e-100))
    points = np.clip((values - medians[:, None]) / scales[:, None], -1e50, 1e50)
    # A core could consist of one value of a column with many ties, and leave that column no spread.
    floors = np.where(
        np.count_nonzero(points == 0, axis=1) > count / 2, 1.0, 1e-8 + np.minimum(steps / scales, 1) ** 2 / 12
    )
    points = _complete_rows(points)

    if trusted:
        centre, covariance = _moments(points, floors)
    else:
        centre, covariance = _core(points[:, :: -(-points.shape[1] // _SEARCH)], floors)
        for _ in range(2):
            squares = _squares(points, centre, covariance)
            limit = _quantile(width, _KEPT) * _allowance(*points.shape) ** 2
            centre, covariance = _moments(points[:, squares <= max(limit, np.median(squares))], floors)
            covariance *= _consistency(width, _KEPT)
    return (
        medians + scales * centre,
        scales,
        np.linalg.inv(covariance).astype(float) / _allowance(*points.shape),
    )


def _complete_rows(points: Floats) -> Floats:
    """The rows without blanks. If they are few, all rows, with other values of a column in its blanks."""
    blanks = np.isnan(points)
    is_complete = ~blanks.any(axis=0)
    if is_complete.sum() >= min(20 * len(points), 0.7 * points.shape[1]):
        return points[:, is_complete]
    for line, is_blank in zip(points, blanks, strict=True):
        line[is_blank] = np.resize(line[~is_blank], is_blank.sum())
    return points


def _core(points: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """The moments of the three quarters of the rows that lie closest together."""
    width, count = points.shape
    size, norms = math.ceil(_CORE * count), np.einsum("ji,ji->i", points, points)
    directions = points / np.sqrt(np.maximum(norms, 1e-100))
    starts = [norms, _squares(points, np.zeros(width), _moments(directions, floors / width)[1])]
    best = (math.inf, np.zeros(width), np.eye(width))
    for squares in starts[: 1 + (count > 10 * width)]:
        last = math.inf
        for _ in range(_MOST_STEPS):
            centre, covariance = _moments(points[:, np.argpartition(squares, size - 1)[:size]], floors)
            if (volume := np.linalg.slogdet(covariance)[1]) > last - 0.01:
                break
            last, squares = volume, _squares(points, centre, covariance)
        best = (volume, centre, covariance) if volume < best[0] - 1e-6 else best
    return best[1], best[2] * _consistency(width, _CORE)


def _moments(points: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """With few rows for the columns, the correlations are shrunk, so that there is an inverse."""
    width, count = points.shape
    centre = points.sum(axis=1) / count
    centred = points - centre[:, None]
    covariance = centred @ centred.T / max(count - 1, 1)
    variances = covariance.diagonal() + 0.0
    shrinkage = min(max((width + 1) / count - 0.2, 1e-9), 1)
    covariance *= 1 - shrinkage
    covariance.flat[:: width + 1] = np.where(floors < 1, variances + floors, np.maximum(variances, 1))
    return centre, covariance


def _squares(points: Floats, centre: Floats, covariance: Floats) -> Floats:
    centred = points - centre[:, None]
    return np.einsum("ji,ji->i", np.linalg.inv(covariance) @ centred, centred)


def _allowance(width: int, count: int) -> float:
    """A covariance from few rows is too narrow in some direction, and the χ² law does not know that."""
    return 1 + min((width + 4) / count, 1)


@cache
def _quantile(width: int, share: float) -> float:
    from scipy.special import chdtri

    return float(chdtri(width, 1 - share))


@cache
def _consistency(width: int, share: float) -> float:
    """By how much the innermost `share` of a normal cloud understates its covariance."""
    from scipy.special import chdtr

    return share / float(chdtr(width + 2, _quantile(width, share)))

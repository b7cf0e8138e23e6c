"""A covariance that outliers do not stretch: the reweighted minimum covariance determinant.

The concentration steps are those of Rousseeuw and Van Driessen (1999), from two fixed starts.
Every array has a first axis for groups, which are fitted side by side. Points are groups × columns × rows.
"""

import math
from functools import cache

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.table.runs import Runs

_CORE = 0.75  # the share of rows that must be ordinary
_KEPT = 0.999  # the share of normal rows that reweighting takes back
_SEARCH = 2_000  # rows in which the core is sought
_MOST_STEPS = 12


def robust_covariance(values: Floats, steps: Floats, trusted: bool) -> tuple[Floats, Floats, Floats]:
    """The centre, each column's scale, and the inverse covariance in those scales. `steps` are roundings.

    The groups must be equal in their `usable_rows`.
    """
    groups, width, count = values.shape
    if not width:
        return np.zeros((groups, 0)), np.zeros((groups, 0)), np.zeros((groups, 0, 0))
    runs = Runs(values.ravel(), np.arange(groups * width + 1) * count)
    medians = runs.quantiles(0.5)[0]
    medians, scales = medians.reshape(groups, width), runs.robust_spread(medians).reshape(groups, width)
    scales = np.where(scales > 1e-100, scales, np.maximum(steps, 1e-9 * np.abs(medians) + 1e-100))
    points = np.clip((values - medians[..., None]) / scales[..., None], -1e50, 1e50)
    # A core could consist of one value of a column with many ties, and leave that column no spread.
    floors = np.where(
        (points == 0).sum(axis=2) > count / 2, 1.0, 1e-8 + np.minimum(steps / scales, 1) ** 2 / 12
    )
    points = _without_blanks(points)
    allowance = _allowance(*points.shape[1:])

    if trusted:
        centre, covariance = _moments(points, floors)
    else:
        centre, covariance = _core(points[..., :: -(-points.shape[2] // _SEARCH)], floors)
        for _ in range(2):
            squares = _squares(points, centre, covariance)
            limits = np.maximum(_quantile(width, _KEPT) * allowance**2, np.median(squares, axis=1))
            centre, covariance = _moments(points, floors, squares <= limits[:, None])
            covariance *= _consistency(width, _KEPT)
    return medians + scales * centre, scales, np.linalg.inv(covariance).astype(float) / allowance


def usable_rows(values: Floats) -> Ints:
    """How many rows of each group have no blank; or 0 if they are too few, and blanks are filled instead."""
    _, width, count = values.shape
    complete = count - np.isnan(values).any(axis=1).sum(axis=1)
    return complete * (complete >= min(20 * width, 0.7 * count))


def _without_blanks(points: Floats) -> Floats:
    """The rows without blanks. If they are few, all rows, with other values of a column in its blanks."""
    if not (blanks := np.isnan(points)).any():
        return points
    if usable := usable_rows(points[:1])[0]:
        return np.take_along_axis(points, np.argsort(blanks.any(axis=1), kind="stable")[:, None, :usable], 2)
    filled_first = np.take_along_axis(points, np.argsort(blanks, kind="stable"), 2)
    turns = (blanks.cumsum(axis=2) - 1) % (~blanks).sum(axis=2, keepdims=True)
    return np.where(blanks, np.take_along_axis(filled_first, turns, 2), points)


def _core(points: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """The moments of the three quarters of the rows that lie closest together."""
    groups, width, count = points.shape
    norms = np.einsum("gji,gji->gi", points, points)
    volume, centre, covariance = _concentrated(points, floors, norms)
    if count > 10 * width:
        shape = _moments(points / np.sqrt(np.maximum(norms, 1e-100))[:, None], floors / width)[1]
        other = _concentrated(points, floors, _squares(points, np.zeros((groups, width)), shape))
        is_better = other[0] < volume - 1e-6
        centre[is_better], covariance[is_better] = other[1][is_better], other[2][is_better]
    return centre, covariance * _consistency(width, _CORE)


def _concentrated(points: Floats, floors: Floats, squares: Floats) -> tuple[Floats, Floats, Floats]:
    """The log volume and the moments of the core that is reached from the rows with the least `squares`."""
    groups, width, count = points.shape
    size, moving = math.ceil(_CORE * count), np.arange(groups)
    volumes, centres, covariances = (
        np.full(groups, np.inf),
        np.empty((groups, width)),
        np.empty((groups, width, width)),
    )
    for _ in range(_MOST_STEPS):
        core = np.take_along_axis(points, np.argpartition(squares, size - 1)[:, None, :size], 2)
        centre, covariance = _moments(core, floors[moving])
        volume = np.linalg.slogdet(covariance)[1]
        shrank = volume <= volumes[moving] - 0.01
        volumes[moving], centres[moving], covariances[moving] = volume, centre, covariance
        if not shrank.any():
            break
        moving, points = moving[shrank], points[shrank]
        squares = _squares(points, centre[shrank], covariance[shrank])
    return volumes, centres, covariances


def _moments(points: Floats, floors: Floats, is_kept: Bools | None = None) -> tuple[Floats, Floats]:
    """With few rows for the columns, the correlations are shrunk, so that there is an inverse."""
    kept = np.ones_like(points[:, :1]) if is_kept is None else is_kept[:, None].astype(float)
    counts, diagonal = kept.sum(axis=2, keepdims=True), np.arange(points.shape[1])
    centre = points @ kept.mT / counts
    centred = (points - centre) * kept
    covariance = centred @ centred.mT / np.maximum(counts - 1, 1)
    variances = covariance[:, diagonal, diagonal]
    covariance *= 1 - np.clip((len(diagonal) + 1) / counts - 0.2, 1e-9, 1)
    covariance[:, diagonal, diagonal] = np.where(floors < 1, variances + floors, np.maximum(variances, 1))
    return centre[..., 0], covariance


def _squares(points: Floats, centre: Floats, covariance: Floats) -> Floats:
    centred = points - centre[..., None]
    return np.einsum("gji,gji->gi", np.linalg.inv(covariance) @ centred, centred)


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

"""Robust measures of spread."""

import numpy as np

from outcrop.arrays import Floats


def winsorised_mean(sizes: Floats, share: float = 0.01) -> float:
    """With the largest of the positive sizes, and that `share` of them, cut down to the next."""
    positive = sizes[sizes > 0]
    if not len(positive):
        return 0.0
    rank = max(len(positive) - 2 - int(share * len(positive)), 0)
    return float(np.minimum(positive, np.partition(positive, rank)[rank]).sum()) / len(sizes)


def centres_and_scales(values: Floats) -> tuple[Floats, Floats]:
    """Each line's median and mean absolute deviation, winsorised so that one huge value hides nothing."""
    centres, scales = np.zeros(len(values)), np.ones(len(values))
    for j, line in enumerate(values):
        if len(filled := line[~np.isnan(line)]):
            centres[j] = np.median(filled)
            scales[j] = winsorised_mean(np.abs(filled - centres[j])) or 1.0
    return centres, scales


def least_spread(values: Floats, step: float, is_log: bool) -> float:
    """The narrowest spread that any context may claim for a column that is rounded to `step`.

    Where one value fills much of a column, as zeros do, an ordinary departure from it is never far out.
    """
    middle = float(np.partition(values, len(values) // 2)[len(values) // 2])
    departures = np.abs(values[values != middle] - middle)
    if not len(departures):
        return step or 1.0
    filled = 1 - len(departures) / len(values)
    step /= np.exp(middle) if is_log else 1
    return max(0.3 * step, (0.002 + 0.3 * filled**2) * winsorised_mean(departures))

"""Quicker stand-ins for NumPy, where a fit has no use for the last digits."""

import numpy as np

from outcrop.arrays import Floats


def log(values: Floats) -> Floats:
    """In single precision, which more processors have vector code for."""
    singles = _singles(values, 1e-35, 1e35)
    return np.log(singles, out=singles)


def exp(logs: Floats) -> Floats:
    singles = _singles(logs, -80, 80)
    return np.exp(singles, out=singles).astype(np.float64)


def median(values: Floats) -> float:
    """Of two middle values, the upper."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def quantiles(values: Floats, *shares: float) -> Floats:
    return np.interp(np.multiply(shares, len(values) - 1), np.arange(len(values)), np.sort(values))


def _singles(values: Floats, low: float, high: float) -> Floats:
    singles: Floats = np.empty(values.shape, np.float32)
    return values.clip(low, high, out=singles, casting="same_kind")

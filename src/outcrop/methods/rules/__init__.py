"""Rules that hold each number to the distribution of its column."""

from outcrop.methods.rules.grubbs import Grubbs
from outcrop.methods.rules.iqr import IQR
from outcrop.methods.rules.mahalanobis import Mahalanobis
from outcrop.methods.rules.zscore import ZScore

__all__ = ["IQR", "Grubbs", "Mahalanobis", "ZScore"]

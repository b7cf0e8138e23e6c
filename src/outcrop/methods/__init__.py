"""The named methods. Pass one, or its name in lower case, as `method=`."""

from outcrop.methods.base import Method
from outcrop.methods.clusters import FuzzyCMeans, KMeans
from outcrop.methods.cof import COF
from outcrop.methods.default import Default
from outcrop.methods.isolation import IsolationForest
from outcrop.methods.knn import KNN
from outcrop.methods.lof import LOF
from outcrop.methods.rules import IQR, Grubbs, Mahalanobis, ZScore
from outcrop.methods.sparsity import Sparsity
from outcrop.methods.uncertain.density import Density
from outcrop.methods.uncertain.entropy import Entropy
from outcrop.methods.uncertain.lcof import LCOF
from outcrop.methods.uncertain.radius import Radius

__all__ = [
    "COF",
    "IQR",
    "KNN",
    "LCOF",
    "LOF",
    "Default",
    "Density",
    "Entropy",
    "FuzzyCMeans",
    "Grubbs",
    "IsolationForest",
    "KMeans",
    "Mahalanobis",
    "Method",
    "Radius",
    "Sparsity",
    "ZScore",
]

"""Methods that judge rows against the centres of clusters."""

from outcrop.methods.clusters.fuzzy import FuzzyCMeans
from outcrop.methods.clusters.kmeans import KMeans

__all__ = ["FuzzyCMeans", "KMeans"]

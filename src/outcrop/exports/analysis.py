"""Public names, methods and commands of one package."""

from typing import Any

from outcrop.methods.clusters import FuzzyCMeans, KMeans
from outcrop.methods.rules import IQR, Grubbs, Mahalanobis, ZScore

PUBLIC: list[Any] = []
METHODS: list[Any] = [ZScore, IQR, Grubbs, Mahalanobis, KMeans, FuzzyCMeans]
COMMANDS: list[str] = []

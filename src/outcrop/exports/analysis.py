"""Public names, methods and commands of one package."""

from typing import Any

from outcrop.api.cleaning import Cleaned, clean
from outcrop.api.profiling import Profile, profile
from outcrop.methods.clusters import FuzzyCMeans, KMeans
from outcrop.methods.rules import IQR, Grubbs, Mahalanobis, ZScore

PUBLIC: list[Any] = [profile, Profile, clean, Cleaned]
METHODS: list[Any] = [ZScore, IQR, Grubbs, Mahalanobis, KMeans, FuzzyCMeans]
COMMANDS: list[str] = ["outcrop.cli.cleaning:profile", "outcrop.cli.cleaning:clean"]

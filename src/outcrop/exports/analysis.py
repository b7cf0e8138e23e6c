"""Public names, methods and commands of one package."""

from typing import Any

from outcrop.methods.clusters import FuzzyCMeans, KMeans

PUBLIC: list[Any] = []
METHODS: list[Any] = [KMeans, FuzzyCMeans]
COMMANDS: list[str] = []

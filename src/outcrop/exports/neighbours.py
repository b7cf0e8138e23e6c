"""Public names, methods and commands of one package."""

from typing import Any

from outcrop.methods.cof import COF
from outcrop.methods.knn import KNN
from outcrop.methods.lof import LOF

PUBLIC: list[Any] = []
METHODS: list[Any] = [KNN, LOF, COF]
COMMANDS: list[str] = []

"""Public names, methods and commands of one package."""

from typing import Any

from outcrop.methods.cof import COF
from outcrop.methods.isolation import IsolationForest
from outcrop.methods.knn import KNN
from outcrop.methods.lof import LOF
from outcrop.methods.sparsity import Sparsity

PUBLIC: list[Any] = []
METHODS: list[Any] = [KNN, LOF, COF, IsolationForest, Sparsity]
COMMANDS: list[str] = ["outcrop.cli.methods:methods"]

"""Outcrop finds what is odd in data, and says why."""

from outcrop import methods
from outcrop.api.evaluation import evaluate
from outcrop.api.examples import example
from outcrop.api.model import Model, fit, load
from outcrop.api.result import Result
from outcrop.api.tables import read, scan
from outcrop.errors import InputError
from outcrop.files.options import Reading

__all__ = [
    "InputError",
    "Model",
    "Reading",
    "Result",
    "evaluate",
    "example",
    "fit",
    "load",
    "methods",
    "read",
    "scan",
]

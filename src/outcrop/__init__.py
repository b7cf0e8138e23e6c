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

from outcrop.exports import analysis, cube, neighbours, series, stream, uncertain, web

_PACKAGES = (neighbours, analysis, series, stream, cube, uncertain, web)
for _package in _PACKAGES:
    globals().update({each.__name__: each for each in _package.PUBLIC})
    vars(methods).update({each.__name__: each for each in _package.METHODS})
del analysis, cube, neighbours, series, stream, uncertain, web

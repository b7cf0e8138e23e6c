"""Outcrop finds what is odd in data, and says why."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from outcrop import methods
from outcrop.api.cleaning import Cleaned, clean
from outcrop.api.comparison import Comparison, compare
from outcrop.api.cubes import CubeResult, scan_cube
from outcrop.api.evaluation import evaluate
from outcrop.api.examples import example
from outcrop.api.files import scan_files
from outcrop.api.files_result import FilesResult
from outcrop.api.model import Model, fit, load
from outcrop.api.profiling import Profile, profile
from outcrop.api.result import Result
from outcrop.api.series import SeriesResult, scan_series
from outcrop.api.stream import Stream
from outcrop.api.tables import read, scan
from outcrop.errors import InputError
from outcrop.files.options import Reading

__all__ = [
    "Cleaned",
    "Comparison",
    "CubeResult",
    "FilesResult",
    "InputError",
    "Model",
    "Profile",
    "Reading",
    "Result",
    "SeriesResult",
    "Stream",
    "clean",
    "compare",
    "evaluate",
    "example",
    "fit",
    "load",
    "methods",
    "profile",
    "read",
    "scan",
    "scan_cube",
    "scan_files",
    "scan_series",
]

if not TYPE_CHECKING:  # or any misspelt name would pass

    def __getattr__(name: str) -> ModuleType:
        """scikit-learn is slow to import, so `outcrop.sklearn` waits until it is asked for."""
        if name == "sklearn":
            return import_module("outcrop.sklearn")
        raise AttributeError(f"module 'outcrop' has no attribute {name!r}")

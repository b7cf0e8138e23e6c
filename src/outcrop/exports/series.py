"""Public names, methods and commands of one package."""

from typing import Any

from outcrop.api.comparison import Comparison, compare
from outcrop.api.series import SeriesResult, scan_series

PUBLIC: list[Any] = [Comparison, SeriesResult, compare, scan_series]
METHODS: list[Any] = []
COMMANDS: list[str] = ["outcrop.cli.series:series", "outcrop.cli.comparison:compare"]

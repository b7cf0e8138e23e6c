"""Public names, methods and commands of one package."""

from typing import Any

from outcrop.api.cubes import CubeResult, scan_cube

PUBLIC: list[Any] = [CubeResult, scan_cube]
METHODS: list[Any] = []
COMMANDS: list[str] = ["outcrop.cli.cube:cube"]

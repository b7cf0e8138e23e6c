"""Public names, methods and commands of one package."""

from typing import Any

PUBLIC: list[Any] = []
METHODS: list[Any] = []
COMMANDS: list[str] = ["outcrop.cli.serve:app"]

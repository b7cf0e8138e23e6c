"""Public names, methods and commands of one package."""

from typing import Any

from outcrop.api.stream import Stream

PUBLIC: list[Any] = [Stream]
METHODS: list[Any] = []
COMMANDS: list[str] = ["outcrop.cli.stream:stream"]

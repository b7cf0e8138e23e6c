"""The `outcrop` command."""

from outcrop.cli.app import main

__all__ = ["main"]

"""Public names, methods and commands of one package."""

from typing import Any

from outcrop.methods.uncertain.density import Density
from outcrop.methods.uncertain.entropy import Entropy
from outcrop.methods.uncertain.lcof import LCOF
from outcrop.methods.uncertain.radius import Radius

PUBLIC: list[Any] = []
METHODS: list[Any] = [Radius, Density, LCOF, Entropy]
COMMANDS: list[str] = []

"""What the user chose for a stream. A checkpoint keeps it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

from outcrop.errors import InputError
from outcrop.files.options import Reading
from outcrop.files.store import stored
from outcrop.findings.cuts import CutOptions

WARM_UP, MEMORY, MOST_KEYS = 200, 2_000, 10_000
FEWEST_ROWS = 20
_MOST_ROWS = 1_000_000


@stored("stream.settings")
@dataclass(frozen=True, kw_only=True)
class Settings:
    by: tuple[str, ...]
    probability: str | None
    ignore: tuple[str, ...]
    types: Mapping[str, str]
    sensitivity: float | None
    contamination: float | None
    warm_up: int
    memory: int
    most_keys: int
    clustering: bool
    reading_options: Mapping[str, Any]
    seed: int

    def __post_init__(self) -> None:
        bounds = {
            "warm_up": (FEWEST_ROWS, _MOST_ROWS),
            "memory": (5 * FEWEST_ROWS, _MOST_ROWS),
            "most_keys": (1, _MOST_ROWS),
            "seed": (0, 2**63 - 1),
        }
        for name, (least, most) in bounds.items():
            if not isinstance(value := getattr(self, name), Integral) or not least <= int(value) <= most:
                raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
        _ = self.cut  # checks itself

    @property
    def cut(self) -> CutOptions:
        return CutOptions(sensitivity=self.sensitivity, contamination=self.contamination)

    @property
    def reading(self) -> Reading:
        return Reading(**self.reading_options)

    def differences(self, other: "Settings") -> list[str]:
        theirs = asdict(other)
        return [name.removesuffix("_options") for name, mine in asdict(self).items() if mine != theirs[name]]

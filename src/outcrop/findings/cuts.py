"""Which scores are flagged."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from outcrop.arrays import Floats
from outcrop.errors import InputError
from outcrop.files.store import stored


@stored("cut")
class Cut(NamedTuple):
    """A method's own cut. A score at or above it is flagged."""

    level: float
    step: float
    """How far the level falls each time that the sensitivity doubles."""

    def at(self, sensitivity: float) -> float:
        return self.level - self.step * math.log2(sensitivity)


@dataclass(frozen=True, kw_only=True)
class CutOptions:
    """The user's say in the cut. With none given, the method's own stands.

    Parameters
    ----------
    sensitivity
        Moves the automatic cut: 2 flags more rows, 0.5 fewer.
    top
        Flag this many rows, and any that tie with the last.
    contamination
        Flag this share of the rows, such as 0.01.
    fdr
        With a trusted model, flag by Benjamini-Hochberg at this false discovery rate.
    """

    sensitivity: float | None = None
    top: int | None = None
    contamination: float | None = None
    fdr: float | None = None

    def __post_init__(self) -> None:
        given = self.given()
        if len(given) > 1:
            raise InputError(f"Give only one of {' and '.join(given)}: each sets the cut.")
        rules = {
            "sensitivity": (Real, math.inf, "a number above 0"),
            "top": (Integral, math.inf, "a whole number above 0"),
            "contamination": (Real, 1, "a share between 0 and 1"),
            "fdr": (Real, 1, "a rate between 0 and 1"),
        }
        for name, value in given.items():
            kind, limit, wanted = rules[name]
            if not isinstance(value, kind) or not 0 < value < limit:  # type: ignore[operator]
                raise InputError(f"{name} must be {wanted}, not {value!r}.")

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def count(self, rows: int) -> int | None:
        """How many of `rows` are asked for, if that is how the cut is set."""
        if self.contamination is not None:
            return max(round(self.contamination * rows), 1)
        return None if self.top is None else min(self.top, rows)

    def level(self, scores: Floats, cut: Cut) -> float:
        """The least score that is flagged."""
        if count := self.count(len(scores)):
            return float(np.partition(scores, -count)[-count])
        return cut.at(self.sensitivity or 1.0)


def conformal_p_values(scores: Floats, reference: Floats) -> Floats:
    """The share of the sorted reference scores, with the row itself, that are at least as high."""
    return (len(reference) + 1 - np.searchsorted(reference, scores)) / (len(reference) + 1)


def benjamini_hochberg_level(scores: Floats, p_values: Floats, fdr: float) -> float:
    """The least score that is flagged at this false discovery rate; infinite when none is."""
    ordered = np.sort(p_values)
    passed = ordered[ordered <= fdr * np.arange(1, len(ordered) + 1) / len(ordered)]
    return float(scores[p_values <= passed[-1]].min()) if len(passed) else math.inf

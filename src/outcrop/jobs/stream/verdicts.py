"""Suspects that were confirmed or cleared, until the user asks for them."""

import math
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.files.store import stored
from outcrop.jobs.stream.encoder import Encoder, Key
from outcrop.kernels.microclusters import CONFIRMED, FOUNDED, JOINED, VERDICT_FIELDS

MOST_VERDICTS = 100_000
SCHEMA = pl.Schema(
    {
        "row": pl.Int64,
        "settled_at": pl.Int64,
        "verdict": pl.String,
        "is_outlier": pl.Boolean,
        "column": pl.String,
        "reason": pl.String,
    }
)
_CLEARED = {
    JOINED: "near enough to other rows at its second try",
    FOUNDED: "one of several rows that form a new group",
}


@stored("stream.verdicts")
@dataclass
class Verdicts:
    lines: Floats = field(default_factory=lambda: np.zeros((0, VERDICT_FIELDS)))
    """As `microclusters.absorb` writes them, with room to spare."""
    keys: list[Key] = field(default_factory=list)
    """One for each line in use."""

    def __post_init__(self) -> None:
        self.keys = list(self.keys)

    def add(self, key: Key, parts: list[Floats]) -> None:
        for lines in parts:
            if len(self.keys) + len(lines) > len(self.lines):
                kept, self.keys = self._latest()
                self.lines = np.concatenate([kept, np.zeros((len(kept) + len(lines), VERDICT_FIELDS))])
            self.lines[len(self.keys) : len(self.keys) + len(lines)] = lines
            self.keys += [key] * len(lines)

    def values(self) -> Floats:
        """The cells that reasons will name."""
        return self.lines[: len(self.keys), 4:]

    def take(self, encoder: Encoder | None) -> tuple[list[Key], pl.DataFrame]:
        lines, keys = self._latest()
        self.lines, self.keys = self.lines[:0].copy(), []
        worded = [_worded(encoder, *line) for line in lines.tolist()] if encoder else []
        return keys, pl.DataFrame(worded, schema=SCHEMA, orient="row")

    def _latest(self) -> tuple[Floats, list[Key]]:
        lines = self.lines[: len(self.keys)]
        order = np.lexsort((lines[:, 0], lines[:, 1]))[-MOST_VERDICTS:]
        return lines[order], [self.keys[i] for i in order.tolist()]


def _worded(
    encoder: Encoder, row: float, now: float, outcome: float, position: float, value: float, centre: float
) -> tuple[int, int, str, bool, str | None, str]:
    if outcome != CONFIRMED:
        return int(row), int(now), "cleared", False, None, _CLEARED[int(outcome)]
    if math.isnan(centre):
        return int(row), int(now), "confirmed", True, None, "in no cluster, and too few rows are like it"
    j = int(position)
    theirs = (
        encoder.show(j, centre) if encoder.is_category[j] else f"about {encoder.columns[j].about(centre)}"
    )
    reason = f"in no cluster: {encoder.cell_is(j, value)} (the nearest group of rows: {theirs})"
    return int(row), int(now), "confirmed", True, encoder.columns[j].name, reason

"""What a page shows, as plain data. Its size does not grow with the input's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.table.column import as_text

MOST_LISTED = 2_000
_LONGEST_TEXT = 120


class Section(NamedTuple):
    name: str
    """Of its template, and of the script that brings it to life."""
    title: str
    text: Mapping[str, Any]
    """For the template."""
    chart: Mapping[str, Any] | None = None
    """For the script."""


class Summary(NamedTuple):
    file: Path | None
    """The input, of which only the name is shown."""
    headline: str
    sections: Sequence[Section]
    patterns: Sequence[str] = ()
    notes: Sequence[str] = ()
    subject: str = "What stands out"

    @property
    def title(self) -> str:
        return f"{self.subject} in {self.file.name}" if self.file else self.subject


def sample(count: int, most: int) -> Ints:
    """At most `most` of `count` positions, in order: random ones, which no cycle in the rows can bias."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def texts(cells: pl.Series) -> list[str]:
    """Cells to read, with long ones cut short."""
    whole = as_text(cells).fill_null("")
    return [text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…" for text in whole]


def coordinates(values: Floats, spread: float = 0.0) -> list[float | None]:
    """Numbers to draw, with gaps where they are not finite, and without digits far below `spread`."""
    finite = np.isfinite(values)
    if not finite.any():
        return [None] * len(values)
    low, high = np.quantile(values[finite], [0.25, 0.75])
    spread = spread or high - low or np.ptp(values[finite]) or abs(high) or 1.0
    rounded = np.round(values, int(np.clip(4 - np.floor(np.log10(spread)), 0, 100)))
    return pl.Series(np.where(finite, rounded, np.nan)).fill_nan(None).to_list()

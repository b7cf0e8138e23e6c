"""What a method says about rows."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.findings.cuts import Cut

Kind = Literal["global", "contextual", "collective"]


class Finding(NamedTuple):
    row: int
    kind: Kind
    rule: str
    column: str
    reason: str
    cell_score: float | None = None
    """Set when the cell in `column` is itself suspect, and not merely the row's oddest."""
    expected: float = math.nan
    """What the cell should have been, encoded as its column is."""


FINDINGS = pl.Schema(
    {
        "row": pl.Int64,
        "kind": pl.String,
        "rule": pl.String,
        "column": pl.String,
        "reason": pl.String,
        "cell_score": pl.Float64,
        "expected": pl.Float64,
    }
)


def as_frame(findings: Iterable[Finding]) -> pl.DataFrame:
    return pl.DataFrame(list(findings), schema=FINDINGS, orient="row")


Explainer = Callable[[Ints], pl.DataFrame]
"""Row positions to `FINDINGS`: one or more for each row, its main one first."""


@dataclass(frozen=True)
class Judgement:
    """A method's scores for one table. Reasons are worked out later, and only for the rows that need one."""

    scores: Floats
    cut: Cut
    explain: Explainer
    extras: Mapping[str, np.ndarray | pl.Series] = field(default_factory=dict)
    """More columns for `.rows`, such as `cluster`."""
    details: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Whole tables for the result, such as `centres`."""
    notes: tuple[str, ...] = ()
    in_full: Callable[[], Floats] | None = None
    """Set when the scores below the flagged ones may be only bounds. It works them all out."""

    @cached_property
    def faults(self) -> Mapping[int, str]:
        """For each row at or above the cut, the rule and column of its wrong cell, or "" for an odd row."""
        rows = np.flatnonzero(self.scores >= self.cut.level)
        main = self.explain(rows).filter(pl.col("row").is_first_distinct()) if len(rows) else as_frame([])
        fault = pl.when(pl.col("cell_score").is_not_null()).then(pl.format("{}: {}", "rule", "column"))
        return dict(main.select("row", fault.fill_null("")).iter_rows())

"""From facts to base cells: the one step that reads every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from outcrop.kernels.tally import tally

Aggregate = Literal["sum", "count", "mean"]

KEY, TOTAL, FACTS = "key", "total", "facts"


@dataclass(frozen=True)
class Layout:
    """What to aggregate, and by what."""

    dimensions: Sequence[Sequence[str]]
    """The columns of each, coarse to fine."""
    measure: str | None
    aggregate: Aggregate

    @property
    def columns(self) -> dict[str, str]:
        """Each dimension column's name among the base cells, where it cannot clash with a total's."""
        names = [name for dimension in self.dimensions for name in dimension]
        return {name: f"level_{position}" for position, name in enumerate(names)}

    @property
    def subject(self) -> str:
        return f"{self.aggregate} of {self.measure or 'rows'}"


def base_cells(facts: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """A line for each combination of members that occurs, with its `KEY`, `TOTAL` and number of `FACTS`.

    The lines of several batches of facts may simply be stacked. A blank measure is not counted; in a sum it
    gives a line of no facts, so that a cell whose total is unknown is not taken for one that vanished.
    """
    members = _members(facts, layout)
    if layout.measure is None:
        amounts = np.ones(facts.height)
    elif layout.aggregate == "count":
        amounts = np.where(facts[layout.measure].is_null(), np.nan, 1.0)
    else:
        amounts = facts[layout.measure].cast(pl.Float64).to_numpy()
    # One 64-bit key groups several times faster than the columns that it stands for.
    keys = members.hash_rows().to_numpy()
    firsts, totals, counts = tally(keys, amounts)
    if layout.aggregate == "sum" and layout.measure and facts[layout.measure].has_nulls():
        blanks = np.flatnonzero(np.isnan(amounts))
        blanks = blanks[tally(keys[blanks], np.zeros(len(blanks)))[0]]
        firsts = np.concatenate([firsts, blanks])
        totals, counts = (np.pad(each, (0, len(blanks))) for each in (totals, counts))
    return members[firsts].with_columns(**{KEY: keys[firsts], TOTAL: totals, FACTS: counts})


def keys_of(facts: pl.DataFrame, layout: Layout) -> pl.Series:
    """The `KEY` of each fact's line among the base cells."""
    return _members(facts, layout).hash_rows()


def _members(facts: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    members = pl.DataFrame([facts[name].alias(alias) for name, alias in layout.columns.items()])
    return members.with_columns(pl.col(pl.Datetime).dt.date())

"""From facts to base cells: the one step that reads every row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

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

    The lines of several batches of facts may simply be stacked. A blank measure is not counted.
    """
    members = _members(facts, layout)
    amounts = facts[layout.measure] if layout.measure else pl.repeat(1.0, facts.height, eager=True)
    count = pl.col(TOTAL).count()
    total = count if layout.aggregate == "count" else pl.col(TOTAL).cast(pl.Float64).sum()
    # One 64-bit key groups several times faster than the columns that it stands for.
    sums = (
        pl.LazyFrame({KEY: members.hash_rows(), TOTAL: amounts})
        .with_row_index()
        .group_by(KEY)
        .agg(pl.min("index"), total.cast(pl.Float64), count.alias(FACTS))
        .sort("index")
        .collect()
    )
    return members[sums["index"]].hstack(sums.drop("index"))


def keys_of(facts: pl.DataFrame, layout: Layout) -> pl.Series:
    """The `KEY` of each fact's line among the base cells."""
    return _members(facts, layout).hash_rows()


def _members(facts: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    members = pl.DataFrame([facts[name].alias(alias) for name, alias in layout.columns.items()])
    return members.with_columns(pl.col(pl.Datetime).dt.date())

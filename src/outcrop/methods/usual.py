"""What is usual in each column on its own, to word the findings of methods that only weigh columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.wording import times
from outcrop.table.encoded import Table

_RARE = 0.01


def quantiles(table: Table, shares: Sequence[float]) -> Floats:
    """Shares × columns, from a few thousand cells of each. Each is a real value, taken toward the middle."""

    def of(values: Floats) -> Floats:
        if np.isnan(sample := values[:: len(values) // 5_000 + 1]).any():
            filled = values[~np.isnan(values)]
            sample = filled[:: len(filled) // 5_000 + 1] if len(filled) else np.zeros(1)
        ranks = [(math.ceil if share < 0.5 else math.floor)(share * (len(sample) - 1)) for share in shares]
        return np.sort(sample)[ranks]

    return np.sort(np.column_stack([of(values) for values in table.values]), axis=0)


@stored("usual")
@dataclass(frozen=True)
class Usual:
    low: Floats
    typical: Floats
    """The median, or the commonest level."""
    high: Floats

    @classmethod
    def fit(cls, table: Table) -> "Usual":
        low, median, high = quantiles(table, [_RARE, 0.5, 1 - _RARE])
        return cls(low, np.where(table.is_category, 0.0, median), high)

    def findings(
        self, table: Table, rows: Ints, weights: Floats, rule: str, remarks: pl.Series
    ) -> pl.DataFrame:
        """Blame the column with most weight in each row, and name the next if it has half as much.

        `table` holds just `rows`, and `weights` is columns × rows.
        """
        weights = np.where(np.isnan(table.values), -np.inf, weights)
        ranked = np.argsort(-weights, axis=0, kind="stable")[:2]
        reasons, is_rare = self._clauses(table, ranked[0])
        if table.width > 1:
            first, second = np.take_along_axis(weights, ranked, axis=0)
            both = reasons + " and " + self._clauses(table, ranked[1])[0]
            reasons = both.zip_with(pl.Series(second > first / 2), reasons)
        kinds, names = (
            pl.Series(np.where(is_rare, "global", "contextual")),
            phrases.names(table.columns, ranked[0]),
        )
        return phrases.findings(rows, kind=kinds, rule=rule, column=names, reason=reasons + remarks)

    def _clauses(self, table: Table, columns: Ints) -> tuple[pl.Series, Bools]:
        """weight is 400 (usually 38 to 62), or colour is "teal" (seen twice); and whether that is rare."""
        values = table.values[columns, np.arange(len(table))]
        is_rare = (values < self.low[columns]) | (values > self.high[columns])
        ranges = [
            f" (usually {each.between(*ends)})"
            for each, *ends in zip(table.columns, self.low, self.high, strict=True)
        ]
        asides = np.where(is_rare, np.array(ranges, object)[columns], "")
        for j in np.unique(columns[table.is_category[columns]]):
            here, counts = np.flatnonzero((columns == j) & ~np.isnan(values)), table.columns[j].counts
            seen = np.append(counts, 0)[np.minimum(values[here], len(counts)).astype(np.int64)]
            is_rare[here] = seen <= max(_RARE * counts.sum(), 1)
            asides[here] = [
                f" (seen {times(count)})" if count else " (never seen)" for count in seen.tolist()
            ]
        shown = phrases.by_column(phrases.show, table.columns, columns, values)
        return phrases.names(table.columns, columns) + " is " + shown + pl.Series(asides.tolist()), is_rare

"""What is usual in each column on its own, to word the findings of methods that only weigh columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.wording import times
from outcrop.table.batch import Batch
from outcrop.table.encoded import Table

_RARE = 0.01
_SAMPLE = 5_000


def quantiles(table: Table, shares: Sequence[float]) -> Floats:
    """Shares × columns, from a few thousand cells of each. Each is a real value, taken toward the middle.

    For a batch there is a last axis for its groups.
    """
    if isinstance(table, Batch):
        lines = table.lines
    else:
        lines = table.values[:, None, :: len(table) // _SAMPLE + 1].copy()
        for j in np.flatnonzero(np.isnan(lines).any(axis=(1, 2))) if len(table) >= _SAMPLE else ():
            filled = table.values[j][~np.isnan(table.values[j])]
            filled = filled[:: len(filled) // lines.shape[2] + 1]
            lines[j], lines[j, 0, : len(filled)] = np.nan, filled
    lasts = np.maximum((~np.isnan(lines)).sum(axis=2) - 1, 0)
    ranks = np.stack([(np.ceil if share < 0.5 else np.floor)(share * lasts) for share in shares], axis=2)
    found = np.sort(np.nan_to_num(np.take_along_axis(np.sort(lines), ranks.astype(np.int64), 2)))
    return np.moveaxis(found if isinstance(table, Batch) else found[:, 0], -1, 0).copy()


@stored("usual")
@dataclass(frozen=True)
class Usual:
    """For each column and, in a batch, each group."""

    low: Floats
    typical: Floats
    """The median, or the commonest level."""
    high: Floats

    @classmethod
    def fit(cls, table: Table) -> "Usual":
        low, median, high = quantiles(table, [_RARE, 0.5, 1 - _RARE])
        median[table.is_category] = 0.0
        return cls(low, median, high)

    def findings(
        self, table: Table, rows: Ints, weights: Floats, rule: str, remarks: pl.Series
    ) -> pl.DataFrame:
        """Blame the column with most weight in each row, and name the next if it has half as much.

        `weights` is columns × `rows`.
        """
        weights = np.where(np.isnan(table.values[:, rows]), -np.inf, weights)
        ranked = np.argsort(-weights, axis=0, kind="stable")[:2]
        reasons, is_rare = self._clauses(table, rows, ranked[0])
        if table.width > 1:
            first, second = np.take_along_axis(weights, ranked, axis=0)
            both = reasons + " and " + self._clauses(table, rows, ranked[1])[0]
            reasons = both.zip_with(pl.Series(second > first / 2), reasons)
        kinds, names = (
            pl.Series(np.where(is_rare, "global", "contextual")),
            phrases.names(table.columns, ranked[0]),
        )
        return phrases.findings(rows, kind=kinds, rule=rule, column=names, reason=reasons + remarks)

    def _clauses(self, table: Table, rows: Ints, columns: Ints) -> tuple[pl.Series, Bools]:
        """weight is 400 (usually 38 to 62), or colour is "teal" (seen twice); and whether that is rare."""
        values = table.values[columns, rows]
        figures = (columns, rows // table.size) if isinstance(table, Batch) else columns
        low, high = self.low[figures], self.high[figures]
        is_rare = ~table.is_category[columns] & ((values < low) | (values > high))
        asides = np.full(len(rows), "", object)
        if len(at := np.flatnonzero(is_rare)):
            spans = list(zip(columns[at].tolist(), low[at].tolist(), high[at].tolist(), strict=True))
            words = {(j, *ends): f" (usually {table.columns[j].between(*ends)})" for j, *ends in set(spans)}
            asides[at] = [words[span] for span in spans]
        for j in np.unique(columns[table.is_category[columns]]):
            here = np.flatnonzero((columns == j) & ~np.isnan(values))
            seen, total = _seen(table, j, rows[here])
            is_rare[here] = seen <= np.maximum(_RARE * total, 1)
            asides[here] = [
                f" (seen {times(count)})" if count else " (never seen)" for count in seen.tolist()
            ]
        shown = phrases.by_column(phrases.show, table.columns, columns, values)
        return phrases.names(table.columns, columns) + " is " + shown + pl.Series(asides.tolist()), is_rare


def _seen(table: Table, column: int, rows: Ints) -> tuple[Ints, Ints]:
    """How many fitted rows have each of these rows' levels, and how many have any."""
    if isinstance(table, Batch):
        counts, groups = table.levels.counts[column], rows // table.size
        ranks = table.levels.cells[column].ravel()[rows].astype(np.int64)
        return counts[groups, ranks], counts.sum(axis=1)[groups]
    counts = table.columns[column].counts
    levels = np.minimum(table.values[column, rows], len(counts)).astype(np.int64)
    return np.append(counts, 0)[levels], counts.sum()

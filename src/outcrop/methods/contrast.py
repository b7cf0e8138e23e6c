"""How rows differ from their neighbours, in words."""

from typing import NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.findings import phrases
from outcrop.findings.wording import counted
from outcrop.kernels.keys import copies, keys_of
from outcrop.kernels.threads import over_ranges
from outcrop.table.encoded import Table
from outcrop.table.neighbours import Neighbours, Queries

_RARE = 0.005


class Contrast(NamedTuple):
    kinds: pl.Series
    columns: pl.Series
    reasons: pl.Series


def contrast(neighbours: Neighbours, table: Table, queries: Queries, k: int, with_copies: bool) -> Contrast:
    """Name the column that adds most to each row's distances, and the next if it adds a third as much."""
    graph = neighbours.nearest(queries, k, copies=with_copies)
    others = np.sort(neighbours.first_rows[graph.points[queries.of_row]], axis=1)
    points, each_row = queries.points[queries.of_row].T, np.arange(len(table))
    # In a batch, a row has the space of its group.
    space = neighbours.space.take(neighbours.first_rows[queries.selves[queries.of_row]])

    def add_up(start: int, stop: int) -> Floats:
        some = slice(start, stop)
        parts = space.take(some).parts(points[:, some, None], neighbours.rows[:, others[some]])
        return np.nansum(parts, axis=2) - np.isnan(points[:, some])

    size = 1_000_000 // (table.width * max(others.shape[1], 1)) + 1
    shares = np.hstack(over_ranges(add_up, len(table), size))
    ranked = np.argsort(-shares, axis=0, kind="stable")[:2]

    # Each row has a clause for its first column, and some have another for their second.
    weights = np.take_along_axis(shares, ranked, axis=0)
    twice = np.flatnonzero(weights[1] > weights[0] / 3) if table.width > 1 else each_row[:0]
    rows, columns = np.append(each_row, twice), np.append(ranked[0], ranked[-1, twice])
    values, placed = table.values[columns, rows], neighbours.rows[columns[:, None], others[rows]]
    # Scaling and back may not give the same bits, and equal cells must stay equal.
    is_equal = placed == points[columns, rows][:, None]
    theirs = np.where(is_equal, values[:, None], space.take(rows).restore_cells(placed, columns))
    clauses = _clauses(table, columns, values, theirs)

    noun = "nearest distinct row" if neighbours.has_copies and not with_copies else "nearest row"
    whom = f"its {counted(others.shape[1], noun)}".replace("its 1 ", "its ")
    seconds = clauses.clear(len(table)).scatter(twice, clauses[len(table) :])
    reason = pl.concat_str(
        clauses[: len(table)], pl.lit(whom), pl.format(", and {}them", seconds), ignore_nulls=True
    )
    reasons = pl.select(reason).to_series()
    is_rare = _is_rare(neighbours, ranked[0], points[ranked[0], each_row])
    kinds = pl.Series(["contextual", "global"]).gather(is_rare.astype(np.int64))
    return Contrast(kinds, phrases.names(table.columns, ranked[0]), reasons)


def _clauses(table: Table, columns: Ints, values: Floats, theirs: Floats) -> pl.Series:
    """weight is 400, against 61 to 64 in …; colour is "red", against "blue" in 4 of …"""
    is_category = table.is_category[columns]
    gaps = theirs - values[:, None]
    # Told are the neighbours on the side that pulls harder, or with the commonest other level.
    is_above = np.nansum(gaps, axis=1, keepdims=True) > 0
    rival = _commonest(np.where(is_category[:, None] & (gaps != 0), theirs, np.nan))
    is_told = np.where(is_category[:, None], theirs == rival, np.where(is_above, gaps > 0, gaps < 0))
    is_told |= ~is_told.any(axis=1, keepdims=True) & ~np.isnan(theirs)
    low, high = (end.reduce(theirs, axis=1, initial=np.nan, where=is_told) for end in (np.fmin, np.fmax))
    is_told |= np.isnan(low)[:, None]
    ends = phrases.by_column(phrases.about, table.columns, np.tile(columns, 2), np.append(low, high))
    words = pl.DataFrame(
        {
            "name": phrases.names(table.columns, columns),
            "value": phrases.by_column(phrases.show, table.columns, columns, values),
            "low": ends[: len(low)],
            "high": ends[len(low) :],
            "count": is_told.sum(axis=1),
        }
    )
    usual = (
        pl.when(pl.col("low") == pl.col("high")).then("low").otherwise(pl.format("{} to {}", "low", "high"))
    )
    some = pl.when(pl.col("count") < theirs.shape[1]).then(pl.format("{} of ", "count")).otherwise(pl.lit(""))
    return words.select(pl.format("{} is {}, against {} in {}", "name", "value", usual, some)).to_series()


def _commonest(levels: Floats) -> Floats:
    """Of each line, as a column; the first of those that tie, or NaN."""
    lines, places = np.nonzero(levels >= 0)
    counts = np.zeros(levels.shape, np.int64)
    counts[lines, places] = copies(keys_of([lines.astype(float), levels[lines, places]]))
    return np.take_along_axis(levels, counts.argmax(axis=1)[:, None], 1) if levels.size else levels


def _is_rare(neighbours: Neighbours, columns: Ints, values: Floats) -> Bools:
    """Whether each value is odd in its column, whatever the rest of its row."""
    is_rare = np.zeros(len(values), bool)
    for column in np.unique(columns):
        sample = neighbours.rows[column, :: neighbours.rows.shape[1] // 20_000 + 1]
        sample, asked = np.sort(sample[~np.isnan(sample)]), values[columns == column]
        below, through = np.searchsorted(sample, asked), np.searchsorted(sample, asked, "right")
        is_category = neighbours.space.is_category[column]
        as_odd = through - below if is_category else np.minimum(through, len(sample) - below)
        is_rare[columns == column] = as_odd <= max(_RARE * len(sample), 1)
    return is_rare

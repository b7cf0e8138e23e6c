"""The list of a table's findings, each with its row and its peers."""

from typing import Any

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.findings.outcome import Outcome
from outcrop.report.clusters import Clusters
from outcrop.report.peers import Peers
from outcrop.report.summary import MOST_LISTED, Section, texts
from outcrop.table.encoded import Prepared

_MOST_COLUMNS = 40
_CELL_BYTES = 2_000_000


def findings_section(outcome: Outcome, names: pl.Series, rows: Ints) -> Section:
    """`rows` in the order given, whether flagged or not. `names` is what people call every row."""
    listed, scores = rows[:MOST_LISTED], outcome.judgement.scores
    findings = outcome.findings(listed).with_columns(pl.col("expected").fill_null(np.nan))
    suspects = _with_cells(outcome.data, findings).rows_by_key("row", named=True)
    clusters = Clusters.of(outcome)
    peers = Peers(outcome.data.table, scores >= outcome.cut, clusters)
    lines: list[dict[str, Any]] = []
    details: list[dict[str, Any]] = []
    for row, name in zip(listed.tolist(), texts(names.gather(listed)), strict=True):
        main, *others = suspects[row]
        is_flagged = bool(scores[row] >= outcome.cut)
        lines.append(
            {**main, "row": row, "name": name, "score": float(scores[row]), "is_flagged": is_flagged}
        )
        details.append(
            {
                "suspects": [(each["column"], each["value"]) for each in (main, *others)],
                "also": [each["reason"] for each in others],
                "among": peers.place(row, main["column"], main["kind"], main["reason"], main["expected"]),
            }
        )
    if clusters is not None:
        for detail, words in zip(details, clusters.belonging(listed), strict=True):
            detail["cluster"] = words
    columns, left_out = _context_cells(outcome.data, listed)
    return Section(
        "findings",
        "Findings",
        {"lines": lines, "name": names.name, "unlisted": len(rows) - len(listed)},
        {"details": details, "pictures": peers.pictures, "columns": columns, "leftOut": left_out},
    )


def _with_cells(data: Prepared, findings: pl.DataFrame) -> pl.DataFrame:
    """Adds the text of each finding's cell."""
    values = np.full(len(findings), "", object)
    for (name,), part in findings.with_row_index().group_by("column"):
        if name in data.source.frame.columns:
            values[part["index"].to_numpy()] = _cells(data, name, part["row"].to_numpy())
    return findings.with_columns(value=pl.Series(values.tolist(), dtype=pl.String))


def _context_cells(data: Prepared, rows: Ints) -> tuple[list[dict[str, Any]], int]:
    """The rows' first columns, and how many others there are. What the user had ignored is never shown."""
    names = [name for name, role in data.schema.roles.items() if role != "ignored"]
    columns, size = [], 0
    for name in names[:_MOST_COLUMNS]:
        cells = _cells(data, name, rows)
        if (size := size + len("".join(cells).encode())) > _CELL_BYTES:
            break
        columns.append({"name": name, "cells": cells})
    return columns, len(names) - len(columns)


def _cells(data: Prepared, name: str, rows: Ints) -> list[str]:
    """As the user wrote them. A typed cell is shown as reasons show it."""
    cells = data.source.original[name].gather(rows)
    for column, values in zip(data.table.columns, data.table.values, strict=True):
        if column.name == name and not column.is_category and cells.dtype != pl.String:
            return ["" if np.isnan(value) else column.show(value) for value in values[rows].tolist()]
    return texts(cells if cells.dtype == pl.String else data.source.frame[name].gather(rows))

"""Seeing what a table holds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from outcrop.api import display
from outcrop.api.result import records
from outcrop.files.options import Reading
from outcrop.files.reader import Data
from outcrop.findings.wording import counted, listed
from outcrop.jobs.profile import profile_columns
from outcrop.table.encoded import typed_source

_BARS = "·▁▂▃▄▅▆▇█"


@dataclass(frozen=True, repr=False, eq=False)
class Profile:
    """What `profile` saw."""

    rows: int
    columns: pl.DataFrame
    """A line for each column of the table."""
    notes: list[str]

    @property
    def numeric(self) -> int:
        """How many columns are numbers."""
        return int((self.columns["role"] == "number").sum())

    @property
    def categorical(self) -> int:
        """How many columns are categories or booleans."""
        return int(self.columns["role"].is_in(["category", "boolean"]).sum())

    def listing(self) -> display.Listing:
        kinds = [f"{self.numeric:,} numeric", f"{self.categorical:,} categorical"]
        if others := len(self.columns) - self.numeric - self.categorical:
            kinds.append(f"{others:,} other")
        headline = f"{counted(self.rows, 'row')}, {counted(len(self.columns), 'column')}: {listed(kinds)}."
        lines = [
            (line["column"], line["role"], f"{line['blanks']:,}", f"{line['distinct']:,}", _values(line))
            for line in self.columns.iter_rows(named=True)
        ]
        return display.Listing(
            headline, ("column", "role", "blanks", "distinct", "values"), lines, notes=self.notes
        )

    def to_dict(self) -> dict[str, Any]:
        counts = {"row_count": self.rows, "numeric": self.numeric, "categorical": self.categorical}
        return {**counts, "notes": self.notes, "columns": records(self.columns)}

    def __repr__(self) -> str:
        return display.as_text(self.listing())

    def _repr_html_(self) -> str:
        return display.as_html(self.listing())


def _values(line: Mapping[str, Any]) -> str:
    counts = line["histogram"] if line["distinct"] > 1 and line["histogram"] else []
    bars = "".join(_BARS[math.ceil(8 * count / max(counts))] for count in counts)
    unreadable = f"; {counted(line['unreadable'], 'unreadable cell')}" if line["unreadable"] else ""
    return f"{bars} {line['description']}{unreadable}".strip("; ")


def profile(
    data: Data,
    *,
    ignore: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    reading: Reading | None = None,
) -> Profile:
    """Each column's role, blanks and distinct values, and its figures and histogram or commonest levels."""
    source, roles = typed_source(data, reading, ignore, types)
    return Profile(source.frame.height, profile_columns(source, roles), list(source.notes))

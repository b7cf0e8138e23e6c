"""What methods that only use numbers say of the other columns."""

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.findings import phrases
from outcrop.findings.wording import listed
from outcrop.table.encoded import Table


def numeric_columns(table: Table) -> Ints:
    return np.flatnonzero([column.role == "number" for column in table.columns])


def notes_on_others(table: Table, method: str) -> tuple[str, ...]:
    others = [column.name for column in table.columns if column.role != "number"]
    if len(others) == table.width:
        return (f"The table has no numeric column, so {method} has nothing to judge.",)
    shown = others if len(others) <= 6 else [*others[:5], f"{len(others) - 5:,} others"]
    return (f"{method} uses only numeric columns, and left out {listed(shown)}.",) if others else ()


def without_numbers(table: Table, rows: Ints) -> pl.DataFrame:
    """What to say when such rows are among the top ones."""
    name = table.columns[next(iter(numeric_columns(table)), 0)].name
    return phrases.findings(
        rows, kind="global", rule="not judged", column=name, reason="it has no number to judge"
    )

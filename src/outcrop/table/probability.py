"""The column that gives each row's chance of being real."""

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.errors import InputError
from outcrop.files.source import Source


def read_probabilities(source: Source, name: str) -> Floats:
    """The column as shares from 0 to 1. A cell that is written with % is a percentage."""
    values = source.frame[name].cast(pl.Float64).to_numpy()
    if source.units.get(name) == "%":
        is_percent = source.original[name].str.contains("%", literal=True).fill_null(False).to_numpy()
        values = np.where(is_percent, values / 100, values)
    if len(bad := np.flatnonzero(~((values >= 0) & (values <= 1)))):
        row = int(bad[0])
        cell = source.original[name][row]
        shown = "blank" if cell is None or cell != cell else f'"{cell}"'
        raise InputError(
            f"In {source.row_name(row)}, {name} is {shown}. "
            "A probability must be from 0 to 1, or a percentage written with %."
        )
    return np.array(values)

"""Numbers and dates that stand for "missing": 999, -200, 1900-01-01."""

import re

import numpy as np

from outcrop.arrays import Floats
from outcrop.table.column import Column

_NINES = re.compile(r"-?99+(\.9+)?")
_ROUND_NEGATIVE = re.compile(r"-[1-9]0*")
_DATES = re.compile(r"(1899-12-3[01]|1900-01-01|1970-01-01|0001-01-01|2099-12-31|2999-12-31|9999-12-31)")


def find_placeholder(column: Column, values: Floats) -> float:
    """A value that looks like a code, repeats, and lies apart from all the others; else NaN."""
    if column.is_category:
        return np.nan
    for code in (float(np.fmin.reduce(values)), float(np.fmax.reduce(values))):
        if _looks_like_code(column, code) and np.count_nonzero(values == code) >= 3:
            others = np.unique(values[(values != code) & ~np.isnan(values)][:50_000])
            if len(others) >= 8 and _lies_apart(code, others):
                return code
    return np.nan


def _looks_like_code(column: Column, value: float) -> bool:
    if column.role == "time":
        return bool(_DATES.match(column.show(value)))
    text = f"{value:.15g}"
    return bool(_NINES.fullmatch(text) or _ROUND_NEGATIVE.fullmatch(text))


def _lies_apart(code: float, others: Floats) -> bool:
    inward = others if code < others[0] else others[::-1]
    gap = abs(inward[0] - code)
    is_only_negative = code < 0 <= others[0]
    spacing = abs(inward[5] - inward[0]) / 5
    return bool(gap > 3 * spacing and (is_only_negative or gap > 0.3 * (others[-1] - others[0])))

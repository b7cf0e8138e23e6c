"""A column that says which rows are outliers."""

import polars as pl

from outcrop.errors import InputError
from outcrop.table.column import as_text

_OUTLIER = ("1", "true", "yes", "y", "outlier", "anomaly")
_NORMAL = ("0", "false", "no", "n", "normal", "inlier")


def read_labels(labels: pl.Series) -> pl.Series:
    """True for an outlier, False for a normal row, and null where it is not known."""
    texts = as_text(labels.fill_nan(None) if labels.dtype.is_float() else labels)
    texts = texts.str.strip_chars().str.to_lowercase().str.replace(r"[.,]0+$", "").replace("", None)
    if len(strange := texts.filter(~texts.is_in([*_OUTLIER, *_NORMAL]))):
        raise InputError(
            f'Labels must be 1 for an outlier, 0 for a normal row, or blank, but one is "{strange[0]}".'
        )
    return texts.is_in(_OUTLIER)

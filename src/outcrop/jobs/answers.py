"""The columns of a labelled file that hold its answers."""

import polars as pl

from outcrop.errors import InputError
from outcrop.files.source import Source, loosely
from outcrop.table.labels import read_labels

_LABEL_NAMES = ("isoutlier", "isanomaly", "outlier", "anomaly", "label", "truth")
# Yahoo's S5 benchmark lists the parts that each synthetic value was made from.
_S5_LABELS = ("anomaly", "changepoint")
_S5_PARTS = ("trend", "noise", "seasonality1", "seasonality2", "seasonality3")


def label_columns(source: Source) -> list[str]:
    """The columns that are named and filled as labels are."""
    names = _S5_LABELS if has_s5_parts(source) else _LABEL_NAMES
    named = [name for wanted in names for name in source.frame.columns if loosely(name) == wanted]
    return [name for name in named if _holds_labels(source.frame[name])]


def answer_columns(source: Source) -> list[str]:
    """The columns that a scan must not see."""
    parts = [name for name in source.frame.columns if loosely(name) in _S5_PARTS]
    return label_columns(source) + (parts if has_s5_parts(source) else [])


def truth_of(source: Source, name: str) -> pl.Series:
    """The labels in a column. In the S5 layout, a change point is an anomaly too."""
    name = source.column(name)
    labels = read_labels(source.frame[name])
    if has_s5_parts(source) and loosely(name) == _S5_LABELS[0]:
        return labels | read_labels(source.frame[source.column(_S5_LABELS[1])])
    return labels


def has_s5_parts(source: Source) -> bool:
    return {"value", *_S5_LABELS, *_S5_PARTS[:2]} <= set(map(loosely, source.frame.columns))


def _holds_labels(cells: pl.Series) -> bool:
    try:
        read_labels(cells.unique())
    except InputError:
        return False
    return True

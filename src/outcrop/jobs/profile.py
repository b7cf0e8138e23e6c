"""What each column of a table holds."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.files.source import Source
from outcrop.findings.phrases import statistic
from outcrop.kernels.threads import each
from outcrop.table.column import Column, as_text, learn_column
from outcrop.table.roles import Role

_BINS = 10
_LEVELS = 5
_FIGURES = ("mean", "std", "min", "q1", "median", "q3", "max", "range")

PROFILE = pl.Schema(
    {
        "column": pl.String(),
        "role": pl.String(),
        "blanks": pl.Int64(),
        "unreadable": pl.Int64(),
        "distinct": pl.Int64(),
        **dict.fromkeys(_FIGURES, pl.Float64()),
        "histogram": pl.List(pl.Int64),
        "edges": pl.List(pl.Float64),
        "levels": pl.List(pl.Struct({"level": pl.String, "count": pl.Int64})),
        "description": pl.String(),
    }
)


def profile_columns(source: Source, roles: dict[str, Role]) -> pl.DataFrame:
    unreadable = Counter(misfit.column for misfit in source.misfits if misfit.text)

    def line(name: str) -> dict[str, Any]:
        cells, role = source.frame[name], roles[name]
        counts = {"blanks": cells.null_count() - unreadable[name], "unreadable": unreadable[name]}
        return {"column": name, "role": role, **counts, **_contents(cells.drop_nulls(), role)}

    return pl.DataFrame(each(line, list(roles), "Profiling"), schema=PROFILE)


def _contents(cells: pl.Series, role: Role) -> dict[str, Any]:
    if cells.is_empty():
        return {"distinct": 0, "description": "empty"}
    if role in ("identifier", "text", "ignored"):
        return {"distinct": cells.n_unique(), "description": ""}
    values = np.empty(len(cells))
    if role in ("category", "boolean") or cells.dtype in (pl.String, pl.Boolean):
        return _levels(learn_column(as_text(cells), "category", values))
    column = learn_column(
        cells, "time" if cells.dtype in (pl.Date, pl.Datetime, pl.Time) else "number", values
    )
    values.sort()
    return _numbers(column, values)


def _levels(column: Column) -> dict[str, Any]:
    commonest = list(zip(column.levels[:_LEVELS], column.counts.tolist(), strict=False))
    words = [f"{column.show(code)} {count:,}" for code, (_, count) in enumerate(commonest)]
    return {
        "distinct": len(column.levels),
        "levels": [{"level": level, "count": count} for level, count in commonest],
        "description": ", ".join(words + ["…"] * (len(column.levels) > _LEVELS)),
    }


def _numbers(column: Column, ordered: Floats) -> dict[str, Any]:
    """Times have a description and a histogram, but no figures: seconds since 1970 would only mislead."""
    low, q1, median, q3, high = np.quantile(ordered, [0, 0.25, 0.5, 0.75, 1]).tolist()
    mean, std = float(ordered.mean()), float(ordered.std(ddof=1)) if len(ordered) > 1 else None
    edges = _edges(column, low, high)
    found = {
        "distinct": int(np.count_nonzero(np.diff(ordered))) + 1,
        "histogram": np.diff([0, *np.searchsorted(ordered, edges[1:-1]), len(ordered)]).tolist(),
    }
    if column.role == "time":
        middle = f"quartiles {column.about(q1)}, {column.about(median)}, {column.about(q3)}"
        return found | {"description": f"{column.show(low)} to {column.show(high)}; {middle}"}
    texts = statistic(column, np.array([q1, median, q3, mean, std or 0.0]))
    description = "{} to {}; quartiles {}, {}, {}; mean {}, sd {}".format(
        column.show(low), column.show(high), *texts
    )
    figures = dict(zip(_FIGURES, (mean, std, low, q1, median, q3, high, high - low), strict=True))
    return (
        found
        | figures
        | {"edges": edges.tolist(), "description": description if high > low else column.show(low)}
    )


def _edges(column: Column, low: float, high: float) -> Floats:
    """Of equal bins. A few whole numbers get one each, or some bins would be empty by chance."""
    if high == low or (column.decimals == 0 and column.role == "number" and high - low < 1.5 * _BINS):
        return np.linspace(low - 0.5, high + 0.5, round(high - low) + 2)
    return np.linspace(low, high, _BINS + 1)

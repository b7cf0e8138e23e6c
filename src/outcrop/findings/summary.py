"""Where a scan's outliers lie."""

import polars as pl

from outcrop.findings.finding import Judgement

SUMMARY = pl.Schema(
    {
        "by": pl.String,
        "value": pl.String,
        "count": pl.Int64,
        "share": pl.Float64,
        "rows": pl.Int64,
        "rate": pl.Float64,
    }
)


def summarise(outliers: pl.DataFrame, judgement: Judgement) -> pl.DataFrame:
    """Every cluster has a line, but a group only if it has an outlier."""
    parts = [
        outliers.group_by(value=name).len("count").with_columns(by=pl.lit(name), rows=len(judgement.scores))
        for name in ("kind", "rule", "column")
    ]
    if names := [name for name in ("group", "cluster") if name in judgement.extras]:
        rows = pl.DataFrame({name: judgement.extras[name] for name in names})
        rows = rows.with_columns(is_outlier=pl.int_range(pl.len()).is_in(outliers["row"].implode()))
        for depth, name in enumerate(names, 1):
            # Each group numbers its clusters anew.
            counts = (
                rows.drop_nulls(name).group_by(names[:depth]).agg(count=pl.sum("is_outlier"), rows=pl.len())
            )
            counts = counts.with_columns(by=pl.lit(name), value=pl.concat_str(names[:depth], separator=" / "))
            parts.append(counts if names == ["cluster"] else counts.filter(pl.col("count") > 0))
    shares = {"share": pl.col("count") / max(len(outliers), 1), "rate": pl.col("count") / pl.col("rows")}
    return pl.concat(
        part.with_columns(**shares)
        .select(SUMMARY.names())
        .cast(SUMMARY)
        .sort("count", "value", descending=[True, False])
        for part in parts
    )

"""Questions that the finished parts answer. None holds more than its answer in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from outcrop.findings.summary import SUMMARY
from outcrop.scale.output import Receipt
from outcrop.scale.stores import scan_parquet

_HELD = 200_000  # flagged rows that are few enough to read only once
_REPEATING_RULES = ("misfit", "placeholder")


@dataclass(frozen=True)
class Parts:
    paths: Sequence[Path]
    receipts: Sequence[Receipt]
    key: str | None
    """The user's column that names the rows."""

    @property
    def rows(self) -> pl.LazyFrame:
        return scan_parquet(list(self.paths)).select(self._ours)

    @property
    def flagged_count(self) -> int:
        return sum(receipt.flagged for receipt in self.receipts)

    @cached_property
    def flagged(self) -> pl.LazyFrame:
        """The flagged lines of `rows`, and the `name` of each."""
        paths = [path for path, receipt in zip(self.paths, self.receipts, strict=True) if receipt.flagged]
        name = pl.selectors.by_name(self.key).as_expr() if self.key else pl.lit(None, pl.String)
        lines = scan_parquet(paths or [self.paths[0]]).select(*self._ours, name=name).filter("is_outlier")
        return lines.collect().lazy() if self.flagged_count <= _HELD else lines

    @cached_property
    def repeated(self) -> pl.DataFrame:
        """The faults of single cells that recur word for word: `column`, `reason` and `count`."""
        faults = self.flagged.filter(pl.col("rule").is_in(_REPEATING_RULES))
        counts = faults.group_by("column", "reason").len("count").filter(pl.col("count") >= 3)
        return counts.sort("count", "reason", descending=[True, False]).collect()

    def listed(self, n: int) -> pl.DataFrame:
        """The `n` oddest of the flagged lines that `repeated` does not stand for."""
        return oddest(self.flagged.join(self.repeated.lazy(), on=["column", "reason"], how="anti"), n)

    def summary(self, file_rows: pl.DataFrame) -> pl.DataFrame:
        """`file_rows` has the `rows` of each file, whose name is its `value`."""
        total, nested = (
            file_rows["rows"].sum(),
            [each for each in ("group", "cluster") if each in self._names],
        )

        def counts(by: str, value: pl.Expr, sizes: pl.LazyFrame | None = None) -> pl.DataFrame:
            found = self.flagged.group_by(value=value).len("count")
            found = found.with_columns(rows=total) if sizes is None else found.join(sizes, on="value")
            shares = {"share": pl.col("count") / self.flagged_count, "rate": pl.col("count") / pl.col("rows")}
            lines = found.with_columns(by=pl.lit(by), **shares).select(SUMMARY.names()).cast(SUMMARY)
            return lines.sort("count", "value", descending=[True, False]).collect()

        parts = [counts(name, pl.col(name)) for name in ("kind", "rule", "column")]
        parts.append(counts("file", pl.col("file"), file_rows.lazy()))
        for depth, name in enumerate(nested, 1):  # each group numbers its clusters anew
            value = pl.concat_str(nested[:depth], separator=" / ")
            parts.append(counts(name, value, self.rows.group_by(value=value).len("rows")))
        return pl.concat(parts)

    @property
    def _names(self) -> dict[str, str]:
        return self.receipts[0].names

    @property
    def _ours(self) -> list[pl.Expr]:
        return [pl.col(stored).alias(name) for name, stored in self._names.items()]


def oddest(lines: pl.LazyFrame, n: int | None = None) -> pl.DataFrame:
    """Of equal scores, the earlier row comes first."""
    ordered = lines.sort("score", "row", descending=[True, False])
    return (ordered if n is None else ordered.head(n)).collect()

"""What a scan of files returns."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from outcrop.api import display
from outcrop.api.result import Result, records
from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.files.source import match_column
from outcrop.files.writer import PathLike
from outcrop.findings.cuts import CutOptions
from outcrop.findings.outcome import CELLS, Outcome
from outcrop.findings.patterns import Pattern
from outcrop.findings.summary import SUMMARY
from outcrop.findings.wording import counted, roles_in_words
from outcrop.report.page import check_report
from outcrop.report.summary import MOST_LISTED, Section, Summary
from outcrop.report.table import table_sections
from outcrop.scale.scan import Scanned
from outcrop.scale.shape import where
from outcrop.scale.workers import Workers
from outcrop.table.column import as_text

_WORDS = ("kind", "rule", "column", "reason")
_REPEATING_RULES = ("misfit", "placeholder")
_PICTURED = 20_000


class FilesResult(Result):
    """The rows stay on disk. Each of the other frames is read from there when first asked for."""

    def __init__(self, scanned: Scanned) -> None:
        self.scanned, self._table, self._names = scanned, scanned.table, scanned.receipts[0].names
        self._keys = scanned.judge.columns(scanned.table.shape, ("identifier",))[:1]

    @property
    def rows(self) -> pl.LazyFrame:  # type: ignore[override]
        """A lazy frame with a line for each input row: `row` among all, `file`, and `file_row` within it."""
        return self._ours(self.scanned.parts())

    @cached_property
    def outliers(self) -> pl.DataFrame:
        """The flagged lines of `rows`, oddest first."""
        return self._named_outliers.drop("name")

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The suspect cells of the outliers, with their expected values."""
        flagged = np.sort(self.outliers["row"].to_numpy())
        parts = [CELLS.to_frame()]
        for rows in np.array_split(flagged, len(flagged) // 100_000 + 1) if len(flagged) else ():
            outcome = self._outcome_of(rows)
            cells = outcome.cells(outcome.findings(np.arange(len(rows))))
            parts.append(cells.with_columns(row=pl.Series(rows).gather(cells["row"])))
        places = self.outliers.select("row", "file", "file_row")
        cells = pl.concat(parts).join(places, on="row", maintain_order="left")
        ordered = cells.sort("score", "row", descending=[True, False], maintain_order=True)
        return ordered.select(*places.columns, *CELLS.names()[1:])

    @property
    def cut(self) -> float:
        return self.scanned.receipts[0].cut

    @property
    def roles(self) -> dict[str, str]:
        fitted = self.scanned.judge.model.schema.roles
        return {
            name: fitted.get(match_column(name, [*fitted]) or "", "ignored")
            for name in self._table.shape.schema
        }

    @property
    def notes(self) -> list[str]:
        return list(self.scanned.notes)

    @property
    def details(self) -> Mapping[str, pl.DataFrame]:
        """Tables that only some methods give. They describe the sample."""
        return own.details if (own := self.scanned.judge.own) else {}

    @cached_property
    def outcome(self) -> Outcome:  # type: ignore[override]
        """Of the rows that a report pictures: the listed outliers among a random sample."""
        return self._outcome_of(self._pictured)

    def top(self, n: int = 10) -> pl.DataFrame:
        """The `n` oddest rows, each with a reason, whether flagged or not."""
        if (missing := (CutOptions(top=n).count(self._table.rows) or 0) - self._flagged_count) <= 0:
            return self.outliers.head(n)
        unflagged = self.rows.filter(~pl.col("is_outlier")).select("row", "score")
        rows = unflagged.top_k(missing, by=["score", "row"], reverse=[False, True]).collect()["row"].sort()
        lines = self.rows.filter(pl.col("row").is_in(rows.implode())).collect()
        outcome, all_of_them = self._outcome_of(rows.to_numpy()), np.arange(len(rows))
        words = outcome.rows(outcome.findings(all_of_them), all_of_them).select(_WORDS)
        return pl.concat([self.outliers, _oddest_first(lines.with_columns(words))])

    def to_review(self, n: int = 10) -> pl.DataFrame:
        return self.top(n)

    def relabel(self, verdicts: Mapping[int, bool]) -> Result:
        raise InputError("A scan of files cannot be re-ranked. Fit a model with labels, and scan with that.")

    def summary(self) -> pl.DataFrame:
        """The outliers counted by kind, rule, column and file, and by any group and cluster."""
        total, parts = self._table.rows, [SUMMARY.to_frame()]
        sizes = {
            name: pl.DataFrame({"value": self.outliers[name].unique(), "rows": total}) for name in _WORDS[:3]
        }
        pieces = [piece for batch in self._table.batches for piece in batch.pieces]
        files = pl.DataFrame(
            {"value": [each.store.file.name for each in pieces], "rows": [each.size for each in pieces]}
        )
        sizes["file"] = files.group_by("value").sum()
        values = {name: pl.col(name) for name in sizes}
        nested: list[str] = [name for name in ("group", "cluster") if name in self._names]
        for depth, name in enumerate(nested, 1):  # each group numbers its clusters anew
            values[name] = pl.concat_str(nested[:depth], separator=" / ")
            sizes[name] = self.rows.group_by(value=values[name]).len("rows").collect()
        for name, value in values.items():
            counts = self.outliers.group_by(value=value).len("count").join(sizes[name], on="value")
            counts = counts.with_columns(
                by=pl.lit(name),
                share=pl.col("count") / self._flagged_count,
                rate=pl.col("count") / pl.col("rows"),
            )
            parts.append(
                counts.select(SUMMARY.names()).cast(SUMMARY).sort("count", "value", descending=[True, False])
            )
        return pl.concat(parts)

    def scores(self) -> Floats:
        """Of all the rows, in memory."""
        return self.rows.select("score").collect().to_series().to_numpy()

    def column(self, name: str) -> pl.Series:
        """One whole column of the input, as it came."""
        (name,) = self._table.columns(name)
        parts = Workers().map(lambda batch: batch.read([name])[name], self._table.batches, "Reading")
        return pl.concat(list(parts))

    def write(self, path: PathLike) -> None:
        self.scanned.write(path)

    def report(self, path: PathLike) -> None:
        check_report(path, [file.path for file in self._table.inputs.files])
        super().report(path)

    def report_summary(self) -> Summary:
        summary = super().report_summary()._replace(file=self._table.inputs.given[0])
        if len(self._pictured) == self._table.rows:
            return summary
        note = f"Below, {len(self._pictured):,} rows stand for all: the findings and a sample."
        return summary._replace(notes=[*summary.notes, note])

    def _sections(self) -> list[Section]:
        shown = self._listed.head(MOST_LISTED)
        rows = np.searchsorted(self._pictured, shown["row"].to_numpy())
        called = shown.select(pl.concat_str("name", where(shown), separator=" in ", ignore_nulls=True))
        names = pl.repeat("", len(self._pictured), eager=True).alias("where")
        return table_sections(self.outcome, names.scatter(rows, called.to_series()), rows)

    def headline(self) -> str:
        files, schema = counted(len(self._table.inputs.files), "file"), self.scanned.judge.model.schema
        used = f"{counted(self._table.rows, 'row')} in {files}, {counted(len(schema.columns), 'column')} used"
        aside = f" ({words})" if (words := roles_in_words(self.roles)) else ""  # type: ignore[arg-type]
        found = counted(self._flagged_count, "outlier") if self._flagged_count else "No outliers found"
        return f"{used}{aside}. {found}."

    def listing(self, n: int = 20) -> display.Listing:
        shown = self._listed.head(n)
        keys = [shown["name"].fill_null("") for _ in self._keys]
        return display.Listing(
            self.headline(),
            (*self._keys, "where", "kind", "why"),
            list(zip(*keys, where(shown), shown["kind"], shown["reason"], strict=True)),
            len(self._listed) - len(shown),
            [pattern.reason for pattern in self._patterns],
            self.notes,
        )

    def to_dict(self) -> dict[str, Any]:
        named = self._named_outliers
        return {
            "method": self.scanned.judge.model.method.name,
            "row_count": self._table.rows,
            "file_count": len(self._table.inputs.files),
            "outlier_count": self._flagged_count,
            "cut": self.cut if np.isfinite(self.cut) else None,
            "roles": self.roles,
            "notes": self.notes,
            "outliers": records(named.with_columns(pl.col("name").fill_null(where(named)))),
            "cells": records(self.cells),
            "patterns": records(self.patterns),
            "summary": records(self.summary()),
        }

    @property
    def _flagged_count(self) -> int:
        return sum(receipt.flagged for receipt in self.scanned.receipts)

    @cached_property
    def _named_outliers(self) -> pl.DataFrame:
        kept = pl.selectors.by_name(*self._names.values(), *self._keys)
        flagged = self.scanned.parts(flagged_only=True).select(kept).collect()
        names = as_text(flagged[self._keys[0]]) if self._keys else pl.lit(None, pl.String)
        return _oddest_first(self._ours(flagged.lazy()).collect().with_columns(name=names))

    @cached_property
    def _repeated(self) -> pl.DataFrame:
        """The faults of single cells that recur word for word, counted in all the rows."""
        counts = (
            self.outliers.filter(pl.col("rule").is_in(_REPEATING_RULES)).group_by("column", "reason").len()
        )
        return counts.filter(pl.col("len") >= 3).sort("len", "reason", descending=[True, False])

    @cached_property
    def _patterns(self) -> list[Pattern]:
        exact = [
            Pattern(column, count, f"in {counted(count, 'row')}, {reason}")
            for column, reason, count in self._repeated.iter_rows()
        ]
        told = {pattern.column for pattern in exact}
        return [
            *exact,
            *(each for each in self.scanned.patterns if not (len(each.rows) and each.column in told)),
        ]

    @cached_property
    def _listed(self) -> pl.DataFrame:
        return self._named_outliers.join(
            self._repeated, on=["column", "reason"], how="anti", maintain_order="left"
        )

    @cached_property
    def _pictured(self) -> Ints:
        return np.union1d(self._table.draw(_PICTURED, 0), self._listed["row"].head(MOST_LISTED).to_numpy())

    def _outcome_of(self, rows: Ints) -> Outcome:
        """These sorted rows, read and judged again."""
        return self.scanned.judge.outcome(self._table.take(rows, Workers()), self._table.shape, self.cut)

    def _ours(self, parts: pl.LazyFrame) -> pl.LazyFrame:
        return parts.select(**{name: pl.col(stored) for name, stored in self._names.items()})


def _oddest_first(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.sort("score", "row", descending=[True, False])

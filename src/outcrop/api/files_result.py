"""What a scan of files returns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from outcrop.api import display
from outcrop.api.result import Result, records
from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.files.writer import PathLike
from outcrop.findings.cuts import CutOptions
from outcrop.findings.outcome import CELLS, Outcome
from outcrop.findings.patterns import Pattern
from outcrop.findings.wording import counted, roles_in_words
from outcrop.report.page import check_report
from outcrop.report.summary import MOST_LISTED, Section, Summary
from outcrop.report.table import table_sections
from outcrop.scale.parts import oddest
from outcrop.scale.scan import Scanned
from outcrop.scale.shape import where
from outcrop.scale.workers import Workers
from outcrop.table.column import as_text

_PICTURED = 20_000


class FilesResult(Result):
    """The rows stay on disk. Each of the other frames is read from there when first asked for."""

    def __init__(self, scanned: Scanned) -> None:
        self.scanned, self._table, self._parts = scanned, scanned.table, scanned.parts

    @property
    def rows(self) -> pl.LazyFrame:  # type: ignore[override]
        """A lazy frame with a line for each input row: `row` among all, `file`, and `file_row` within it."""
        return self._parts.rows

    @cached_property
    def outliers(self) -> pl.DataFrame:
        """The flagged lines of `rows`, oddest first."""
        return oddest(self._parts.flagged.drop("name"))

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
        return self._parts.receipts[0].cut

    @property
    def roles(self) -> dict[str, str]:
        return dict(self.scanned.roles)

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
        outcome, listed = self._outcome_of(self._pictured), self._parts.listed(MOST_LISTED)
        places = np.searchsorted(self._pictured, listed["row"].to_numpy())
        recorded = listed.select("kind", "rule", "column", "reason", row=places)

        def explain(rows: Ints) -> pl.DataFrame:
            # Among other rows, a group has another size. What the parts say comes first.
            again = outcome.findings(rows)
            main = recorded.filter(pl.col("row").is_in(rows.tolist())).join(
                again, on=recorded.columns, how="left"
            )
            others = again.filter(pl.col("cell_score").is_not_null() | ~pl.col("row").is_in(places.tolist()))
            return pl.concat([main.select(again.columns), others]).unique(
                ["row", "reason"], keep="first", maintain_order=True
            )

        return replace(outcome, judgement=replace(outcome.judgement, explain=explain))

    def top(self, n: int = 10) -> pl.DataFrame:
        """The `n` oddest rows, each with a reason, whether flagged or not."""
        count = CutOptions(top=n).count(self._table.rows) or 0
        flagged = oddest(self._parts.flagged.drop("name"), count)
        if len(flagged) == count:
            return flagged
        lines = oddest(self.rows.filter(~pl.col("is_outlier")), count - len(flagged)).sort("row")
        outcome, all_of_them = self._outcome_of(lines["row"].to_numpy()), np.arange(len(lines))
        words = outcome.rows(outcome.findings(all_of_them), all_of_them)["kind", "rule", "column", "reason"]
        return pl.concat([flagged, oddest(lines.with_columns(words).lazy())])

    def to_review(self, n: int = 10) -> pl.DataFrame:
        return self.top(n)

    def relabel(self, verdicts: Mapping[int, bool]) -> Result:
        raise InputError("A scan of files cannot be re-ranked. Fit a model with labels, and scan with that.")

    def summary(self) -> pl.DataFrame:
        """The outliers counted by kind, rule, column and file, and by any group and cluster."""
        pieces = [
            (piece.store.file.name, piece.size) for batch in self._table.batches for piece in batch.pieces
        ]
        return self._parts.summary(
            pl.DataFrame(pieces, ["value", "rows"], orient="row").group_by("value").sum()
        )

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
        shown = self._parts.listed(MOST_LISTED)
        rows = np.searchsorted(self._pictured, shown["row"].to_numpy())
        called = shown.select(pl.concat_str("name", where(shown), separator=" in ", ignore_nulls=True))
        names = pl.repeat("", len(self._pictured), eager=True).alias(self._parts.key or "file")
        return table_sections(self.outcome, names.scatter(rows, called.to_series()), rows)

    def headline(self) -> str:
        files, schema = counted(len(self._table.inputs.files), "file"), self.scanned.judge.model.schema
        used = f"{counted(self._table.rows, 'row')} in {files}, {counted(len(schema.columns), 'column')} used"
        aside = f" ({words})" if (words := roles_in_words(self.scanned.roles)) else ""
        found = (
            counted(self._parts.flagged_count, "outlier")
            if self._parts.flagged_count
            else "No outliers found"
        )
        return f"{used}{aside}. {found}."

    def listing(self, n: int = 20) -> display.Listing:
        shown = self._parts.listed(n)
        names = {self._parts.key: as_text(shown["name"]).fill_null("")} if self._parts.key else {}
        return display.Listing(
            self.headline(),
            (*names, "where", "kind", "why"),
            list(zip(*names.values(), where(shown), shown["kind"], shown["reason"], strict=True)),
            self._parts.flagged_count - int(self._parts.repeated["count"].sum()) - len(shown),
            [pattern.reason for pattern in self._patterns],
            self.notes,
        )

    def to_dict(self) -> dict[str, Any]:
        named = oddest(self._parts.flagged)
        return {
            "method": self.scanned.judge.model.method.name,
            "row_count": self._table.rows,
            "file_count": len(self._table.inputs.files),
            "outlier_count": self._parts.flagged_count,
            "cut": self.cut if np.isfinite(self.cut) else None,
            "roles": self.roles,
            "notes": self.notes,
            "outliers": records(named.with_columns(as_text(named["name"]).fill_null(where(named)))),
            "cells": records(self.cells),
            "patterns": records(self.patterns),
            "summary": records(self.summary()),
        }

    @cached_property
    def _patterns(self) -> list[Pattern]:
        exact = [
            Pattern(column, count, f"in {counted(count, 'row')}, {reason}")
            for column, reason, count in self._parts.repeated.iter_rows()
        ]
        told = {pattern.column for pattern in exact}
        return [
            *exact,
            *(each for each in self.scanned.patterns if not (len(each.rows) and each.column in told)),
        ]

    @cached_property
    def _pictured(self) -> Ints:
        return np.union1d(self._table.draw(_PICTURED, 0), self._parts.listed(MOST_LISTED)["row"].to_numpy())

    def _outcome_of(self, rows: Ints) -> Outcome:
        """These sorted rows, read and judged again."""
        return self.scanned.judge.outcome(self._table.take(rows, Workers()), self._table.shape, self.cut)

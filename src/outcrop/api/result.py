"""What a scan returns."""

import json
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from outcrop.api import display
from outcrop.arrays import Floats, Ints
from outcrop.files.writer import PathLike, write_beside
from outcrop.findings.cuts import CutOptions
from outcrop.findings.outcome import Outcome
from outcrop.findings.patterns import Pattern, find_patterns, repeated_findings, uncovered
from outcrop.findings.summary import summarise
from outcrop.findings.wording import counted, roles_in_words
from outcrop.jobs.labels import with_verdicts
from outcrop.report.page import write_report
from outcrop.report.summary import Section, Summary
from outcrop.report.table import table_sections
from outcrop.table.column import as_text

PATTERNS = pl.Schema({"column": pl.String, "count": pl.Int64, "reason": pl.String})
EVENTS = pl.Schema(
    {
        "event": pl.Int64,
        "start": pl.Int64,
        "end": pl.Int64,
        "kind": pl.String,
        "score": pl.Float64,
        "reason": pl.String,
    }
)
EXCEPTIONS = pl.Schema(
    {"value": pl.Float64, "expected": pl.Float64, "score": pl.Float64, "reason": pl.String}
)


class Result:
    """The outliers of one scan, with their reasons. Each Polars frame is made when first asked for."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    @cached_property
    def rows(self) -> pl.DataFrame:
        """A line for each input row, in input order."""
        return self.outcome.rows(self._findings)

    @cached_property
    def outliers(self) -> pl.DataFrame:
        """The flagged lines of `rows`, oddest first."""
        return self.outcome.rows(self._findings, self._flagged)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The suspect cells of the outliers, with their expected values."""
        return self.outcome.cells(self._findings)

    @property
    def patterns(self) -> pl.DataFrame:
        """Faults that repeat."""
        return pl.DataFrame([pattern[:3] for pattern in self._patterns], schema=PATTERNS, orient="row")

    @property
    def events(self) -> pl.DataFrame:
        """The odd stretches of a series. A table has none."""
        return EVENTS.to_frame()

    @property
    def exceptions(self) -> pl.DataFrame:
        """The odd cells of a cube. A table has none."""
        return EXCEPTIONS.to_frame()

    @property
    def cut(self) -> float:
        """The least score that is flagged."""
        return self.outcome.cut

    @property
    def roles(self) -> dict[str, str]:
        """Every column's role."""
        return dict(self.outcome.data.schema.roles)

    @property
    def notes(self) -> list[str]:
        """What was skipped, assumed or set aside."""
        return [*self.outcome.data.source.notes, *self.outcome.judgement.notes]

    @property
    def details(self) -> Mapping[str, pl.DataFrame]:
        """Tables that only some methods give."""
        return self.outcome.judgement.details

    def top(self, n: int = 10) -> pl.DataFrame:
        """The `n` oddest rows, each with a reason, whether flagged or not."""
        return self._oddest(n, np.arange(len(self.outcome.judgement.scores)))

    def to_review(self, n: int = 10) -> pl.DataFrame:
        """The `n` oddest rows that have no label or verdict yet."""
        labels = self.outcome.data.labels
        return self.top(n) if labels is None else self._oddest(n, np.flatnonzero(np.isnan(labels)))

    def relabel(self, verdicts: Mapping[int, bool]) -> "Result":
        """Re-rank, with no new scan, by verdicts on rows: their positions, with True for an outlier.

        They replace any earlier verdicts.
        """
        return Result(with_verdicts(self.outcome.exact, verdicts))

    def summary(self) -> pl.DataFrame:
        """The outliers counted by kind, rule and column and, where rows have one, by group and cluster.

        `share` is of all outliers. `rate` is of the `rows` in the group or cluster, or else in the table.
        """
        return summarise(self.outliers, self.outcome.judgement)

    def write(self, path: PathLike) -> None:
        """Write the input's columns and then those of `rows`, as CSV, TSV, Excel, Parquet or JSON Lines."""
        write_beside(self.outcome.data.source, self.rows.drop("row"), path)

    def report(self, path: PathLike) -> None:
        """Write the result as one HTML file, which opens offline."""
        write_report(self.report_summary(), path, self.outcome.data.source.path)

    def report_summary(self) -> Summary:
        """What the report and the app show, as plain data."""
        patterns = [pattern.reason for pattern in self._patterns]
        return Summary(self.outcome.data.source.path, self.headline(), self._sections(), patterns, self.notes)

    def _sections(self) -> list[Section]:
        return table_sections(self.outcome, self.row_names, self._listed["row"].to_numpy())

    def headline(self) -> str:
        data = self.outcome.data
        used = f"{counted(data.source.frame.height, 'row')}, {counted(data.table.width, 'column')} used"
        aside = f" ({words})" if (words := roles_in_words(data.schema.roles)) else ""
        found = counted(len(self._flagged), "outlier") if len(self._flagged) else "No outliers found"
        return f"{used}{aside}. {found}."

    def listing(self, n: int = 20) -> display.Listing:
        """The first `n` findings as people are shown them."""
        shown, names = self._listed.head(n), self.row_names
        lines = zip(
            as_text(names.gather(shown["row"])).fill_null(""), shown["kind"], shown["reason"], strict=True
        )
        patterns = [pattern.reason for pattern in self._patterns]
        return display.Listing(
            self.headline(),
            (names.name, "kind", "why"),
            list(lines),
            len(self._listed) - len(shown),
            patterns,
            self.notes,
        )

    @cached_property
    def row_names(self) -> pl.Series:
        """What people call each row: its identifier, its pandas index or its line in the file."""
        source = self.outcome.data.source
        if source.labels is not None and source.labels.name not in ("line", "index"):
            return source.labels
        for name, role in self.roles.items():
            if role == "identifier" and (keys := source.frame[name].head(10_000)).n_unique() >= 0.99 * len(
                keys
            ):
                return (source.frame if source.has_types else source.original)[name]
        return (
            pl.int_range(source.frame.height, eager=True).alias("row")
            if source.labels is None
            else source.labels
        )

    def to_dict(self) -> dict[str, Any]:
        """The result for programs: all of it but the rows that were not flagged."""
        outliers = self.outliers.with_columns(name=as_text(self.row_names.gather(self._flagged)))
        return {
            "method": self.outcome.method,
            "row_count": self.outcome.data.source.frame.height,
            "outlier_count": len(outliers),
            "cut": self.cut if math.isfinite(self.cut) else None,
            "roles": self.roles,
            "notes": self.notes,
            "outliers": records(outliers),
            "cells": records(self.cells),
            "patterns": records(self.patterns),
            "summary": records(self.summary()),
        }

    @cached_property
    def _flagged(self) -> Ints:
        scores = self.outcome.judgement.scores
        return _oddest_first(scores, np.flatnonzero(scores >= self.cut))

    @cached_property
    def _listed(self) -> pl.DataFrame:
        return uncovered(self.outliers, self._patterns)

    @cached_property
    def _findings(self) -> pl.DataFrame:
        return self.outcome.findings(np.flatnonzero(self.outcome.judgement.scores >= self.cut))

    @cached_property
    def _patterns(self) -> list[Pattern]:
        patterns = find_patterns(self.outcome.data)
        return [*patterns, *repeated_findings(uncovered(self.outliers, patterns))]

    def _oddest(self, n: int, among: Ints) -> pl.DataFrame:
        is_among_flagged = np.count_nonzero(self.outcome.judgement.scores[among] >= self.cut) >= n
        outcome = self.outcome if is_among_flagged else self.outcome.exact
        scores = outcome.judgement.scores
        least = CutOptions(top=n).level(scores[among], outcome.judgement.cut)
        rows = _oddest_first(scores, among[scores[among] >= least])[:n]
        return outcome.rows(outcome.findings(rows), rows)

    def __repr__(self) -> str:
        return display.as_text(self.listing(10))

    def _repr_html_(self) -> str:
        return display.as_html(self.listing(10))


def _oddest_first(scores: Floats, rows: Ints) -> Ints:
    return rows[np.argsort(-scores[rows], kind="stable")]


def records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Lines that `json` can write: times as text, and NaN as null."""
    return json.loads(frame.write_json())  # type: ignore[no-any-return]

"""A finished scan as plain data, and the frames that are made from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.files.source import Source
from outcrop.findings.finding import FINDINGS, Finding, Judgement, as_frame
from outcrop.findings.sparse import scattered
from outcrop.kernels.threads import each
from outcrop.table.column import Column, as_text
from outcrop.table.encoded import Prepared

CELLS = pl.Schema(
    {
        "row": pl.Int64,
        "column": pl.String,
        "value": pl.String,
        "expected": pl.String,
        "value_number": pl.Float64,
        "expected_number": pl.Float64,
        "score": pl.Float64,
        "reason": pl.String,
    }
)


@dataclass(frozen=True)
class Outcome:
    data: Prepared
    judgement: Judgement
    cut: float
    """The least score that is flagged."""
    method: str
    untaught: "Outcome | None" = None
    """The outcome before labels changed it."""

    @cached_property
    def exact(self) -> "Outcome":
        """With the same flags, and a true score for every row where a top left bounds."""
        if self.judgement.in_full is None:
            return self
        known = self.judgement.scores
        scores = np.where(known >= self.cut, known, self.judgement.in_full())
        return replace(self, judgement=replace(self.judgement, scores=scores, in_full=None))

    def findings(self, rows: Ints) -> pl.DataFrame:
        return self.judgement.explain(rows) if len(rows) else FINDINGS.to_frame()

    def rows(self, findings: pl.DataFrame, positions: Ints | None = None) -> pl.DataFrame:
        """A line for each row, or for those at `positions`, with the main one of its `findings`."""
        scores = self.judgement.scores
        main = findings.filter(pl.col("row").is_first_distinct())
        found, words = main["row"].to_numpy(), main.select("kind", "rule", "column", "reason")
        extras = pl.DataFrame(dict(self.judgement.extras))
        if positions is None:
            positions = np.arange(len(scores))
            words = pl.DataFrame(
                each(lambda texts: scattered(texts, found, len(scores)), words.get_columns())
            )
        else:
            order = np.argsort(found)
            scores, words = scores[positions], words[order[np.searchsorted(found[order], positions)]]
            extras = extras[positions] if extras.width else extras
        frame = pl.DataFrame({"row": positions, "score": scores, "is_outlier": scores >= self.cut})
        return frame.hstack([*words, *extras])

    def cells(self, findings: pl.DataFrame) -> pl.DataFrame:
        """The suspect cells among `findings`, strongest first."""
        suspects = findings.filter(pl.col("cell_score").is_not_null())
        columns = {column.name: column for column in self.data.table.columns}
        parts = [
            _cells(self.data.source, name, columns.get(name), part)
            for (name,), part in suspects.group_by("column", maintain_order=True)
        ]
        return pl.concat([CELLS.to_frame(), *parts]).sort(
            "score", "row", descending=[True, False], maintain_order=True
        )


def _cells(source: Source, name: str, column: Column | None, findings: pl.DataFrame) -> pl.DataFrame:
    rows, expected = findings["row"], findings["expected"].fill_nan(None)
    typed = source.frame[name].gather(rows)
    is_number = typed.dtype.is_numeric() and not (column and column.is_category)
    show: Callable[[float], str | None] = column.as_cell if column else str
    texts = {value: show(value) for value in expected.drop_nulls().unique()}
    return findings.select(
        "row",
        "column",
        value=as_text(
            typed if source.has_types and not typed.has_nulls() else source.original[name].gather(rows)
        ),
        expected=expected.replace_strict(texts, default=None, return_dtype=pl.String),
        value_number=typed.cast(pl.Float64) if is_number else None,
        expected_number=expected if is_number else None,
        score="cell_score",
        reason="reason",
    ).cast(CELLS)


def with_misfits(judgement: Judgement, data: Prepared) -> Judgement:
    """A cell that could not be read is a finding under every method, and is its row's main one."""
    if not data.source.misfits:
        return judgement
    cut = judgement.cut
    certain = (
        cut.level + max(abs(cut.level), 4 * cut.step)
        if np.isfinite(cut.level)
        else float(judgement.scores.max())
    )
    misfits = as_frame(
        Finding(
            misfit.row,
            "global",
            "misfit" if misfit.text else "ragged line",
            misfit.column,
            misfit.reason,
            certain,
        )
        for misfit in data.source.misfits
    )
    scores = judgement.scores.copy()
    np.maximum.at(scores, misfits["row"].to_numpy(), certain)

    def explain(rows: Ints) -> pl.DataFrame:
        others = rows[~np.isin(rows, misfits["row"].to_numpy()) | (judgement.scores[rows] >= cut.level)]
        own = misfits.filter(pl.col("row").is_in(pl.Series(rows).implode()))
        return pl.concat([own, judgement.explain(others)]) if len(others) else own

    return replace(judgement, scores=scores, explain=explain)

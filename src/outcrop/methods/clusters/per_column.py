"""Each column judged alone, so that the findings are cells."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.files.store import stored
from outcrop.findings.finding import Judgement
from outcrop.methods.base import Detector
from outcrop.table.encoded import Table


@stored("each_column")
@dataclass(frozen=True)
class EachColumn(Detector):
    detectors: tuple[Detector, ...]
    """One for each column. They have the same cut."""

    @property
    def holds_rows(self) -> bool:
        return any(detector.holds_rows for detector in self.detectors)

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        parts = [detector.judge(table.select([j]), own=own) for j, detector in enumerate(self.detectors)]
        cut = parts[0].cut
        cells = np.where(np.isnan(table.values), -1.0, [part.scores for part in parts])
        scores = cells.max(axis=0)

        def explain(rows: Ints) -> pl.DataFrame:
            found = []
            for column, part, line in zip(table.columns, parts, cells, strict=True):
                if len(at := rows[line[rows] >= np.minimum(scores[rows], cut.level)]):
                    findings = part.explain(at)
                    expected = column.rounded(findings["expected"].to_numpy())
                    found.append(findings.with_columns(cell_score=line[at], expected=expected))
            return pl.concat(found).sort("cell_score", descending=True, maintain_order=True)

        notes = [
            f"In {column.name}: {note}"
            for column, part in zip(table.columns, parts, strict=True)
            for note in part.notes
        ]
        return Judgement(scores, cut, explain, notes=tuple(notes))

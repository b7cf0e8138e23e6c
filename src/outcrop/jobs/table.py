"""Scanning a table, and fitting a model to check later rows with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from outcrop.arrays import Floats
from outcrop.errors import InputError
from outcrop.files.store import stored
from outcrop.findings.cuts import CutOptions, benjamini_hochberg_level, conformal_p_values
from outcrop.findings.outcome import Outcome, with_misfits
from outcrop.findings.wording import counted, listed
from outcrop.jobs.labels import taught, with_labels
from outcrop.methods.base import FEWEST_ROWS, METHODS, Detector, Method, Task
from outcrop.methods.groups import Grouped
from outcrop.table.encoded import Prepared, Schema


def scan_table(data: Prepared, method: Method, cut: CutOptions, seed: int, by: Sequence[int] = ()) -> Outcome:
    """`by` holds the positions of the columns that form groups."""
    _check_fittable(data, method)
    if by:
        judgement = Grouped.fit(method, data.table, by, Task(seed=seed), keep=False).judge(
            data.table, own=True
        )
    else:
        top = cut.count(len(data.table)) if data.labels is None else None
        judgement = method.scan(data.table, Task(seed=seed, top=top))
    judgement = with_misfits(judgement, data)
    return with_labels(Outcome(data, judgement, cut.level(judgement.scores, judgement.cut), method.name), cut)


@stored("table_model")
@dataclass(frozen=True)
class TableModel:
    method: Method
    schema: Schema
    detector: Detector
    rows: int
    sensitivity: float | None
    level: float | None
    """The cut, when it was set by a count of the fitted rows."""
    reference: Floats | None
    """The sorted scores of trusted rows, each left out of its own evidence."""
    by: tuple[str, ...]
    """The columns that form groups."""

    @classmethod
    def fit(
        cls, data: Prepared, method: Method, cut: CutOptions, task: Task, by: Sequence[int] = ()
    ) -> "TableModel":
        _check_fittable(data, method)
        detector = (
            Grouped.fit(method, data.table, by, task, keep=True) if by else method.fit(data.table, task)
        )
        detector = taught(detector, data)
        level = reference = None
        if task.trusted or cut.count(len(data.table)):
            own = detector.judge(data.table, own=True)
            level = cut.level(own.scores, own.cut) if cut.count(len(data.table)) else None
            reference = own.scores[own.scores.argsort()] if task.trusted else None
        names = tuple(data.table.columns[j].name for j in by)
        return cls(method, data.schema, detector, len(data.table), cut.sensitivity, level, reference, names)

    def scan(self, data: Prepared, cut: CutOptions) -> Outcome:
        notes = self.fdr_notes(len(data.table), cut)
        judgement = with_misfits(self.detector.judge(data.table), data)
        if self.reference is not None:
            p_values = conformal_p_values(judgement.scores, self.reference)
            extras = {**judgement.extras, "p_value": p_values}
            judgement = replace(judgement, extras=extras, notes=(*judgement.notes, *notes))
        if cut.fdr is not None:
            level = benjamini_hochberg_level(judgement.scores, p_values, cut.fdr)
        elif cut.given() or self.level is None:
            chosen = cut if cut.given() else CutOptions(sensitivity=self.sensitivity)
            level = chosen.level(judgement.scores, judgement.cut)
        else:
            level = self.level
        return Outcome(data, judgement, level, self.method.name)

    def fdr_notes(self, rows: int, cut: CutOptions) -> list[str]:
        """No p-value is below 1 / (reference + 1), so a lone outlier among many rows cannot pass."""
        if (fdr := cut.fdr) is None:
            return []
        if self.reference is None:
            raise InputError("fdr needs p-values, which only a model fitted on trusted rows gives.")
        reference = len(self.reference)
        fewest = math.ceil(rows / (fdr * (reference + 1)))
        if fewest <= 1:
            return []
        limit = "anything" if fewest > rows else f"anything unless at least {fewest:,} rows stand out"
        return [
            f"The reference of {counted(reference, 'row')} is too small for fdr {fdr:g} to flag {limit}. "
            f"To flag one row in {rows:,}, it needs {counted(math.ceil(rows / fdr) - 1, 'row')}."
        ]


def _check_fittable(data: Prepared, method: Method) -> None:
    if data.table.weights is not None and not method.weighs_rows:
        able = listed([name for name, kind in METHODS.items() if kind.weighs_rows])
        raise InputError(f"The method {method.name} cannot use a probability. Those that can are {able}.")
    if (rows := data.source.frame.height) < FEWEST_ROWS:
        raise InputError(
            f"The table has {counted(rows, 'row')}, and at least {FEWEST_ROWS} are needed. "
            "A fitted model can check single rows."
        )
    if not data.table.width:
        roles = ", ".join(f"{name}: {role}" for name, role in list(data.schema.roles.items())[:8])
        raise InputError(
            f"No column can be scanned ({roles}). If one is misjudged, set its type with --types."
        )

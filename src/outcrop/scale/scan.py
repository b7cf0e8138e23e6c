"""A table scan of files, step by step: open, fit, set the cut, score."""

import hashlib
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path

import polars as pl

from outcrop.files import store
from outcrop.files.options import Reading
from outcrop.files.source import match_column
from outcrop.files.writer import PathLike
from outcrop.findings.cuts import CutOptions
from outcrop.findings.patterns import Pattern, find_patterns
from outcrop.findings.wording import counted
from outcrop.jobs.table import TableModel
from outcrop.methods.base import Method, Task
from outcrop.scale.batches import Batch
from outcrop.scale.inputs import Inputs
from outcrop.scale.joining import check_fits, write_joined
from outcrop.scale.judge import Judge
from outcrop.scale.output import Fingerprint, Output, Receipt
from outcrop.scale.parts import Parts
from outcrop.scale.ranking import overall_cut
from outcrop.scale.scoring import Scoring
from outcrop.scale.stores import scan_parquet, scratch_folder
from outcrop.scale.survey import Choices, survey
from outcrop.scale.table import FileTable
from outcrop.scale.workers import Workers
from outcrop.table.encoded import prepare_like
from outcrop.table.roles import Role


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that decides the parts, apart from the files."""

    method: Method | TableModel
    choices: Choices
    cut: CutOptions
    reading: Reading | None
    batch_rows: int | None = None

    def fingerprint(self, inputs: Inputs) -> Fingerprint:
        settings = {**vars(self.choices), **vars(self.cut), **vars(self.reading or Reading())}
        settings |= {"batch_rows": self.batch_rows, "Outcrop's version": version("outcrop")}
        files = _digest((file.name, file.stamp) for file in inputs.files)
        is_model = isinstance(self.method, TableModel)
        method = {"model": _model_digest(self.method)} if is_model else {"method": repr(self.method)}
        return {"input files": files, **method, **{name: repr(value) for name, value in settings.items()}}


@dataclass(frozen=True)
class Scanned:
    """A finished scan. Its rows are in the parts."""

    table: FileTable
    judge: Judge
    output: Output
    receipts: Sequence[Receipt]
    notes: Sequence[str]
    patterns: Sequence[Pattern]
    """Those that the sample shows."""

    @cached_property
    def parts(self) -> Parts:
        paths = [self.output.part(batch.number) for batch in self.table.batches]
        return Parts(paths, self.receipts, self.judge.key(self.table.shape))

    @property
    def roles(self) -> dict[str, Role]:
        """By the files' own names for the columns, which a saved model may spell otherwise."""
        fitted = self.judge.model.schema.roles
        names = self.table.shape.schema
        return {name: fitted.get(match_column(name, [*fitted]) or "", "ignored") for name in names}

    def write(self, path: PathLike) -> None:
        """The user's columns and the result's, as one file."""

        def joined(batch: Batch) -> pl.DataFrame:
            ours = scan_parquet(self.output.part(batch.number)).select(self.receipts[0].names.values())
            return batch.shape.source(batch.read()).original.hstack(ours.collect())

        write_joined(Workers().map(joined, self.table.batches, "Writing"), path, self.table)


def scan_inputs(
    inputs: Inputs, request: Request, out: PathLike | None, resume: bool, workers: Workers
) -> Scanned:
    output = Output.choose(out, inputs, {} if out is None else request.fingerprint(inputs))
    with output.opened(resume):
        workers.check_sees(output.work, "Give --out a place that every worker can write to.")
        table = FileTable.open(inputs, request.reading, output.copies, workers, request.batch_rows)
        if output.file:
            check_fits(output.file, table)
        judge, notes, patterns = _choose_judge(table, request, workers)
        scoring = Scoring(judge.save(output.work) if workers.is_remote else judge, output)
        cut = overall_cut(table, judge.model, request.cut, scoring, workers)
        receipts = list(workers.map(partial(scoring.write_part, cut), table.batches, "Scoring the batches"))
        notes = [*table.notes, *notes, *_batch_notes(table.batches, receipts, notes)]
        scanned = Scanned(table, judge, output, receipts, notes, patterns)
        if output.file:
            scanned.write(output.file)
    if output.file:
        moved = Path(shutil.move(output.folder, scratch_folder()))
        return replace(scanned, output=replace(output, folder=moved))
    return scanned


def fit_inputs(inputs: Inputs, request: Request, trusted: bool) -> tuple[TableModel, list[str]]:
    """A model to keep, and notes on how it was fitted."""
    assert isinstance(request.method, Method)
    with tempfile.TemporaryDirectory(prefix="outcrop-") as folder:
        table = FileTable.open(inputs, request.reading, Path(folder), Workers())
        data, groups = survey(table, request.choices, Workers())
    cut, share = request.cut, len(data.table) / table.rows
    if cut.top is not None:
        cut = CutOptions(top=max(round(cut.top * share), 1))
    task = Task(seed=request.choices.seed, trusted=trusted, share=share)
    return TableModel.fit(data, request.method, cut, task, groups), [*table.notes, *data.source.notes]


def _choose_judge(
    table: FileTable, request: Request, workers: Workers
) -> tuple[Judge, list[str], list[Pattern]]:
    if isinstance(model := request.method, TableModel):
        judge = Judge(model)
        table.check_clashes(judge.columns(table.shape))
        prepare_like(model.schema, table.header)  # names a missing column, once
        return judge, model.fdr_notes(table.rows, request.cut), []
    data, groups = survey(table, request.choices, workers)
    rows = len(data.table)
    fitted = TableModel.fit(
        data, model, CutOptions(), Task(seed=request.choices.seed, share=rows / table.rows), groups
    )
    judge, patterns = Judge(fitted, data.table), find_patterns(data)
    notes = [*data.source.notes, *(judge.own.notes if judge.own else ())]
    if rows < table.rows:
        patterns = [each._replace(reason=f"in the sample, {each.reason}") for each in patterns]
    return judge, notes, patterns


def _batch_notes(batches: Sequence[Batch], receipts: Sequence[Receipt], said: Sequence[str]) -> list[str]:
    """One of each kind. Where the batches give it different numbers, those of the first."""
    kinds: dict[str, list[tuple[Batch, str]]] = {}
    for batch, receipt in zip(batches, receipts, strict=True):
        for note in receipt.notes:
            kinds.setdefault(_kind_of(note), []).append((batch, note))
    for note in said:
        kinds.pop(_kind_of(note), None)
    notes = []
    for (batch, note), *others in kinds.values():
        is_alike = len(others) + 1 == len(batches) and all(each == note for _, each in others)
        also = f", and likewise in {counted(len(others), 'other batch', 'other batches')}" if others else ""
        notes.append(note if is_alike else f"In a batch of {batch.name}{also}: {note}")
    return notes


def _kind_of(note: str) -> str:
    return re.sub(r"\d[\d,.]*( \w+)?", "", note)


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()


def _model_digest(model: object) -> str:
    with tempfile.TemporaryDirectory() as folder:
        store.save(model, path := Path(folder, "model"))
        with zipfile.ZipFile(path) as archive:
            return _digest((member.CRC, member.file_size) for member in archive.infolist())

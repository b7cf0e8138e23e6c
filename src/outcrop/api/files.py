"""Scanning more than memory holds."""

from collections.abc import Iterable, Mapping
from numbers import Integral

from outcrop.api.files_result import FilesResult
from outcrop.api.model import Model, load
from outcrop.api.tables import choose_method
from outcrop.errors import InputError
from outcrop.files.options import Reading
from outcrop.files.writer import PathLike
from outcrop.findings.cuts import CutOptions
from outcrop.jobs.table import TableModel
from outcrop.methods import Method
from outcrop.methods.default.method import LookFor
from outcrop.scale.inputs import Paths, find_inputs
from outcrop.scale.scan import Request, scan_inputs
from outcrop.scale.survey import Choices
from outcrop.scale.workers import ClientLike, workers_of


def scan_files(
    paths: Paths,
    *,
    out: PathLike | None = None,
    client: "ClientLike | None" = None,
    resume: bool = False,
    model: Model | PathLike | None = None,
    method: Method | str | None = None,
    look_for: LookFor | None = None,
    by: str | Iterable[str] | None = None,
    probability: str | None = None,
    ignore: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    sensitivity: float | None = None,
    top: int | None = None,
    contamination: float | None = None,
    fdr: float | None = None,
    reading: Reading | None = None,
    sample: int | None = None,
    batch_rows: int | None = None,
    seed: int = 0,
) -> FilesResult:
    """Rank and explain the outliers of a table that lies in many files, or in one too large for memory.

    Parameters
    ----------
    paths
        A folder, a glob, a file, or a list of them.
    out
        A new folder for Parquet parts, or one file: .csv, .tsv, .xlsx, .parquet or .jsonl.
    client
        A Dask client, a scheduler's address, or "local" to start worker processes here.
    resume
        Finish an `out` that an earlier call left unfinished. The files and settings must be the same.
    model
        A model from `fit`, or its file, in place of fitting one to a sample of the rows.
    method, look_for, by, probability, ignore, types, sensitivity, top, contamination, reading, seed
        As in `scan`.
    fdr
        As in `Model.scan`.
    sample
        How many rows to fit on. By default 100,000, or fewer of a very wide table.
    batch_rows
        The most rows that are worked on together. Memory follows it.
    """
    cut = CutOptions(sensitivity=sensitivity, top=top, contamination=contamination, fdr=fdr)
    for name, count in {"sample": sample, "batch_rows": batch_rows}.items():
        if count is not None and not (isinstance(count, Integral) and count > 0):
            raise InputError(f"{name} must be a whole number above 0, not {count!r}.")
    if resume and out is None:
        raise InputError("To resume a scan, give the same --out as before.")
    choices = Choices.of(by, probability, ignore, types, sample, seed)
    chosen: Method | TableModel
    if model is None:
        if fdr is not None:
            raise InputError("fdr needs p-values, which only a model fitted on trusted rows gives.")
        chosen = choose_method(method, look_for)
    elif method or look_for or choices != Choices():
        raise InputError("A model fixes its method and columns. Give those options to fit.")
    else:
        chosen = (model if isinstance(model, Model) else load(model)).fitted
    request = Request(method=chosen, choices=choices, cut=cut, reading=reading, batch_rows=batch_rows)
    inputs = find_inputs(paths)
    with workers_of(client) as workers:
        return FilesResult(scan_inputs(inputs, request, out, resume, workers))

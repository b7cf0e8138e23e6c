"""The files that a run can be taken away as."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from outcrop.api.cleaning import Cleaned
from outcrop.api.model import fit
from outcrop.app.choices import Choices
from outcrop.app.run import Run
from outcrop.errors import unknown
from outcrop.files.source import unique_names
from outcrop.files.writer import FORMATS, write_beside
from outcrop.jobs.cleaning.mending import Mender
from outcrop.jobs.cleaning.plan import Outliers


class Download(NamedTuple):
    label: str
    about: str
    write: Callable[[Run, Path, Outliers], object]
    ending: str | None = None
    """For one that is not a table."""


def offered(run: Run) -> dict[str, Download]:
    return _DOWNLOADS if run.is_table else {name: _DOWNLOADS[name] for name in ("results", "report")}


def write(run: Run, what: str, original: Path, table_format: str, way: Outliers) -> Path:
    """Write one download beside `original`, and named after it."""
    if what not in offered(run):
        raise unknown("download", what, offered(run))
    if table_format not in FORMATS:
        raise unknown("format", table_format, FORMATS)
    download = _DOWNLOADS[what]
    path = _named(original, what, download.ending or table_format)
    download.write(run, path, way)
    return path


def command(run: Run, name: str, original: Path) -> str:
    """What repeats the run. With verdicts it scans the download that holds them, which is plain CSV."""
    if not run.verdicts:
        return run.choices.command(name)
    choices = _taught(run).without("reading.sheet", "reading.header_row", "reading.encoding")
    return choices.command(_named(original, "labels", ".csv").name)


def _named(original: Path, what: str, ending: str) -> Path:
    return original.with_name(f"{Path(original.name.removesuffix('.gz')).stem}.{what}{ending}")


def _labels(run: Run) -> pl.Series:
    """1 for an outlier and 0 for a normal row: the verdicts, over any labels that the file came with."""
    name = unique_names(["verdict"], map(str.casefold, run.source.frame.columns))[0]
    known = run.table.outcome.data.labels
    if known is None:
        return pl.Series(name, dtype=pl.Int8).extend_constant(None, run.source.frame.height)
    return pl.Series(name, known, nan_to_null=True).cast(pl.Int8)


def _taught(run: Run) -> Choices:
    return run.choices.with_labels(_labels(run).name)


def _cleaned(run: Run, way: Outliers) -> Cleaned:
    """Treats the rows that the app shows as outliers. `clean` would scan again, without the verdicts."""
    outcome = run.table.outcome
    is_treated = outcome.judgement.scores >= outcome.cut
    is_treated[list(run.verdicts)] = list(run.verdicts.values())
    used = [column.name for column in outcome.data.table.columns]
    mender = Mender(
        outcome.data, [used.index(name) for name in run.choices.filled.get("table.by", ())], seed=0
    )
    mender.treat_outliers(outcome.findings(np.flatnonzero(is_treated)), way)
    return Cleaned(mender, run.choices.reading)


def _write_model(run: Run, path: Path, _: Outliers) -> None:
    source, choices = run.source, run.choices
    if run.verdicts:
        labels, choices = [_labels(run)], _taught(run)
        source = replace(source, frame=source.frame.hstack(labels), original=source.original.hstack(labels))
    fit(source, **choices.arguments(), **choices.cut.given()).save(path)


_DOWNLOADS = {
    "results": Download(
        "Results", "The whole result, as a table.", lambda run, path, _: run.found.write(path)
    ),
    "cleaned": Download(
        "Cleaned file",
        "Your table, mended.",
        lambda run, path, way: _cleaned(run, way).write(path),
    ),
    "changes": Download(
        "Changes",
        "What cleaning changed, and why.",
        lambda run, path, way: _cleaned(run, way).write(path.with_name("cleaned.parquet"), log=path),
    ),
    "labels": Download(
        "Labels",
        "Your table, with a column of your verdicts.",
        lambda run, path, _: write_beside(run.table.outcome.data.source, _labels(run).to_frame(), path),
    ),
    "model": Download(
        "Model", "Checks later rows. It may hold values from real rows.", _write_model, ".outcrop"
    ),
    "report": Download(
        "Report", "One page, which opens offline.", lambda run, path, _: run.found.report(path), ".html"
    ),
}

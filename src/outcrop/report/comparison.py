"""Methods compared on labelled files, and the fuzzy study."""

import os
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import polars as pl

from outcrop.report.summary import MOST_LISTED, Section, Summary

_MOST_TRIALS = 60
_MOST_SERIES = 120
_COUNTS = ("true_positives", "false_negatives", "false_positives", "true_negatives")
_PICKS = {
    "smallest": ("is_smallest", "the smallest cluster"),
    "best by labels": ("is_best_by_labels", "the best cluster, chosen with the labels"),
}


def comparison_summary(
    headline: str, means: pl.DataFrame, rows: pl.DataFrame, series: pl.DataFrame | None, notes: Sequence[str]
) -> Summary:
    """`means` are those of `rows`, and `series` describes those of the fuzzy study, if it was run."""
    folder = _shared_folder(rows["file"].unique().to_list())
    name = pl.col("file").str.strip_prefix(folder)
    series = None if series is None else series.with_columns(name)
    sections = _sections(means, rows.with_columns(name), series)
    return Summary(
        None, headline, sections, (), [note.replace(folder, "") for note in notes], "Methods compared"
    )


def _shared_folder(names: list[str]) -> str:
    """Where the files lie is no business of the report's readers."""
    paths = [PurePath(name) for name in names if PurePath(name).is_absolute()]
    if not paths:
        return ""
    shared = (
        folder for folder in paths[0].parents[:-1] if all(path.is_relative_to(folder) for path in paths)
    )
    return next((f"{folder}{os.sep}" for folder in shared), "")


def _sections(means: pl.DataFrame, rows: pl.DataFrame, series: pl.DataFrame | None) -> list[Section]:
    rows = rows.filter(pl.col("error").is_null())
    if series is None:
        return [_trials("Methods", means, rows), _files(rows)]
    methods = rows.filter(pl.col("cluster").is_null())
    study = [
        _trials(f"Fuzzy study: {title}", means.filter(pick=pick), rows.filter(flag))
        for pick, (flag, title) in _PICKS.items()
    ]
    subjects = {
        "series": series.head(_MOST_SERIES).to_dicts(),
        "left_out": max(len(series) - _MOST_SERIES, 0),
    }
    return [
        _trials("Methods", means.filter(pl.col("pick").is_null()), methods),
        *study,
        Section("subjects", "The series", subjects),
        _files(methods),
    ]


def _trials(title: str, means: pl.DataFrame, rows: pl.DataFrame) -> Section:
    keys = ["method", "settings"]
    counts = rows.group_by(keys).agg(pl.sum(*_COUNTS))
    lines = means.head(_MOST_TRIALS).join(counts, on=keys, how="left", maintain_order="left").to_dicts()
    trials = [line | {"name": _name(line)} for line in lines]
    bars = {name: [trial[name] for trial in trials] for name in ("name", "accuracy", "precision", "recall")}
    text = {"trials": trials, "left_out": len(means) - len(trials), "is_ranked": means["roc_auc"].count() > 0}
    return Section("trials", title, text, bars if means["recall"].count() else None)


def _files(rows: pl.DataFrame) -> Section:
    lines = [line | {"name": _name(line)} for line in rows.head(MOST_LISTED).to_dicts()]
    return Section("files", "File by file", {"lines": lines, "left_out": len(rows) - len(lines)}, {})


def _name(line: dict[str, Any]) -> str:
    if line.get("case"):
        return f"case {line['case']}, {line['clusters']} clusters"
    return f"{line['method']} {line['settings']}".strip()

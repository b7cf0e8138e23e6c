"""Comparing methods on labelled files."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any, Literal, get_args

import polars as pl

from outcrop.api import display
from outcrop.api.result import records
from outcrop.api.series import choose_series_method
from outcrop.errors import InputError, unknown
from outcrop.files.options import Reading
from outcrop.files.writer import PathLike, check_target, write_table
from outcrop.findings.cuts import CutOptions
from outcrop.findings.details import Details
from outcrop.findings.wording import counted
from outcrop.jobs.comparison.datasets import DataKind, Dataset, gather
from outcrop.jobs.comparison.fuzzy_study import Subject, study_notes
from outcrop.jobs.comparison.run import Run
from outcrop.jobs.comparison.trials import Conditions, trials_of
from outcrop.methods import Method
from outcrop.report.comparison import comparison_summary
from outcrop.report.page import write_report
from outcrop.report.summary import Summary
from outcrop.table.column import number

_MEANS = ("average_precision", "roc_auc", "f1", "precision", "recall", "accuracy")
_BARS = "▁▂▃▄▅▆▇█"


class Comparison:
    """The figures of every method on every file."""

    def __init__(
        self, rows: pl.DataFrame, subjects: Mapping[str, Subject], inputs: Iterable[Any], notes: list[str]
    ) -> None:
        self.rows = rows
        """A line for each file, method and settings. One that failed has `error`, and no figures."""
        self._subjects, self._skipped = subjects, notes
        self._paths = [each for each in inputs if isinstance(each, str) or hasattr(each, "__fspath__")]

    @cached_property
    def summary(self) -> pl.DataFrame:
        """Each trial's total seconds, and its means over the files that have an outlier."""
        lines, keys = self.rows.filter(pl.col("error").is_null()), ["method", "settings"]
        if "cluster" in lines.columns:
            picks = {
                None: pl.col("cluster").is_null(),
                "smallest": pl.col("is_smallest"),
                "best by labels": pl.col("is_best_by_labels"),
            }
            lines = pl.concat(
                lines.filter(pick).with_columns(pick=pl.lit(name, pl.String)) for name, pick in picks.items()
            )
            keys += ["case", "clusters", "pick"]
        has_outlier = pl.col("true_positives") + pl.col("false_negatives") > 0
        means = lines.group_by(keys, maintain_order=True).agg(
            pl.len().cast(pl.Int64).alias("files"),
            pl.col(_MEANS).filter(has_outlier).mean(),
            pl.sum("seconds"),
        )
        if "pick" in keys:
            return means.sort("case", "clusters", maintain_order=True)
        return means.sort("average_precision", descending=True, nulls_last=True, maintain_order=True)

    @cached_property
    def details(self) -> Mapping[str, pl.DataFrame]:
        """The fuzzy study's tables: `series`, `centres` and `memberships`."""
        subjects = self._subjects.items()
        makers = {
            "series": lambda: pl.DataFrame([{"file": name, **each.statistics()} for name, each in subjects]),
            "centres": lambda: self.rows.select(
                "file", "case", "clusters", "cluster", "centre", "size"
            ).drop_nulls(),
            "memberships": lambda: pl.concat(
                [
                    part.select(pl.lit(name).alias("file"), pl.all())
                    for name, each in subjects
                    for part in each.memberships()
                ],
                how="diagonal",
            ),
        }
        return Details(makers if subjects else {})

    @property
    def notes(self) -> list[str]:
        """What was skipped, and what failed."""
        failures = self.rows.filter(pl.col("error").is_not_null()).select("file", "method", "error")
        failed = [
            f"{file}{f', {method}' if method else ''}: {error}"
            for file, method, error in failures.unique(maintain_order=True).rows()
        ]
        return [*self._skipped, *failed, *(study_notes(self.details["series"]) if self._subjects else ())]

    def write(self, path: PathLike, detail: str | None = None) -> None:
        """Write `rows`, or one of `details`, as CSV, TSV, Excel, Parquet or JSON Lines."""
        if detail is not None and detail not in self.details:
            raise unknown("detail", detail, self.details)
        write_table(self.rows if detail is None else self.details[detail], check_target(path, self._paths))

    def report(self, path: PathLike) -> None:
        """Write the comparison as one HTML file, which opens offline."""
        write_report(self.report_summary(), path, *self._paths)

    def report_summary(self) -> Summary:
        """What the report and the app show, as plain data."""
        series = self.details.get("series")
        return comparison_summary(self.listing().headline, self.summary, self.rows, series, self.notes)

    def to_dict(self) -> dict[str, Any]:
        series = {"series": records(self.details["series"])} if self._subjects else {}
        return {"summary": records(self.summary), "rows": records(self.rows), **series, "notes": self.notes}

    def listing(self) -> display.Listing:
        """The summary as people are shown it."""
        judged = self.rows.filter(pl.col("error").is_null())["file"].n_unique()
        failures = f"; {counted(count, 'failure')}" if (count := self.rows["error"].count()) else ""
        headline = f"Means over {counted(judged, 'file')}{failures}."
        lines = []
        for line in self.summary.iter_rows(named=True):
            name = f"{line['method']} {line['settings']}".strip()
            if self._subjects:
                names = (
                    [f"case {line['case']}", str(line["clusters"]), line["pick"]]
                    if line["pick"]
                    else [name, "", ""]
                )
                figures = [_figure(line[each]) for each in ("accuracy", "precision", "recall", "f1")]
                lines.append([*names, *figures, "█" * round(12 * (line["f1"] or 0))])
            else:
                lines.append(
                    [
                        name,
                        str(line["files"]),
                        *(_figure(line[each]) for each in _MEANS[:5]),
                        _figure(line["seconds"]),
                    ]
                )
        header = ("method", "files", "AP", "AUC", "F1", "precision", "recall", "seconds")
        if self._subjects:
            header = ("input", "c", "cluster", "accuracy", "precision", "recall", "F1", "")
        return display.Listing(headline, header, lines, notes=self.notes)

    def series_listing(self, n: int = 20) -> display.Listing:
        """The first `n` series of the fuzzy study, each with its histogram."""
        series, lines = self.details["series"], []
        for line in series.head(n).iter_rows(named=True):
            most, text = (
                max(line["histogram"]),
                {name: number(each) for name, each in line.items() if type(each) is float},
            )
            bars = "".join(
                _BARS[count * (len(_BARS) - 1) // most] if count else "·" for count in line["histogram"]
            )
            words = "mean {mean}, sd {std}, median {median}, quartiles {q1} and {q3}, range {min} to {max}"
            lines.append((line["file"], bars, words.format(**text)))
        return display.Listing("The series:", ("file", "histogram", "values"), lines, max(len(series) - n, 0))

    def __repr__(self) -> str:
        return display.as_text(self.listing())

    def _repr_html_(self) -> str:
        return display.as_html(self.listing())


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def compare(
    data: Any,
    *,
    methods: Method | str | Iterable[Method | str] | None = None,
    settings: Mapping[str, Any] | None = None,
    truth: str | None = None,
    kind: DataKind | None = None,
    study: Literal["fuzzy"] | None = None,
    ignore: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    sensitivity: float | None = None,
    top: int | None = None,
    contamination: float | None = None,
    reading: Reading | None = None,
    seed: int = 0,
) -> Comparison:
    """Judge methods against the labels of tables or series. What fails is noted, and the rest goes on.

    Parameters
    ----------
    data
        A file, a folder or a table; a list of those; or a mapping of names to files or tables.
    methods
        Methods, or their names. By default, the default method alone.
    settings
        Values to try, such as {"k": [5, 20]}. Each method takes every combination of those that it has.
        For series there are also `representation` and `window`.
    truth
        The column of labels. By default, one named is_outlier, is_anomaly, anomaly or the like.
    kind
        Whether the files are tables or series. By default a series is one column beside its time.
    study
        "fuzzy" also runs the fuzzy study on every file.
    ignore, types, sensitivity, top, contamination, reading, seed
        As in `scan`. A file need not have the columns in `ignore`.
    """
    if study not in (None, "fuzzy"):
        raise unknown("study", study, ["fuzzy"])
    if kind not in (None, *get_args(DataKind)):
        raise unknown("kind", kind, get_args(DataKind))
    if study and kind == "table":
        raise InputError("The fuzzy study is of series, not tables.")
    named = [methods] if isinstance(methods, Method | str) else list(methods or ["default"])
    trials = trials_of([choose_series_method(each) for each in named], settings or {})
    cut = CutOptions(sensitivity=sensitivity, top=top, contamination=contamination)
    ignored = [ignore] if isinstance(ignore, str) else list(ignore or ())
    inputs, notes = gather(data)
    run = Run(trials, Conditions(cut, types, reading, seed), is_study=bool(study))
    rows = run.over(
        inputs,
        partial(Dataset.read, truth=truth, kind="series" if study else kind, ignore=ignored, reading=reading),
    )
    if not rows["error"].has_nulls():
        raise InputError(f"Nothing could be compared. {rows['file'][0]}: {rows['error'][0]}")
    return Comparison(rows, run.subjects, inputs.values(), notes)

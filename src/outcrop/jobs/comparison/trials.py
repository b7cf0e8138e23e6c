"""Methods and settings as trials, and one trial on one data set as a line of results."""

import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

import polars as pl

from outcrop.errors import InputError, unknown
from outcrop.files.options import Reading
from outcrop.findings.cuts import CutOptions
from outcrop.jobs.comparison.datasets import Dataset
from outcrop.jobs.evaluation import Evaluation, SeriesEvaluation, evaluate_events, evaluate_rows
from outcrop.jobs.series.columns import read_series
from outcrop.jobs.series.scan import Plan, scan_lines
from outcrop.jobs.table import scan_table
from outcrop.methods import Method
from outcrop.table.encoded import prepare, typed_source

FIGURES = {field.name: pl.Int64 if field.type is int else pl.Float64 for field in fields(SeriesEvaluation)}


@dataclass(frozen=True)
class Conditions:
    """What all trials share."""

    cut: CutOptions
    types: Mapping[str, str] | None
    reading: Reading | None
    seed: int


@dataclass(frozen=True)
class Trial:
    method: Method | Literal["discords"]
    representation: str | int | None = None
    window: int | None = None

    @property
    def name(self) -> str:
        return self.method if isinstance(self.method, str) else self.method.name

    @property
    def settings(self) -> str:
        """Those that differ from the method's defaults: "k=5, window=32"."""
        declared = {} if isinstance(self.method, str) else self.method.settings()
        own = {name: getattr(self.method, name) for name in declared}
        changed = {name: value for name, value in own.items() if value != declared[name].default}
        changed |= {name: getattr(self, name) for name in ("representation", "window") if getattr(self, name)}
        return ", ".join(f"{name}={value}" for name, value in changed.items())

    def plan(self, seed: int) -> Plan:
        return Plan.of(self.method, self.representation, self.window, seed)

    def run(self, dataset: Dataset, given: Conditions) -> dict[str, Any]:
        """The figures, and the seconds that the method took once the data was read."""
        run = self._on_series if dataset.kind == "series" else self._on_table
        evaluation, seconds = run(dataset, given)
        return {**asdict(evaluation), "seconds": seconds}

    def _on_table(self, dataset: Dataset, given: Conditions) -> tuple[Evaluation, float]:
        if isinstance(self.method, str) or self.representation or self.window:
            raise InputError("This needs a series, and the file was read as a table. See --kind.")
        data = prepare(*typed_source(dataset.source, given.reading, dataset.ignore, given.types))
        started = time.perf_counter()
        outcome = scan_table(data, self.method, given.cut, given.seed).exact
        seconds, scores = time.perf_counter() - started, outcome.judgement.scores
        return evaluate_rows(scores, scores >= outcome.cut, dataset.labels), seconds

    def _on_series(self, dataset: Dataset, given: Conditions) -> tuple[Evaluation, float]:
        series = read_series(dataset.source, ignore=dataset.ignore, types=given.types, reading=given.reading)
        started = time.perf_counter()
        _, events = scan_lines(series, self.plan(given.seed), given.cut)
        seconds = time.perf_counter() - started
        by_rows = evaluate_rows(events.scores, events.scores >= events.level, dataset.labels)
        return evaluate_events(by_rows, events.numbers, series.groups, dataset.labels), seconds


def trials_of(methods: Sequence[Method | Literal["discords"]], grid: Mapping[str, Any]) -> list[Trial]:
    """Each method with every combination of those settings that it has. Text is read as `--set` reads it."""
    options = {
        name.replace("-", "_"): list(values)
        if isinstance(values, Iterable) and not isinstance(values, str)
        else [values]
        for name, values in grid.items()
    }
    known = {name for method in methods for name in _settings_of(method)}
    for name, values in options.items():
        if name not in known:
            raise unknown("setting of these methods called", name, sorted(known))
        if not values:
            raise InputError(f"Give at least one value of {name}.")
    trials = []
    for method in methods:
        names = [name for name in options if name in _settings_of(method)]
        for chosen in itertools.product(*(options[name] for name in names)):
            trials.append(_trial(method, dict(zip(names, chosen, strict=True))))
    return list(dict.fromkeys(trials))


def _settings_of(method: Method | Literal["discords"]) -> list[str]:
    if isinstance(method, str):
        return ["window"]
    # The default stays itself beside methods that are given a representation.
    return [*method.settings(), *(() if method.name == "default" else ("representation", "window"))]


def _trial(method: Method | Literal["discords"], chosen: dict[str, Any]) -> Trial:
    representation, window = chosen.pop("representation", None), chosen.pop("window", None)
    window = int(window) if isinstance(window, str) and window.isdecimal() else window
    if not isinstance(method, str):
        declared = method.settings()
        typed = {
            name: declared[name].parsed(each) if isinstance(each, str) else each
            for name, each in chosen.items()
        }
        method = replace(method, **typed)  # type: ignore[type-var]
    trial = Trial(method, representation, window if representation in (None, "windows") else None)
    trial.plan(0)  # a wrong setting fails here, and not once a file
    return trial

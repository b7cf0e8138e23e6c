"""Every trial on every data set. What fails becomes a line of the results, and the rest goes on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from outcrop import progress
from outcrop.errors import InputError
from outcrop.files.reader import Data
from outcrop.jobs.comparison import fuzzy_study
from outcrop.jobs.comparison.datasets import Dataset
from outcrop.jobs.comparison.fuzzy_study import Subject
from outcrop.jobs.comparison.trials import FIGURES, Conditions, Trial

_NAMES = dict.fromkeys(("file", "kind", "method", "settings"), pl.String)
_ENDING = {"seconds": pl.Float64, "error": pl.String}


@dataclass
class Run:
    trials: Sequence[Trial]
    given: Conditions
    is_study: bool
    lines: list[dict[str, Any]] = field(default_factory=list)
    subjects: dict[str, Subject] = field(default_factory=dict)
    """The series of the fuzzy study."""
    _warm: set[tuple[str, str]] = field(default_factory=set)

    def over(self, inputs: Mapping[str, Data], read: Callable[[Data], Dataset]) -> pl.DataFrame:
        for done, (name, data) in enumerate(inputs.items()):
            progress.advance(f"Comparing on {name}", done, len(inputs))
            dataset = None
            with self._noting_failure(file=name):
                dataset = read(data)
            if dataset:
                self._try_all(name, dataset)
        schema = {**_NAMES, **(fuzzy_study.COLUMNS if self.is_study else {}), **FIGURES, **_ENDING}
        return pl.DataFrame(self.lines, schema=schema)

    def _try_all(self, name: str, dataset: Dataset) -> None:
        for trial in self.trials:
            names = {"file": name, "kind": dataset.kind, "method": trial.name, "settings": trial.settings}
            with self._noting_failure(**names):
                figures = trial.run(dataset, self.given)
                if (trial.name, dataset.kind) not in self._warm:
                    self._warm.add((trial.name, dataset.kind))
                    figures = trial.run(dataset, self.given)  # the first run loads, or compiles, its kernels
                self.lines.append(names | figures)
        if self.is_study:
            names = {"file": name, "kind": dataset.kind, "method": "fuzzycmeans"}
            with self._noting_failure(**names):
                subject = Subject.of(dataset, self.given)
                if not self.subjects:
                    next(subject.lines())  # as above, so that no time holds a compilation
                self.lines += [names | line for line in subject.lines()]
                self.subjects[name] = subject

    @contextmanager
    def _noting_failure(self, **names: str) -> Iterator[None]:
        try:
            yield
        except (Exception, pl.exceptions.PanicException) as error:
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            self.lines.append({**names, "error": reason})

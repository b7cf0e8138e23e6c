"""scikit-learn and PyOD detectors as methods."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.findings.cuts import Cut, CutOptions
from outcrop.findings.finding import Judgement
from outcrop.findings.tails import tail_cut
from outcrop.methods.base import Detector, Method, Task
from outcrop.methods.usual import Usual
from outcrop.table.encoded import Table
from outcrop.table.space import Space

_LEVELS = 30  # rarer levels share one indicator
_SUSPECTS = 16  # columns tried for blame in each row


@runtime_checkable
class Estimator(Protocol):
    def fit(self, X: Any) -> Any: ...  # noqa: N803

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


def adopted(estimator: Estimator) -> Method:
    if isinstance(estimator, type):
        raise InputError(f"method must be an object, such as {estimator.__name__}(), not the class.")
    method = _Foreign()
    vars(method).update(estimator=estimator, name=type(estimator).__name__)
    return method


class _Foreign(Method):
    """Fits a copy of the user's detector, which is itself left as it was."""

    def fit(self, table: Table, task: Task) -> "ForeignDetector":
        progress.advance(f"Fitting {self.name}")
        estimator = copy.deepcopy(vars(self)["estimator"])
        last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
        settings = last.get_params(deep=False)
        if settings.get("random_state", 0) is None:
            last.set_params(random_state=task.seed)
        if settings.get("novelty") is False:  # or it could not score other rows
            last.set_params(novelty=True)

        # Plain numbers reach the detector as they are. Beside indicators or seconds, they must be scaled.
        is_plain = all(column.role == "number" for column in table.columns)
        space = Space.fit(table, "euclidean", "none" if is_plain else "robust")
        features = _features(space, table, space.place(table))
        with _reporting(self.name):
            estimator.fit(features)
            is_pyod = hasattr(last, "decision_scores_")
            if is_pyod:
                scores = last.decision_scores_
            elif hasattr(last, "negative_outlier_factor_"):
                scores = -last.negative_outlier_factor_
            else:
                scores = _scores(estimator, is_pyod, features)
        scores = _finite(scores)
        return ForeignDetector(estimator, is_pyod, space, Usual.fit(table), scores, _cut(last, scores, task))


@dataclass(frozen=True)
class ForeignDetector(Detector):
    estimator: Any
    is_pyod: bool
    space: Space
    usual: Usual
    scores: Floats
    cut: Cut

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        scores = self.scores if own else self._score(table, self.space.place(table))
        name = type(self.estimator).__name__

        def explain(rows: Ints) -> pl.DataFrame:
            part = table.take(rows)
            relief = np.hstack(
                [self._relief(part.take(slice(start, start + 1_000))) for start in range(0, len(rows), 1_000)]
            )
            remarks = pl.repeat(f"; this weighs most in the row's {name} score", len(rows), eager=True)
            return self.usual.findings(table, rows, relief, name, remarks)

        return Judgement(scores, self.cut, explain)

    def _score(self, table: Table, points: Floats) -> Floats:
        with _reporting(type(self.estimator).__name__):
            return _finite(_scores(self.estimator, self.is_pyod, _features(self.space, table, points)))

    def _relief(self, table: Table) -> Floats:
        """Columns × rows: how far the score falls when a cell is made typical. The oddest cells are tried."""
        points, rows, usual = self.space.place(table), np.arange(len(table)), self.usual
        oddness = np.abs(table.values - usual.typical[:, None]) / (usual.high - usual.low + 1e-100)[:, None]
        suspects = np.argsort(-oddness, axis=0, kind="stable")[:_SUSPECTS]
        trials = np.repeat(points[:, None], len(suspects) + 1, axis=1)
        trials[suspects, np.arange(len(suspects))[:, None], rows] = self.space.typical[suspects]
        scores = self._score(table, trials.reshape(table.width, -1)).reshape(-1, len(table))
        relief = np.full(points.shape, -np.inf)
        relief[suspects, rows] = scores[-1] - scores[:-1]
        return relief


def _features(space: Space, table: Table, points: Floats) -> Floats:
    """Rows × features, with no blank. Each level gets an indicator."""
    lines: list[np.ndarray] = []
    for column, values in zip(table.columns, space.filled(points), strict=True):
        if column.is_category:
            lines += [
                np.minimum(values, _LEVELS) == level for level in range(min(len(column.counts), _LEVELS + 1))
            ]
        else:
            lines.append(values)
    return np.stack(lines, axis=1, dtype=np.float64)


def _scores(estimator: Any, is_pyod: bool, features: Floats) -> Floats:
    """Higher is odder in PyOD, as here. In scikit-learn, lower is."""
    if is_pyod:
        return estimator.decision_function(features)
    for name in ("score_samples", "decision_function"):
        if hasattr(estimator, name):
            return -getattr(estimator, name)(features)
    raise InputError("it gives rows no score, having neither score_samples nor decision_function")


def _finite(scores: Any) -> Floats:
    scores = np.asarray(scores, np.float64).ravel()
    finite = scores[np.isfinite(scores)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    return np.nan_to_num(scores, nan=low, neginf=low, posinf=high + abs(high))


def _cut(estimator: Any, scores: Floats, task: Task) -> Cut:
    """A contamination that the user chose is kept. A library's default one is only a guess."""
    cut = tail_cut(scores, task.share)
    share, declared = getattr(estimator, "contamination", None), inspect.signature(type(estimator)).parameters
    if (
        isinstance(share, float)
        and "contamination" in declared
        and share != declared["contamination"].default
    ):
        return cut._replace(level=CutOptions(contamination=share).level(scores, cut))
    return cut


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"{name} could not be used: {' '.join(str(error).split()).rstrip('.')}.") from error

"""Any method as a scikit-learn estimator."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from outcrop.api.model import fit
from outcrop.api.tables import choose_method
from outcrop.arrays import Floats, Ints
from outcrop.findings.cuts import CutOptions
from outcrop.findings.finding import Judgement
from outcrop.methods.base import FEWEST_ROWS, Method
from outcrop.methods.foreign import Estimator

# ruff: noqa: N803 (scikit-learn's checks insist on the name X)

_NESTED = "method__"


class OutlierDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes data frames with categories, dates and blanks, as well as arrays of numbers.

    As everywhere in scikit-learn, a lower score is odder, and `predict` gives -1 for an outlier.

    Parameters
    ----------
    method
        One of `outcrop.methods`, or its name. Its settings are parameters too, such as `method__k`.
    contamination
        The share of the fitted rows to flag. With none, the method's own cut stands.
    ignore, types, seed
        As in `outcrop.fit`.

    Attributes
    ----------
    model_
        The `outcrop.Model`. Its `scan` gives reasons, and its `save` a file.
    offset_
        Rows whose `score_samples` is below this are outliers.
    """

    _is_fitted_on_frame: bool

    def __init__(
        self,
        method: Any = None,
        contamination: float | None = None,
        *,
        ignore: str | Iterable[str] | None = None,
        types: Mapping[str, str] | None = None,
        seed: int = 0,
    ) -> None:
        self.method = method
        self.contamination = contamination
        self.ignore = ignore
        self.types = types
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        cut, table = CutOptions(contamination=self.contamination), self._table(X, reset=True)
        self.model_ = fit(
            table,
            method=choose_method(self.method, None),
            ignore=self.ignore,
            types=self.types,
            seed=self.seed,
        )
        if cut.given():
            # The share is of the fitted rows scored as new ones, since that is how `predict` will see them.
            level = _level(self.model_.scan(table).outcome.judgement, cut)
            self.model_.fitted = dataclasses.replace(self.model_.fitted, level=level)
        else:
            level = self.model_.scan(table[:1]).cut
        self.offset_ = float(np.nextafter(-level, np.inf))
        return self

    def score_samples(self, X: Any) -> Floats:
        check_is_fitted(self)
        return -self.model_.scan(self._table(X, reset=False)).outcome.judgement.scores

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        return np.where(self.decision_function(X) < 0, -1, 1)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.method, Method):
            params |= {_NESTED + name: getattr(self.method, name) for name in self.method.settings()}
        return params

    def set_params(self, **params: Any) -> Self:
        """A method cannot change, so a new setting replaces it with a new one."""
        method = params.get("method", self.method)
        if not isinstance(method, Estimator) and (
            names := [each for each in params if each.startswith(_NESTED)]
        ):
            settings = {name.removeprefix(_NESTED): params.pop(name) for name in names}
            params["method"] = dataclasses.replace(choose_method(method, None), **settings)  # type: ignore[type-var]
        super().set_params(**params)
        return self

    def _table(self, X: Any, reset: bool) -> Any:
        """A frame keeps its types, and is matched by name. Anything else is numbers, matched by position."""
        if hasattr(X, "columns") and (reset or self._is_fitted_on_frame):
            if reset:
                self._is_fitted_on_frame = True
                validate_data(self, X, skip_check_array=True)
            return X
        least = FEWEST_ROWS if reset else 1
        numbers = validate_data(
            self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=least
        )
        if reset:
            self._is_fitted_on_frame = False
            return numbers
        return pl.DataFrame(numbers, schema=list(self.model_.roles), orient="row")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _level(judgement: Judgement, cut: CutOptions) -> float:
    """To scikit-learn the share is a ceiling: rows that tie across it are left out, unless they stand out."""
    scores = judgement.scores
    level = cut.level(scores, judgement.cut)
    is_over = np.count_nonzero(scores >= level) != cut.count(len(scores))
    stand_out = scores.min() < level and scores.max() <= level
    return float(np.nextafter(level, np.inf)) if is_over and not stand_out else level

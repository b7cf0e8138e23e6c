"""What a cell should have been. Several checks may have a guess; the best informed one is taken."""

from collections.abc import Sequence

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.methods.default.view import Check, View

_WHEN_FIRED = ("spelling", "identity", "sign", "combination")
_ALWAYS = ("identity", "prediction", "group range", "combination", "extreme", "rare level")


def by_column(checks: Sequence[Check], width: int) -> list[list[Check]]:
    columns: list[list[Check]] = [[] for _ in range(width)]
    for check in checks:
        columns[check.column].append(check)
    return columns


def ranks(checks: Sequence[Check], order: tuple[str, ...]) -> Floats:
    """Each check's place in `order`, as a column. Infinite for one that is not there."""
    return np.array([[order.index(check.rule) if check.rule in order else np.inf] for check in checks])


def usual_values(checks: Sequence[Check], view: View) -> Floats:
    """For cells of one column that are not under suspicion."""
    return repaired_values(checks, view, np.zeros((len(checks), len(view)), bool))


def repaired_values(checks: Sequence[Check], view: View, has_fired: Bools) -> Floats:
    """For cells of one column. A check that fired may know exactly what went wrong."""
    if not checks:
        return np.full(len(view), np.nan)
    guesses = np.array([check.expected(view) for check in checks])
    fired = np.where(has_fired, ranks(checks, _WHEN_FIRED), np.inf)
    places = np.minimum(fired, len(_WHEN_FIRED) + ranks(checks, _ALWAYS))
    # An identity that holds would only give a suspect cell its own value back.
    is_identity = np.array([[check.rule == "identity"] for check in checks])
    places[is_identity & ~has_fired & has_fired.any(axis=0)] = np.inf
    best = np.where(np.isnan(guesses), np.inf, places).argmin(axis=0)
    return view.columns[checks[0].column].rounded(guesses[best, np.arange(len(view))])

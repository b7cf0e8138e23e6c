"""A number just past the point where its column stops dead: month 13, a rating of 6, 104%."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Floats
from outcrop.files.store import stored
from outcrop.findings.wording import cell_is, most
from outcrop.methods.default.extremes import Exceptional
from outcrop.methods.default.view import View

_FEWEST_AT_EDGE = 12
_MOST_STRAYS = 0.002
_CLEAR = 20.0  # a gap that would have held this many rows for each stray is no accident


def bound_checks(sample: View, column: int) -> Iterator["Bound"]:
    values = sample.values[column][~np.isnan(sample.values[column])]
    # Times and counters move on, so the end of the fitted ones is no limit.
    if sample.columns[column].style == "plain" and not _runs_on(values):
        ordered = np.sort(values)
        for side in (-1, 1):
            if bound := Bound.fit(column, side, side * ordered[::-side], sample.lens.steps[column]):
                yield bound


def _runs_on(values: Floats) -> bool:
    """Whether the last tenth of the rows nearly all lie above the middle tenth, and those above the first."""
    size = len(values) // 10
    first, middle, last = (values[start : start + size] for start in (0, 5 * size, 9 * size))
    return bool(np.count_nonzero((first < middle) & (middle < last)) > 0.9 * size)


@stored("check.bound")
@dataclass(frozen=True)
class Bound(Exceptional):
    side: int
    """1 for an upper bound, and -1 for a lower one."""
    edge: float
    reach: float
    """From this far past the edge, a value is clearly outside."""

    rule = "bound"

    @classmethod
    def fit(cls, column: int, side: int, inward: Floats, step: float) -> "Bound | None":
        """`inward` has the values times `side`, from the greatest down."""
        count = len(inward)
        window = max(3 * _FEWEST_AT_EDGE, count // 40)
        most = max(int(_MOST_STRAYS * count), 2)
        if count < most + 3 * window:
            return None
        # An edge is the outermost value, or any near it that has a gap on its outer side.
        strays = np.flatnonzero(np.diff(inward[: most + 1], prepend=np.inf))
        edges, gaps = inward[strays], np.append(np.inf, inward)[strays] - inward[strays]
        widths = np.maximum(edges - inward[strays + window], step) * (1 - 1e-6)
        near, behind = (np.searchsorted(-inward, times * widths - edges) - strays for times in (1, 2))
        behind -= near
        # Where the column is already thinning out, fewer rows were to be expected past the edge.
        onward = near * np.minimum(1.5 * near / np.maximum(behind, 1), 1) ** 2
        reaches = _CLEAR * np.maximum(strays, 1) * widths / np.maximum(onward, 0.1)
        # A tail that thins out is no edge, and nor is the one value that fills most of a column.
        is_sharp = edges - inward[strays + window // 4] <= np.maximum(0.33 * widths, step * (widths > step))
        is_level = is_sharp & (near >= _FEWEST_AT_EDGE) & (behind <= 4 * near) & (near <= 0.7 * count)
        if not len(found := np.flatnonzero(is_level & (gaps >= reaches) & (reaches <= 2 * widths))):
            return None
        at = found[-1]
        return cls(column, int(strays[at]) / count, count, side, float(side * edges[at]), float(reaches[at]))

    def surprise(self, view: View) -> Floats:
        beyond = self.side * (view.values[self.column] - self.edge) / self.reach
        return self.strength * np.minimum(np.fmax(beyond, 0), 1)

    def reasons(self, view: View) -> list[str]:
        column, way = view.columns[self.column], "most" if self.side > 0 else "least"
        usual = f"{most(1 - self.share)} of values are at {way} {column.show(self.edge)}"
        return [f"{cell_is(column, value)}; {usual}" for value in view.values[self.column]]

"""The n rows with the highest neighbour distances, without working out most others.

Every point holds an upper bound on its score. The n-th highest exact score so far is a lower bound on what
a winner needs. Points are searched highest bound first, and each is dropped once it falls under that cutoff.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.findings.wording import counted, percent
from outcrop.kernels.neighbours.distinct import gathered
from outcrop.table.neighbours import Neighbours, Queries

Algorithm = Literal["nested_loop", "index", "partition"]
Measure = Callable[[Queries, float, bool], tuple[Floats, Bools]]
"""Takes the `floor` and `whole` of `Neighbours.each_nearest`. Gives scores, and which are exact."""


class Top(NamedTuple):
    scores: Floats
    """Of each point: exact from `cutoff` up, and otherwise perhaps a bound."""
    cutoff: float
    pruning: pl.DataFrame
    note: str


def find_top(neighbours: Neighbours, measure: Measure, k: int, n: int, algorithm: Algorithm) -> Top:
    own, copies = neighbours.own, neighbours.copies
    bounds = neighbours.partition_bounds(k) if algorithm == "partition" else np.full(len(copies), np.inf)
    is_exact = copies > k
    bounds[is_exact] = 0.0
    is_searched = np.zeros(len(copies), bool)

    def search(points: Ints, floor: float) -> None:
        asked = Queries(gathered(own.points, points), points, points)
        scores, are_exact = measure(asked, floor, algorithm == "nested_loop")
        bounds[points] = np.minimum(scores, bounds[points], out=scores, where=~are_exact)
        is_exact[points], is_searched[points] = are_exact, True

    def cutoff() -> float:
        known = np.flatnonzero(is_exact)
        known = known[np.argsort(-bounds[known])]
        place = np.searchsorted(np.cumsum(copies[known]), n)
        return float(bounds[known[place]]) if place < len(known) else 0.0

    def contenders() -> Ints:
        return np.flatnonzero((bounds >= cutoff()) & ~is_exact)

    batch = 2 * n + 64
    if algorithm == "partition":
        search(_highest(bounds, contenders(), batch), 0.0)
    # A glance at the nearest block gives each point a bound of its own, and so a good order.
    search(contenders(), np.inf)
    while len(left := contenders()):
        search(_highest(bounds, left, batch), cutoff())
        batch *= 4

    rows, exact, searched = (
        len(own.of_row),
        int(copies[is_exact & is_searched].sum()),
        int(copies[is_searched].sum()),
    )
    pruning = {
        "algorithm": algorithm,
        "rows": rows,
        "skipped": rows - searched,
        "dropped": searched - exact,
        "exact": exact,
    }
    note = (
        f"The {algorithm} algorithm pruned {percent(1 - exact / rows)} of the rows. The top "
        f"{counted(n, 'score')} {'is' if n == 1 else 'are'} exact; a pruned row's score is an upper bound."
    )
    return Top(bounds, cutoff(), pl.DataFrame([pruning]), note)


def _highest(bounds: Floats, points: Ints, count: int) -> Ints:
    """In order of position, which keeps near points together."""
    if len(points) > 10 * count:  # a sample says, much sooner, roughly how high they are
        points = points[bounds[points] >= np.sort(bounds[points[::25]])[-count // 10]]
    return np.sort(points[np.argpartition(-bounds[points], count)[:count]]) if len(points) > count else points

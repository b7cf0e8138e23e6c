"""Many series on many workers. Each series travels to one of them, which fits and judges it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from outcrop.files.source import Source
from outcrop.jobs.series.line import Judged, Points
from outcrop.jobs.series.scan import Spread
from outcrop.kernels.threads import each
from outcrop.scale.table import FileTable
from outcrop.scale.workers import Workers
from outcrop.table.roles import chosen_roles

_MOST_POINTS = 100_000
_FEWEST_BUNDLES = 64


def series_source(
    table: FileTable, ignore: str | Iterable[str] | None, types: Mapping[str, str] | None
) -> Source:
    """A series runs through all the files, so they are read whole."""
    table.check_clashes(excused=chosen_roles(table.header, ignore, types))
    return table.whole()


def spread_over(workers: Workers) -> Spread:
    def spread(work: Callable[[Points], Judged], lines: Sequence[Points], stage: str) -> list[Judged]:
        # A task costs a millisecond or two, which is more than a short series takes.
        ends = np.cumsum([len(line.rows) for line in lines])
        numbers = iter(ends // min(ends[-1] // _FEWEST_BUNDLES + 1, _MOST_POINTS))
        bundles = [tuple(bundle) for _, bundle in groupby(lines, lambda _: next(numbers))]
        return [judged for part in workers.map(partial(each, work), bundles, stage) for judged in part]

    return spread if workers.is_remote else each

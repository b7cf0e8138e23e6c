"""Many series on many workers. Each series travels to one of them, which fits and judges it."""

from collections.abc import Iterable, Mapping

from outcrop.files.source import Source
from outcrop.jobs.series.scan import Spread
from outcrop.kernels.threads import each
from outcrop.scale.table import FileTable
from outcrop.scale.workers import Workers
from outcrop.table.roles import chosen_roles


def series_source(
    table: FileTable, ignore: str | Iterable[str] | None, types: Mapping[str, str] | None
) -> Source:
    """A series runs through all the files, so they are read whole."""
    table.check_clashes(excused=chosen_roles(table.header, ignore, types))
    return table.whole()


def spread_over(workers: Workers) -> Spread:
    return (lambda work, lines, stage: list(workers.map(work, lines, stage))) if workers.is_remote else each

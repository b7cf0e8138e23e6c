"""The command for fact tables."""

import shutil
from collections.abc import Sequence
from typing import Any

from outcrop.api.cubes import CubeResult, scan_cube
from outcrop.api.display import Listing
from outcrop.api.result import records
from outcrop.cli import options
from outcrop.cli.inputs import open_input
from outcrop.cli.pivot import pivot
from outcrop.cli.results import deliver
from outcrop.cli.terminal import working
from outcrop.findings.wording import listed
from outcrop.jobs.cube import views
from outcrop.jobs.cube.facts import Aggregate
from outcrop.jobs.cube.proposal import hierarchies, split
from outcrop.scale.inputs import is_large, is_many


def cube(
    file: options.File = "-",
    /,
    *,
    dimensions: options.ColumnList = None,
    measure: options.Column = None,
    aggregate: Aggregate | None = None,
    by: list[str] | None = None,
    where: options.Pairs = None,
    depth: int | None = None,
    threshold: float | None = None,
    output: options.OutputGroup = options.NO_OUTPUT,
    cut: options.CutGroup = options.NO_CUT,
    columns: options.ColumnsGroup = options.NO_COLUMNS,
    reading: options.ReadingGroup = options.NO_READING,
) -> int:
    """Show where to look in a fact table: the totals that the rest of it does not explain.

    Examples:

    ```
    outcrop cube sales.csv
    outcrop cube sales.csv --dimensions date,product,state/city --measure revenue
    outcrop cube sales.csv --by product,month --where state=Ohio
    ```

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not. - is standard input. A folder, a glob or
        a very large file is summed in batches.
    dimensions
        Columns to group by. Join the levels of a hierarchy with /, coarse to fine. A date makes its own.
    measure
        The column to aggregate.
    aggregate
        How to aggregate it. count alone counts rows.
    by
        Print a pivot table of these levels in place of the exceptions. The last goes across.
    where
        Keep one member of a level in the pivot table, as level=member.
    depth
        The most dimensions to split at once.
    threshold
        Standard deviations beyond which a cell is an exception. By default it allows for the number of cells.
    """
    output.check(file)
    with working():
        data, source = open_input(file, reading, output, is_many(file) or is_large(file))
        found = scan_cube(
            data,
            dimensions=hierarchies(dimensions, source) if dimensions else None,
            measure=measure,
            aggregate=aggregate,
            depth=depth,
            threshold=threshold,
            reading=reading,
            **columns.arguments(source),
            **options.without_fdr(cut),
        )
        if by or where:
            levels = [level for dimension in found.dimensions for level in dimension]
            found = _Pivoted(found, split(by or (), ",", levels), options.pairs(where, "--where"))
    return deliver(found, output)


class _Pivoted(CubeResult):
    """The same result, shown as one of its views."""

    def __init__(self, found: CubeResult, by: Sequence[str], where: dict[str, str]) -> None:
        vars(self).update(vars(found))
        self._view = views.view(found.search, by, where)
        self._title = f"The {found.search.cube.layout.subject}"
        self._title += f" by {listed(by)}" if by else ""
        self._title += (
            f", for {listed([f'{name} {member}' for name, member in where.items()])}" if where else ""
        )

    def listing(self, n: int = 20) -> Listing:
        return pivot(self._view, self._title, n, shutil.get_terminal_size().columns)._replace(
            notes=self.notes
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"view": records(self._view.frame())}

"""Opening what a command is given, whether it is one file or many, and the options for many."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from outcrop.cli.options import Output
from outcrop.files.options import Reading
from outcrop.files.reader import open_source
from outcrop.files.source import Source
from outcrop.scale.output import check_file
from outcrop.scale.table import FileTable


@dataclass(frozen=True, kw_only=True)
class Batches:
    """
    Parameters
    ----------
    scheduler
        Work on a Dask cluster: its scheduler's address, or local to start one here.
    resume
        Finish an --out that an earlier run left unfinished.
    sample
        How many of the rows to fit on.
    batch_rows
        The most rows that are worked on together.
    """

    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    resume: bool = False
    sample: int | None = None
    batch_rows: int | None = None

    def arguments(self) -> dict[str, Any]:
        return {
            "client": self.scheduler,
            "resume": self.resume,
            "sample": self.sample,
            "batch_rows": self.batch_rows,
        }


BatchesGroup = Annotated[Batches, Parameter(name="*", group=Group.create_ordered("Folders and large files"))]
NO_BATCHES = Batches()


def open_input(
    file: str, reading: Reading, output: Output, in_batches: bool
) -> tuple[Source | FileTable, Source]:
    """The data, and a table with its columns, among which to look up the names in options."""
    if not in_batches:
        source = open_source(file, reading)
        return source, source
    table = FileTable.at(file, reading)
    if output.out:
        check_file(output.out, table.inputs)
    return table, table.header

"""Opening what a command is given, whether it is one file or many."""

from outcrop.cli.options import Output
from outcrop.files.options import Reading
from outcrop.files.reader import open_source
from outcrop.files.source import Source
from outcrop.scale.output import check_file
from outcrop.scale.table import FileTable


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

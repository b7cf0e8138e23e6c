"""Files that are not Parquet, cut into blocks of whole records that can each be read alone."""

import csv
import gzip
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import polars as pl

from outcrop.arrays import Bytes
from outcrop.errors import InputError
from outcrop.files import delimited
from outcrop.files.layout import find_table
from outcrop.files.options import Reading
from outcrop.files.reader import format_of, from_bytes, is_json
from outcrop.files.source import Source
from outcrop.kernels.compiled import kernel
from outcrop.scale.inputs import InputFile

_HEAD = 2**20
_LONGEST_RECORD = 2**27
_QUOTE, _NEWLINE, _SPACE = b'"\n '
_CELL_START, _PLAIN, _QUOTED, _CLOSED = range(4)


@dataclass(frozen=True)
class Block:
    """Some bytes of a file, counted after unpacking. The default is all of them."""

    reading: Reading
    start: int = 0
    size: int | None = None
    lines_above: int = 0
    is_last: bool = True
    header: str | None = None
    """What to put above a later block of delimited text. Empty if the file has no header."""


def cut_blocks(file: InputFile, reading: Reading, size: int) -> list[Block]:
    """Blocks of about `size` bytes, with the encoding, separator and header settled for them all."""
    with _opened(file) as stream:
        head = stream.read(max(size, _HEAD) + 1)
        is_cuttable = format_of(head) == "text" and b"\0" not in head and b"\n" in head  # not so UTF-16
        if len(head) <= size or not is_cuttable:
            return [Block(reading)]
        head = head[: head.rfind(b"\n", 0, _HEAD) + 1 or None]
        text = delimited.decode(head, reading.encoding)
        if is_json(text) and text.lstrip().startswith("["):
            return [Block(reading)]
        separator = None if is_json(text) else reading.separator or delimited.separator_of(text)
        stream.seek(0)
        blocks, accented, start, lines = [], b"", 0, 0
        for content, records in _records(stream, separator, size):
            blocks.append(Block(reading, start, len(content), lines, is_last=False))
            start, lines = start + len(content), lines + records
            if len(accented) < _HEAD and not content.isascii():
                accented += b"\n".join(line for line in content.split(b"\n") if not line.isascii()) + b"\n"
    encoding = reading.encoding or delimited.encoding_of(accented or head)
    reading = replace(reading, encoding=encoding, separator=separator)
    header, unnumbered = (None, 0) if separator is None else _header(head, reading, separator)
    later = [replace(each, lines_above=each.lines_above - unnumbered, header=header) for each in blocks[1:]]
    blocks = [replace(each, reading=reading) for each in (blocks[0], *later)]
    return [*blocks[:-1], replace(blocks[-1], is_last=True)]


def read_blocks(file: InputFile, blocks: Sequence[Block]) -> Iterator[Source | None]:
    """Each block as a table, or None if it has no rows. A packed file is unpacked once for them all."""
    with _opened(file) as stream:
        for block in blocks:
            stream.seek(block.start)
            content = stream.read(block.size or _HEAD)
            try:
                # The reader has limits on what a whole file may unpack to.
                yield (
                    _parsed(content, block)
                    if block.size
                    else from_bytes(file.path.read_bytes(), block.reading)
                )
            except InputError as error:
                if not _has_no_rows(content):
                    raise InputError(_renumbered(str(error), block)) from error
                yield None


def _renumbered(message: str, block: Block) -> str:
    """The parser counts lines from the start of the block, with its header."""
    above = block.lines_above - bool(block.header)
    return re.sub(r"(?<=^Line )[\d,]+", lambda n: f"{int(n[0].replace(',', '')) + above:,}", message)


def _opened(file: InputFile) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(file.path) if file.format == "gzip" else file.path.open("rb")


def _parsed(content: bytes, block: Block) -> Source:
    reading = block.reading
    if reading.separator is None:  # JSON Lines
        source = from_bytes(content, reading)
        return source if source.labels is None else replace(source, labels=source.labels + block.lines_above)
    header = block.header or ""
    grid, separator = delimited.split(header + delimited.decode(content, reading.encoding), reading.separator)
    source = find_table(
        grid,
        reading.header_row if block.header is None else int(bool(header)),
        is_cut_short=not block.is_last,
        lines_above=block.lines_above - bool(header),
    )
    return replace(source, separator=separator)


def _has_no_rows(content: bytes) -> bool:
    """Nothing, or a header alone, as a day without events leaves."""
    line = content.decode(errors="replace").lstrip("\ufeff").strip("\r\n\t ,;")
    is_header = bool(set(line) & set(delimited.SEPARATORS)) and line.replace("\t", "").isprintable()
    return not line or (is_header and len(content) < _HEAD and not is_json(line))


def _header(head: bytes, reading: Reading, separator: str) -> tuple[str, int]:
    """The record that names the columns, and how many lines at the top a spreadsheet would not show."""
    end, records = _last_record_end(head, separator)
    grid, _ = delimited.split(delimited.decode(head[:end], reading.encoding), separator)
    source = find_table(grid, reading.header_row, is_cut_short=True)
    line = io.StringIO()
    if source.has_header and source.labels is not None:
        names, above = set(source.frame.columns), grid.cells.head(source.labels[0] - 1).rows()
        cells = max(above, key=lambda row: len(names & {" ".join((cell or "").split()) for cell in row}))
        width = len(cells) if grid.widths is None else pl.Series.mode(grid.widths).sort()[-1]
        width = max([width, *(i for i, cell in enumerate(cells, 1) if cell)])
        csv.writer(line, delimiter=separator, lineterminator="\n").writerow(cells[:width])
    return line.getvalue(), records - grid.cells.height


def _records(
    stream: IO[bytes] | gzip.GzipFile, separator: str | None, size: int
) -> Iterator[tuple[bytes, int]]:
    """Runs of whole records, and how many. The last run is long enough to tell a footer from data."""
    content, lines = stream.read(size), 0
    while len(more := stream.read(size)) == size:
        end, records = _last_record_end(content, separator)
        if end:
            yield content[:end], records
        elif len(content) > _LONGEST_RECORD:
            raise InputError(f"Line {lines + 1:,} does not end. It may open a quote that is not closed.")
        content, lines = content[end:] + more, lines + records
    yield content + more, 0


def _last_record_end(content: bytes, separator: str | None) -> tuple[int, int]:
    """Where the last whole record ends, and how many there are. `content` starts with one."""
    if separator is None or b'"' not in content:
        return content.rfind(b"\n") + 1, content.count(b"\n")
    return _last_quoted_end(np.frombuffer(content, np.uint8), ord(separator))


@kernel
def _last_quoted_end(letters: Bytes, separator: int) -> tuple[int, int]:
    """Only a quote at the start of a cell opens one, so 5" of pipe swallows no line."""
    state, end, records = _CELL_START, 0, 0
    for position, letter in enumerate(letters):
        if state == _QUOTED:
            state = _CLOSED if letter == _QUOTE else _QUOTED
        elif letter == _NEWLINE:
            state, end, records = _CELL_START, position + 1, records + 1
        elif letter == separator:
            state = _CELL_START
        elif letter == _QUOTE and state != _PLAIN:
            state = _QUOTED
        elif letter != _SPACE or state == _CLOSED:
            state = _PLAIN
    return end, records

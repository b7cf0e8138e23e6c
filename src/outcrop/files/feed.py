"""Lines of text from a file or a pipe, handed over as soon as they arrive."""

import codecs
import gzip
import io
import os
import select
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from outcrop.errors import InputError
from outcrop.files.delimited import ENCODINGS

UNREADABLE = "\0"
"""Stands in a line for bytes that are not text, or for a start that was too long to keep."""
LONGEST_LINE = 2**22

_CHUNK = 2**21
_TABLES = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

codecs.register_error("outcrop.mark", lambda error: (UNREADABLE, error.end))


class Feed:
    """`lines` holds those that have arrived. The caller removes the ones that it has used."""

    def __init__(self, raw: io.RawIOBase | gzip.GzipFile, name: str) -> None:
        self.name, self.lines, self.has_ended = name, list[str](), False
        self.is_file = stat.S_ISREG(os.fstat(raw.fileno()).st_mode)
        self._raw, self._partial = raw, ""
        # Once a block this large is freed, glibc reuses each chunk's memory, and does not fault it in anew.
        bytes(8 * _CHUNK)

    def start(self, encoding: str | None, lines: int) -> str:
        """Give the encoding. Unless it is known, that means waiting for so many lines."""
        head = b""
        while (
            encoding is None and head.count(b"\n") < lines and len(head) < _CHUNK and (more := self._read())
        ):
            head += more
        if head.startswith(_TABLES):
            raise InputError(f"A stream is CSV or JSON Lines, and {self.name} is not. Try outcrop scan.")
        whole = head[: head.rfind(b"\n")] if b"\n" in head else head
        if encoding is None:
            found = chardet.detect(whole, max_bytes=_CHUNK, include_encodings=("ascii", *ENCODINGS))
            encoding = (
                "utf-8" if found["encoding"] == "ascii" else found["encoding"]
            )  # accents may come later
        if encoding is None:
            raise InputError(f"A stream is CSV or JSON Lines, and {self.name} is not text.")
        try:
            b" ".decode(encoding, "ignore")  # refuses codecs that do not give text
        except LookupError as error:
            raise InputError(f"There is no text encoding {encoding}.") from error
        decoder = codecs.getincrementaldecoder(encoding)("outcrop.mark")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._add(head)
        return encoding

    def wait(self, seconds: float | None = None) -> None:
        """Take in what comes next, giving up after `seconds` where the system allows."""
        can_time_out = seconds is not None and not self.is_file and os.name == "posix"
        if not can_time_out or select.select([self._raw], [], [], seconds)[0]:
            more = self._read()
            self.has_ended = not more
            self._add(more)

    def wait_for(self, count: int) -> bool:
        """Whether `lines` reached this count before the end."""
        while len(self.lines) < count and not self.has_ended:
            self.wait()
        return len(self.lines) >= count

    def _read(self) -> bytes:
        try:
            return self._raw.read(_CHUNK) or b""
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {self.name}: {error}.") from error

    def _add(self, content: bytes) -> None:
        try:
            text = self._decoder.decode(content, self.has_ended).replace("\ufeff", "")
        except UnicodeError as error:
            raise InputError(f"Cannot read {self.name}: {error}. Set --encoding.") from error
        complete = text.split("\n")
        complete[0] = self._partial + complete[0]
        self._partial = complete.pop()
        if len(self._partial) > LONGEST_LINE:
            self._partial = UNREADABLE
        self.lines += [*complete, self._partial] if self.has_ended and self._partial else complete


@contextmanager
def open_feed(path: Path | None) -> Iterator[Feed]:
    """Standard input when there is no path. A file may be gzipped."""
    try:
        raw = io.FileIO(path or sys.stdin.fileno(), closefd=path is not None)
    except OSError as error:
        raise InputError(f"Cannot read {path or 'standard input'}: {error.strerror}.") from error
    with raw:
        is_packed = False
        if path is not None and path.is_file():
            is_packed = raw.read(2) == b"\x1f\x8b"
            raw.seek(0)
        yield Feed(gzip.GzipFile(fileobj=raw) if is_packed else raw, str(path or "standard input"))

"""What a checkpoint holds: the state and, from the command, how far its input and output had come."""

import zlib
from dataclasses import dataclass

from outcrop.files.json_lines import JsonLines
from outcrop.files.records import Delimited
from outcrop.files.store import stored
from outcrop.jobs.stream.state import State

Layout = JsonLines | Delimited

_OPENING = 50


@stored("stream.bookmark")
@dataclass
class Bookmark:
    """A place in one input. Checksums tell whether another input is the same one again."""

    encoding: str
    is_file: bool
    layout: Layout | None = None
    lines: int = 0
    checksum: int = 0
    opening: tuple[int, ...] = ()
    """The checksum of each of the first lines."""
    out: str | None = None
    out_size: int = 0

    def advance(self, lines: list[str]) -> None:
        self.opening += tuple(checksum([line]) for line in lines[: _OPENING - len(self.opening)])
        self.lines, self.checksum = self.lines + len(lines), checksum(lines, self.checksum)


def checksum(lines: list[str], earlier: int = 0) -> int:
    return zlib.crc32("\n".join([*lines, ""]).encode(), earlier)


@stored("stream.checkpoint")
@dataclass(frozen=True)
class Checkpoint:
    state: State
    bookmark: Bookmark | None = None

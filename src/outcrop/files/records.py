"""A stream's lines as rows of text. The first fix the layout; a later one that breaks it is left out."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.errors import InputError
from outcrop.files import delimited
from outcrop.files.feed import UNREADABLE
from outcrop.files.layout import Grid, find_table
from outcrop.files.options import Reading
from outcrop.files.store import stored

_MOST_LINES = 100  # of one quoted cell


class Records(NamedTuple):
    frame: pl.DataFrame
    starts: Ints
    """The position among the lines at which each row starts."""
    problems: dict[int, str]
    """By position, why a line was left out."""
    used: int
    """The lines after so many open a quote that has yet to close."""


@stored("stream.delimited")
@dataclass(frozen=True)
class Delimited:
    separator: str
    names: tuple[str, ...]
    positions: tuple[int, ...]
    """Of the named cells in a line."""
    fewest: int
    width: int
    """With `fewest`, how many cells a line may have. They differ where trailing blanks are left off."""
    header: str
    """As it was written, so that it is known when it comes again."""

    @classmethod
    def find(cls, head: list[str], reading: Reading) -> tuple[Self, int, list[str]]:
        """The layout, the count of lines above the data, and notes."""
        hinted = int(head[0].lstrip('"').startswith("sep="))
        head = [line * (UNREADABLE not in line) for line in head]
        grid, separator = _split_head(head, reading.separator)
        table = find_table(grid, reading.header_row)
        assert table.labels is not None
        start, names = table.labels[0] - 1, table.frame.columns
        while start and not any(grid.cells.row(start - 1)):
            start -= 1  # a line that was blanked above is still to be reported
        notes = [note for note in table.notes if "the header" in note or "No header" in note]
        positions = list(range(grid.cells.width))
        if len(names) < len(positions):
            below = grid.cells.slice(max(start - 1, 0))
            positions = [i for i in positions if below.to_series(i).str.contains(r"\S").any()]
        widths = [grid.cells.width]
        if grid.widths is not None:
            ragged = [misfit.row for misfit in table.misfits]
            widths = np.delete(grid.widths.gather(table.labels - 1).to_numpy(), ragged).tolist()
        kept = {i: name for i, name in zip(positions, names, strict=False) if i < max(widths)}
        above = [line for line in head[: start + hinted] if all(name in line for name in names[:2])]
        layout = cls(
            separator, tuple(kept.values()), tuple(kept), min(widths), max(widths), "".join(above[-1:])
        )
        return layout, start + hinted, notes

    def under(self, line: str) -> Self:
        """The layout of the lines that follow, if this one names the same columns in another order."""
        with suppress(InputError):
            cells = [" ".join((cell or "").split()) for cell in self._cells([line]).row(0)[1:]]
            if line != self.header and set(self.names) <= set(cells):
                positions = tuple(cells.index(name) for name in self.names)
                return replace(self, positions=positions, fewest=len(cells), width=len(cells), header=line)
        return self

    def parse(self, lines: list[str], has_ended: bool) -> Records:
        texts, problems = readable(lines)
        used = self._join_quoted(lines, texts, problems, has_ended)
        texts = {
            i: text
            for i, text in texts.items()
            if i < used and text != self.header and text.strip(self._gaps)
        }
        problems = {i: problem for i, problem in problems.items() if i < used}
        cells, starts = together(self._cells, texts, problems), np.array(sorted(texts), np.int64)
        counts, (_, *columns) = cells.to_series(0).to_numpy(), cells.get_columns()
        is_ragged = counts < self.fewest
        for extra in columns[self.width :]:
            is_ragged |= extra.is_not_null().to_numpy()
        for start, count in zip(starts[is_ragged].tolist(), counts[is_ragged], strict=True):
            problems[start] = (
                f"it has {count} of {self.width} cells"
                if count < self.width
                else f"it has {count} cells, not {self.width}"
            )
        columns += [pl.Series([None] * len(counts), dtype=pl.String)] * (self.width - len(columns))
        frame = pl.DataFrame(
            [columns[i].alias(name) for i, name in zip(self.positions, self.names, strict=True)]
        )
        return Records(
            frame.filter(~is_ragged) if is_ragged.any() else frame, starts[~is_ragged], problems, used
        )

    @property
    def _gaps(self) -> str:
        return self.separator + " \t"

    def _cells(self, texts: list[str]) -> pl.DataFrame:
        """Each record's count of cells, and then the cells."""
        if not texts:
            return pl.DataFrame(schema={"count": pl.Int64})
        grid, _ = delimited.split("\n".join(texts), self.separator)
        if grid.cells.height != len(texts):
            raise InputError("it is not a row of cells")
        counts = np.full(len(texts), grid.cells.width) if grid.widths is None else grid.widths
        return pl.DataFrame(
            [pl.Series("count", counts), *(each.alias(str(i)) for i, each in enumerate(grid.cells))]
        )

    def _join_quoted(
        self, lines: list[str], texts: dict[int, str], problems: dict[int, str], has_ended: bool
    ) -> int:
        """Join the lines of a quoted cell, and give how many lines are settled.

        A stray quote must not swallow the rows below it, so a line that is a whole row ends the search.
        """
        quoted = [i for i, text in texts.items() if '"' in text]
        for first in (
            np.compress(~self._are_closed([texts[i] for i in quoted]), quoted).tolist() if quoted else []
        ):
            if first not in texts:
                continue
            text, problems[first] = texts.pop(first), "it opens a quote that is not closed"
            for last in range(first + 1, first + _MOST_LINES):
                if last == len(lines):
                    if has_ended:
                        break
                    return int(first)
                if lines[last].count(self.separator) >= self.width - 1 and self._are_closed([lines[last]])[0]:
                    break
                text += "\n" + lines[last]
                if '"' in lines[last] and self._are_closed([text])[0]:
                    del problems[first]
                    for inside in range(first + 1, last + 1):
                        texts.pop(inside, None)
                    texts[first] = text
                    break
        return len(lines)

    def _are_closed(self, texts: list[str]) -> np.ndarray:
        mark = f"\\x{ord(self.separator):02x}"
        cell = f' *(?:"(?:[^"]|"")*"(?:[^"{mark}][^{mark}]*)?|[^" {mark}][^{mark}]*)?'
        return pl.Series(texts, dtype=pl.String).str.contains(f"^{cell}(?:{mark}{cell})*$").to_numpy()


def _split_head(head: list[str], separator: str | None) -> tuple[Grid, str]:
    """The first lines may end inside a quoted cell, or hold a stray quote."""
    is_odd = np.array([line.count('"') % 2 for line in head])
    outside = np.flatnonzero(is_odd.cumsum() % 2 == 0)
    for count in (len(head), *(outside[outside > len(head) / 2][-1:] + 1)):
        with suppress(InputError):
            return delimited.split("\n".join(head[:count]), separator)
    return delimited.split(
        "\n".join("" if odd else line for line, odd in zip(head, is_odd, strict=True)), separator
    )


def readable(lines: list[str]) -> tuple[dict[int, str], dict[int, str]]:
    """By position, the lines that hold something, and the problem with each that is not text."""
    texts = {i: line for i, line in enumerate(lines) if line and not line.isspace()}
    problem = "it is too long, or is not text in the encoding of the first lines (see --encoding)"
    problems = {i: problem for i, text in texts.items() if UNREADABLE in text}
    for position in problems:
        del texts[position]
    return texts, problems


def together(
    parse: Callable[[list[str]], pl.DataFrame], texts: dict[int, str], problems: dict[int, str]
) -> pl.DataFrame:
    """Parse all the texts, less those that fail alone, which move to `problems`."""
    with suppress(InputError):
        return parse([texts[i] for i in sorted(texts)])
    for position, text in list(texts.items()):
        try:
            parse([text])
        except InputError:
            problems[position] = "it cannot be read"
            del texts[position]
    return parse([texts[i] for i in sorted(texts)])

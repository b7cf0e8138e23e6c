"""Codes for categories that keep coming. A code is a hash of the name, so it never needs renumbering."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.files import blanks
from outcrop.files.store import stored
from outcrop.table.column import as_text, folded

BLANK = -1
_CODES = 2**24  # single precision holds these exactly
_LONGEST = 100  # more of a name than a reason shows
_SPARE = 20_000


@stored("stream.levels")
@dataclass
class Levels:
    names: dict[int, str] = field(default_factory=dict)
    """By code, in the spelling that came first."""
    room: int = _SPARE
    """How many names may gather before those that no state holds are dropped."""

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {None: BLANK}

    def encode(self, cells: pl.Series) -> Floats:
        texts, codes = as_text(cells).to_list(), self._codes
        try:
            return np.fromiter(map(codes.__getitem__, texts), np.float64, len(texts))
        except KeyError:
            self._add([text for text in dict.fromkeys(texts) if text not in codes])
            return self.encode(cells)

    def _add(self, texts: list[str]) -> None:
        names = blanks.blank_out(pl.Series(texts, dtype=pl.String).str.strip_chars(), blanks.IN_TEXT)
        for text, name, form in zip(texts, names, folded(names), strict=True):
            self._codes[text] = BLANK if name is None else zlib.crc32(form.encode()) % _CODES
            if name is not None:
                self.names.setdefault(self._codes[text], name[:_LONGEST])

    @property
    def is_crowded(self) -> bool:
        return max(len(self.names), len(self._codes)) > self.room

    def keep(self, codes: Floats) -> None:
        held = set(codes.tolist())
        self.names = {code: name for code, name in self.names.items() if code in held}
        self.room = 2 * len(self.names) + _SPARE
        del self._codes

"""How to read a file, where looking at it is not enough."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from outcrop.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Reading options. Each is worked out from the file unless it is given.

    Parameters
    ----------
    sheet
        The name of the Excel sheet, or its number from 1.
    separator
        The character between cells, or "tab".
    encoding
        The text encoding, such as utf-8 or cp1251.
    header_row
        The row that holds the column names, from 1. Use 0 when there is none.
    decimal
        The decimal mark: "." or ",".
    day_first
        Whether 01/02/2024 is the first of February.
    """

    sheet: str | int | None = None
    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise InputError(f'The separator must be one ASCII character or "tab", not {self.separator!r}.')
        if self.decimal not in (None, ".", ","):
            raise InputError(f'The decimal mark must be "." or ",", not {self.decimal!r}.')
        if self.header_row is not None and not (
            isinstance(self.header_row, Integral) and self.header_row >= 0
        ):
            raise InputError("The header row counts from 1; 0 means that there is none.")

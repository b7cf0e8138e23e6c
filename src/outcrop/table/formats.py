"""The form that the codes of a column share: A-20417, 90210, AB12 3CD."""

from typing import NamedTuple

import polars as pl

_FEWEST_CODES = 30
_SAMPLE = 2_000
_USUALLY = 0.97
_CLASSES = {"A": r"\pL", "9": "[0-9]"}


class CodeFormat(NamedTuple):
    pattern: str
    """A regular expression, in the dialect of Polars."""
    fits: pl.Series


def usual_format(codes: pl.Series) -> CodeFormat | None:
    """The format of nearly all these codes, if they hold digits and have one."""
    if len(codes) < _FEWEST_CODES:
        return None
    some = codes.gather_every(len(codes) // _SAMPLE + 1)
    shapes = some.str.replace_all(_CLASSES["A"], "A").str.replace_all(_CLASSES["9"], "9")
    shape, count = shapes.alias("shape").value_counts(sort=True).row(0)
    if count < _USUALLY * len(some) or "9" not in shape:
        return None
    pattern = "^" + "".join(_CLASSES.get(sign) or pl.escape_regex(sign) for sign in shape) + "$"
    fits = codes.str.contains(pattern)
    # Serial numbers change length at 999 and 1000, and are none the worse for it.
    counts_on = codes.filter(~fits).str.contains(r"(^|[^0-9])(9+|10+)$").any()
    return None if counts_on else CodeFormat(pattern, fits)

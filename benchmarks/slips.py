"""Plant the slips that people and programs make: wrong units and signs, swapped digits and columns, codes."""

from collections.abc import Callable

import numpy as np
import polars as pl

SHARE = 0.01
FEWEST = 10
MOST_ROWS = 20_000
UNITS = (1_000, 0.001, 2.54, 1 / 2.54, 2.2046, 1 / 2.2046, 60, 12)
CODES = (999.0, 9999.0, -1.0, -99.0, -999.0)

Rng = np.random.Generator


def decimals_of(value: float) -> int:
    return len(f"{value:.6f}".rstrip("0").partition(".")[2])


def wrong_unit(value: float, rng: Rng) -> float:
    # Rounded as the true value was, so that its decimals do not give it away.
    return round(value * rng.choice(UNITS), decimals_of(value))


def swapped_digits(value: float, rng: Rng) -> float:
    letters = list(f"{value:.{decimals_of(value)}f}")
    places = [i for i, letter in enumerate(letters) if letter.isdigit()][:3]
    if len(places) > 1:
        at = rng.integers(len(places) - 1)
        first, second = places[at], places[at + 1]
        letters[first], letters[second] = letters[second], letters[first]
    return float("".join(letters))


def doubled_digit(value: float, rng: Rng) -> float:
    text = f"{abs(value):.{decimals_of(value)}f}"
    return float(np.sign(value)) * float(text[0] + text)


def mistyped(text: str, rng: Rng) -> str:
    if len(text) < 4:
        return text
    at = rng.integers(1, len(text) - 1)
    slips = (text[at + 1] + text[at], text[at] * 2 + text[at + 1], rng.choice(list("aeinrst")) + text[at + 1])
    return text[:at] + slips[rng.integers(3)] + text[at + 2 :]


NUMBER_SLIPS: dict[str, Callable[[float, Rng], float]] = {
    "unit": wrong_unit,
    "sign": lambda value, rng: -value,
    "digits": swapped_digits,
    "doubled digit": doubled_digit,
    "code": lambda value, rng: float(rng.choice(CODES)),
}


def plant_slips(table: pl.DataFrame, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The spoilt table and its truth. Cells are chosen blindly, so some slips cannot be found."""
    rng = np.random.default_rng(seed)
    table = table[rng.permutation(table.height)[:MOST_ROWS]].with_columns(
        pl.selectors.numeric().cast(pl.Float64)
    )
    cells = table.to_dict(as_series=False)
    names = [
        column.name for column in table if column.dtype in (pl.Float64, pl.String) and column.n_unique() > 1
    ]
    truth = []
    for row in rng.permutation(table.height).tolist():
        at = int(rng.integers(len(names)))
        name, beside = names[at], names[at - 1]
        old, other = cells[name][row], cells[beside][row]
        if old is None:
            continue
        if type(old) is type(other) and rng.random() < 0.2:
            kind, new, cells[beside][row] = "swapped columns", other, old
        elif isinstance(old, str):
            kind, new = (
                ("mistyped", mistyped(old, rng))
                if rng.random() < 0.6
                else ("row above", cells[name][row - 1])
            )
        else:
            kind = str(rng.choice(list(NUMBER_SLIPS)))
            new = NUMBER_SLIPS[kind](old, rng)
        if new is not None and new != old:
            cells[name][row] = new
            truth.append((row, name, kind))
        if len(truth) >= max(FEWEST, SHARE * table.height):
            break
    return pl.DataFrame(cells, schema=table.schema), pl.DataFrame(
        truth, schema=["row", "column", "kind"], orient="row"
    )

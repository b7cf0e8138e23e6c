"""Any table method on a series, by making a table of it."""

from dataclasses import replace

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.errors import InputError, unknown
from outcrop.findings.finding import Kind
from outcrop.jobs.series.line import Account, Line, Verdict
from outcrop.jobs.series.windows import covering_mean, oddest_window, points_at_slots, window_for
from outcrop.methods.base import Method, Task
from outcrop.table.column import Column, learn_column
from outcrop.table.encoded import Table

CASES = ("case1", "case2", "case3", "case4", "case5")
REPRESENTATIONS = ("residuals", "windows", "values", *CASES)
_LONGEST_CHOSEN = 64
_MOST_CELLS = 250_000_000


def representation_named(name: str | int) -> str:
    """The cases of the fuzzy study also go by their numbers."""
    key = str(name).lower().replace(" ", "").replace("_", "")
    key = f"case{key}" if key.isdigit() else key
    if key not in REPRESENTATIONS:
        raise unknown("representation", name, REPRESENTATIONS)
    return key


def study_case(name: str, values: Floats, case: str) -> Table:
    """One of the five inputs of Circioroabă (2018)."""
    scaled = (values - values.min()) / (np.ptp(values) or 1)
    sides = {"v": (name, values), "s": (f"scaled {name}", scaled)}
    if case == "case1":
        return _one_column(name, values)
    (mean_name, of_mean), (own_name, own) = (
        sides[side] for side in ("vv", "vs", "sv", "ss")[CASES.index(case) - 1]
    )
    return _one_column(f"|mean {mean_name} − {own_name}|", np.abs(of_mean.mean() - own))


def judge_represented(
    line: Line, method: Method, representation: str, window: int | None, seed: int
) -> Verdict:
    is_windowed = representation == "windows"
    width = min(window_for(line, window, _LONGEST_CHOSEN), len(line.baseline.grid)) if is_windowed else 1
    if is_windowed:
        table = _windows(line, width)
    elif representation == "residuals":
        table = _one_column("its residual", line.baseline.residuals, line.column)
    else:
        table = study_case(line.column.name, line.values, representation.replace("values", "case1"))
    judgement = method.scan(table, Task(seed=seed))
    scores, points = judgement.scores, points_at_slots(line)

    def account(stretch: slice) -> Account:
        if is_windowed:
            odd = oddest_window(scores, width, line, stretch)
            words = f"is odd in the {width} points from {line.clock.span(points[odd])}: "
        else:
            odd = stretch.start + int(scores[stretch].argmax())
            verb = "is" if stretch.stop - stretch.start == 1 else "reaches"
            words = f"{verb} {line.column.show(line.values[odd])}; "
        finding = judgement.explain(np.array([odd])).row(0, named=True)
        kind: Kind = "contextual" if representation == "residuals" else finding["kind"]
        return Account("collective" if is_windowed else kind, finding["rule"], words + finding["reason"])

    band = line.band(line.alarms())
    if is_windowed:
        at_points = covering_mean(scores, width)[line.baseline.timeline.slots]
        notes = (f"Used windows of {width:,} points.",) if window is None else ()
        return Verdict(at_points, judgement.cut, band, account, notes=(*notes, *judgement.notes))
    extras = {name: each for name, each in judgement.extras.items() if isinstance(each, np.ndarray)}
    return Verdict(scores, judgement.cut, band, account, extras, judgement.notes)


def _one_column(name: str, values: Floats, like: Column | None = None) -> Table:
    encoded = np.empty((1, len(values)))
    column = learn_column(pl.Series(name, values), "number", encoded[0])
    if like and like.decimals is not None:
        column = replace(column, decimals=like.decimals + 1)
        encoded = column.rounded(encoded)
    return Table((column,), encoded)


def _windows(line: Line, width: int) -> Table:
    grid = line.baseline.grid + line.centre
    if len(grid) * width > _MOST_CELLS:
        raise InputError(
            f"Windows of {width:,} over {len(grid):,} points would make a table of more than "
            f"{_MOST_CELLS:,} cells. Choose a shorter window."
        )
    columns = tuple(replace(line.column, name=f"point {place + 1}") for place in range(width))
    lagged = np.lib.stride_tricks.sliding_window_view(line.column.rounded(grid), len(grid) - width + 1)
    return Table(columns, lagged.copy())

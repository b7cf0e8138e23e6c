"""Reading and scanning tables."""

from collections.abc import Iterable, Mapping

import polars as pl

from outcrop.api.result import Result
from outcrop.errors import InputError
from outcrop.files.options import Reading
from outcrop.files.reader import Data, open_source, read_source
from outcrop.findings.cuts import CutOptions
from outcrop.jobs.table import scan_table
from outcrop.methods import Default, Method
from outcrop.methods.base import method_named
from outcrop.methods.default.method import LookFor
from outcrop.methods.foreign import Estimator, adopted
from outcrop.scale.inputs import is_many
from outcrop.table.encoded import Prepared, prepare, typed_source


def read(data: Data, *, reading: Reading | None = None) -> pl.DataFrame:
    """A file as a typed frame. A cell that does not fit its column is null here; `scan` reports it."""
    return read_source(data, reading).frame


def scan(
    data: Data,
    *,
    method: Method | Estimator | str | None = None,
    look_for: LookFor | None = None,
    by: str | Iterable[str] | None = None,
    labels: str | None = None,
    probability: str | None = None,
    ignore: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    sensitivity: float | None = None,
    top: int | None = None,
    contamination: float | None = None,
    reading: Reading | None = None,
    seed: int = 0,
) -> Result:
    """Rank and explain the outliers of a table.

    Parameters
    ----------
    data
        A path, or a pandas, Polars, Arrow or NumPy table.
    method
        One of `outcrop.methods`, its name, or a scikit-learn or PyOD detector. The default needs no settings.
    look_for
        "rows" or "cells" narrows the default method, which looks for both.
    by
        A column, or several, whose values form groups. Each row is judged within its group.
    labels
        A column with 1 for known outliers, 0 for known normal rows, and blanks.
    probability
        A column with each row's chance of being real, from 0 to 1 or written with %.
    ignore, types
        Columns to leave out, and roles to use in place of the inferred ones.
    sensitivity, top, contamination
        Move the automatic cut, or replace it with a count or a share of the rows.
    reading
        How to read a file, where looking at it is not enough.
    seed
        The same seed gives the same result.
    """
    chosen = choose_method(method, look_for)
    cut = CutOptions(sensitivity=sensitivity, top=top, contamination=contamination)
    check_single(data)
    prepared, groups = prepare_groups(data, reading, ignore, types, by, labels, probability)
    return Result(scan_table(prepared, chosen, cut, seed, groups))


def check_single(data: Data) -> None:
    if is_many(data):
        raise InputError("A folder, a glob or a list of files is scanned with outcrop.scan_files.")


def prepare_groups(
    data: Data,
    reading: Reading | None,
    ignore: str | Iterable[str] | None,
    types: Mapping[str, str] | None,
    by: str | Iterable[str] | None,
    labels: str | None = None,
    probability: str | None = None,
) -> tuple[Prepared, list[int]]:
    """The encoded table, and the positions in it of the columns that form groups. These are categories."""
    source = open_source(data, reading)
    names = list(dict.fromkeys(map(source.column, [by] if isinstance(by, str) else () if by is None else by)))
    chosen = {**(types or {}), **dict.fromkeys(names, "category")}
    if labels is not None:
        chosen[source.column(labels)] = "labels"
    source, roles = typed_source(source, reading, ignore, chosen, probability)
    for name in names:
        if roles[name] != "category":
            raise InputError(f'"{name}" cannot form the groups and also have the role "{roles[name]}".')
    prepared = prepare(source, roles)
    used = [column.name for column in prepared.table.columns]
    return prepared, [used.index(name) for name in names]


def choose_method(method: Method | Estimator | str | None, look_for: LookFor | None) -> Method:
    chosen = method_named(method) if isinstance(method, str) else Default() if method is None else method
    if isinstance(chosen, Estimator):
        chosen = adopted(chosen)
    if not isinstance(chosen, Method):
        raise InputError(
            "method must be one of outcrop.methods, its name, or a scikit-learn or PyOD detector, "
            f"not {method!r}."
        )
    if look_for is None:
        return chosen
    if not isinstance(chosen, Default):
        raise InputError(f"look_for narrows the default method, and means nothing to {chosen.name}.")
    return Default(look_for=look_for)

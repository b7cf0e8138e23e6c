"""The commands that show and mend a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from outcrop.api import cleaning, profiling
from outcrop.cli import options
from outcrop.cli.terminal import show, show_json, tell, working
from outcrop.errors import InputError
from outcrop.files.reader import open_source
from outcrop.jobs.cleaning.plan import Outliers


def profile(
    file: options.File = "-",
    /,
    *,
    json: bool = False,
    columns: options.ColumnsGroup = options.NO_COLUMNS,
    reading: options.ReadingGroup = options.NO_READING,
) -> None:
    """Show what each column of a table holds.

    Examples:

    ```
    outcrop profile orders.csv
    ```

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not. - is standard input.
    json
        Print the profile as JSON.
    """
    with working():
        source = open_source(file, reading)
        seen = profiling.profile(source, reading=reading, **columns.arguments(source))
    for note in seen.notes:
        tell(note)
    if json:
        show_json(seen.to_dict())
    else:
        show(seen.listing())


def clean(
    file: options.File = "-",
    /,
    *,
    out: Path | None = None,
    log: Path | None = None,
    blanks: Annotated[list[str] | None, Parameter(metavar="WAY")] = None,
    fill: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, metavar="VALUE")] = None,
    missing: list[float] | None = None,
    outliers: Outliers | None = None,
    look_for: options.Narrowing = None,
    by: options.ColumnList = None,
    lines: Annotated[int, Parameter(name="--show")] = 20,
    json: bool = False,
    cut: options.CutGroup = options.NO_CUT,
    columns: options.ColumnsGroup = options.NO_COLUMNS,
    method: options.MethodGroup = options.NO_METHOD,
    reading: options.ReadingGroup = options.NO_READING,
) -> None:
    """Write a mended copy of a table, and a log of every change.

    Examples:

    ```
    outcrop clean orders.csv --outliers expected --blanks median --out mended.csv
    outcrop clean orders.csv --outliers drop --method iqr --fill city=unknown --out mended.xlsx
    ```

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not. - is standard input.
    out
        The new file: .csv, .tsv, .xlsx, .parquet or .jsonl. Without it, the changes are only shown.
    log
        Where to write the log. By default, NAME.changes.csv beside the new file.
    blanks
        mean, median, mode, expected or drop, for all columns or as column=way.
    fill
        A value for blanks, for all columns of its type or as column=value.
    missing
        A number that stands for a blank, such as -999.
    outliers
        Drop their rows, blank their cells, or replace those with the expected value.
    by
        Judge outliers, and take means, medians and modes, within these groups.
    lines
        How many changes to print.
    json
        Print the log as JSON.
    """
    options.Output(show=lines).check()
    if out:
        cleaning.log_path(out, log, file)
    elif log:
        raise InputError("--log needs --out.")
    with working():
        source = open_source(file, reading)
        cleaned = cleaning.clean(
            source,
            blanks=_one_or_pairs(blanks, "--blanks"),
            fill=_one_or_pairs(fill, "--fill"),
            missing=missing or (),
            outliers=outliers,
            method=method.chosen() if method.method or method.set else None,
            look_for=look_for,
            by=options.column_names(by, source),
            reading=reading,
            seed=method.seed,
            **columns.arguments(source),
            **options.without_fdr(cut),
        )
        written = f"Wrote {out} and {cleaned.write(out, log)}." if out else "Nothing was written: give --out."
    for note in cleaned.notes:
        tell(note)
    if json:
        show_json(cleaned.to_dict())
    else:
        show(cleaned.listing(lines))
    tell(written)


def _one_or_pairs(given: Sequence[str] | None, option: str) -> Any:
    if not given:
        return None
    return given[0] if len(given) == 1 and "=" not in given[0] else options.pairs(given, option)

"""The commands for tables."""

import sys
from pathlib import Path

import outcrop
from outcrop.api.display import Listing
from outcrop.cli import options
from outcrop.cli.results import deliver
from outcrop.cli.terminal import show, tell, working
from outcrop.errors import InputError
from outcrop.files.reader import open_source
from outcrop.files.writer import check_target, write_table
from outcrop.findings.wording import percent
from outcrop.methods.default.method import LookFor


def scan(
    file: options.File = "-",
    /,
    *,
    look_for: LookFor | None = None,
    by: list[str] | None = None,
    labels: str | None = None,
    probability: str | None = None,
    model: Path | None = None,
    truth: str | None = None,
    roles: bool = False,
    summary: bool = False,
    example: bool = False,
    output: options.OutputGroup = options.NO_OUTPUT,
    cut: options.CutGroup = options.NO_CUT,
    columns: options.ColumnsGroup = options.NO_COLUMNS,
    method: options.MethodGroup = options.NO_METHOD,
    reading: options.ReadingGroup = options.NO_READING,
) -> int:
    """Find a table's outliers, and say why each is one.

    Examples:

    ```
    outcrop scan orders.csv
    outcrop scan orders.xlsx --ignore notes --out checked.xlsx
    outcrop scan today.csv --model orders.outcrop --fail-on-outliers
    ```

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not. - is standard input.
    look_for
        Look only for odd rows, or only for wrong cells.
    by
        Judge each row within its group, such as store or store,product.
    labels
        A column with 1 for known outliers, 0 for known normal rows, and blanks.
    probability
        A column with each row's chance of being real, from 0 to 1 or written with %.
    model
        Check the rows with a model from `outcrop fit`.
    truth
        A column of labels, 1 or 0, to judge the result against. The scan does not see it.
    roles
        Also print the role of every column.
    summary
        Also count the outliers by kind, rule, column, group and cluster.
    example
        Scan a made-up table of orders.
    """
    output.check(file, model)
    if example and file != "-":
        raise InputError("Give a file or --example, not both.")
    if file == "-" and not example and sys.stdin.isatty():
        raise InputError("Name a file to scan, or try: outcrop scan --example")
    if model and (
        look_for
        or by
        or labels
        or probability
        or columns != options.NO_COLUMNS
        or method != options.NO_METHOD
    ):
        raise InputError("A model fixes its method and columns. Give those options to outcrop fit.")
    with working():
        source = open_source(outcrop.example() if example else file, reading)
        if model:
            found = outcrop.load(model).scan(source, reading=reading, **cut.given())
        else:
            chosen = method.arguments(look_for)
            found = outcrop.scan(
                source,
                by=options.column_names(by, source),
                labels=labels,
                probability=probability,
                reading=reading,
                **chosen,
                **columns.arguments(source, truth),
                **options.without_fdr(cut),
            )
    if roles and not output.json:
        show(Listing("Columns:", ("column", "role"), list(found.roles.items())))
        print()
    if summary and not output.json:
        show(_summary_listing(found))
        print()
    return deliver(found, output, truth)


def _summary_listing(found: outcrop.Result, most: int = 10) -> Listing:
    counts = found.summary()
    shown = counts.group_by("by", maintain_order=True).head(most)
    lines = [
        (by, value, f"{count:,}", percent(share), f"{percent(rate)} of {rows:,}")
        for by, value, count, share, rows, rate in shown.iter_rows()
    ]
    return Listing("Outliers by:", ("", "", "count", "share", "of rows"), lines, len(counts) - len(shown))


def fit(
    file: options.File,
    /,
    *,
    out: Path,
    trusted: bool = False,
    look_for: LookFor | None = None,
    by: list[str] | None = None,
    labels: str | None = None,
    probability: str | None = None,
    cut: options.CutGroup = options.NO_CUT,
    columns: options.ColumnsGroup = options.NO_COLUMNS,
    method: options.MethodGroup = options.NO_METHOD,
    reading: options.ReadingGroup = options.NO_READING,
) -> None:
    """Learn what is usual in a table, to check later rows with `outcrop scan --model`.

    Examples:

    ```
    outcrop fit orders.csv --out orders.outcrop
    outcrop fit checked.csv --trusted --out orders.outcrop
    ```

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not. - is standard input.
    out
        Where to save the model.
    trusted
        Count every row as normal. Later scans then give p-values, and take --fdr.
    look_for
        Look only for odd rows, or only for wrong cells.
    by
        Judge each row within its group, such as store or store,product.
    labels
        A column with 1 for known outliers, 0 for known normal rows, and blanks.
    probability
        A column with each row's chance of being real, from 0 to 1 or written with %.
    """
    check_target(out, [file])
    with working():
        source = open_source(file, reading)
        chosen = method.arguments(look_for)
        model = outcrop.fit(
            source,
            trusted=trusted,
            by=options.column_names(by, source),
            labels=labels,
            probability=probability,
            reading=reading,
            **chosen,
            **columns.arguments(source),
            **options.without_fdr(cut),
        )
        model.save(out)
    for note in (repr(model), *model.notes, f"Wrote {out}."):
        tell(note)


def example(out: Path, /) -> None:
    """Write a made-up table of orders to try Outcrop on.

    Parameters
    ----------
    out
        A new file: .csv, .tsv, .xlsx, .parquet or .jsonl.
    """
    if out.exists():
        raise InputError(f"{out} already exists. Choose another name.")
    write_table(outcrop.example(), out)
    tell(f"Wrote {out}.")

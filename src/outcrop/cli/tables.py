"""The commands for tables."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import outcrop
from outcrop.api.display import Listing
from outcrop.cli import options
from outcrop.cli.inputs import NO_BATCHES, BatchesGroup
from outcrop.cli.results import deliver
from outcrop.cli.terminal import show, tell, working
from outcrop.errors import InputError
from outcrop.files.reader import Data, open_source
from outcrop.files.writer import check_target, write_table
from outcrop.findings.wording import percent
from outcrop.scale.inputs import needs_batches
from outcrop.scale.output import names_folder
from outcrop.scale.survey import LABELS_REFUSAL


def scan(
    *files: options.File,
    look_for: options.Narrowing = None,
    by: options.By = None,
    labels: options.Labels = None,
    probability: options.Probability = None,
    model: Path | None = None,
    truth: options.Truth = None,
    roles: bool = False,
    summary: bool = False,
    example: bool = False,
    output: options.OutputGroup = options.NO_OUTPUT,
    cut: options.ModelCutGroup = options.NO_CUT,
    columns: options.ColumnsGroup = options.NO_COLUMNS,
    method: options.MethodGroup = options.NO_METHOD,
    reading: options.ReadingGroup = options.NO_READING,
    batches: BatchesGroup = NO_BATCHES,
) -> int:
    """Find a table's outliers, and say why each is one.

    Examples:

    ```
    outcrop scan orders.csv
    outcrop scan orders.xlsx --ignore notes --out checked.xlsx
    outcrop scan today.csv --model orders.outcrop --fail-on-outliers
    outcrop scan logs/ --out checked/ --scheduler local
    ```

    Parameters
    ----------
    files
        CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not. - is standard input. Several files, a folder
        or a glob are scanned as one table, in batches; --out may then name a folder for Parquet parts.
    model
        Check the rows with a model from `outcrop fit`.
    roles
        Also print the role of every column.
    summary
        Also count the outliers by kind, rule, column, group and cluster.
    example
        Scan a made-up table of orders.
    """
    file = files[0] if files else "-"
    wants_parts = bool(files and output.out and names_folder(output.out))
    is_batched = len(files) > 1 or batches != NO_BATCHES or wants_parts or needs_batches(file, labels)
    (replace(output, out=None) if is_batched else output).check(*files, model)
    if is_batched and (file == "-" or labels):
        raise InputError(LABELS_REFUSAL if labels else "The options for batches need files to scan.")
    if example and files:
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
    found: outcrop.Result
    with working():
        if is_batched:
            found = outcrop.scan_files(
                files,
                out=output.out,
                model=model,
                by=by,
                probability=probability,
                ignore=[*(columns.ignore or ()), *([truth] if truth and not model else ())],
                types=options.pairs(columns.types, "--types"),
                reading=reading,
                **batches.arguments(),
                **({} if model else method.arguments(look_for)),
                **(cut.given() if model else options.without_fdr(cut)),
            )
        elif model:
            source = open_source(outcrop.example() if example else file, reading)
            found = outcrop.load(model).scan(source, reading=reading, **cut.given())
        else:
            source = open_source(outcrop.example() if example else file, reading)
            found = outcrop.scan(
                source,
                by=options.column_names(by, source),
                labels=labels,
                probability=probability,
                reading=reading,
                **method.arguments(look_for),
                **columns.arguments(source, truth),
                **options.without_fdr(cut),
            )
    if roles and not output.json:
        show(Listing("Columns:", ("column", "role"), list(found.roles.items())))
        print()
    if summary and not output.json:
        show(_summary_listing(found))
        print()
    return deliver(found, output, truth, is_written=is_batched)


def _summary_listing(found: outcrop.Result, most: int = 10) -> Listing:
    counts = found.summary()
    shown = counts.group_by("by", maintain_order=True).head(most)
    lines = [
        (by, value, f"{count:,}", percent(share), f"{percent(rate)} of {rows:,}")
        for by, value, count, share, rows, rate in shown.iter_rows()
    ]
    return Listing("Outliers by:", ("", "", "count", "share", "of rows"), lines, len(counts) - len(shown))


def fit(
    file: options.File = "-",
    /,
    *,
    out: Path,
    trusted: bool = False,
    look_for: options.Narrowing = None,
    by: options.By = None,
    labels: options.Labels = None,
    probability: options.Probability = None,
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
        CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not. - is standard input. A folder or a glob
        is learnt from a sample of its rows.
    out
        Where to save the model.
    trusted
        Count every row as normal. Later scans then give p-values, and take --fdr.
    """
    check_target(out, [file])
    named: dict[str, Any]
    with working():
        if needs_batches(file, labels):
            data: Data = file
            named = {"by": by, "ignore": columns.ignore, "types": options.pairs(columns.types, "--types")}
        else:
            data = open_source(file, reading)
            named = {"by": options.column_names(by, data), **columns.arguments(data)}
        model = outcrop.fit(
            data,
            trusted=trusted,
            labels=labels,
            probability=probability,
            reading=reading,
            **named,
            **method.arguments(look_for),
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

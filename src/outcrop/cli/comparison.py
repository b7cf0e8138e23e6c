"""The command that compares methods."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from outcrop.api import comparison
from outcrop.cli import options
from outcrop.cli.terminal import show, show_json, tell, working
from outcrop.errors import InputError
from outcrop.files.writer import check_format, check_target
from outcrop.jobs.comparison.datasets import DataKind, gather


def compare(
    *files: str,
    method: Annotated[list[str] | None, Parameter(metavar="NAME")] = None,
    settings: Annotated[options.Pairs, Parameter(name="--set")] = None,
    truth: options.Column = None,
    kind: DataKind | None = None,
    study: Literal["fuzzy"] | None = None,
    out: Path | None = None,
    report: Path | None = None,
    centres: Path | None = None,
    memberships: Path | None = None,
    json: bool = False,
    rows_shown: Annotated[int, Parameter(name="--show")] = 20,
    seed: int = 0,
    cut: options.CutGroup = options.NO_CUT,
    columns: options.ColumnsGroup = options.NO_COLUMNS,
    reading: options.ReadingGroup = options.NO_READING,
) -> None:
    """Judge methods against the labels of tables or series.

    Examples:

    ```
    outcrop compare labelled/ --method default,knn,lof --set k=5,20 --out results.csv
    outcrop compare series/ --study fuzzy
    ```

    Parameters
    ----------
    files
        Labelled files, or folders of them.
    method
        The methods, such as default,lof,discords.
    settings
        Values to try in each method that has the setting, as name=one,two.
    truth
        The column of labels. By default, one named is_outlier, is_anomaly, anomaly or the like.
    kind
        Whether the files are tables or series. By default a series is one column beside its time.
    study
        Also run the fuzzy study: five representations, in 2, 3 and 4 clusters.
    out
        Write a line for each file, method and settings: .csv, .tsv, .xlsx, .parquet or .jsonl.
    report
        Write the comparison as one HTML file, with pictures.
    centres
        Write the fuzzy study's centres to this file.
    memberships
        Write the fuzzy study's memberships to this file.
    json
        Print the result as JSON.
    rows_shown
        How many of the fuzzy study's series to print.
    seed
        The same seed gives the same result.
    """
    if not files:
        raise InputError("Name a labelled file, or a folder of them.")
    if (centres or memberships) and not study:
        raise InputError("--centres and --memberships need --study fuzzy.")
    options.Output(show=rows_shown, report=report).check(*files)
    targets = {
        detail: path
        for detail, path in ((None, out), ("centres", centres), ("memberships", memberships))
        if path
    }
    for path in targets.values():
        check_format(path)
        check_target(path, gather(files)[0].values())
    with working():
        found = comparison.compare(
            files,
            methods=options.split(method),
            settings=_grid(settings),
            truth=truth,
            kind=kind,
            study=study,
            ignore=options.split(columns.ignore),
            types=options.pairs(columns.types, "--types"),
            reading=reading,
            seed=seed,
            **options.without_fdr(cut),
        )
        written = {detail: path for detail, path in targets.items() if detail is None or found.details}
        for detail, path in written.items():
            found.write(path, detail)
        if report:
            found.report(report)
    for note in found.notes:
        tell(note)
    if json:
        show_json(found.to_dict())
    else:
        if found.details:
            show(found.series_listing(rows_shown))
            print()
        show(found.listing())
    for path in filter(None, (*written.values(), report)):
        tell(f"Wrote {path}.")


def _grid(given: list[str] | None) -> dict[str, list[str]]:
    """k=5,20,metric=manhattan: a value with no name belongs to the name before it."""
    grid: dict[str, list[str]] = {}
    values = None
    for part in options.split(given):
        name, equals, value = part.rpartition("=")
        if equals:
            values = grid.setdefault(name.strip(), [])
        if values is None:
            raise InputError(f'--set takes name=value, or name=one,two, not "{part}".')
        values.append(value.strip())
    return grid

"""The command for time series."""

from outcrop.api.series import scan_series
from outcrop.cli import options
from outcrop.cli.inputs import open_input
from outcrop.cli.results import deliver
from outcrop.cli.terminal import working
from outcrop.errors import InputError
from outcrop.scale.inputs import is_many


def series(
    file: options.File = "-",
    /,
    *,
    value: options.ColumnList = None,
    time: options.Column = None,
    by: options.ColumnList = None,
    representation: str | None = None,
    window: int | None = None,
    truth: options.Truth = None,
    scheduler: str | None = None,
    output: options.OutputGroup = options.NO_OUTPUT,
    cut: options.CutGroup = options.NO_CUT,
    columns: options.ColumnsGroup = options.NO_COLUMNS,
    method: options.MethodGroup = options.NO_METHOD,
    reading: options.ReadingGroup = options.NO_READING,
) -> int:
    """Find the odd stretches of time series, and say why each is odd.

    Examples:

    ```
    outcrop series requests.csv
    outcrop series metrics.parquet --by host --value cpu,memory --out checked.csv
    outcrop series ecg.csv --method discords --window 100
    ```

    Parameters
    ----------
    file
        CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not. - is standard input. A folder or a glob
        is one table.
    value
        The columns to scan. By default, every column of numbers.
    time
        The column of times. By default it is found.
    by
        The columns that name each series, in a table that holds many.
    representation
        What a table method is given: residuals, windows, values, or case1 to case5 of the fuzzy study.
    window
        The points in a window, for --method discords and for --representation windows.
    scheduler
        Share out the series on a Dask cluster: its scheduler's address, or local to start one here.
    """
    output.check(file)
    is_discords = (method.method or "").lower() == "discords"
    if is_discords and method.set:
        raise InputError("discords has no settings for --set. Give its window with --window.")
    with working():
        data, source = open_input(file, reading, output, is_many(file))
        found = scan_series(
            data,
            value=options.column_names(value, source) or None,
            time=time,
            by=options.column_names(by, source) or None,
            method="discords" if is_discords else method.chosen(),
            representation=representation,
            window=window,
            reading=reading,
            client=scheduler,
            seed=method.seed,
            **columns.arguments(source, truth),
            **options.without_fdr(cut),
        )
    return deliver(found, output, truth)

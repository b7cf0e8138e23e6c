"""Writing a table as an Excel workbook.

XlsxWriter makes the workbook and its header. It takes microseconds a cell, so Polars spells the rows.
"""

import io
import re
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from outcrop.errors import InputError

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_575, 16_384, 32_767
_BLOCK = 200_000  # cells spelt at a time
_SHEET = "xl/worksheets/sheet1.xml"
_LAYOUTS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
_NUMBER = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?$"
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"} | {
    chr(code): f"_x{code:04X}_" for code in (*range(32), 0xFFFE, 0xFFFF) if chr(code) not in "\t\n\r"
}

Styles = dict[object, int]


def write_workbook(
    frame: pl.DataFrame, path: Path, header: Sequence[str] | None, mixed: Collection[str]
) -> None:
    """In a column of text that is `mixed`, each number and date gets a cell of its own type."""
    is_long = [(cells.str.len_chars() > _LONGEST_CELL).any() for cells in frame if cells.dtype == pl.String]
    if frame.height > _MOST_ROWS or frame.width > _MOST_COLUMNS or any(is_long):
        raise InputError("The table, or a cell in it, is too large for an Excel sheet. Write CSV or Parquet.")
    first = 2 if header else 1
    blank, styles = _blank_workbook(frame, header)
    cells = [
        pl.concat_str(
            pl.lit(f'<c r="{xl_col_to_name(i)}'),
            pl.col("row"),
            _content(pl.col(str(i)), column, styles, column.name in mixed),
        )
        for i, column in enumerate(frame)
    ]
    row = pl.concat_str(pl.format('<row r="{}">', "row"), *cells, pl.lit("</row>"), ignore_nulls=True)
    numbered = pl.DataFrame([column.alias(str(i)) for i, column in enumerate(frame)])
    numbered = numbered.with_row_index("row", first).cast({"row": pl.String})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=2) as book:
        for name in blank.namelist():
            if name != _SHEET:
                book.writestr(name, blank.read(name))
        above, _, rest = blank.read(_SHEET).decode().partition('<row r="2"')
        span = f"A1:{xl_col_to_name(frame.width - 1)}{max(frame.height + first - 1, 1)}"
        above = re.sub('(<dimension ref=")[^"]*', rf"\g<1>{span}", above)
        # Excel may object to the 64-bit form of zip, so only a sheet that could need it gets it.
        is_vast = 100 * frame.height * frame.width + 2 * frame.estimated_size() > 2**31
        with book.open(_SHEET, "w", force_zip64=is_vast) as sheet:
            sheet.write(above.encode())
            for block in numbered.iter_slices(max(_BLOCK // frame.width, 500)):
                sheet.write(block.select(row.str.join()).item().encode())
            sheet.write(rest[rest.index("</sheetData>") :].encode())


def _blank_workbook(frame: pl.DataFrame, header: Sequence[str] | None) -> tuple[zipfile.ZipFile, Styles]:
    """With the header and a second row to be replaced, and the number of the style for each type of time."""
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        formats = {kind: book.add_format({"num_format": layout}) for kind, layout in _LAYOUTS.items()}
        for i, column in enumerate(frame):
            sheet.set_column(i, i, 19 if column.dtype.is_temporal() else 14)
        for i, each in enumerate(formats.values()):
            sheet.write_blank(1, i, None, each)  # a style is only kept if a cell has it
        for i, name in enumerate(header or ()):
            sheet.write_string(0, i, name, bold)
        if header:
            sheet.freeze_panes(1, 0)
    return zipfile.ZipFile(content), {kind: each.xf_index for kind, each in formats.items()}


def _content(cell: pl.Expr, column: pl.Series, styles: Styles, is_mixed: bool) -> pl.Expr:
    """What follows each cell's address. Excel has fifteen digits, no zones, and no days before March 1900."""
    kind, text = column.dtype, cell.cast(pl.String)
    if kind == pl.Boolean:
        return _value(cell.cast(pl.UInt8), ' t="b"')
    if kind.is_float():
        return pl.when(cell.is_finite()).then(_value(cell)).when(cell.is_infinite()).then(_text(text))
    if kind.is_numeric() and not (column.cast(pl.Float64).abs() >= 1e15).any():
        return _value(cell)
    if kind == pl.Time:
        return _value(cell.cast(pl.Int64) / 86_400e9, f' s="{styles[pl.Time]}"')
    if kind in (pl.Date, pl.Datetime) and not getattr(kind, "time_zone", None):
        return pl.coalesce(_moment(cell, styles[kind.base_type()]), _text(text))
    if not (is_mixed and kind == pl.String):
        return _text(text)
    iso = pl.when(cell.str.contains("^[0-9]{4}-")).then(cell)
    day, moment = iso.str.to_date("%F", strict=False), iso.str.to_datetime("%F %T", strict=False)
    number = pl.when(cell.str.contains(_NUMBER)).then(_value(cell))
    return pl.coalesce(
        number, _moment(day, styles[pl.Date]), _moment(moment, styles[pl.Datetime]), _text(cell)
    )


def _value(cell: pl.Expr, attributes: str = "") -> pl.Expr:
    return pl.concat_str(pl.lit(f'"{attributes}><v>'), cell.cast(pl.String), pl.lit("</v></c>"))


def _moment(cell: pl.Expr, style: int) -> pl.Expr:
    days = cell.cast(pl.Datetime("ms")).cast(pl.Int64) / 86_400e3 + 25_569
    return pl.when(days.is_between(61, 2_958_465)).then(_value(days, f' s="{style}"'))


def _text(cell: pl.Expr) -> pl.Expr:
    """Always a string, so never a formula."""
    escaped = cell.str.replace_all("_(x[0-9A-Fa-f]{4}_)", "_x005F_${1}").str.replace_many(_ESCAPES)
    opening = '" t="inlineStr"><is><t xml:space="preserve">'
    return pl.concat_str(pl.lit(opening), escaped, pl.lit("</t></is></c>"))

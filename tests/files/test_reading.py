"""A file as people really save it reads as the clean one does."""

import gzip
import json
from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import outcrop
from outcrop import InputError, Reading
from outcrop.files.reader import read_source

HEADER = ["name", "day", "count", "price"]
ROWS = [
    ["Málaga", "2024-01-15", "3", "1.5"],
    ["Besançon", "2024-02-03", "12", "1200.25"],
    ["Köln", "2024-03-25", "7", "-30.75"],
    ["Lyon", "2024-03-26", "", "8.0"],
]
CLEAN = pl.DataFrame(
    {
        "name": ["Málaga", "Besançon", "Köln", "Lyon"],
        "day": [date(2024, 1, 15), date(2024, 2, 3), date(2024, 3, 25), date(2024, 3, 26)],
        "count": [3, 12, 7, None],
        "price": [1.5, 1200.25, -30.75, 8.0],
    }
)


def text(rows=(HEADER, *ROWS), separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def with_column(position, cells):
    return [
        HEADER,
        *([*row[:position], cell, *row[position + 1 :]] for row, cell in zip(ROWS, cells, strict=True)),
    ]


@pytest.fixture
def source(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_source(path, Reading(**options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        *(text(separator=separator) for separator in (",", ";", "\t", "|", ", ")),
        *(text(end=end) for end in ("\r\n", "\r", ",\n")),
        *(text().encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        gzip.compress(text().encode()),
        text().rstrip(),
        "sep=;\n" + text(separator=";"),
        text([[f'"{cell}"' for cell in row] for row in (HEADER, *ROWS)]),
        text([[f'"{cell}"' for cell in row] for row in (HEADER, *ROWS)], separator=", "),
        text().replace("á", "a\u0301"),
        *(
            text(with_column(2, ["3", "12", "7", word]))
            for word in ("n/a", "NULL", "?", "-", "#DIV/0!", "None", "NA")
        ),
        text(with_column(3, ["1,5", "1.200,25", "-30,75", "8"]), ";"),
        text(with_column(3, ["1,5", "1\u00a0200,25", "−30,75", "8,0"]), ";"),
        text(with_column(3, ["$1.50", '"$1,200.25"', "($30.75)", "$8.00"])),
        text(with_column(3, ["1,50 €", "1 200,25 €", "30,75- €", "8"]), ";").replace("30,75- €", "-30,75 €"),
        text(with_column(3, ["1.5%", "1200.25%", "-30.75 %", "8%"])),
        text(with_column(3, ["1.5 kg", "1200.25 kg", "-30.75 kg", "8kg"])),
        text(with_column(3, ["1.5e0", "1'200.25", "30.75-", "+8"])),
        text(with_column(1, ["15/01/2024", "03/02/2024", "25/03/2024", "26/03/2024"])),
        text(with_column(1, ["1/15/24", "2/3/24", "3/25/24", "3/26/24"])),
        text(with_column(1, ["15.01.2024", "3.2.2024", "2024-03-25", "2024/03/26"])),
        text(with_column(1, ["15 Jan 2024", "3-FEB-24", '"March 25, 2024"', "Tue 26th Mar 2024"])),
        text(with_column(1, ["20240115", "20240203", "20240325", "20240326"])),
        "".join(json.dumps(row, default=str) + "\r\n" for row in CLEAN.to_dicts()),
        json.dumps(CLEAN.to_dicts(), default=str, indent=2),
    ],
)
def test_spellings_of_one_table(source, content):
    read = source(content)

    assert_frame_equal(read.frame, CLEAN)
    assert read.misfits == ()


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ([["Sales report"], [], HEADER, *ROWS], "Skipped line 1: above the header."),
        ([["Exported", "2024-04-01", "", ""], ["By", "us"], HEADER, *ROWS], "lines 1 to 2: above the header"),
        ([["Shop", "Shop", "Sales", "Sales"], HEADER, *ROWS], "Skipped line 1: above the header."),
        ([HEADER, ["", "", "pieces", "EUR"], *ROWS], "line 2: between the header and the data"),
        (
            [HEADER, ["", "", "0/1", "(m2)"], *ROWS],
            "line 2: between the header and the data",
        ),
        ([HEADER, *ROWS[:2], ["", "", "", ""], *ROWS[2:]], "Skipped line 4: empty."),
        ([HEADER, *ROWS[:2], HEADER, *ROWS[2:]], "Skipped line 4: repeating the header."),
        ([HEADER, *ROWS, ["Total", "", "22", "1179"]], "line 6: totals or notes"),
        ([HEADER, *ROWS, ["", "", "22", "1179"]], "line 6: totals or notes"),
        ([HEADER, *ROWS, [], ["Source: our own books"]], "line 7: totals or notes"),
    ],
)
def test_what_is_not_data_is_skipped_and_said(source, rows, note):
    read = source(text(rows))

    assert_frame_equal(read.frame, CLEAN)
    assert any(note in each for each in read.notes)


def test_rows_keep_the_line_that_a_spreadsheet_shows(source):
    assert source('Title\n\na,b\n1,"x\ny"\n\n2,z\n').labels.to_list() == [4, 6]


def test_a_file_without_a_header_loses_no_row(source):
    read = source(text(ROWS))

    assert read.frame.rows() == CLEAN.rows()
    assert read.frame.columns == ["column_1", "column_2", "column_3", "column_4"]


def test_years_across_the_top_are_a_header(source):
    assert source("land,2019,2020\nA,5,6\nB,7,8\nC,1,2\n").frame.columns == ["land", "2019", "2020"]


@pytest.mark.parametrize("last", [["Total Energies", "2024-04-01", "1", "2.5"], ["Nice", "", "", ""]])
def test_a_last_row_that_only_resembles_a_footer_is_kept(source, last):
    assert source(text([HEADER, *ROWS, last])).frame.height == 5


def test_a_late_accent_is_read(source):
    content = "name,x\n" + "Lyon,1\n" * 40_000 + "Besançon,2\n"

    assert source(content.encode("cp1252")).frame["name"][-1] == "Besançon"


def test_a_cell_that_does_not_fit_never_retypes_its_column(source):
    read = source("n,x\n" + "".join(f"{i % 500},{i % 7}\n" for i in range(30_000)) + "2.6,1\n12O,1\n")

    assert read.frame["n"].tail(2).to_list() == [2.6, None]
    assert [misfit.reason for misfit in read.misfits] == ['n is "12O", which is not a number']


@pytest.mark.parametrize(("line", "cells"), [("1,2", 2), ("1,2,3,4", 4)])
def test_a_ragged_line_is_kept_and_reported(source, line, cells):
    rows = [f"{i},{i % 9},{i % 4}" for i in range(1_000)]
    rows[500] = line

    read = source("a,b,c\n" + "\n".join(rows))

    assert read.frame.height == 1_000
    assert [(m.row, m.reason) for m in read.misfits] == [
        (500, f"line 502 has {cells} cells, where the others have 3")
    ]


def test_a_hash_or_a_stray_quote_loses_no_row(source):
    read = source('item,n\n#1 pencil,1\n5" nail,2\nbolt,3\n7" nail,4\n')

    assert read.frame["item"].to_list() == ["#1 pencil", '5" nail', "bolt", '7" nail']


def test_an_open_quote_names_its_line(source):
    with pytest.raises(InputError, match="Line 3 opens a quote"):
        source('item,n\na,1\n"b,2\nc,3\nd,4\n')


def test_the_number_style_is_decided_for_the_file(source):
    assert source("a;b\n3.291;1,5\n12;2,25\n").frame["a"].to_list() == [3291, 12]
    assert source("a;b\n3.291;1.5\n12;2.25\n").frame["a"].to_list() == [3.291, 12]
    assert source("price\n1,5\n2,25\n3\n").frame["price"].to_list() == [1.5, 2.25, 3]


def test_an_ambiguous_number_names_the_option_that_settles_it(source):
    with pytest.raises(InputError, match=r'"a", 3\.291 .* --decimal'):
        source("a;b\n3.291;1\n12;2\n")
    assert source("a;b\n3.291;1\n12;2\n", decimal=",").frame["a"][0] == 3291


def test_ambiguous_dates_name_the_option_that_settles_them(source):
    content = "due,n\n01/02/2024,1\n03/04/2024,2\n"

    with pytest.raises(InputError, match=r'"due".*01/02/2024.*--day-first'):
        source(content)
    assert source(content, day_first=True).frame["due"][0] == date(2024, 2, 1)
    assert source(content, day_first=False).frame["due"][0] == date(2024, 1, 2)
    assert source("due,paid\n01/02/2024,25/02/2024\n03/04/2024,05/04/2024\n").frame["due"][0] == date(
        2024, 2, 1
    )


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("2024-03-10 18:30:05", datetime(2024, 3, 10, 18, 30, 5)),
        ("3/25/2024 6:30 PM", datetime(2024, 3, 25, 18, 30)),
        ("2024-03-10T18:30:00.5+01:00", datetime(2024, 3, 10, 17, 30, 0, 500_000, UTC)),
        ("18.00.00", time(18)),
        ("12:05 am", time(0, 5)),
        ("2024-03", date(2024, 3, 1)),
        ("2010-11", "2010-11"),
        ("00123", "00123"),
        ("4111111111111111111", "4111111111111111111"),
        ("TRUE", True),
    ],
)
def test_cell_types(source, cell, value):
    assert source(f"x,n\n{cell},1\n{cell},2\n").frame["x"][0] == value


def test_words_for_missing_can_be_real_levels(source):
    read = source("land,discount,colour\nNA,None,red\nDE,Low,NA\nFR,High,blue\n")

    assert read.frame.rows()[:2] == [("NA", "None", "red"), ("DE", "Low", None)]


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("About").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        for number, row in enumerate(
            [["Title"], [], HEADER, *CLEAN.rows(), ["Tiny", date(2024, 5, 1), "x", 1.25e-12]], 1
        ):
            sheet.write_row(number, 1, row)

    read = read_source(path)

    assert_frame_equal(read.frame.head(4), CLEAN)
    assert (read.frame["price"][4], read.labels[0], read.misfits[0].text) == (1.25e-12, 5, "x")
    assert 'Read sheet "Data"' in read.notes[0]
    with pytest.raises(InputError, match='Did you mean "Data"'):
        outcrop.read(path, reading=Reading(sheet="Date"))


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.lazy, pl.DataFrame.to_dicts]
)
def test_tables_in_memory(convert):
    assert outcrop.read(convert(CLEAN)).cast(CLEAN.schema).equals(CLEAN)


def test_awkward_columns_in_memory():
    frame = pd.DataFrame(
        {0: [1, 2.5, "x", 4, None], "c": pd.Categorical(list("abaab")), "f": [1, np.inf, np.nan, 2, 3]}
    )

    read = read_source(frame)

    assert read.frame.to_dict(as_series=False) == {
        "0": [1, 2.5, None, 4, None],
        "c": list("abaab"),
        "f": [1, None, None, 2, 3],
    }
    assert [misfit.text for misfit in read.misfits] == ["x", "inf"]
    assert outcrop.read(pa.table({"s": [{"a": 1}, {"a": 2}]})).columns == ["s.a"]
    assert outcrop.read(np.ones((2, 3), np.float32)).shape == (2, 3)


def test_numpys_masks_and_units_of_time():
    assert outcrop.read(np.ma.masked_equal([[1, 2], [-9, 3]], -9)).rows() == [(1, 2), (None, 3)]
    assert outcrop.read(np.array(["2024-01-02T03:04", "NaT"], "M8[m]")).rows() == [
        (datetime(2024, 1, 2, 3, 4),),
        (None,),
    ]


@pytest.mark.parametrize("name", ["~$book.xlsx", "x" * 300, "a\0b"])
def test_a_name_that_leads_nowhere_gets_a_clear_error(name):
    with pytest.raises(InputError, match="Cannot"):
        outcrop.read(name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n \n,,\n", "empty"),
        (b"a,b\n", "a header and no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "binary"),
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-9], "gzip file is damaged"),
        (b"PAR1 and then nothing", "Parquet file is damaged"),
        (b"PK\x03\x04 and then nothing", "workbook is damaged"),
        (b'{"a": 1}\n{"a": \n', "Line 2 is not valid JSON"),
        (b'# export\n{"a": 1}\n', "Line 1 is not valid JSON"),
        (b'{\n "data": [{"a": 1}]\n}', "Line 1 opens an object of many lines"),
        (b'[{"a": 1},\n{"a": }]', "Line 2 is not valid JSON"),
        (b'{"a": 1},{"a": 2}\n{"a": 3}', "Line 1 is not valid JSON"),
        (b'{"\\ud800": 1}', "cannot be read"),
        (b"[[1, 2], [3, 4]]", "Item 1 holds a value that is not a JSON object"),
        (b"x," * 30_000, "the limit is 20,000"),
    ],
)
def test_bad_files_get_a_clear_error(source, content, message):
    with pytest.raises(InputError, match=message):
        source(content)


CELLS = st.sampled_from(
    [
        "",
        "1",
        "2.5",
        "1,5",
        "x",
        "a b",
        '"',
        '"q,"',
        "01/02/03",
        "2024-01-31",
        "Total",
        "n/a",
        "1e999",
        "5%",
        "9:30",
        "é",
    ]
)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(CELLS, max_size=4), max_size=8), st.sampled_from(",;\t"))
def test_any_text_gives_a_table_or_an_input_error(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text(rows, separator), encoding="utf-8")
    try:
        read = read_source(path)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert 0 < read.frame.height == len(read.labels) <= len(rows)


@pytest.mark.parametrize(
    ("layout", "bad"),
    [
        ("%Y-%m-%d %H:%M:%S", "2024-03-25 18:30:5"),
        ("%d.%m.%Y %H:%M", "25.03.2024 18:3"),
        ("%m/%d/%Y %I:%M %p", "02/30/2024 06:30 PM"),
        ("%Y-%m-%dT%H:%M:%SZ", "24-03-25T18:30:00X"),
    ],
)
def test_other_spellings_and_misfits_among_moments_of_one_layout(source, layout, bad):
    moments = [datetime(2024, 3, 25, hour, 30) for hour in range(24)]
    cells = [*(each.strftime(layout) for each in moments), "26 Mar 2024 6:30 pm", bad, "soon"]

    read = source("at,n\n" + "".join(f"{cell},1\n" for cell in cells))

    assert read.frame["at"].dtype.time_zone == ("UTC" if layout.endswith("Z") else None)
    expected = [*moments, datetime(2024, 3, 26, 18, 30), None, None]
    assert read.frame["at"].dt.replace_time_zone(None).to_list() == expected
    assert [misfit.text for misfit in read.misfits] == [bad, "soon"]


def test_misfits_of_a_long_table_come_in_the_order_of_its_columns(source):
    read = source("at,n\n" + "25 Mar 2024,1\n" * 25_000 + "soon,few\n" + "26 Mar 2024,2\n" * 100)

    assert [(misfit.row, misfit.text) for misfit in read.misfits] == [(25_000, "soon"), (25_000, "few")]


def test_a_date_beyond_the_calendar_is_a_misfit():
    read = read_source(pl.Series("day", [0, 4_000_000, None]).cast(pl.Date))

    assert read.frame["day"].to_list() == [date(1970, 1, 1), None, None]
    assert [misfit.row for misfit in read.misfits] == [1]


def test_a_name_that_polars_would_take_for_a_pattern_is_written_back(source, tmp_path):
    outcrop.clean(source("*,^a$\n1,2\n3,4\n")).write(out := tmp_path / "out.csv")

    assert out.read_text() == "*,^a$\n1,2\n3,4\n"


def test_a_header_one_name_short_stands_over_row_names(source):
    read = source('"x","y"\n"1",2.5,3\n"2",3.5,4\n"3",4.5,6\n')

    assert read.frame.row(0, named=True) == {"column_1": 1, "x": 2.5, "y": 3}
    assert "one name short" in read.notes[0]


def test_a_workbooks_times_of_day_and_spans(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["clock", 0.25, 0.5, 0.75], book.add_format({"num_format": "hh:mm"}))
        sheet.write_column(0, 1, ["span", 0.5, 1.25, 3], book.add_format({"num_format": "[h]:mm"}))

    assert outcrop.read(path).rows() == [(time(6), 0.5), (time(12), 1.25), (time(18), 3)]

"""A small file that claims a vast table is refused before the memory is spent."""

import gzip
import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import outcrop
from outcrop.files import limits

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
import outcrop
for path in sys.argv[1:]:
    try:
        (outcrop.load if path.endswith("model") else outcrop.read)(path)
        print("opened")
    except outcrop.InputError as error:
        print(error)
"""


def workbook(row, column):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", 1, 2, 3])
        sheet.write(row, column, "stray")
    return content.getvalue()


def archive(members, claimed=None):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as parts:
        for name, member in members.items():
            parts.writestr(name, member)
        parts.infolist()[-1].file_size = claimed or parts.infolist()[-1].file_size
    return content.getvalue()


def array_claiming(shape):
    np.lib.format.write_array_header_1_0(
        content := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return content.getvalue() + bytes(64)


def blank_parquet():
    blanks = pl.DataFrame({"0": pl.repeat(None, 2_000_000, dtype=pl.Float64, eager=True)})
    frame = blanks.select(pl.first().alias(str(i)) for i in range(100))
    frame.write_parquet(content := io.BytesIO(), row_group_size=len(frame))
    return content.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_vast_claims_are_refused_under_a_memory_cap(tmp_path):
    document = json.dumps({"version": 1, "content": {"array": 0}})
    cases = {
        "zeros.gz": (gzip.compress(bytes(2**24)) * 400, "200 times its size"),
        "blank.parquet": (blank_parquet(), "2,000,000 rows of 100 columns"),
        "stray.xlsx": (workbook(1_048_575, 16_383), "strewn over 1,048,576 rows and 16,384 columns"),
        "vast.xlsx": (archive({"[Content_Types].xml": ""}, claimed=2**33), "more than 4 GB"),
        "ragged.csv": (b"," * 15_000 + b"\n1" * 200_000, "200,001 rows of 15,001 columns"),
        "quoted.csv": (b'5" nail' + b"," * 15_000 + b"\n1" * 200_000, "200,001 rows of 15,001 columns"),
        "wide.csv": (b"x," * 3_000_000, "the limit is 20,000"),
        "keys.jsonl": (b"".join(b'{"%d": 1}\n' % i for i in range(50_000)), "the limit is 20,000"),
        "long.csv": (b"a,b\n1," + b"x" * 11 * 2**20, "over 10 MB long"),
        "vast.model": (archive({"model.json": document, "arrays/0.npy": ""}, 2**33), "too large"),
        "wordy.model": (archive({"model.json": document}, 2**30), "too large"),
        "shape.model": (
            archive({"model.json": document, "arrays/0.npy": array_claiming((10**12,))}),
            "damaged",
        ),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)

    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command = [sys.executable, "-c", CAPPED, *cases]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | threads, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    for message, (name, (_, words)) in zip(run.stdout.splitlines(), cases.items(), strict=True):
        assert words in message, name


@pytest.mark.parametrize("first", ["nail", '5" nail'])
def test_a_cell_of_a_megabyte_is_read(tmp_path, first):
    (path := tmp_path / "long.csv").write_text(f"item;n\n{first};1\n-{' ' * 2**20}x;2\nbolt;3\n")

    assert outcrop.read(path)["item"].str.len_chars().to_list() == [len(first), 2**20 + 2, 4]


def test_a_long_cell_in_memory_is_refused():
    with pytest.raises(outcrop.InputError, match='A cell of "note" is over 10 MB'):
        outcrop.read({"note": ["x" * (limits.MOST_CELL_BYTES + 1)]})


def test_a_model_too_large_to_open_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("outcrop.files.store.MOST_UNPACKED_BYTES", 100)

    with pytest.raises(outcrop.InputError, match="too large"):
        outcrop.fit([[1], [2], [4]], method="iqr").save(tmp_path / "model")
    assert list(tmp_path.iterdir()) == []

"""A damaged file gives a result or an InputError: never a traceback, a crash or a hang."""

import gzip
import io
import json
import re
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import outcrop
from outcrop.app.verdicts import VerdictFile
from outcrop.files.reader import open_source
from outcrop.files.writer import write_table

STORED = Path(__file__).parents[1] / "stored" / "version-1"
TOKENS = [
    *(bytes([code]) for code in b'",;\n\r\0{}[:-\xff'),
    b"9" * 25,
    b"null",
    b"1e999",
    b"\\ud800",
    b"NaN",
]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 3)):
        at, token = rng.integers(len(content) + 1), TOKENS[rng.integers(len(TOKENS))]
        numbers = [match.span() for match in re.finditer(rb"\d+", content)] or [(at, at)]
        start, stop, new = [
            (at, at + rng.integers(1, 40), b""),
            (at, at + 1, bytes([rng.integers(256)])),
            (at, at, token),
            (*numbers[rng.integers(len(numbers))], token),
            (*numbers[rng.integers(len(numbers))], b"%d" % 10 ** rng.integers(12)),
        ][rng.integers(5)]
        content[start:stop] = new
    return bytes(content)


def members_of(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


@pytest.mark.parametrize("form", ["csv", "csv gzip", "jsonl", "parquet", "xlsx", "xlsx sheet"])
def test_a_damaged_table(tmp_path, form):
    suffix, _, twist = form.partition(" ")
    write_table(outcrop.example().head(20), path := tmp_path / f"table.{suffix}")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    whole = gzip.compress(whole) if twist == "gzip" else whole
    for _ in range(25):
        if twist == "sheet":
            members, sheet = members_of(whole), "xl/worksheets/sheet1.xml"
            path.write_bytes(zipped(members | {sheet: damaged(members[sheet], rng)}))
        else:
            path.write_bytes(damaged(whole, rng))
        try:
            rows = outcrop.read(path).height
        except outcrop.InputError as error:
            assert "\n" not in str(error)
        else:
            assert 17 <= rows <= 23  # two cuts join at most three lines


def altered_array(content, rng):
    array = np.load(io.BytesIO(content))
    changed = [array[..., :-1], array != 0, np.full(array.shape, 10**9), array[None]][rng.integers(4)]
    np.save(out := io.BytesIO(), changed)
    return out.getvalue()


@pytest.mark.parametrize("name", ["default.outcrop", "isolationforest.outcrop", "stream.checkpoint"])
def test_an_altered_model_never_reaches_a_kernel(tmp_path, name):
    load = outcrop.Stream.load if name.endswith("checkpoint") else outcrop.load
    load(STORED / name).save(path := tmp_path / name)
    members, rng = members_of(path.read_bytes()), np.random.default_rng(0)
    load(path)

    for member in rng.choice(list(members)[1:], 20):
        if (changed := altered_array(members[member], rng)) != members[member]:
            path.write_bytes(zipped(members | {member: changed}))
            with pytest.raises(outcrop.InputError, match="changed since it was saved"):
                load(path)
    for _ in range(20):
        path.write_bytes(zipped(members | {"model.json": (text := damaged(members["model.json"], rng))}))
        with suppress(outcrop.InputError):
            load(path)
            assert json.loads(text)["content"] == json.loads(members["model.json"])["content"]


def test_damaged_verdicts(tmp_path):
    shutil.copy(STORED / "verdicts.json", tmp_path)
    file, source = VerdictFile(tmp_path, "new.parquet", "verdicts"), open_source(STORED / "new.parquet")
    whole, rng = file.path.read_bytes(), np.random.default_rng(0)
    for _ in range(200):
        file.path.write_bytes(damaged(whole, rng))
        with suppress(outcrop.InputError):
            assert set(file.load(source, None)) <= set(range(source.frame.height))

import gzip
import json
import os
import subprocess
import sys
import threading
import time

import polars as pl
import pytest
from stream_samples import readings

from outcrop import Stream
from outcrop.cli import main
from outcrop.files import feed, store
from outcrop.jobs.stream.checkpoint import Checkpoint

TABLE = readings(1_600)
CSV, JSON_LINES = TABLE.write_csv(), TABLE.write_ndjson()
WRONG = ["R-499", "R-999", "R-1499"]


@pytest.fixture
def run(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *options, status=0):
        (tmp_path / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
        assert main(["stream", "in", *options]) == status
        out, notes = capfd.readouterr()
        return [json.loads(line) for line in out.splitlines()], notes

    return run


def essence(findings):
    return [(each["id"], each["row"], each["score"], each["reason"]) for each in findings]


def inserted(text, lines):
    kept = text.splitlines()
    for number, line in sorted(lines.items()):
        kept.insert(number - 1, line)
    return "\n".join(kept) + "\n"


def test_findings_are_those_of_the_library_beside_the_row(run):
    findings, notes = run(CSV, "--probability", "p")
    expected = Stream(probability="p").update(TABLE).with_columns(TABLE["id"]).filter("is_outlier")
    assert essence(findings) == essence(expected.to_dicts())
    assert (findings[0]["line"], findings[0]["temperature"]) == (501, 85.0)
    assert notes.endswith("3 outliers.\n")


@pytest.mark.parametrize(
    "content",
    [
        JSON_LINES,
        JSON_LINES.replace("null", "NaN"),
        CSV.replace("\n", "\r\n").removesuffix("\r\n"),
        CSV.replace(",", ";").replace(".", ","),
        "sep=\t\n" + CSV.replace(",", "\t"),
        "Readings, May\n\n" + CSV.replace("\n", "\n\n"),
        TABLE.write_csv(quote_style="always"),
        inserted(CSV, {700: CSV.partition("\n")[0], 800: ",,,,,"}),
        CSV.replace("\n", ",\n"),
        CSV.encode("utf-16"),
        CSV.encode("utf-8-sig"),
        CSV.replace("store", "café").encode("cp1252"),
        gzip.compress(CSV.encode()),
    ],
    ids=range(13),
)
def test_a_file_as_people_save_it(run, content):
    findings, notes = run(content)
    assert essence(findings) == essence(run(CSV)[0])
    assert "Skipped line " not in notes or "above the header" in notes


@pytest.mark.parametrize("chunk", [2_000, 2**21])
@pytest.mark.parametrize(
    ("clean", "bad"),
    [
        (
            CSV,
            {
                2: "\0",
                300: 'x,"lab,1,2,true,1',
                301: "1,2,3,4,5,6,7",
                900: "x,lab,20,45,true,7",
                950: "a,b",
            },
        ),
        (JSON_LINES, {1: "oops", 300: '{"id": ', 301: "[1]", 900: '{"p": "high"}', 950: "[" * 5_000}),
    ],
    ids=["csv", "json"],
)
def test_bad_lines_are_reported_and_skipped(run, monkeypatch, clean, bad, chunk):
    clean = "".join(clean.splitlines(keepends=True)[:1_010])
    expected = essence(run(clean, "--probability", "p")[0])
    monkeypatch.setattr(feed, "_CHUNK", chunk)
    findings, notes = run(inserted(clean, bad), "--probability", "p")
    assert essence(findings) == expected
    assert all(f"line {number}" in notes for number in bad)
    assert "5 lines skipped" in notes


@pytest.mark.parametrize("chunk", [1_000, 2**21])
def test_a_quoted_cell_may_hold_lines(run, monkeypatch, chunk):
    monkeypatch.setattr(feed, "_CHUNK", chunk)
    table = TABLE[:510].with_columns(pl.format('{}\n"on"\n\ntwo, lines', "id").alias("note"))
    findings, notes = run(table.write_csv())
    assert [each["note"] for each in findings] == ['R-499\n"on"\n\ntwo, lines']
    assert "skipped" not in notes


@pytest.mark.parametrize("content", [CSV, JSON_LINES], ids=["csv", "json"])
def test_accents_may_first_come_late(run, monkeypatch, content):
    monkeypatch.setattr(feed, "_CHUNK", 30_000)
    assert run(content.replace("R-1499", "Né 東"))[0][-1]["id"] == "Né 東"


def test_json_numbers_may_turn_into_text(run, monkeypatch):
    lines = JSON_LINES.splitlines()
    for row, cell in ((999, '"85.0"'), (1_499, "true")):
        lines[row] = lines[row].replace("85.0", cell)
    whole = run("\n".join(lines))[0]
    monkeypatch.setattr(feed, "_CHUNK", 20_000)
    assert run("\n".join(lines))[0] == whole
    assert [each["rule"] for each in whole] == ["extreme", "extreme", "misfit"]


def test_nested_fields_and_clashing_names(run):
    table = TABLE.select(score="humidity", sensor=pl.struct("temperature"), line=pl.lit("\x1b[31m"))
    first = run(table.write_ndjson())[0][0]
    assert (first["column"], first["sensor"]) == ("sensor.temperature", {"temperature": 85})
    assert (first["score"], first["line"], first["outcrop_line"]) == (TABLE["humidity"][499], "\x1b[31m", 500)


@pytest.mark.parametrize("field", [r'"\ud800":1', r'"a":{"\ud800":1}', r'"a":"cut \ud83d"', '"^.*$":1,"*":2'])
def test_json_that_is_awkward_for_polars(run, field):
    lines = JSON_LINES.splitlines()
    for number in (3, 499):
        lines[number] = "{" + field + "," + lines[number][1:]
    findings, _ = run("\n".join(lines), "--probability", "p")
    assert [each["id"] for each in findings] == WRONG


def test_a_nested_object_may_be_missing(run, monkeypatch):
    table = TABLE.select("id", sensor=pl.struct("temperature", air=pl.struct("humidity")))
    content = inserted(table.write_ndjson(), {1: '{"sensor": null}', 700: '{"id": "X", "sensor": "off"}'})
    findings, notes = run(content)
    monkeypatch.setattr(feed, "_CHUNK", 20_000)
    assert run(content)[0] == findings
    assert [each["id"] for each in findings] == WRONG
    assert "skipped" not in notes


def test_a_cell_that_is_no_number_is_a_finding(run):
    findings, _ = run(inserted(CSV, {400: "X,lab,2O.5,45,true,1"}), "--fail-on-outliers", status=1)
    assert findings[0]["reason"] == 'temperature is "2O.5", which is not a number'


def test_verdicts(run):
    findings, _ = run(CSV, "--verdicts", "--ignore", "p,is_open")
    assert {499, 999, 1_499} <= {each["row"] for each in findings if each.get("verdict") == "confirmed"}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "is empty"),
        (b"PAR1\n", [], "CSV or JSON Lines"),
        (CSV, ["--top", "3"], "no end"),
        (CSV, ["--by", "rom"], 'Did you mean "room"'),
        (CSV, ["--out", "in"], "never writes over its input"),
        (CSV, ["--out", "o.csv"], "JSON Lines"),
        (CSV, ["--out", "o", "--checkpoint", "o"], "different files"),
        (CSV, ["--encoding", "hex"], "no text encoding"),
    ],
    ids=range(8),
)
def test_bad_usage(run, content, options, message):
    assert message in run(content, *options, status=2)[1]


KEPT = ["--out", "o.jsonl", "--checkpoint", "c.outcrop"]


def written(folder):
    return [json.loads(line) for line in (folder / "o.jsonl").read_text().splitlines()]


def test_a_file_that_grew_is_taken_up_where_it_was_left(run, tmp_path):
    run("".join(CSV.splitlines(keepends=True)[:700]), "--by", "is_open", *KEPT)
    with (tmp_path / "o.jsonl").open("a") as out:
        out.write('{"after": "the checkpoint"}\n{"half a li')
    assert "after line 700" in run(CSV, *KEPT)[1]
    assert written(tmp_path) == run(CSV, "--by", "is_open")[0]


def test_another_file_goes_on_from_the_checkpoint(run, tmp_path):
    run(TABLE[:700].write_csv(), *KEPT)
    run(TABLE[700:, ::-1].write_csv(), *KEPT)
    assert essence(written(tmp_path)) == essence(run(CSV)[0])


def test_a_checkpoint_refuses_what_it_cannot_go_on_with(run, tmp_path):
    run(CSV, *KEPT)
    assert "other options for by" in run(CSV, "--by", "room", *KEPT, status=2)[1]
    assert "differs within" in run(CSV.replace("R-800,", "R-8OO,"), *KEPT, status=2)[1]
    assert "not an Outcrop" in run(CSV, "--checkpoint", "o.jsonl", status=2)[1]
    assert [each["id"] for each in written(tmp_path)] == WRONG


def wait_for_rows(path, rows, process):
    while not path.exists() or store.load(path, Checkpoint).state.rows < rows:
        assert process.poll() is None
        time.sleep(0.01)


def test_a_killed_run_on_a_file_ends_as_an_unbroken_one(run, tmp_path):
    expected, _ = run(readings(30_000).write_csv(), "--verdicts")
    in_small_steps = (
        "from outcrop.files import feed; feed._CHUNK = 9000; from outcrop.cli import main; main()"
    )
    options = ["stream", "in", "--verdicts", "--checkpoint-every", "0", *KEPT]
    with subprocess.Popen([sys.executable, "-c", in_small_steps, *options]) as process:
        wait_for_rows(tmp_path / "c.outcrop", 1, process)
        process.kill()
    assert Stream.load(tmp_path / "c.outcrop").rows_seen < 30_000
    assert main(options) == 0
    assert written(tmp_path) == expected


@pytest.mark.parametrize("again_from", [0, 501])
def test_a_pipe_answers_at_once_and_loses_nothing_when_killed(tmp_path, monkeypatch, capfd, again_from):
    lines = CSV.splitlines(keepends=True)
    options = ["stream", "--checkpoint", str(tmp_path / "c.outcrop"), "--checkpoint-every", "0.1"]
    command = [sys.executable, "-m", "outcrop", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write("".join(lines[:501]))
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["id"] == WRONG[0]
        wait_for_rows(tmp_path / "c.outcrop", 500, process)
        process.kill()
    with piped("".join(lines[again_from:])) as rest:
        monkeypatch.setattr(sys, "stdin", rest)
        assert main(options) == 0
    assert [json.loads(line)["row"] for line in capfd.readouterr().out.splitlines()] == [999, 1_499]


def piped(text):
    read_end, write_end = os.pipe()

    def write():
        with os.fdopen(write_end, "w") as pipe:
            pipe.write(text)

    threading.Thread(target=write, daemon=True).start()
    return os.fdopen(read_end)

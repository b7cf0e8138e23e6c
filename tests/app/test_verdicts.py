import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape

import polars as pl
import pytest
import samples
from app_client import File, running

import outcrop

CONTENT = samples.mixed().write_csv().encode()
DIGEST = hashlib.sha256(CONTENT).hexdigest()
VERSION_1 = """{"format": "outcrop verdicts", "version": 1, "file": "data.csv", "sha256": "", "verdicts": [
 {"sheet": null, "line": 9, "is_outlier": false},
 {"sheet": "other", "line": 3, "is_outlier": true},
 {"sheet": null, "line": 22, "is_outlier": true}]}"""


def verdicts_of(opened):
    labels = pl.read_csv(opened.download("labels"), schema_overrides={"verdict": pl.Int8})["verdict"]
    return {row: bool(label) for row, label in enumerate(labels) if label is not None}


def store(tmp_path, text):
    (tmp_path / "verdicts").mkdir()
    (path := tmp_path / "verdicts" / f"{DIGEST}.json").write_text(text)
    return path


def test_the_queue_is_the_librarys_after_each_verdict(client, tmp_path):
    (path := tmp_path / "data.csv").write_bytes(CONTENT)
    opened, found, verdicts = File(client, CONTENT), outcrop.scan(path), {}
    for is_outlier in (False, True, False):
        verdicts[row := opened.listed()[0]] = is_outlier
        opened.judge(row, is_outlier).raise_for_status()
        queue, page = found.relabel(verdicts).to_review(30), unescape(opened.part("result"))
        assert opened.listed() == queue["row"].to_list()
        assert re.findall('"why">(.*?)<div', page) == queue["reason"].to_list()
    assert opened.listed("judged") == list(verdicts)[::-1]


def test_taking_a_verdict_back_restores_the_result(client):
    opened = File(client, CONTENT)
    before = opened.results()
    opened.judge(7, False)
    assert before["is_outlier"][7] and not opened.results()["is_outlier"][7]
    opened.judge(7, None)
    assert opened.results().equals(before)


def test_verdicts_survive_a_restart_a_new_name_and_another_method(tmp_path):
    with running(tmp_path) as client:
        opened = File(client, CONTENT)
        opened.judge(7, False), opened.judge(20, True)
    with running(tmp_path) as client:
        opened = File(client, CONTENT, "renamed.csv")
        opened.run({"method": "zscore"})
        assert verdicts_of(opened) == {7: False, 20: True}
        assert verdicts_of(File(client, samples.mixed(seed=1))) == {}


def test_a_verdict_stays_with_its_line_when_the_header_moves(client):
    opened = File(client, CONTENT)
    opened.judge(7, False)
    opened.run({"reading.header_row": "3"})
    assert verdicts_of(opened) == {5: False}
    assert "earlier run" in opened.judge(7, True).text


def test_two_apps_keep_each_others_verdicts(client, tmp_path):
    with running(tmp_path / "verdicts") as other:
        both = [File(client, CONTENT), File(other, CONTENT)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda row: both[row % 2].judge(row, row > 3), range(8)))
    assert verdicts_of(File(client, CONTENT)) == {row: row > 3 for row in range(8)}


def test_format_version_1_opens_and_is_kept_whole(client, tmp_path):
    path = store(tmp_path, VERSION_1)
    opened = File(client, CONTENT)
    assert verdicts_of(opened) == {7: False, 20: True}
    opened.judge(0, True)
    added = {"sheet": None, "line": 2, "is_outlier": True}
    old = json.loads(VERSION_1)
    assert json.loads(path.read_text()) == old | {"sha256": DIGEST, "verdicts": [*old["verdicts"], added]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1[:-9], "damaged"),
        (VERSION_1.replace("22", '"22"'), "damaged"),
        (VERSION_1.replace("22", "9" * 25), "damaged"),
        pytest.param("[" * 100_000, "damaged", id="nested"),
        ("[]", "damaged"),
        (VERSION_1.replace('"version": 1', '"version": 2'), "Upgrade Outcrop"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(client, tmp_path, text, message):
    opened, path = File(client, CONTENT), store(tmp_path, text)
    for problem in (opened.judge(1, True).text, File(client, CONTENT).ending["problem"]):
        assert message in problem and str(path) in problem
    assert path.read_text() == text


def test_a_verdict_that_cannot_be_saved_is_refused(client, tmp_path):
    opened = File(client, CONTENT)
    (tmp_path / "verdicts").write_text("in the way")
    assert "Cannot keep verdicts" in opened.judge(7, False).text
    assert opened.listed("judged") == []


@pytest.mark.parametrize("row", [-1, 400])
def test_a_verdict_needs_a_real_row(client, row):
    assert File(client, CONTENT).judge(row, True).text == f"There is no row {row}."

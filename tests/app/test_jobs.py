import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
import samples
from app_client import ENDLESS, File, labelled, metric, sales

import outcrop
from outcrop.app import form
from outcrop.app.choices import Choices
from outcrop.cli import main
from outcrop.methods.base import METHODS

DONE = {"state": "done", "problem": None}
AWKWARD = samples.mixed().rename({"weight": "-net weight; $(x)", "colour": "it's, a"})


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def repeated(opened):
    """What the page's command writes."""
    assert main([*shlex.split(opened.command())[1:], "--out", "again.parquet"]) == 0
    return pl.read_parquet("again.parquet").drop("seconds", strict=False)


@pytest.mark.parametrize(
    ("table", "fields", "cut"),
    [
        (samples.mixed(), {}, {"cut.sensitivity": "8"}),
        (samples.mixed(), {"method": "lof", "set.lof.k": "7", "set.knn.k": "2"}, {"cut.top": "9"}),
        (samples.mixed(), {"method": "iqr", "table.by": ["colour", "member"], "role.height": "ignored"}, {}),
        (samples.mixed(), {"reading.header_row": "2", "reading.day_first": "false"}, {}),
        (AWKWARD, {"role.-net weight; $(x)": "ignored", "role.it's, a": "text"}, {"cut.top": "3"}),
        (labelled(), {"role.bad": "labels"}, {}),
        (metric(), {"job": "series", "series.value": "requests"}, {"cut.top": "5"}),
        (metric(), {"job": "series", "method": "discords", "series.window": "24"}, {}),
        (sales(), {"job": "cube", "cube.dimensions": "product, state/city", "cube.aggregate": "mean"}, {}),
        (
            labelled(),
            {"job": "comparison", "comparison.truth": "bad", "comparison.method": ["iqr", "knn"]},
            {},
        ),
    ],
)
def test_the_command_repeats_the_run(client, table, fields, cut):
    table.write_csv("-my data.csv")
    opened = File(client, table, "-my data.csv")
    assert opened.run(fields) == opened.run(cut, "cut") == DONE
    assert (
        opened.results()
        .drop("seconds", "file", strict=False)
        .equals(repeated(opened).drop("file", strict=False))
    )


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        (labelled().write_csv(), {"cut.sensitivity": "2"}),
        (labelled().write_csv(), {"role.bad": "labels"}),
        (
            "A title\n\n" + labelled().write_csv(separator=";", decimal_comma=True),
            {"reading.header_row": "3"},
        ),
        (labelled().write_csv(include_header=False), {"reading.header_row": "0", "method": "knn"}),
        (labelled().write_ndjson(), {}),
    ],
    ids=["cut", "own labels", "title", "no header", "json"],
)
def test_the_command_repeats_a_run_with_verdicts(client, content, fields):
    opened = File(client, content.encode())
    assert opened.run(fields) == DONE
    opened.judge(0, False), opened.judge(50, True)
    Path("data.labels.csv").write_bytes(opened.download("labels"))
    result = ["score", "is_outlier", "reason"]
    assert opened.results().select(result).equals(repeated(opened).select(result))


def test_moving_a_tables_cut_scans_nothing(client, monkeypatch):
    opened = File(client, samples.mixed())
    monkeypatch.delattr("outcrop.app.run.scan")
    assert opened.run({"cut.top": "12"}, "cut") == DONE
    assert opened.results()["is_outlier"].sum() == 12


def test_cleaning_follows_the_verdicts(client):
    opened = File(client, table := samples.mixed())
    opened.run({"cut.top": "300"}, "cut")
    opened.judge(7, False)
    assert pl.read_csv(opened.download("cleaned"))["weight"][7] == 400
    opened.run({}, "cut")
    opened.judge(7, True)
    assert 30 < pl.read_csv(opened.download("cleaned"))["weight"][7] < 70
    changes = pl.read_csv(opened.download("changes", outliers="drop"))
    assert 7 in changes["row"]
    assert len(pl.read_csv(opened.download("cleaned", outliers="drop"))) == len(table) - len(changes)


def test_the_model_has_learnt_the_verdicts(client):
    opened, row = File(client, table := samples.mixed()), 7

    def is_flagged():
        Path("model.outcrop").write_bytes(opened.download("model"))
        return outcrop.load("model.outcrop").scan(table).rows["is_outlier"][row]

    assert is_flagged()
    opened.judge(row, False)
    assert not is_flagged()


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_tables_download_in_each_format(client, ending):
    opened = File(client, samples.mixed())
    for what, rows in [("results", 400), ("labels", 400), ("cleaned", 400)]:
        Path(f"got{ending}").write_bytes(opened.download(what, format=ending))
        assert len(outcrop.read(f"got{ending}")) == rows


def test_progress_counts_iterations_and_cancelling_keeps_the_last_result(client):
    opened = File(client, samples.mixed())
    before = opened.results()
    opened.start(ENDLESS)
    events = opened.events()
    steps = (event["done"] for event in events if event.get("total") == 10**9)
    assert next(steps) < next(steps)
    client.post(f"{opened.page}/cancel")
    assert list(events)[-1]["state"] == "cancelled"
    client.server.workspace.session(opened.page.removeprefix("files/")).work.wait()
    assert opened.results().equals(before)


def test_a_new_run_takes_the_place_of_one_in_hand(client):
    opened = File(client, samples.mixed())
    opened.start(ENDLESS)
    assert opened.run({"method": "iqr"}) == DONE
    assert opened.command() == "outcrop scan data.csv --method iqr"


def test_eight_jobs_at_once_give_what_they_give_alone(client):
    jobs = [
        (samples.mixed(1_500, seed), {"method": method})
        for seed, method in enumerate(["default", "default", "lof", "knn", "kmeans", "mahalanobis"])
    ] + [(metric(), {"job": "series"}), (sales(), {"job": "cube"})]

    def results(job):
        opened = File(client, job[0])
        assert opened.run(job[1] | {"reading.separator": ","}) == DONE
        return opened.results()

    alone = [results(job) for job in jobs]
    with ThreadPoolExecutor(8) as pool:
        assert all(a.equals(b) for a, b in zip(alone, pool.map(results, jobs), strict=True))


@pytest.mark.parametrize("content", [b"", b"a,b\n", b"a,b\n1,2\n", b"PK\x03\x04junk", b'{"a": 1}\n{"a"\n'])
def test_a_bad_file_gets_the_commands_message(client, content, capsys):
    Path("bad.csv").write_bytes(content)
    assert main(["scan", "bad.csv"]) == 2
    opened = File(client, content, "bad.csv")
    assert f"outcrop: {opened.ending['problem']}\n" == capsys.readouterr().err
    assert opened.part("result") == "" and "Reading the file" in opened.part("setup")
    assert File(client, samples.mixed()).ending == DONE


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"method": "lof", "set.lof.k": "0"}, "k must be a whole number, at least 1"),
        ({"method": "lfo"}, "There is no method"),
        ({"job": "poem"}, "There is no job"),
        ({"reading.header_row": "two"}, 'Header row must be a whole number, not "two".'),
        ({"reading.separator": "ab"}, "The separator must be one ASCII character"),
        ({"cut.top": "0"}, "top must be a whole number above 0"),
        ({"role.weight": "poem"}, "There is no type"),
    ],
)
def test_a_bad_setting_is_named_and_the_last_result_stays(client, fields, message):
    opened = File(client, samples.mixed())
    assert message in opened.run(fields)["problem"]
    assert opened.command() == "outcrop scan data.csv"
    assert 'name="role.weight"' in opened.part("setup")


def test_a_fault_of_our_own_ends_only_its_job(client, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr("outcrop.app.run.scan", lambda *_, **__: 1 / 0)
        opened = File(client, samples.mixed())
    assert "ZeroDivisionError" in opened.ending["problem"] and "Traceback" in caplog.text
    assert opened.run({}) == DONE


def test_choices_about_columns_that_are_gone_are_dropped(client):
    opened = File(client, samples.mixed())
    assert opened.run({"reading.header_row": "0", "role.weight": "text", "table.by": "colour"}) == DONE
    assert opened.command() == "outcrop scan data.csv --header-row 0"


@pytest.mark.parametrize("name", METHODS)
def test_the_form_has_every_setting_and_offers_only_what_is_allowed(name):
    fields = form.methods()[name].fields
    assert [field.name for field in fields] == list(METHODS[name].settings())
    for field in fields:
        for choice in field.choices:
            method = Choices.of([("method", name), (f"set.{name}.{field.name}", choice)]).arguments()[
                "method"
            ]
            assert str(getattr(method, field.name)).lower() == choice


def test_a_closed_file_is_gone(client):
    page = File(client, samples.mixed()).page
    client.delete(page)
    assert "no longer open" in client.get(f"{page}/result").text
    assert client.get(page).is_redirect

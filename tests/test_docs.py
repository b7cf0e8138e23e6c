"""The manual's examples run as they are written, its links lead somewhere, and its API is the code's."""

import inspect
import re
import shlex
from operator import attrgetter
from pathlib import Path

import pytest

import outcrop
import outcrop.sklearn
from outcrop.cli import main
from outcrop.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in re.findall(r"^(?:uv run )?outcrop (.*)", code.replace("\\\n", ""), re.MULTILINE):
            assert main(shlex.split(line, comments=True)) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))

    assert [link for link in links if not (page.parent / link).exists()] == []


API = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
# What the command, the report and the app need of a result, and users do not.
FOR_FACES = {"headline", "listing", "series_listing", "report_summary", "outcome", "scores", "column"}


def arguments_of(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    named = [each.name for each in parameters if each.kind == each.KEYWORD_ONLY]
    return ", ".join(
        [each.name for each in parameters if each.name not in named] + ["*"] * bool(named) + named
    )


def test_the_api_page_gives_the_real_arguments():
    calls = re.findall(r"`([\w.]+)\(([\w*, ]*)\)`", API.replace("`help()`", ""))

    assert len(calls) > 30
    assert {name: arguments_of(attrgetter(name)(outcrop)) for name, _ in calls} == dict(calls)


def test_the_api_page_has_every_public_name():
    listed = {name.removeprefix("outcrop.") for name in re.findall(r"`([\w.]+)[`(]", API)}
    kinds = [each for each in map(vars(outcrop).get, outcrop.__all__) if inspect.isclass(each)]
    members = {
        f"{kind.__name__}.{name}"
        for kind in kinds
        for name in vars(kind)
        if not (
            name.startswith("_")
            or name in FOR_FACES
            or hasattr(kind.__base__, name)
            or kind is outcrop.Reading
        )
    }

    assert {*outcrop.__all__, *outcrop.methods.__all__, *members} - listed == set()


def test_the_options_that_the_manual_names_exist():
    commands = [app[name] for name in app if not name.startswith("-")]
    arguments = [each for command in commands for each in command.assemble_argument_collection()]
    known = {name for each in arguments for name in each.names} | {"--help"}
    texts = [page.read_text(encoding="utf-8") for page in PAGES if page.name != "figures.md"]

    assert {name for text in texts for name in re.findall(r"`(--[a-z-]+)", text)} - known == set()

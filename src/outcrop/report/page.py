"""A summary as HTML: a fragment to embed, or one file that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache, partial
from importlib.resources import files

from outcrop.errors import InputError
from outcrop.files.writer import PathLike, atomically, check_target
from outcrop.report.rendering import render
from outcrop.report.summary import Section, Summary

_render = partial(render, "outcrop.report")

_SCRIPTS = ("charts", "listing", "findings", "table", "series", "cube", "comparison", "mount")


def fragment(summary: Summary) -> str:
    """HTML for a page that has loaded `assets`. `Outcrop.mount(element)` brings it to life."""
    return _render("summary", summary=summary)


def section_fragment(section: Section) -> str:
    """One section of `fragment`, to replace an earlier one with."""
    return _render("section", section=section)


@cache
def assets() -> dict[str, str]:
    """The style sheet and the scripts, by file name, in the order that they load."""
    static = files(__package__) / "static"
    ours = "\n".join((static / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return {
        "report.css": (static / "report.css").read_text("utf-8"),
        "plotly.js": (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        "report.js": f'(() => {{\n"use strict";\n{ours}}})();\n',
    }


def document(summary: Summary) -> str:
    """A whole page. Its policy lets only these scripts run, and lets nothing be fetched."""
    scripts = [assets()["plotly.js"], assets()["report.js"], "Outcrop.mount(document.body);"]
    digests = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    return _render(
        "document", summary=summary, style=assets()["report.css"], scripts=scripts, digests=digests
    )


def check_report(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse a name that would not open in a browser, or that may well be a table's."""
    if check_target(path, inputs).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page: end the name {path} with .html.")


def write_report(summary: Summary, path: PathLike, *inputs: PathLike | None) -> None:
    check_report(path, inputs)
    with atomically(path) as draft:
        draft.write_bytes(document(summary).encode(errors="replace"))

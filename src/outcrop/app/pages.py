"""The app's pages and their parts. Results are drawn by the report's own templates."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from outcrop.api.result import Result
from outcrop.app import downloads, form
from outcrop.app.run import Run
from outcrop.app.session import Opened, Session
from outcrop.files.writer import FORMATS
from outcrop.report.findings import findings_section
from outcrop.report.page import fragment, section_fragment
from outcrop.report.rendering import render
from outcrop.report.summary import Section, texts
from outcrop.report.table import overview_sections

ListName = Literal["queue", "flagged", "judged"]

_QUEUE = 30
_SAMPLED = 100  # rows, from which a few values show what each column holds

_render = partial(render, "outcrop.app")


class _Column(NamedTuple):
    name: str
    role: str
    samples: list[str]


class _Relisted(Result):
    """The same result, with another list in place of its outliers."""

    def __init__(self, found: Result, findings: Section) -> None:
        vars(self).update(vars(found))
        self._list = findings

    def _sections(self) -> list[Section]:
        return [self._list, *overview_sections(self.outcome, self._listed["row"].to_numpy())]


def home(root: str, sessions: Mapping[str, Session], most_upload_mb: int) -> str:
    return _render("home", root=root, sessions=list(sessions.items()), most_upload_mb=most_upload_mb)


def file(root: str, key: str, session: Session) -> str:
    return _render("file", root=root, key=key, name=session.name)


def setup(session: Session) -> str:
    opened = session.opened
    return _render(
        "setup",
        choices=session.choices,
        columns=_columns(opened) if opened else [],
        version=repr(opened and opened.reading),
        jobs=form.JOBS,
        methods=form.methods(),
        series_only=form.DISCORDS,
        roles=form.ROLES,
        reading=form.READING,
    )


def result(session: Session, shown: ListName) -> str:
    if (run := session.run) is None:
        return ""
    is_own_list = run.is_table and shown != "flagged"
    found = _Relisted(run.table, _findings(run, shown)) if is_own_list else run.found
    return _result(session, run, shown, report=fragment(found.report_summary()))


def review(session: Session, shown: ListName) -> str:
    """Only the parts of `result` that must follow a verdict at once."""
    run = session.finished()
    if shown == "flagged" or not run.is_table:
        return result(session, shown)
    findings = section_fragment(_findings(run, shown))
    return _result(session, run, shown, report=None, headline=run.table.headline(), findings=findings)


def _result(session: Session, run: Run, shown: ListName, **parts: str | None) -> str:
    cut = run.choices.cut
    return _render(
        "result",
        run=run,
        shown=shown,
        flagged=np.count_nonzero(run.table.outcome.judgement.scores >= run.table.cut) if run.is_table else 0,
        cut=cut,
        doublings=math.log2(cut.sensitivity or 1),
        downloads=downloads.offered(run),
        formats=FORMATS,
        command=downloads.command(run, session.name, session.path),
        **parts,
    )


def _findings(run: Run, shown: ListName) -> Section:
    found = run.table
    rows = found.to_review(_QUEUE)["row"].to_list() if shown == "queue" else list(run.verdicts)[::-1]
    return findings_section(found.outcome, found.row_names, np.array(rows, np.int64))


def _columns(opened: Opened) -> list[_Column]:
    cells = opened.source.frame.gather_every(opened.source.frame.height // _SAMPLED + 1)
    return [
        _Column(
            each.name,
            opened.roles.get(each.name, "automatic"),
            [*dict.fromkeys(texts(each.drop_nulls()))][:4],
        )
        for each in cells
    ]

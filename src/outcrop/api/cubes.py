"""Finding exceptions in a fact table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.api import display
from outcrop.api.result import Result, records
from outcrop.errors import InputError
from outcrop.files.options import Reading
from outcrop.files.reader import Data, open_source
from outcrop.files.source import Source
from outcrop.files.writer import PathLike
from outcrop.findings.cuts import CutOptions
from outcrop.findings.outcome import Outcome
from outcrop.findings.patterns import Pattern
from outcrop.findings.wording import counted
from outcrop.jobs.cube import limits, views
from outcrop.jobs.cube.cube import Cube
from outcrop.jobs.cube.facts import Aggregate, Layout
from outcrop.jobs.cube.labels import typed_facts
from outcrop.jobs.cube.proposal import Dimensions, choose_layout, described, named_dimensions
from outcrop.jobs.cube.reasons import exception_frame
from outcrop.jobs.cube.rows import judge_facts
from outcrop.jobs.cube.search import Search, search_cube
from outcrop.report.cube import cube_sections
from outcrop.report.page import write_report
from outcrop.report.summary import Section, Summary
from outcrop.scale.cubes import FileFacts, Summed, sample_facts
from outcrop.scale.inputs import is_large, is_many
from outcrop.scale.table import FileTable
from outcrop.table.encoded import Prepared, Schema, Table
from outcrop.table.roles import USED, Role


class CubeResult(Result):
    """The exceptions of a cube, and views to explore it by. Facts are tied to them when first asked for."""

    def __init__(
        self, search: Search, facts: Source | FileFacts, roles: Mapping[str, Role], notes: Sequence[str]
    ) -> None:
        self.search, self._facts, self._roles, self._notes = search, facts, roles, notes
        self._row_count = facts.frame.height if isinstance(facts, Source) else facts.table.rows

    @cached_property
    def outcome(self) -> Outcome:  # type: ignore[override]
        return self._outcome_of(self._facts if isinstance(self._facts, Source) else self._facts.whole())

    def write(self, path: PathLike) -> None:
        if isinstance(self._facts, Source):
            super().write(path)
        else:
            self._facts.write(path, lambda source: Result(self._outcome_of(source)).rows.drop("row"))

    def report(self, path: PathLike) -> None:
        file = self._facts.path if isinstance(self._facts, Source) else None
        write_report(self.report_summary(), path, file)

    def report_summary(self) -> Summary:
        file = self._facts.path if isinstance(self._facts, Source) else self._facts.table.inputs.given[0]
        return Summary(file, self.headline(), self._sections(), [], self.notes)

    def _outcome_of(self, source: Source) -> Outcome:
        data = Prepared(source, Schema(self._roles, ()), Table((), np.empty((0, source.frame.height))))
        return Outcome(data, judge_facts(self.search, source.frame), self.cut, "cube")

    @cached_property
    def exceptions(self) -> pl.DataFrame:
        """A line for each event, strongest first. A level that is null means all of its members."""
        frame = exception_frame(self.search, self.search.events)
        return frame.sort("score", descending=True, maintain_order=True)

    def view(self, by: str | Iterable[str] = (), where: Mapping[str, object] | None = None) -> pl.DataFrame:
        """A group-by or a slice, with where to look next.

        `self_exp` is how far a cell lies beyond the threshold, in standard deviations. `in_exp` is the
        largest `self_exp` beneath it, and `path_exp_<level>` the largest that a drill-down there leads to.

        Parameters
        ----------
        by
            The levels to group by. None gives the grand total.
        where
            For some levels, the member to keep, or a list of them.
        """
        return views.view(self.search, by or (), where or {}).frame()

    @property
    def dimensions(self) -> list[list[str]]:
        """The levels of each dimension, coarse to fine."""
        return [[level.name for level in dimension.levels] for dimension in self.search.cube.dimensions]

    @property
    def cut(self) -> float:
        return self.search.cut

    @property
    def roles(self) -> dict[str, str]:
        return dict(self._roles)

    @property
    def notes(self) -> list[str]:
        return list(self._notes)

    def headline(self) -> str:
        layout, count = self.search.cube.layout, len(self.exceptions)
        cells = sum(len(judged.cells) for judged in self.search.judged.values())
        return (
            f"{counted(self._row_count, 'row')}: the {layout.subject} "
            f"by {described(layout.dimensions)}, {counted(cells, 'cell')} "
            f"in {counted(len(self.search.judged), 'group-by')}. "
            f"{counted(count, 'exception') if count else 'No exceptions found'}."
        )

    def listing(self, n: int = 20) -> display.Listing:
        shown = self.exceptions.head(n)
        lines = [(f"{score:.2f}", reason) for score, reason in shown.select("score", "reason").rows()]
        more = len(self.exceptions) - len(shown)
        return display.Listing(self.headline(), ("score", "why"), lines, more, notes=self.notes)

    def to_dict(self) -> dict[str, Any]:
        """The result for programs. The facts are left out: one exception can hold millions."""
        layout = self.search.cube.layout
        return {
            "method": "cube",
            "row_count": self._row_count,
            "cut": self.cut,
            "roles": self.roles,
            "notes": self.notes,
            "dimensions": self.dimensions,
            "measure": layout.measure,
            "aggregate": layout.aggregate,
            "depth": self.search.depth,
            "exceptions": records(self.exceptions),
        }

    def _sections(self) -> list[Section]:
        return cube_sections(self.search)

    @cached_property
    def _patterns(self) -> list[Pattern]:
        return []  # facts repeat by nature


def scan_cube(
    data: Data,
    *,
    dimensions: Dimensions | None = None,
    measure: str | None = None,
    aggregate: Aggregate | None = None,
    depth: int | None = None,
    threshold: float | None = None,
    ignore: str | Iterable[str] | None = None,
    types: Mapping[str, str] | None = None,
    sensitivity: float | None = None,
    top: int | None = None,
    contamination: float | None = None,
    reading: Reading | None = None,
) -> CubeResult:
    """Find the cells of a fact table's group-bys that the rest of the cube does not explain.

    Parameters
    ----------
    data
        A path, or a pandas, Polars, Arrow or NumPy table, with a row for each fact. A folder, a glob or a
        very large file is summed in batches.
    dimensions
        Columns to group by. A list among them is a hierarchy, coarse to fine, and a date makes its own:
        `["date", "purpose", ["state", "region"]]`. Proposed from the data if not given.
    measure, aggregate
        The column to aggregate, and how: "sum", "count" or "mean". "count" alone counts rows.
    depth
        The most dimensions to split at once. By default all, or as many as is quick.
    threshold
        Standard deviations beyond which a cell is an exception. By default it allows for the number of cells.
    ignore, types
        Columns to leave out, and roles to use in place of the inferred ones.
    sensitivity, top, contamination
        Move the automatic cut, or replace it with a count of exceptions or a share of the cells.
    reading
        How to read a file, where looking at it is not enough.
    """
    cut = CutOptions(sensitivity=sensitivity, top=top, contamination=contamination)
    if depth is not None and not (isinstance(depth, Integral) and depth > 0):
        raise InputError(f"depth must be a whole number above 0, not {depth!r}.")
    if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold < math.inf):
        raise InputError(f"threshold must be a number above 0, not {threshold!r}.")
    data = FileTable.at(data, reading) if is_many(data) or is_large(data) else data
    if isinstance(data, FileTable):  # the layout is chosen on a sample
        source, reading = sample_facts(data), data.shape.reading
    else:
        source = open_source(data, reading)
    named = None if dimensions is None else named_dimensions(source, dimensions)
    source, roles = typed_facts(source, chain(*named or ()), reading, ignore, types)
    layout, notes = choose_layout(source, roles, named, measure, aggregate)
    progress.advance("Summing the facts")
    facts = FileFacts.of(data, source, layout, types) if isinstance(data, FileTable) else source
    summed = Summed.of(facts, layout) if isinstance(facts, Source) else facts.summed()
    search = search_cube(Cube.of(summed.cells, layout), cut, threshold, depth)
    notes = [*source.notes, *notes, *_caveats(search, summed)]
    return CubeResult(search, facts, _roles_in(layout, roles), notes)


def _roles_in(layout: Layout, roles: Mapping[str, Role]) -> dict[str, Role]:
    def role(name: str) -> Role:
        if name == layout.measure:
            return roles[name] if layout.aggregate == "count" else "number"
        if name in layout.columns:
            return roles[name] if roles[name] in ("time", "boolean") else "category"
        return "ignored" if roles[name] in USED else roles[name]

    return {name: role(name) for name in roles}


def _caveats(search: Search, summed: Summed) -> Iterable[str]:
    """What was left out of the totals, or of the search."""
    cube, layout = search.cube, search.cube.layout
    if summed.misfits:
        yield f"Could not read {counted(summed.misfits, 'cell')}, now blank. On {summed.first_misfit}."
    if summed.blanks:
        yield f"Left out {counted(summed.blanks, 'row')} where {layout.measure} is blank."
    if cube.undated:
        yield f"Left out {counted(cube.undated, 'row')} without a date."
    if search.depth < (most := len(cube.dimensions)):
        yield (
            f"Searched to depth {search.depth}: the {len(search.judged):,} of "
            f"{limits.group_by_count(cube, most):,} group-bys that split at most "
            f"{counted(search.depth, 'dimension')}. To go deeper, name fewer dimensions or set --depth."
        )
    if not any(judged.tested for judged in search.judged.values()):
        yield "The cube has too few cells to judge any."

"""A finished job, with the verdicts and the cut that the user has since applied to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from outcrop.api.comparison import Comparison, compare
from outcrop.api.cubes import scan_cube
from outcrop.api.result import Result
from outcrop.api.series import scan_series
from outcrop.api.tables import scan
from outcrop.app.choices import Choices
from outcrop.app.remembering import remembering
from outcrop.errors import InputError
from outcrop.files.source import Source
from outcrop.jobs.cube.proposal import hierarchies


@dataclass(frozen=True)
class Run:
    choices: Choices
    source: Source
    found: Result | Comparison
    scanned: Result | None = None
    """A table's result before any verdict or cut, both of which then apply with no new scan."""
    verdicts: Mapping[int, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, choices: Choices, source: Source, name: str) -> "Run":
        arguments, cut = choices.arguments(), choices.cut.given()
        match choices.job:
            case "table":
                scanned = remembering(scan(source, **arguments))
                return cls(choices, source, scanned, scanned)
            case "series":
                return cls(choices, source, scan_series(source, **arguments, **cut))
            case "cube":
                if "dimensions" in arguments:
                    arguments["dimensions"] = hierarchies([arguments["dimensions"]], source)
                return cls(choices, source, scan_cube(source, **arguments, **cut))
        methods = arguments.pop("method", None)
        return cls(choices, source, compare({name: source}, methods=methods, **arguments, **cut))

    @property
    def edition(self) -> str:
        """Names the way that the file was read. A row's position means something only within one."""
        return repr(self.choices.reading)

    @property
    def is_table(self) -> bool:
        return self.scanned is not None

    @property
    def table(self) -> Result:
        if not (self.is_table and isinstance(self.found, Result)):
            raise InputError("This page shows an earlier run. Reload it.")
        return self.found

    def ranked(self, verdicts: Mapping[int, bool]) -> "Run":
        """A table's run as these verdicts and its own cut leave it."""
        if self.scanned is None:
            return self
        outcome = self.scanned.relabel(verdicts).outcome
        if (cut := self.choices.cut).given():
            outcome = replace(outcome, cut=cut.level(outcome.judgement.scores, outcome.judgement.cut))
        return replace(self, found=Result(outcome), verdicts=verdicts)

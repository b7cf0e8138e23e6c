"""The groups of options that mean the same in every command."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from outcrop.errors import InputError
from outcrop.files.options import Reading
from outcrop.files.reader import Data
from outcrop.files.source import Source, match_column
from outcrop.files.writer import check_format, check_target
from outcrop.findings.cuts import CutOptions
from outcrop.methods.base import Method, method_named
from outcrop.methods.default.method import LookFor
from outcrop.report.page import check_report

File = str
"""Not a `Path`, since "-" is standard input."""
Column = Annotated[str | None, Parameter(metavar="COLUMN")]
ColumnList = Annotated[list[str] | None, Parameter(metavar="COLUMN")]
Pairs = Annotated[list[str] | None, Parameter(metavar="NAME=VALUE")]

Narrowing = Annotated[LookFor | None, Parameter(help="Look only for odd rows, or only for wrong cells.")]
By = Annotated[ColumnList, Parameter(help="Judge each row within its group, such as store or store,product.")]
Labels = Annotated[
    Column, Parameter(help="A column with 1 for known outliers, 0 for known normal rows, and blanks.")
]
Probability = Annotated[
    Column, Parameter(help="A column with each row's chance of being real, from 0 to 1 or written with %.")
]
Truth = Annotated[
    Column,
    Parameter(help="A column of labels, 1 or 0, to judge the result against. The scan does not see it."),
]


@dataclass(frozen=True, kw_only=True)
class Columns:
    """
    Parameters
    ----------
    ignore
        Columns to leave out, such as id,notes.
    types
        Roles in place of the inferred ones, such as zip=category. The roles are number, category,
        boolean, time, identifier and text.
    """

    ignore: ColumnList = None
    types: Annotated[list[str] | None, Parameter(metavar="COLUMN=ROLE")] = None

    def arguments(self, source: Source, *also_ignored: str | None) -> dict[str, Any]:
        ignored = [*column_names(self.ignore, source), *filter(None, also_ignored)]
        return {"ignore": ignored, "types": pairs(self.types, "--types")}


@dataclass(frozen=True, kw_only=True)
class MethodChoice:
    """
    Parameters
    ----------
    method
        A named method, in place of the default. `outcrop methods` lists them.
    set
        A setting of the method, as name=value.
    seed
        The same seed gives the same result.
    """

    method: Annotated[str | None, Parameter(metavar="NAME")] = None
    set: Pairs = None
    seed: int = 0

    def chosen(self) -> Method:
        return method_named(self.method or "default", pairs(self.set, "--set"))

    def arguments(self, look_for: str | None) -> dict[str, Any]:
        return {"method": self.chosen(), "look_for": look_for, "seed": self.seed}


@dataclass(frozen=True, kw_only=True)
class Output:
    """
    Parameters
    ----------
    show
        How many findings to print.
    out
        Write every row with its result: .csv, .tsv, .xlsx, .parquet or .jsonl.
    report
        Write the result as one HTML file, with pictures.
    json
        Print the result as JSON.
    fail_on_outliers
        Exit with 1 when there is an outlier.
    """

    show: int = 20
    out: Path | None = None
    report: Path | None = None
    json: bool = False
    fail_on_outliers: bool = False

    def check(self, *inputs: Data) -> None:
        """Fail before the work, not after it."""
        if not 0 <= self.show <= 10**9:
            raise InputError("--show must be from 0 to 1,000,000,000.")
        if self.out:
            check_format(self.out)
            check_target(self.out, inputs)
        if self.report:
            check_report(self.report, inputs)


@dataclass(frozen=True, kw_only=True)
class _Reading(Reading):
    __doc__ = Reading.__doc__
    sheet: str | None = None
    decimal: Annotated[Literal[".", ","] | None, Parameter(show_choices=False, metavar="MARK")] = None
    day_first: Annotated[bool | None, Parameter(negative="--no-day-first")] = None


# An option that a command cannot use is left out of its help, but still gets an error that says why.
@dataclass(frozen=True, kw_only=True)
class _Cut(CutOptions):
    __doc__ = CutOptions.__doc__
    fdr: Annotated[float | None, Parameter(show=False)] = None


@dataclass(frozen=True, kw_only=True)
class _EndlessCut(_Cut):
    __doc__ = CutOptions.__doc__
    top: Annotated[int | None, Parameter(show=False)] = None


def _group(name: str) -> Parameter:
    return Parameter(name="*", group=Group.create_ordered(name))


OutputGroup = Annotated[Output, _group("Output")]
CutGroup = Annotated[_Cut, _group("The cut")]
ModelCutGroup = Annotated[CutOptions, _group("The cut")]
EndlessCutGroup = Annotated[_EndlessCut, _group("The cut")]
ColumnsGroup = Annotated[Columns, _group("Columns")]
MethodGroup = Annotated[MethodChoice, _group("Method")]
ReadingGroup = Annotated[_Reading, _group("Reading")]

NO_OUTPUT, NO_CUT, NO_COLUMNS, NO_METHOD, NO_READING = (
    Output(),
    _EndlessCut(),
    Columns(),
    MethodChoice(),
    _Reading(),
)


def without_fdr(cut: CutOptions) -> dict[str, Any]:
    """The cut as arguments for a job that has no p-values."""
    if cut.fdr is not None:
        raise InputError(
            "--fdr needs p-values: use it in outcrop scan --model, with a model fitted with --trusted."
        )
    return cut.given()


def split(given: Sequence[str] | None) -> list[str]:
    """Words from options that may repeat, or hold commas."""
    return [part.strip() for text in given or () for part in text.split(",")]


def column_names(given: Sequence[str] | None, source: Source) -> list[str]:
    """As `split`, but a comma within a real name is kept."""
    columns = source.frame.columns
    parts = ([text] if match_column(text, columns) else text.split(",") for text in given or ())
    return [source.column(name.strip()) for names in parts for name in names]


def pairs(given: Sequence[str] | None, option: str) -> dict[str, str]:
    """name=value, from options that may repeat, or hold commas."""
    found = {}
    for text in given or ():
        parts = text.split(",")
        for pair in parts if all("=" in part for part in parts) else [text]:
            name, equals, value = pair.rpartition("=")
            if not equals:
                raise InputError(f'{option} takes name=value, not "{pair}".')
            found[name.strip()] = value.strip()
    return found

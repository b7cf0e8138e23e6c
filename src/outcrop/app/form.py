"""The fields of the form. Each stands for an option of the command, and holds text as that would."""

import inspect
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from outcrop.jobs.comparison.datasets import DataKind
from outcrop.jobs.cube.facts import Aggregate
from outcrop.jobs.series.representations import REPRESENTATIONS
from outcrop.methods.base import METHODS, Setting

Control = Literal[
    "text", "integer", "number", "boolean", "choice", "column", "columns", "hierarchies", "methods"
]

DISCORDS = "discords"


class Field(NamedTuple):
    name: str
    label: str
    control: Control = "text"
    about: str = ""
    blank: str = "automatic"
    """What leaving it empty means."""
    choices: Sequence[str] = ()


class Job(NamedTuple):
    command: str
    about: str
    fields: Sequence[Field]
    has_method: bool = False


class MethodForm(NamedTuple):
    label: str
    about: str
    fields: Sequence[Field] = ()


READING = (
    Field("sheet", "Sheet", about="Its name, or its number from 1."),
    Field("header_row", "Header row", "integer", "0 when there is none."),
    Field("separator", "Separator", about='One character, or "tab".'),
    Field("encoding", "Encoding", about="Such as utf-8 or cp1251."),
    Field("decimal", "Decimal mark", "choice", choices=(".", ",")),
    Field("day_first", "Day first", "boolean", "Is 01/02/2024 in February?", choices=("true", "false")),
)
CUT = (
    Field("sensitivity", "Sensitivity", "number"),
    Field("top", "The count", "integer"),
)
ROLES = ("number", "category", "boolean", "time", "identifier", "text", "ignored", "labels")

_TABLE = (
    Field("by", "Within groups of", "columns", blank="no groups"),
    Field("probability", "Probability", "column", "Each row's chance of being real.", "none"),
)
_SERIES = (
    Field("time", "Time", "column"),
    Field("value", "Values", "columns", blank="all numbers"),
    Field("by", "A series for each", "columns", blank="one series"),
    Field("window", "Window", "integer", "In points, for discords or a table method."),
    Field("representation", "Representation", "choice", "What a table method sees.", choices=REPRESENTATIONS),
)
_CUBE = (
    Field(
        "dimensions", "Dimensions", "hierarchies", "Join a hierarchy with /, as in date, product, state/city."
    ),
    Field("measure", "Measure", "column"),
    Field("aggregate", "Aggregate", "choice", choices=get_args(Aggregate)),
    Field("depth", "Depth", "integer", "The most dimensions to split at once."),
)
_COMPARISON = (
    Field("truth", "Labels", "column", "1 for an outlier, 0 for a normal row."),
    Field("kind", "Read as", "choice", choices=get_args(DataKind)),
    Field("method", "Methods", "methods", blank="default"),
)
JOBS = {
    "table": Job("scan", "Odd rows and wrong cells.", _TABLE, has_method=True),
    "series": Job("series", "Odd stretches of values over time.", _SERIES, has_method=True),
    "cube": Job("cube", "Totals that the rest of a fact table does not explain.", _CUBE),
    "comparison": Job("compare", "How well each method finds the outliers that are labelled.", _COMPARISON),
}


def methods() -> dict[str, MethodForm]:
    forms = {
        name: MethodForm(
            method.__name__,
            (inspect.getdoc(method) or "").partition("\n\n")[0],
            [_setting_field(setting) for setting in method.settings().values()],
        )
        for name, method in sorted(METHODS.items(), key=lambda each: (each[0] != "default", each[0]))
    }
    return forms | {DISCORDS: MethodForm("Discords", "Windows whose shape is like no other in the series.")}


def _setting_field(setting: Setting) -> Field:
    kinds = set(setting.kinds) - {type(None)}
    default = "automatic" if setting.default is None else str(setting.default).lower()
    if kinds <= {bool}:
        choices = [*setting.choices, *(("true", "false") if kinds else ())]
        others = [choice for choice in choices if choice != default]
        return Field(setting.name, setting.name, "choice", setting.about, default, others)
    return Field(setting.name, setting.name, "text", setting.about, default)

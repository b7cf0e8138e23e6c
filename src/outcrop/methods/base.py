"""What a method is: a small class of settings, which fits a detector, which judges rows."""

import dataclasses
import math
import types
import typing
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Literal, NamedTuple, Self, dataclass_transform

import numpy as np

from outcrop.arrays import Ints
from outcrop.errors import InputError, unknown
from outcrop.files.store import stored
from outcrop.findings.finding import Judgement
from outcrop.table.encoded import Table

FEWEST_ROWS = 3
METHODS: dict[str, type["Method"]] = {}


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a job asks of a method, beyond the method's own settings."""

    seed: int = 0
    trusted: bool = False
    """The fitted rows are known to be normal."""
    top: int | None = None
    """Only this many of the highest scores need be exact."""
    share: float = 1.0
    """The fitted rows are a fair sample of this share of the rows to be judged."""

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**63):
            raise InputError(f"seed must be a whole number from 0 to {2**63 - 1:,}, not {self.seed!r}.")

    def population(self, sampled: int) -> int:
        """How many rows the cut must allow for, given how many were fitted on."""
        return round(sampled / self.share)

    def deviations(self, in_sample: float) -> float:
        """The standard deviations that as few of all the rows pass by chance as pass these in the sample."""
        return math.hypot(in_sample, math.sqrt(-2 * math.log(self.share)))


class Detector(ABC):
    """A fitted method: a frozen dataclass of plain arrays, which `stored` makes savable."""

    @abstractmethod
    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        """Score rows. With `own` they are the fitted rows, and each is left out of its own evidence."""

    @property
    def holds_rows(self) -> bool:
        """Whether a saved copy contains values from real rows."""
        return False


class GroupedDetector(Detector):
    """Fitted to many groups at once."""

    @abstractmethod
    def judge_groups(self, table: Table, groups: Ints, *, own: bool) -> Judgement:
        """Score each row within the group of its number. With a single group, `groups` may be empty."""

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        return self.judge_groups(table, np.zeros(0, np.int64), own=own)


def setting(
    default: Any, about: str, *, least: float = -math.inf, above: float = -math.inf, most: float = math.inf
) -> Any:
    """Declare a setting. Command options, validation and saving all follow from this."""
    return dataclasses.field(default=default, metadata={"about": about, "bounds": (least, above, most)})


class Setting(NamedTuple):
    name: str
    default: Any
    about: str
    kinds: tuple[type, ...]
    choices: tuple[Any, ...]
    bounds: tuple[float, float, float]

    def checked(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if type(value) is int and float in self.kinds:
            value = float(value)
        if isinstance(value, str) and value in self.choices:
            return value
        least, above, most = self.bounds
        if type(value) in self.kinds and (
            not isinstance(value, int | float) or (least <= value <= most and value > above)
        ):
            return value
        raise InputError(f"{self.name} must be {self.allowed()}, not {value!r}.")

    def parsed(self, text: str) -> Any:
        """The value that `--set name=text` means."""
        words = {"true": True, "yes": True, "false": False, "no": False, "none": None, "auto": None}
        if (word := text.strip().lower()) in self.choices:
            return word
        for convert in (words.__getitem__, int, float):
            try:
                return convert(word)
            except (KeyError, ValueError):
                continue
        return text

    def allowed(self) -> str:
        names = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
        limits = zip(("at least", "above", "at most"), self.bounds, strict=True)
        bounds = " and ".join(f"{word} {bound:g}" for word, bound in limits if math.isfinite(bound))
        kinds = [
            f"{names[kind]}, {bounds}" if bounds else names[kind] for kind in self.kinds if kind in names
        ]
        return " or ".join([*map(str, self.choices), *kinds])


@dataclass_transform(frozen_default=True)
class Method(ABC):
    """Subclasses are frozen dataclasses of `setting`s. The docstring's first paragraph says when to use one.

    A class whose name starts with an underscore only shares settings, and is not listed.
    """

    name: ClassVar[str]
    weighs_rows: ClassVar[bool] = False
    """Whether it honours `Table.weights`. A method that does not is refused a probability."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)
        if not cls.__name__.startswith("_"):
            cls.name = cls.__name__.lower()
            METHODS[cls.name] = stored(f"method.{cls.name}")(cls)

    def __new__(cls, *_: Any, **given: Any) -> Self:
        for name in given.keys() - cls.settings().keys():
            raise unknown(f"{cls.__name__} setting", name, cls.settings())
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, declared in self.settings().items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))

    @classmethod
    def settings(cls) -> Mapping[str, Setting]:
        fields = dataclasses.fields(cls)  # type: ignore[arg-type]
        return {
            f.name: Setting(f.name, f.default, f.metadata["about"], *_options(f.type), f.metadata["bounds"])
            for f in fields
        }

    @abstractmethod
    def fit(self, table: Table, task: Task) -> Detector: ...

    def fit_groups(self, table: Table, starts: Ints, task: Task) -> GroupedDetector | None:
        """Fit groups that lie one after another, if there is a quicker way than one at a time."""
        return None

    def scan(self, table: Table, task: Task) -> Judgement:
        """Judge a table against itself. Override it where fitting already gives the scores."""
        return self.fit(table, task).judge(table, own=True)


def _options(annotation: Any) -> tuple[tuple[type, ...], tuple[Any, ...]]:
    """The types and the literal words that an annotation allows."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    members = typing.get_args(annotation) if is_union else (annotation,)
    literals = [member for member in members if typing.get_origin(member) is Literal]
    choices = tuple(choice for literal in literals for choice in typing.get_args(literal))
    return tuple(member for member in members if member not in literals), choices


def method_named(name: str, settings: Mapping[str, str] | None = None) -> Method:
    """The method that the command line names, with its settings given as text."""
    key = name.lower().replace("_", "").replace("-", "")
    if key not in METHODS:
        raise unknown("method", name, METHODS)
    declared = METHODS[key].settings()
    given = {each.replace("-", "_"): text for each, text in (settings or {}).items()}
    return METHODS[key](
        **{each: declared[each].parsed(text) if each in declared else text for each, text in given.items()}
    )

"""A filled form, as the arguments of a public function and as the command that does the same."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from outcrop.api.display import printable
from outcrop.app import form
from outcrop.errors import InputError, unknown
from outcrop.files.options import Reading
from outcrop.findings.cuts import CutOptions
from outcrop.methods.base import Method, method_named


@dataclass(frozen=True)
class Choices:
    filled: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The texts of the fields that are not empty, under names such as "series.by" or "role.price"."""

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Choices":
        filled: dict[str, list[str]] = {}
        for name, text in pairs:
            if text:
                filled.setdefault(name, []).append(text)
        return cls(filled)

    @property
    def job(self) -> str:
        if (name := self.text("job") or "table") not in form.JOBS:
            raise unknown("job", name, form.JOBS)
        return name

    @property
    def method_name(self) -> str:
        return self.text("method") or "default"

    @property
    def reading(self) -> Reading:
        return Reading(**self._values("reading", form.READING))

    @property
    def sheet(self) -> str | None:
        return self.text("reading.sheet") or None

    @property
    def cut(self) -> CutOptions:
        return CutOptions(**self._values("cut", form.CUT))

    @property
    def roles(self) -> dict[str, str]:
        """Only those that the user corrected."""
        return self._section("role")

    def text(self, name: str) -> str:
        return self.filled.get(name, [""])[0]

    def without(self, *names: str) -> "Choices":
        return Choices({name: texts for name, texts in self.filled.items() if name not in names})

    def with_cut(self, other: "Choices") -> "Choices":
        """These choices, with the cut of `other` in place of their own."""
        names = [f"cut.{each.name}" for each in form.CUT]
        cut = {name: other.filled[name] for name in names if name in other.filled}
        return Choices({**self.without(*names).filled, **cut})

    def with_labels(self, column: str) -> "Choices":
        """These choices, with `column` in place of any other column of labels."""
        roles = {name: "ignored" for name, role in self.roles.items() if role == "labels"} | {
            column: "labels"
        }
        return Choices({**self.filled, **{f"role.{name}": [role] for name, role in roles.items()}})

    def among(self, columns: Collection[str]) -> "Choices":
        """Without the columns that are gone, now that the file is read in another way."""
        naming = {
            f"{job}.{each.name}"
            for job, about in form.JOBS.items()
            for each in about.fields
            if each.control in ("column", "columns")
        }
        gone = {f"role.{name}" for name in self.roles if name not in columns}
        return Choices.of(
            (name, text)
            for name, texts in self.filled.items()
            for text in texts
            if name not in gone and (name not in naming or text in columns)
        )

    def arguments(self) -> dict[str, Any]:
        """For the job's function: all but the data and the cut."""
        job = form.JOBS[self.job]
        ignore = [name for name, role in self.roles.items() if role == "ignored"]
        arguments = {"reading": self.reading, "types": self.roles, "ignore": ignore}
        arguments |= self._values(self.job, job.fields)
        return arguments | ({"method": self._method()} if job.has_method else {})

    def command(self, file: str) -> str:
        """For a POSIX shell."""
        words = ["outcrop", form.JOBS[self.job].command, f"./{file}" if file.startswith("-") else file]
        for name, text in self._options():
            option = f"--{name.replace('_', '-')}"
            if name == "day_first":
                words.append(option if text == "true" else "--no-day-first")
            else:
                words += [f"{option}={text}"] if text.startswith("-") else [option, text]
        return printable(shlex.join(words))

    def _options(self) -> Iterator[tuple[str, str]]:
        job = form.JOBS[self.job]
        if job.has_method:
            if self.method_name != "default":
                yield "method", self.method_name
            yield from (("set", f"{name}={text}") for name, text in self._settings().items())
        for name, role in self.roles.items():
            if role == "ignored":
                yield "ignore", name
            elif role == "labels" and self.job == "table":
                yield "labels", name
            else:
                yield "types", f"{name}={role}"
        for section, fields in [(self.job, job.fields), ("cut", form.CUT), ("reading", form.READING)]:
            for each in fields:
                yield from ((each.name, text) for text in self.filled.get(f"{section}.{each.name}", ()))

    def _method(self) -> Method | str:
        if self.method_name == form.DISCORDS:
            return form.DISCORDS
        return method_named(self.method_name, self._settings())

    def _settings(self) -> dict[str, str]:
        return self._section(f"set.{self.method_name}")

    def _section(self, section: str) -> dict[str, str]:
        names = (name for name in self.filled if name.startswith(f"{section}."))
        return {name.removeprefix(f"{section}."): self.text(name) for name in names}

    def _values(self, section: str, fields: Iterable[form.Field]) -> dict[str, Any]:
        given = ((each, self.filled.get(f"{section}.{each.name}")) for each in fields)
        return {each.name: _value(each, texts) for each, texts in given if texts}


def _value(declared: form.Field, texts: Sequence[str]) -> Any:
    if declared.control in ("columns", "methods"):
        return list(texts)
    if declared.control == "boolean":
        return texts[0] == "true"
    if declared.control not in ("integer", "number"):
        return texts[0]
    convert, wanted = (int, "a whole number") if declared.control == "integer" else (float, "a number")
    try:
        return convert(texts[0])
    except ValueError:
        raise InputError(f'{declared.label} must be {wanted}, not "{texts[0]}".') from None

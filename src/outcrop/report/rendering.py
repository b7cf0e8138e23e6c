"""Filling in the templates of a package. Users' text is escaped, and a missing name is an error."""

from functools import cache
from typing import TYPE_CHECKING, Any

from outcrop.findings.wording import counted, percent
from outcrop.table.column import number

if TYPE_CHECKING:
    from jinja2 import Environment


def render(package: str, template: str, /, **values: Any) -> str:
    return _environment(package).get_template(f"{template}.html").render(values)


@cache
def _environment(package: str) -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "ensure_ascii": False,
        "allow_nan": False,
    }
    environment.filters.update(
        counted=counted, percent=percent, number=number, zip=zip, grouped="{:,}".format
    )
    return environment

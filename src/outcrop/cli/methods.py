"""The command that lists the methods."""

import inspect
from typing import Any

from outcrop.api.display import Listing
from outcrop.cli.terminal import show, show_json
from outcrop.methods.base import METHODS, Method, method_named


def methods(name: str | None = None, /, *, json: bool = False) -> None:
    """List the methods, when to use each, and their settings.

    Examples:

    ```
    outcrop methods
    outcrop methods lof
    ```

    Parameters
    ----------
    name
        Explain this method's settings in full.
    json
        Print the list as JSON.
    """
    kinds = [type(method_named(name))] if name else list(METHODS.values())
    if json:
        show_json([_described(kind) for kind in kinds])
    elif name:
        lines = [
            (each.name, _as_typed(each.default), f"{each.about} Takes {each.allowed()}.")
            for each in kinds[0].settings().values()
        ]
        show(
            Listing(
                f"{kinds[0].name}: {' '.join(_paragraphs(kinds[0]))}",
                ("setting", "default", "meaning"),
                lines,
            )
        )
    else:
        headline = "Choose with --method NAME --set key=value. For one method in full: outcrop methods NAME"
        show(
            Listing(headline, ("method", "when to use it, and its settings"), [_line(kind) for kind in kinds])
        )


def _line(kind: type[Method]) -> tuple[str, str]:
    settings = ", ".join(f"{each.name}={_as_typed(each.default)}" for each in kind.settings().values())
    return kind.name, f"{_paragraphs(kind)[0]} ({settings})"


def _described(kind: type[Method]) -> dict[str, Any]:
    settings = [
        {"name": each.name, "default": each.default, "about": each.about, "takes": each.allowed()}
        for each in kind.settings().values()
    ]
    return {"name": kind.name, "about": _paragraphs(kind)[0], "settings": settings}


def _paragraphs(kind: type[Method]) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(kind.__doc__ or "").split("\n\n")]


def _as_typed(value: object) -> str:
    return "auto" if value is None else str(value).lower()

"""The commands, and how each way of ending becomes an exit code."""

import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

import outcrop
from outcrop.cli import tables
from outcrop.cli.terminal import tell
from outcrop.errors import InputError

app = App(
    name="outcrop",
    help="Find what is odd in data, and say why. Try `outcrop scan --example`.",
    version=lambda: version("outcrop"),
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.command(tables.scan)
app.command(tables.fit)
app.command(tables.example)
for package in outcrop._PACKAGES:
    for command in package.COMMANDS:
        app.command(pkgutil.resolve_name(command))


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        tell(f"outcrop: {' '.join(str(error).split())}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again on exit
        return 141
    return int(status or 0)

"""The commands, and how each way of ending becomes an exit code."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from outcrop.cli import cleaning, comparison, cube, methods, series, serve, stream, tables
from outcrop.cli.terminal import tell
from outcrop.errors import InputError

app = App(
    name="outcrop",
    help="Find what is odd in data, and say why. Try `outcrop scan --example`.",
    version=lambda: version("outcrop"),
    default_parameter=Parameter(
        negative=(), show_default=lambda value: None if value is None or value is False else str(value)
    ),
    result_action="return_value",
)
_COMMANDS: Sequence[Callable[..., int | None]] = (
    tables.scan,
    series.series,
    cube.cube,
    stream.stream,
    tables.fit,
    cleaning.profile,
    cleaning.clean,
    comparison.compare,
    methods.methods,
    serve.app,
    tables.example,
)
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> int:
    # The libraries' many objects live to the end, so the collector need not visit them, now or on exit.
    gc.freeze()
    atexit.register(gc.freeze)
    if arguments is None:  # the process is ours, so a scheduler's time-out may as well tidy up
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    for output in (sys.stdout, sys.stderr):
        if isinstance(output, io.TextIOWrapper):
            output.reconfigure(errors="backslashreplace")
    try:
        status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        tell(f"outcrop: {' '.join(str(error).split())}")
        return 2
    except MemoryError:
        tell("outcrop: There is not enough memory for this.")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again on exit
        return 141
    return int(status or 0)

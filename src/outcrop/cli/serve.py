"""The command that starts the app."""

import signal
import sys
import threading
import webbrowser
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from outcrop.cli import options
from outcrop.cli.terminal import tell
from outcrop.errors import InputError


def app(
    file: Path | None = None,
    /,
    *,
    port: int = 0,
    no_browser: bool = False,
    verdict_folder: Path = Path("~/.outcrop/verdicts"),
    max_upload: int = 2_000,
    reading: options.ReadingGroup = options.NO_READING,
) -> None:
    """Look at outliers in a browser, and teach the detector with your verdicts.

    Examples:

    ```
    outcrop app
    outcrop app orders.csv
    ```

    Parameters
    ----------
    file
        A file to open at once.
    port
        The port on 127.0.0.1. With 0, any that is free.
    no_browser
        Only print the address.
    verdict_folder
        The folder that keeps verdicts.
    max_upload
        The largest file that can be dropped in, in MB.
    """
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('The app needs the app extra. In a clone of Outcrop, run: pip install ".[app]"')
    from outcrop.app.choices import Choices
    from outcrop.app.server import Server

    given = {f"reading.{name}": value for name, value in asdict(reading).items() if value is not None}
    if given and file is None:
        raise InputError("Reading options need a file. For one that you drop in, set them in the app.")
    server, page = Server(port, verdict_folder.expanduser(), max_upload), ""
    if file:
        texts = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in given.items()
        }
        page = f"files/{server.workspace.open_path(file, Choices.of(texts.items()))}"
    print(server.guard.url + page, flush=True)
    tell("Outcrop is running at this address, for this machine only. Stop it with Ctrl-C.")
    if not no_browser and sys.stdout.isatty():
        threading.Thread(
            target=webbrowser.open, args=[server.guard.single_use_url(page)], daemon=True
        ).start()
    if hasattr(signal, "SIGHUP"):  # closing the terminal must also remove the copies of the files
        signal.signal(signal.SIGHUP, server.handle_exit)
    server.serve_until_stopped()

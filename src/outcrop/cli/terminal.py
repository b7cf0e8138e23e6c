"""Standard output is for results. Progress and notes go to standard error."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from rich.console import Console

from outcrop import progress
from outcrop.api.display import Listing, print_listing, printable

_PATIENCE = 1.0  # seconds of work before progress is worth showing


def tell(note: str) -> None:
    print(printable(note), file=sys.stderr)


def show(listing: Listing) -> None:
    print_listing(listing, Console())


def show_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self.unsaid = ["Compiling for this machine. This happens once, and takes a few seconds."]

    def on_start(self, _: object) -> None:
        while self.unsaid:
            tell(self.unsaid.pop())

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def working() -> Iterator[None]:
    """Say when kernels are being compiled and, in a terminal, how far long work has come."""
    started, is_terminal = time.monotonic(), sys.stderr.isatty()

    def report(stage: str, done: int, total: int) -> None:
        if is_terminal and time.monotonic() - started > _PATIENCE:
            share = f" {done / total:.0%}" if total > 1 else ""
            print(f"\x1b[K{printable(stage)}…{share}", end="\r", file=sys.stderr, flush=True)

    try:
        with event.install_listener("numba:compile", _CompileNotice()), progress.watching(report):
            yield
    finally:
        if is_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)

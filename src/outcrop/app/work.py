"""A job on a thread of its own, which can be watched and cancelled."""

import logging
import threading
from collections.abc import Callable
from typing import NamedTuple

from numba.core import event

from outcrop import progress
from outcrop.errors import InputError


class Step(NamedTuple):
    stage: str
    done: int = 0
    total: int = 1


class _Cancelled(BaseException):
    """Like Ctrl-C, it must pass code that carries on after errors."""


class _Compiler(event.Listener):  # type: ignore[misc]
    """Numba compiles under one lock, on any thread, and every job that needs a new kernel waits."""

    depth = 0

    def on_start(self, _: object) -> None:
        self.depth += 1

    def on_end(self, _: object) -> None:
        self.depth -= 1


event.register("numba:compile", _compiler := _Compiler())


class Work:
    def __init__(self, job: Callable[["Work"], None]) -> None:
        self._step = Step("Starting")
        self.problem: str | None = None
        self.is_cancelled = False
        self._thread = threading.Thread(target=self._run, args=[job], name="outcrop-job", daemon=True)
        self._thread.start()

    @property
    def step(self) -> Step:
        return Step("Compiling for this machine, just once") if _compiler.depth else self._step

    @property
    def is_running(self) -> bool:
        """False as soon as it is cancelled, though its thread goes on to the next step."""
        return self._thread.is_alive() and not self.is_cancelled

    def cancel(self) -> None:
        self.is_cancelled |= self._thread.is_alive()

    def wait(self) -> None:
        self._thread.join()

    def _run(self, job: Callable[["Work"], None]) -> None:
        try:
            with progress.watching(self._advance):
                job(self)
        except _Cancelled:
            pass
        except BaseException as error:  # a panic in Polars is not an Exception
            self.problem = problem_in_words(error)
            if not isinstance(error, InputError):
                logging.getLogger("outcrop").exception("A job failed.")

    def _advance(self, stage: str, done: int, total: int) -> None:
        if self.is_cancelled:
            raise _Cancelled
        self._step = Step(stage, int(done), int(total))


def problem_in_words(error: BaseException) -> str:
    """What the command line would say."""
    if isinstance(error, InputError):
        return " ".join(str(error).split())
    return f"Outcrop failed with a {type(error).__name__}. The terminal that runs the app has the details."

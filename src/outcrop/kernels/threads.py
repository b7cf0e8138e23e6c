"""One thread pool for all work. Small pieces give progress, and let Ctrl-C through."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from outcrop import progress

T = TypeVar("T")
R = TypeVar("R")

_NAME = "outcrop-worker"


def thread_count() -> int:
    """All the cores that this process may use, unless OUTCROP_THREADS says otherwise."""
    asked = os.environ.get("OUTCROP_THREADS", "")
    if asked.isdigit() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Threads do not survive a fork, so each process gets its own pool.
    return ThreadPoolExecutor(threads, _NAME)


def each(work: Callable[[T], R], items: Sequence[T], stage: str | None = None) -> list[R]:
    """`work(item)` for every item, in order. Called from inside such work, it stays on that thread."""
    if len(items) < 2 or threading.current_thread().name.startswith(_NAME):
        return [work(item) for item in items]
    pool = _pool(thread_count(), os.getpid())
    futures = [pool.submit(work, item) for item in items]
    results: list[R] = []
    try:
        for future in futures:
            if stage:
                progress.advance(stage, len(results), len(items))
            results.append(future.result())
    finally:
        for future in futures:
            future.cancel()
    return results


def over_ranges(work: Callable[[int, int], R], count: int, size: int, stage: str | None = None) -> list[R]:
    """`work(start, stop)` over `count` rows. The ranges do not depend on the number of threads."""
    return each(lambda start: work(start, min(start + size, count)), range(0, count, size), stage)

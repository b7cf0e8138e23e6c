"""Where batch functions run: on this machine's threads, or on the workers of a Dask cluster."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar
from uuid import uuid4

from outcrop import progress
from outcrop.errors import InputError
from outcrop.kernels.threads import thread_count

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

ClientLike: TypeAlias = "Client | str"
"""A Dask client, a scheduler's address, or "local"."""

_LOOPBACK = "127.0.0.1"
_THREAD_CAPS = ("POLARS_MAX_THREADS", "OUTCROP_THREADS")
_MOST_AT_ONCE = 4  # bounds memory; each batch spreads its own work over all the cores
_TASKS_A_THREAD, _LARGEST_BUNDLE, _SUBMITTED = 16, 64, 2_000


class Workers:
    """This machine."""

    is_remote = False

    def map(self, work: Callable[[T], R], items: Sequence[T], stage: str) -> Iterator[R]:
        """`work(item)` for every item, in order. Only a few results are held at a time."""
        # One batch more than there are cores fills the gaps that waiting for a file leaves.
        pool = ThreadPoolExecutor(at_once := min(thread_count() + 1, _MOST_AT_ONCE), "outcrop-batch")
        try:
            yield from _in_order(lambda item: pool.submit(work, item), items, 2 * at_once, stage)
        finally:
            pool.shutdown(cancel_futures=True)

    def check_sees(self, path: Path, advice: str) -> None:
        """Refuse early if a worker cannot reach `path`."""


class Cluster(Workers):
    """Dask runs again the task of a worker that dies, so work that writes must be safe to repeat."""

    is_remote = True

    def __init__(self, client: "Client") -> None:
        self._client: Any = client

        # Sent by value: Polars counts its threads on import, and to import this module would import it.
        def cap_threads(dask_worker: Any, names: Sequence[str]) -> None:
            for name in names:
                os.environ.setdefault(name, str(dask_worker.state.nthreads))

        self._client.run(cap_threads, names=_THREAD_CAPS, on_error="ignore")

    def map(self, work: Callable[[T], R], items: Sequence[T], stage: str) -> Iterator[R]:
        from distributed import KilledWorker

        def submit(bundle: Sequence[T]) -> Any:
            # In the function, where Dask does not search the items for futures.
            task = partial(_each_of, work, bundle)
            return self._client.submit(task, key=f"outcrop-{stage.split()[0].lower()}-{uuid4().hex}")

        # A task costs the scheduler a few milliseconds, which would hold back a large cluster.
        threads = max(sum(self._client.nthreads().values()), 1)
        size = min(len(items) // (_TASKS_A_THREAD * threads) + 1, _LARGEST_BUNDLE)
        bundles = [items[start : start + size] for start in range(0, len(items), size)]
        try:
            for results in _in_order(submit, bundles, max(4 * threads, _SUBMITTED // size), stage):
                yield from results
        except KilledWorker as error:
            raise InputError(
                "The same task has killed several workers, which usually means that they lack memory."
            ) from error

    def check_sees(self, path: Path, advice: str) -> None:
        for worker, sees in self._client.run(os.path.exists, str(path), on_error="ignore").items():
            if not sees:
                raise InputError(f"The worker {worker} cannot see {path}. {advice}")


def _each_of(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [work(item) for item in items]


def _in_order(submit: Callable[[T], Any], items: Sequence[T], ahead: int, stage: str) -> Iterator[Any]:
    waiting = iter(items)
    futures = deque(map(submit, islice(waiting, ahead)))
    try:
        for done in range(len(items)):
            progress.advance(stage, done, len(items))
            result = futures[0].result()
            futures.popleft()
            futures.extend(map(submit, islice(waiting, 1)))
            yield result
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def workers_of(client: "ClientLike | None") -> Iterator[Workers]:
    """What is started or connected here is closed again. The user's own client stays open."""
    if client is None:
        yield Workers()
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A scheduler needs Dask: pip install 'outcrop[dask]'.") from error
    with ExitStack() as opened:
        if isinstance(client, str):
            address = opened.enter_context(local_cluster(thread_count())) if client == "local" else client
            try:
                client = opened.enter_context(Client(address, set_as_default=False))  # type: ignore[no-untyped-call]
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot reach a Dask scheduler at {client}: {error}.") from error
        if not isinstance(client, Client):
            raise InputError(f'client must be a Dask client, an address or "local", not {client!r}.')
        yield Cluster(client)


def local_cluster(processes: int) -> Any:
    """Worker processes of one thread each, which only this machine can reach."""
    import dask.config
    from distributed import LocalCluster

    # Dask has malloc give memory back at once, which makes every temporary array a run of page faults.
    with dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}):
        return LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=processes,
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            env=dict.fromkeys(_THREAD_CAPS, "1"),
            # Ctrl-C reaches the whole process group. The client alone should heed it, and close the workers.
            preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
            silence_logs=logging.CRITICAL,  # a task's error reaches the user once, through its future
        )

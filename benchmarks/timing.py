"""What the speed benchmarks share: their options, a clock, and how a ratio is printed."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="the folder of benchmark data")
    return options


def best_time(work: Callable[[], object], repeats: int = 3, patience: float = 5.0) -> float:
    """The fastest of a few runs. Once `patience` seconds are spent, no further run starts."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def report(job: str, ours: float, peer: str, theirs: float) -> None:
    print(f"{job}: {ours:.3f} s; {peer}: {theirs:.3f} s; ratio {theirs / ours:.2f}", flush=True)

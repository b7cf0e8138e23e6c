"""Compiling kernels whose inner loops are made of small steps."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so counts no references: that would cost more than its sums."""
    return cast(F, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))


def step(function: F) -> F:
    """A part of a lean kernel, compiled into it."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def aligned(lines: int, width: int, dtype: DTypeLike) -> np.ndarray:
    """Working memory for a lean kernel. It starts on a cache line, so that no vector straddles two."""
    raw = np.empty(lines * width + 64, dtype)
    start = -raw.ctypes.data % 64 // raw.itemsize
    return raw[start : start + lines * width].reshape(lines, width)

"""How every kernel is compiled.

Numba's cache does not notice an edit to a helper in another file, so keep a kernel's helpers in its module.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compiled on first use, cached on disk, and run without the GIL."""
    return _compiled(function, nogil=True, cache=True)


def helper(function: F) -> F:
    """A step of a kernel. Python cannot call it, which spares compiling the glue."""
    return _compiled(function, no_cpython_wrapper=True)


def fused(function: F) -> F:
    """A helper in which a multiplication and an addition may be one instruction. NaN keeps its meaning."""
    return _compiled(function, no_cpython_wrapper=True, fastmath={"contract"})


def summing(function: F) -> F:
    """A fused helper whose sums may also be reordered, so that they run as vectors."""
    return _compiled(function, no_cpython_wrapper=True, fastmath={"contract", "reassoc"})


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so counts no references: that would cost more than its sums."""
    return _compiled(function, nogil=True, cache=True, _nrt=False)


def step(function: F) -> F:
    """A part of a lean kernel, compiled into it."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True, _nrt=False)


def aligned(lines: int, width: int, dtype: DTypeLike) -> np.ndarray:
    """Working memory for a lean kernel. It starts on a cache line, so that no vector straddles two."""
    raw = np.empty(lines * width + 64, dtype)
    start = -raw.ctypes.data % 64 // raw.itemsize
    return raw[start : start + lines * width].reshape(lines, width)


def _compiled(function: F, **options: Any) -> F:
    return cast(F, numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function))

"""Steps of kernels that may round differently for speed. NaN and infinity keep their meaning."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def fused(function: F) -> F:
    """A helper in which a multiplication and an addition may be one instruction."""
    return _helper(function, {"contract"})


def summing(function: F) -> F:
    """A fused helper whose sums may also be reordered, so that they run as vectors."""
    return _helper(function, {"contract", "reassoc"})


def _helper(function: F, liberties: set[str]) -> F:
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(fastmath=liberties, **options)(function))

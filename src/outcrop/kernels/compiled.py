"""How every kernel is compiled.

Numba's cache does not notice an edit to a helper in another file, so a kernel calls only its own module.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compiled on first use, cached on disk, and run without the GIL."""
    return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy", no_cfunc_wrapper=True)(function))


def helper(function: F) -> F:
    """A step of a kernel. Python cannot call it, which spares compiling the glue."""
    return cast(F, numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))

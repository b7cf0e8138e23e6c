"""Paths as users type them."""

import os
from pathlib import Path

from outcrop.errors import InputError


def user_path(given: str | os.PathLike[str]) -> Path:
    """With ~ expanded, and known to be a name that a file could have."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib's own fails on Excel's ~$book.xlsx)
    try:
        path.stat()
    except FileNotFoundError:
        pass
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use {str(given)[:200]!r}: {getattr(error, 'strerror', error)}.") from error
    return path

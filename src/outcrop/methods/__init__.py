"""The named methods. Pass one, or its name in lower case, as `method=`."""

from outcrop.methods.base import Method
from outcrop.methods.default import Default

__all__ = [
    "Default",
    "Method",
]

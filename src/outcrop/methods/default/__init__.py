"""The default method: a view of whole rows, checks of single cells, and how the two are weighed."""

from outcrop.methods.default.method import Default

__all__ = ["Default"]

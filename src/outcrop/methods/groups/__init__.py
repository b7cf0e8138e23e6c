"""Judging each row within its group, with any method."""

from outcrop.methods.groups.grouped import Grouped

__all__ = ["Grouped"]

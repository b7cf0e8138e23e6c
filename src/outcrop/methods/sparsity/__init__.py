"""Sparse cubes in a few columns at a time (Aggarwal and Yu, 2001)."""

from outcrop.methods.sparsity.method import Sparsity

__all__ = ["Sparsity"]

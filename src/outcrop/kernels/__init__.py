"""Compiled loops over flat arrays, and the threads that run them."""

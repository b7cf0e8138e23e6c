"""Findings as plain data: what a method says of a row, where the cut lies, and the words for both."""

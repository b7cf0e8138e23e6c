"""Judging methods against labelled files."""

"""Fixtures that several folders of tests share."""

from chromium import faults, page, pytest_terminal_summary, window  # noqa: F401

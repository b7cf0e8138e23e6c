"""Mending a table: deciding what to change, and changing those cells alone."""

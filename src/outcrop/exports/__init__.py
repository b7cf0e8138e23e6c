"""Public names of packages that are being built."""

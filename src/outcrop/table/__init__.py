"""Column roles, and a table encoded as the numbers that methods work on."""

"""Columns, and the checks that turn a caller's values into rows."""

"""Logs of predictions and labels, read by DuckDB.

A row passes through ``sources`` (a file as a table), ``fields`` (which column is what),
``spelling`` (text as numbers and times) and ``log`` (checked batches). From there it goes to
``tally``, by way of ``join`` if ids repeat, or to ``replaying``.
"""

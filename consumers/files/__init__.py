"""Logs of predictions and labels, read by DuckDB.

A file passes through ``opening`` and ``sources`` (the file as a table) and ``fields`` (which column
is what). Its rows pass through ``query`` and ``spelling`` (text as numbers and times) and ``log``
(checked batches), and go on to ``evaluation`` or ``replaying``.
"""

"""Logs of predictions and labels, read by DuckDB.

A name passes through ``listing`` (its files), ``unpacking``, ``opening`` and ``sources`` (a file as
a table) and ``fields`` (which column is what). The rows pass through ``query`` and ``spelling``
(text as numbers and times) and ``log`` (checked batches), and go on to ``replaying``, or
through ``splitting`` to the monitors of ``evaluation``.
"""

from streameval.values import require

require("reading files", "duckdb", "pyarrow")

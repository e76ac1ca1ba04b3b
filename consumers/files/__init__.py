"""Logs of predictions and labels.

A name passes through ``listing`` (its files), ``unpacking``, ``opening`` and ``sources`` (a file as
batches of columns) and ``fields`` (which column is what). The values pass through ``reader`` (as
numbers, times and classes) and ``log`` (checked rows), and go on to ``replaying``, or through
``splitting`` to the monitors of ``evaluation``.
"""

from streameval.values import require

require("reading files", "duckdb", "pyarrow")

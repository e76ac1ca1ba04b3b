"""Rows that hold several models' predictions, in a column each."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .rows import Rows


def columns_of(count: int) -> list[str]:
    """The names under which a query gives those columns."""
    return [f"model{at}" for at in range(count)]


def by_model(rows: Rows, field: str, models: Sequence[int]) -> Rows:
    """A row for each prediction. A row's place is the id of those that have none, so that its
    models can be compared."""
    table = np.column_stack([rows.numbers.pop(name) for name in columns_of(len(models))])
    places = pc.binary_join_element_wise("", pa.array(rows.codes["place"]).cast("string"), "\0")
    rows.texts["id"] = pc.coalesce(rows.texts["id"], places) if "id" in rows.texts else places
    kept = ~np.isnan(table)
    kept[:, 0] |= ~kept.any(axis=1)  # A label alone.
    at, column = np.nonzero(kept)
    rows = rows.take(at)
    rows.numbers[field], rows.codes["model"] = table[kept], np.take(models, column)
    return rows

"""Puts a table's events through the engine's join, a part of the ids at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from streameval.monitor import DEFAULT_NAME, Event, LogMonitor, Outcome, Settings

from . import events as E
from .folding import groups, values, with_columns

_MOST_MODELS = 65_000


def in_order(events: DataFrame, keys: Sequence[str], by_stream: bool) -> DataFrame:
    """Each id's events together, in the order that stands in for that of their arrival.

    The engine keeps the first prediction and the last label, so they go by time, with the undated
    last. A retraction follows the labels of its own time, or there would be none to take back.
    Other ties go by all else that could change a result. Spark's sort spills to disk.
    """
    stream = F.nullif("stream", F.lit(DEFAULT_NAME)) if by_stream else F.lit(None).cast("string")
    hashed = events.repartition("id").withColumns({"hash": F.xxhash64("id"), "stream": stream})
    # Spark sorts quickly by a key's first eight bytes, which ids often share and hashes do not.
    ts, ties = F.asc_nulls_last("ts"), (~E.predicts(events), E.prediction_digest(events))
    labels = [name for name in ("retract", "y_true") if name in events.columns]
    return hashed.sortWithinPartitions("hash", ts, *labels, *ties, "model", *keys)


def join(settings: Settings, chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Each prediction once, with the label that stands, and a row for each thing to be counted."""
    settings = replace(settings, max_models=_MOST_MODELS)
    monitors: dict[str | None, LogMonitor] = defaultdict(lambda: LogMonitor(settings))
    for _, part in groupby(_numbered(chunks), itemgetter(0)):
        recorded = defaultdict(list)
        for rows in (own for _, each in part for own in groups(each, ["stream", "fate"])):
            if rows["fate"][0].is_valid:
                yield rows
                continue
            stream = rows["stream"][0].as_py()
            event = Event(id=rows["id"], model=rows["model"], ts=rows["ts"], **values(rows))
            retracts = np.zeros(len(rows), bool)
            if "retract" in rows.column_names:
                retracts = np.asarray(rows["retract"].is_valid())
                event = replace(event, retract=retracts) if retracts.any() else event
            outcomes, refusals = monitors[stream].count(event, len(rows))
            if refusals:
                places, reasons, causes = map(list, zip(*refusals, strict=True))
                yield with_columns(rows.take(places), fate=reasons, cause=causes)
            yield _fated(rows, outcomes & Outcome.DUPLICATE > 0, "duplicates")
            changed = outcomes & Outcome.CORRECTED > 0
            yield _fated(rows, changed & ~retracts, "corrected")
            yield _fated(rows, changed & retracts, "retracted")
            kept = rows.append_column("predicts", pa.array(outcomes & Outcome.PREDICTED > 0))
            recorded[stream].append(kept.filter(outcomes & Outcome.RECORDED > 0))
        for stream, tables in recorded.items():
            yield from _labelled(pa.concat_tables(tables), monitors[stream])
            monitors[stream].end_part()


def _numbered(chunks: Iterator[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    """The rows with the number of their part: a chunk, and the rest of its last id."""
    part, last = 0, None
    for chunk in chunks:
        hashes = chunk["hash"].to_numpy()
        if rest := 0 if last is None else int(hashes.searchsorted(last, "right")):
            yield part, chunk[:rest]
        if rest < len(chunk):
            part, last = part + 1, hashes[-1]
            yield part, chunk[rest:]


def _labelled(recorded: pa.Table, monitor: LogMonitor) -> Iterator[pa.Table]:
    standing, unmatched = monitor.joined()
    predicts = recorded["predicts"].to_numpy()
    waiting = np.zeros_like(predicts) if standing.nulls is None else standing.nulls
    yield _fated(recorded, unmatched, "unmatched_labels")
    yield _fated(recorded, predicts & waiting, "unlabelled")
    labels = pa.array(standing.values[scored := predicts & ~waiting])
    if standing.labels is not None:
        # A class is the same class when spelled as text.
        labels = pa.DictionaryArray.from_arrays(labels, pa.array(map(str, standing.labels), "str"))
    yield with_columns(recorded.filter(scored), y_true=labels)


def _fated(rows: pa.Table, which: np.ndarray, fate: str) -> pa.Table:
    rows = rows.filter(which)
    return with_columns(rows, fate=[fate] * len(rows))

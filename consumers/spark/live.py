"""A Structured Streaming query whose driver publishes what the service would."""

import copy
import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import zmq
from msgspec.json import encode
from pyspark.sql import DataFrame

from streameval.monitor import DEFAULT_NAME, Duration, Settings, parse_duration

from ..protocol.wire import PUBLISH_ENDPOINT, STATUS_TOPIC, Rejection, snapshot_topic
from ..reporting import ThrottledLog
from ..transport.keys import KeySource
from ..transport.outlet import Outlet
from ..transport.security import Security
from ..transport.sockets import TICK, Context, bind, check_endpoint
from .batches import subtotals
from .events import are_frames, has
from .messages import opened
from .storage import Storage
from .stream_join import counted_rows
from .totals import QueryTotals

logger = logging.getLogger(__name__)

_WATERMARK_POLICY = "spark.sql.streaming.multipleWatermarkPolicy"


def monitor(
    stream_df: DataFrame,
    task: str,
    *,
    checkpoint: str | os.PathLike[str],
    labels: DataFrame | None = None,
    stream: str = DEFAULT_NAME,
    windows: Iterable[str] = ("1h", "all"),
    segments: Iterable[str] = (),
    threshold: float | None = None,
    classes: Iterable[object] | None = None,
    logits: bool = False,
    label_timeout: Duration = "7d",
    max_models: int = 100,
    max_segments: int = 100,
    trigger: Duration = "10s",
    publish: str = PUBLISH_ENDPOINT,
    interval: Duration = "1s",
    key: KeySource | None = None,
    allow: str | os.PathLike[str] | None = None,
    insecure: bool = False,
) -> "LiveQuery":
    """Starts to score a stream of events. Other arguments are those of `Monitor` and `Service`.

    Args:
        stream_df: A streaming DataFrame of events, with a column for each field that they have,
            or of the service's messages, in the column ``value``.
        checkpoint: A folder of this query's own, on a file system that the whole cluster sees.
        labels: A second stream, with the columns ``id`` and ``y_true``.
        windows: Durations, and ``all``.
        segments: Columns of ``stream_df``.
        trigger: The time between micro-batches.

    Raises:
        ValueError: A setting is bad or does not suit the checkpoint, or a column is missing.
        OSError: ``publish`` cannot be bound.
    """
    if not are_frames(stream_df, labels, streaming=True):
        raise ValueError("monitor takes streams, from readStream: give other tables to evaluate")
    if not os.fspath(checkpoint):
        raise ValueError("checkpoint: expected a folder, got an empty name")
    settings = Settings.of(
        task=task,
        windows=windows,
        segments=segments,
        threshold=threshold,
        classes=classes,
        logits=logits,
        label_timeout=parse_duration(label_timeout, "label_timeout"),
        max_models=max_models,
        max_segments=max_segments,
    )
    for spec in settings.window_specs():
        if spec.kind not in ("time", "all"):
            raise ValueError(f"{spec.name} is a {spec.kind} window, which only the service has")
    stream_df, labels = opened(stream_df, labels, settings, settings.segments)
    empty = QueryTotals.empty(settings, stream, has(stream_df, "id"), time.time())
    pace = f"{round(1000 * parse_duration(trigger, 'trigger'))} milliseconds"
    beat = parse_duration(interval, "interval")
    security = Security(key, allow, insecure)
    security.check(check_endpoint(publish, to_bind=True))

    storage = Storage(stream_df.sparkSession, os.fspath(checkpoint))
    rows = counted_rows(stream_df, labels, stream, settings)
    return LiveQuery(rows, storage, storage.load(empty), pace, publish, security, beat)


class LiveQuery:
    """What `monitor` returns. It publishes for as long as its query runs."""

    def __init__(
        self,
        rows: DataFrame,
        storage: Storage,
        totals: QueryTotals,
        pace: str,
        publish: str,
        security: Security,
        interval: float,
    ) -> None:
        self._storage, self._security, self._interval = storage, security, interval
        self._totals = totals
        """Always the stored ones."""
        self._log, self._reading = ThrottledLog(logger, "rejected"), threading.Lock()
        with ExitStack() as resources:
            context: Context = zmq.Context()
            resources.callback(context.destroy)
            resources.callback(security.stop)
            security.start(context)
            self._outlet = Outlet(context, publish)
            resources.callback(self._outlet.socket.close)
            security.protect(self._outlet.socket)
            try:
                self.endpoint = bind(self._outlet.socket, publish)
                """Where subscribers connect."""
            except OSError as error:
                raise OSError(f"cannot bind publish to {publish}: {error}") from None

            # By default the slower side sets the watermark, and silent labels would hold every id
            # for ever. Both sides read one clock, so following the faster makes no row late.
            conf, writer = rows.sparkSession.conf, rows.writeStream.trigger(processingTime=pace)
            policy = str(conf.get(_WATERMARK_POLICY))
            conf.set(_WATERMARK_POLICY, "max")
            try:
                self.query = writer.foreachBatch(self._add).start(checkpointLocation=storage.root)
                """Spark's own handle, for ``awaitTermination``, ``lastProgress`` and the rest."""
            finally:
                conf.set(_WATERMARK_POLICY, policy)
            serve = partial(self._serve, resources.pop_all())
        self._thread = threading.Thread(target=serve, name="streameval-spark", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def snapshots(self) -> list[dict[str, Any]]:
        """A snapshot of each model, as of the last micro-batch that is stored."""
        with self._reading:
            return self._totals.snapshots(time.time())

    def status(self) -> dict[str, Any]:
        """How many events were received and rejected, and why, as of the same micro-batch."""
        return copy.deepcopy(self._totals.status())

    def stop(self) -> None:
        """Stops the query, publishes once more and frees the endpoint."""
        self.query.stop()
        self._thread.join()

    def _add(self, rows: DataFrame, batch: int) -> None:
        """Adds each micro-batch to the totals once, however often Spark runs it."""
        before = self._totals
        if batch - before.batch not in (0, 1):
            raise ValueError(
                f"Spark is at micro-batch {batch}, and the totals in {self._storage} at"
                f" {before.batch}: restore the whole checkpoint folder, or give a new one"
            )
        now = max(time.time(), before.time)
        # A batch that is counted already must still be run, for Spark to store its join's state.
        found = subtotals(rows, before.monitor, now)
        if batch > before.batch:
            totals = before.plus(batch, found, now)
            self._storage.save(totals)
            self._totals = totals
            new = Counter(totals.reasons) - Counter(before.reasons)
            words = {each["reason"]: each["text"] for each in totals.latest}
            self._log.write([Rejection(r, n, words.get(r, "")) for r, n in new.items()], now)

    def _serve(self, resources: ExitStack) -> None:
        with resources:
            due = 0.0
            while self.query.isActive:
                if time.monotonic() >= due:
                    due = time.monotonic() + self._interval
                    self._publish(None)
                if self._outlet.socket.poll(round(1000 * TICK)):
                    self._outlet.welcome()
                self._security.review()
            failure = self.query.exception()
            if failure is not None:
                logger.error("the Spark query failed, so nothing more is published: %s", failure)
            self._publish("its Spark query failed; see the log" if failure else None)

    def _publish(self, error: str | None) -> None:
        totals, now = self._totals, time.time()
        about = {"version": 1, "time": now, "interval": self._interval, "storage_error": error}
        self._outlet.send(STATUS_TOPIC, encode(about | totals.status()))
        with self._reading:
            snapshots = totals.snapshots(now)
        for snapshot in snapshots:
            topic = snapshot_topic(snapshot["stream"], snapshot["model"])
            self._outlet.send(topic, encode(snapshot))

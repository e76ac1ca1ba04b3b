"""A Structured Streaming query whose driver publishes what the service would."""

import copy
import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Self

import zmq
from msgspec.json import encode
from pyspark.sql import DataFrame
from pyspark.sql.streaming.query import StreamingQuery

from streameval.monitor import DEFAULT_NAME, Duration, parse_duration
from streameval.monitor import settings as checks
from streameval.values import check_name

from ..protocol.wire import PUBLISH_ENDPOINT, STATUS_TOPIC, Rejection, snapshot_topic
from ..reporting import ThrottledLog
from ..transport.keys import KeySource
from ..transport.outlet import Outlet
from ..transport.security import Security
from ..transport.sockets import TICK, Context, bind, check_endpoint
from .batches import tally
from .events import are_frames, has
from .folding import Problem
from .joining import counted_rows
from .messages import opened
from .snapshots import View
from .storage import Storage
from .totals import Settings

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
    label_timeout: Duration = checks.DEFAULT_LABEL_TIMEOUT,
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
    specs = checks.check_windows(windows, all_settle=False)
    for spec in specs:
        if spec.kind not in ("time", "all"):
            raise ValueError(f"{spec.name} is a {spec.kind} window, which only the service has")
    problem, tags = Problem.of(task, threshold, classes, logits), checks.check_segments(segments)
    stream_df, labels = opened(stream_df, labels, problem, tags)
    settings = Settings(
        stream=check_name("stream", stream),
        problem=problem,
        windows=tuple(spec.name for spec in specs),
        segments=tags,
        joined=has(stream_df, "id"),
        label_timeout=parse_duration(label_timeout, "label_timeout"),
        max_models=checks.check_count("max_models", max_models),
        max_segments=checks.check_count("max_segments", max_segments),
    )
    pace = f"{round(1000 * parse_duration(trigger, 'trigger'))} milliseconds"
    beat = parse_duration(interval, "interval")
    security = Security(key, allow, insecure)
    security.check(check_endpoint(publish, to_bind=True))

    spark, folder = stream_df.sparkSession, os.fspath(checkpoint)
    sink = _Sink(Storage(spark, folder), settings)
    writer = counted_rows(stream_df, labels, settings).writeStream.foreachBatch(sink.add)
    with ExitStack() as resources:
        context: Context = zmq.Context()
        resources.callback(context.destroy)
        resources.callback(security.stop)
        security.start(context)
        outlet = Outlet(context, publish)
        resources.callback(outlet.socket.close)
        security.protect(outlet.socket)
        try:
            endpoint = bind(outlet.socket, publish)
        except OSError as error:
            raise OSError(f"cannot bind publish to {publish}: {error}") from None

        # By default the slower side sets the watermark, and silent labels would hold every id for
        # ever. Both sides read one clock, so following the faster makes no row late.
        policy = str(spark.conf.get(_WATERMARK_POLICY))
        spark.conf.set(_WATERMARK_POLICY, "max")
        try:
            query = writer.trigger(processingTime=pace).start(checkpointLocation=folder)
        finally:
            spark.conf.set(_WATERMARK_POLICY, policy)
        return LiveQuery(query, endpoint, sink, outlet, security, beat, resources.pop_all())


class _Sink:
    """Adds each micro-batch to the totals once, however often Spark runs it."""

    def __init__(self, storage: Storage, settings: Settings) -> None:
        self._storage = storage
        self._log = ThrottledLog(logger, "rejected")
        self.view = View(storage.load(settings, time.time()))

    def add(self, rows: DataFrame, batch: int) -> None:
        totals = self.view.totals
        if batch - totals.batch not in (0, 1):
            raise ValueError(
                f"Spark is at micro-batch {batch}, and the totals in {self._storage} at"
                f" {totals.batch}: restore the whole checkpoint folder, or give a new one"
            )
        now = max(time.time(), totals.time)
        # A batch that is counted already must still be run, for Spark to store its join's state.
        tallies = tally(rows, totals, now)
        if batch > totals.batch:
            before, totals = totals.reasons, totals.plus(batch, tallies, now)
            self._storage.save(totals)
            self.view = View(totals)
            new = Counter(totals.reasons) - Counter(before)
            words = {each["reason"]: each["text"] for each in totals.latest}
            self._log.write([Rejection(r, n, words.get(r, "")) for r, n in new.items()], now)


class LiveQuery:
    """What `monitor` returns. It publishes for as long as its query runs."""

    def __init__(
        self,
        query: StreamingQuery,
        endpoint: str,
        sink: _Sink,
        outlet: Outlet,
        security: Security,
        interval: float,
        resources: ExitStack,
    ) -> None:
        self.query = query
        """Spark's own handle, for ``awaitTermination``, ``lastProgress`` and the rest."""
        self.endpoint = endpoint
        """Where subscribers connect."""
        self._sink, self._outlet, self._security, self._interval = sink, outlet, security, interval
        self._thread = threading.Thread(
            target=self._serve, args=(resources,), name="streameval-spark", daemon=True
        )
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def snapshots(self) -> list[dict[str, Any]]:
        """A snapshot of each model, as of the last micro-batch that is stored."""
        return copy.deepcopy(self._sink.view.snapshots(time.time()))

    def status(self) -> dict[str, Any]:
        """How many events were received and rejected, and why, as of the same micro-batch."""
        return copy.deepcopy(self._sink.view.status())

    def stop(self) -> None:
        """Stops the query, publishes once more and frees the endpoint."""
        self.query.stop()
        self._thread.join()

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
        view, now = self._sink.view, time.time()
        about = {"version": 1, "time": now, "interval": self._interval, "storage_error": error}
        self._outlet.send(STATUS_TOPIC, encode(about | view.status()))
        for snapshot in view.snapshots(now):
            topic = snapshot_topic(snapshot["stream"], snapshot["model"])
            self._outlet.send(topic, encode(snapshot))

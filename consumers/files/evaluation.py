"""A log's metrics, as snapshots in the service's shape."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from streameval.accumulators import Accumulator
from streameval.monitor import Finding, Monitor, WindowSpec, report, snapshot_from
from streameval.values import shown

from .classes import lookalikes
from .join import join
from .log import Log
from .repeats import Repeats
from .rows import array
from .tally import Key, Part, Tally

Json = dict[str, Any]
Counts = dict[int, dict[str, int]]


class Evaluation(NamedTuple):
    snapshots: list[Json]
    """One for each model, with the whole log as the window ``all``."""
    periods: list[Json]
    """One for each period of each model, in order. Its ``time`` is the period's end."""


def evaluate(
    log: Log,
    pattern: Accumulator,
    now: float,
    every: WindowSpec | None = None,
    max_segments: int = 100,
) -> Evaluation:
    """``now`` is the snapshots' time if the log has none."""
    tally = Tally(log, pattern, every, max_segments)
    counts = None if log.inputs.labels_by_id else _without_join(log, tally)
    if counts is None:
        tally = Tally(log, pattern, every, max_segments)
        counts, batches = join(log, getattr(pattern, "threshold", 0.0))
        for rows in batches:
            tally.add(rows)
    log.space.progress("summing up", None)
    return _snapshots(log, tally, counts, tally.latest if tally.latest > -math.inf else now, every)


def _without_join(log: Log, tally: Tally) -> Counts | None:
    """Scores each row as it stands, or gives None on finding that an id comes twice."""
    repeats = Repeats(log.space.new_path())
    labels: Counter[int] = Counter()
    unmatched: Counter[int] = Counter()
    for rows in log.read(hash_ids=True):
        if "id" in rows.texts:
            repeats.add(array(rows.texts.pop("id").drop_null(), 0))
            if repeats.found:
                return None
        for stream, own in rows.without_texts().grouped(rows.codes["stream"]):
            labels[stream] += int(own.has("y_true").sum())
            unmatched[stream] += int((~own.predicts()).sum())
        tally.add(rows.where(rows.predicts()))
    if repeats.finish():
        return None
    return {at: {"labels": labels[at], "unmatched_labels": unmatched[at]} for at in labels}


def _snapshots(
    log: Log, tally: Tally, counts: Counts, time: float, every: WindowSpec | None
) -> Evaluation:
    task = str(log.task)
    zeros = Monitor(task).counters
    counters = {key.stream: zeros | counts.get(key.stream, {}) for key in tally.models}
    for key, model in tally.models.items():
        counters[key.stream]["predictions"] += model.whole.rows.n + model.whole.pending
        counters[key.stream]["pending"] += model.whole.pending

    def names(key: Key) -> tuple[str, str]:
        return log.names["stream"][key.stream], log.names["model"][key.model]

    def snapshot(key: Key, time: float, windows: Json, segments: Json) -> Json:
        whole = snapshot_from(*names(key), task, time, windows, segments, counters[key.stream])
        return whole | {"findings": [], "alerts": [], "status": log.status()}

    common = [
        Finding(
            "labels_in_another_stream",
            f"Labels in the stream {log.names['stream'][stream]!r}, which has no prediction: "
            f"{each['labels']:,}. Give them a stream column, or name theirs with --stream.",
        )
        for stream, each in counts.items()
        if stream not in counters and each.get("labels")
    ]
    common += _lookalikes("classes", map(str, log.classes.labels[log.classes.fixed :]))
    common += _lookalikes("models", log.names["model"][1:])
    for (_, tag), values in tally.values.items():
        common += _lookalikes(f"values of {shown(log.inputs.segments[tag])}", values)
    done = Evaluation([], [])
    for key in sorted(tally.models, key=names):
        model = tally.models[key]
        segments = {
            tag: {
                value: {"all": _window(model.segments[at][code])}
                for value, code in tally.values[key.stream, at].items()
                if code in model.segments[at]
            }
            for at, tag in enumerate(log.inputs.segments)
        }
        windows = {"all": _window(model.whole, detailed=True)}
        done.snapshots.append(snapshot(key, time, windows, segments))
        findings = [
            *_findings(log, model.whole, model.untimed, counters[key.stream]),
            *dict.fromkeys(common),
        ]
        done.snapshots[-1]["findings"] = [each._asdict() for each in findings]
        if every is None:
            continue
        for at, part in model.periods.items():
            start = at * every.size
            end = start + (part.rows.n if every.kind == "count" else every.size)
            window = _window(part) | {"start": start, "end": end}
            done.periods.append(snapshot(key, end, {every.name: window}, {}))
    done.periods.sort(key=lambda each: each["time"])
    return done


def _window(part: Part, *, detailed: bool = False) -> Json:
    counts = {"n": part.rows.n, "pending": part.pending, "expired": 0}
    return counts | report(part.rows, detailed=detailed)


def _findings(log: Log, whole: Part, untimed: int, counters: dict[str, int]) -> Iterator[Finding]:
    if whole.pending:
        share = whole.pending / (whole.pending + whole.rows.n)
        yield Finding(
            "waiting_for_labels",
            f"Predictions with no label, which are in no metric: {whole.pending:,} ({share:.1%}).",
        )
    if unmatched := counters["unmatched_labels"]:
        why = log.why_unmatched(unmatched, counters["pending"])
        yield Finding("unmatched_labels", f"Labels with no prediction: {unmatched:,}. {why}")
    if untimed:
        yield Finding("untimed", f"Predictions with no time, which are in no period: {untimed:,}.")


def _lookalikes(kind: str, names: Iterable[str]) -> Iterator[Finding]:
    if pair := next(lookalikes(names), None):
        text = f"The {kind} {pair[0]!a} and {pair[1]!a} look alike, and are counted apart."
        yield Finding("lookalike_names", text)

"""The kernels that hold a stream's numbers: their settings, and their upkeep."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from streameval._kernels.input.codebook import MOST_NAMES
from streameval._kernels.join import sweeps
from streameval._kernels.join.join import Join
from streameval._kernels.join.pairing import Pairing
from streameval._kernels.join.records import Records
from streameval._kernels.windows.classes import Admission
from streameval._kernels.windows.timeline import UNWATCHED, Timeline
from streameval.accumulators import Accumulator, BinaryMetrics, Comparison
from streameval.accumulators.verdicts import Loss
from streameval.monitor import records, retiring, segments, settling, thresholds
from streameval.monitor.outlook import Past
from streameval.monitor.periods import PeriodTimeline
from streameval.monitor.reports import comparison_report
from streameval.monitor.room import Thinning
from streameval.monitor.settings import Settings
from streameval.monitor.snapshot import Compared
from streameval.monitor.windows import Windows
from streameval.windows.calendar import HOUR

_MOST_DELAYS = 100
"""A snapshot has the delays of so many classes."""


class Stream:
    """A join, and the windows that it feeds. A ``live`` one keeps hours and days, learns how long
    its labels take and gives idle segments away."""

    def __init__(
        self, name: str, pattern: Accumulator, tags: Iterable[str | None], *, live: bool = True
    ) -> None:
        if live and pattern.task == "binary":
            # Each row comes decided, by one of `windows.thresholds`, and findings go by those.
            given: dict[str, Any] = pattern._encoder.settings | {"threshold": thresholds.DEFAULT}
            pattern = BinaryMetrics(**given)
        self.windows = windows = Windows(pattern, tags)
        windows.keeps_predictions = live
        encoder = pattern._encoder
        if pattern.task == "multiclass" and encoder.codebook.declared is None:
            encoder = pattern._blank()._encoder
            encoder.codebook.of_names = True
            windows.admission = Admission(encoder.codebook, pattern._encoder.codebook)
        self.join = Join(name, windows, Records(encoder, len(windows.tags)))
        self.join.thinning = Thinning()
        self.settling = settling.Settling()
        self.past = Past()
        self.tidied_at = -math.inf
        self.periods: PeriodTimeline | None = None
        self._learns = False
        if live:
            self.periods = PeriodTimeline([(-math.inf, "UTC")])
            windows.add_timeline(self.periods)
            self.join.on_review = self._review

    @property
    def has_default_label(self) -> bool:
        return not math.isnan(self.join.default_truth)

    def has_steady_thresholds(self, seconds: float) -> bool:
        """Whether no model's has changed for so long."""
        used = self.windows.thresholds.used.values() if self.windows.thresholds else ()
        return not any(each[1:] and each[-1].first > self.join.now - seconds for each in used)

    def configure(self, settings: Settings, *, recount: bool = False, loaded: bool = False) -> None:
        """Windows that are new start empty, but for the predictions that are pending. With
        ``recount``, those have yet to be counted in the others too, and the periods are to be
        filled from the ids that are remembered. Those of a stream just ``loaded`` hold no slice."""
        windows, join = self.windows, self.join
        windows.flush()
        windows.max_models, windows.max_segments = settings.max_models, settings.max_segments
        windows.reopen()
        if windows.thresholds and settings.threshold is not None:
            by_model = {model: each.threshold for model, each in settings.models.items()}
            windows.thresholds.configure(settings.threshold, by_model)
        held = [line for line in windows.timelines if line.settles and not loaded]
        known = 0 if recount else len(windows.timelines)
        for window in settings.window_specs():
            windows.add_window(window)
        judged = {rule.window for rule in settings.alerts if rule.needs_labels}
        watched = {
            x.size for x in settings.window_specs() if x.kind == "settled" and x.name in judged
        }
        for line in windows.step_timelines():
            line.judged = (
                min(line.judged, line.settled_end) if line.period in watched else UNWATCHED
            )
        self._set_zone(settings.timezone, empty=recount or not windows.models)
        join.label_timeout = settings.label_timeout
        self._learns = settings.settle_after == "auto" and settings.default_label is None
        if (label := settings.default_label) is not None:
            join.default_truth = join.records.encoder.encode_label("default_label", label)
            join.settle_after = settings.label_timeout
        elif settings.settle_after == "auto":
            join.settle_after = min(self.settling.wait, settings.label_timeout)
        else:
            join.settle_after = settings.settle_after
        self.crown(settings.champion)
        self.recount(range(known, len(windows.timelines)), held, fill=recount)

    def use_tags(self, tags: list[str | None]) -> None:
        """Predictions that came before a tag did are in none of its segments."""
        self.windows.use_tags(tags)
        self.join.records.make_room_for(len(tags))

    def recount(
        self, new: Iterable[int], held: Iterable[Timeline] = (), *, fill: bool = False
    ) -> None:
        """Counts the waiting predictions into the timelines at these places, and has them hold
        those that they do not already."""
        join = self.join
        if join.now > -math.inf:
            sweeps.hold_waiting(
                join, [x for x in self.windows.timelines if x.settles and x not in held]
            )
            join.slide()
            sweeps.count_waiting(join, list(new))
            if fill and self.periods:
                sweeps.count_scored(join, self.windows.timelines.index(self.periods))
            join.advance(join.now)

    def _set_zone(self, timezone: str, *, empty: bool) -> None:
        """A new one cuts the periods from the end of the day."""
        if self.periods and empty:
            self.periods.use_zones([(-math.inf, timezone)])
        elif self.periods and self.periods.zones[-1][1] != timezone:
            start = self.periods.bounds("1d", self.join.now)[1]
            zones = [each for each in self.periods.zones if each[0] < start]
            self.periods.use_zones(zones + [(start, timezone)] * (zones[-1][1] != timezone))

    def crown(self, champion: str | None) -> None:
        """A new champion's comparisons start with the predictions that have yet to settle."""
        join = self.join
        if champion is None:
            join.pairing = None
        elif join.pairing is None or join.pairing.champion != champion:
            join.pairing = Pairing(champion, self.windows, Comparison._like)
            sweeps.leave_uncompared(join.records)

    def rewind(self, now: float) -> None:
        """Takes time back. The time windows start afresh, and no wait changes."""
        join, times = self.join, self.join.times
        back = join.now - now
        join.times = times | {
            "now": now,
            "downtime": times["downtime"] - back,
            **{
                name: min(times[name], now)
                for name in ("resumed", "last_prediction", "last_label", "newest")
            },
        }
        self.recount(self.windows.rewind(now))

    def compared(self, model: str, loss: Loss | None) -> Compared | None:
        pairing = self.join.pairing
        if pairing is None or model == pairing.champion:
            return None
        comparison = pairing.comparisons.get(self.windows.models[model])
        comparison = comparison or Comparison._like(self.windows.pattern)
        return comparison_report(comparison, pairing.champion, loss)

    def timing(self) -> dict[str, Any]:
        """A snapshot's fields on when events come."""
        times = self.join.times
        latest = {
            x: times[x] if times[x] > -math.inf else None for x in ("last_prediction", "last_label")
        }
        return {"settle_after": self.join.settle_after, "label_delay": self.label_delay(), **latest}

    def label_delay(self) -> dict[str, dict[str, float]]:
        """The seconds within which half, 90% and 99% of each class's labels have come."""
        counts, codebook = (
            settling.corrected(self.join.delays),
            self.windows.pattern._encoder.codebook,
        )
        seen = counts.sum(axis=1)
        codes = np.sort(np.argsort(-seen, kind="stable")[: min((seen > 0).sum(), _MOST_DELAYS)])
        ends = {f"p{n}": settling.quantile(counts[codes], n / 100).tolist() for n in (50, 90, 99)}
        names = [str(codebook.labels[code]) if codebook else "all" for code in codes]
        return {name: {p: ends[p][at] for p in ends} for at, name in enumerate(names)}

    def _review(self, clock: float) -> float:
        join = self.join
        self.settling.review(join.delays, self._decided(), clock)
        if self._learns:
            join.settle_after = min(self.settling.wait, join.label_timeout)
        if clock >= self.tidied_at + HOUR:
            self.tidied_at = clock
            segments.retire_idle(self.windows, join.records, join.now)
            retiring.tidy(self.windows, join)
            self.past.keep_only(self.windows)
            self._free_names()
        return self.settling.falls_at

    def _decided(self) -> list[settling.Decided]:
        decisions, admission = self.join.delays.decisions, self.windows.admission
        shares = decisions / (decisions.sum() or 1)
        return [
            settling.Decided(
                name,
                admission.classes.find(admission.names.labels[name]) if admission else name,
                shares[name],
            )
            for name in np.flatnonzero(shares >= settling.RARE).tolist()
        ]

    def awaited_classes(self) -> list[object]:
        """Those for whose first labels nothing settles."""
        join = self.join
        if not self._learns or self.settling.wait < math.inf or not join.records.encoder.codebook:
            return []
        names = join.records.encoder.codebook.labels
        return [names[name] for name in settling.awaited(join.delays, self._decided())]

    def _free_names(self) -> None:
        """Forgets the names that no remembered id has, once they have nearly run out."""
        admission, join = self.windows.admission, self.join
        if admission is None or len(admission.names.labels) < MOST_NAMES * 0.9:
            return
        names = admission.names
        if names.labels.count(None) < MOST_NAMES * 0.05:
            self.windows.flush()
            used = records.names_in(join.records) | {join.default_truth}
            used |= {names.find(label) for label in admission.classes.labels}
            unused = [name for name in range(len(join.delays.decisions)) if name not in used]
            join.delays.decisions[unused] = join.delays.answered[unused] = 0
            names.keep_only(used)
            admission.reset()

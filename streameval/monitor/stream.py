"""The kernels that hold a stream's numbers, and how its settings are put into them."""

import math
from collections.abc import Iterable

from streameval._kernels.join import sweeps
from streameval._kernels.join.join import Join
from streameval._kernels.join.pairing import Pairing
from streameval._kernels.join.records import Records
from streameval.accumulators import Accumulator, Comparison
from streameval.monitor.settings import Settings
from streameval.monitor.windows import SEGMENT_BINS, Windows


class Stream:
    """A join, and the windows that it feeds."""

    def __init__(
        self,
        name: str,
        pattern: Accumulator,
        tags: Iterable[str | None],
        segment_bins: int = SEGMENT_BINS,
    ) -> None:
        self.windows = Windows(pattern, tags, segment_bins)
        self.join = Join(name, self.windows, Records(pattern._encoder, len(self.windows.tags)))

    def configure(self, settings: Settings, *, recount: bool = False) -> None:
        """Windows that are new start empty, but for the predictions that are pending. With
        ``recount``, those have yet to be counted in the others too."""
        windows, join = self.windows, self.join
        windows.max_models, windows.max_segments = settings.max_models, settings.max_segments
        known = 0 if recount else len(windows.timelines)
        for window in settings.window_specs():
            windows.add_window(window)
        join.label_timeout, join.settle_after = settings.label_timeout, settings.settle_after
        if (label := settings.default_label) is not None:
            join.default_truth = windows.pattern._encoder.encode_label("default_label", label)
            join.settle_after = settings.label_timeout
        self.crown(settings.champion)
        if join.now > -math.inf:
            sweeps.count_waiting(join, [])
            join.slide()
            if new := list(range(known, len(windows.timelines))):
                sweeps.count_waiting(join, new)
            join.advance(join.now)

    def crown(self, champion: str | None) -> None:
        """A new champion's comparisons start with the predictions that have yet to settle."""
        join = self.join
        if champion is None:
            join.pairing = None
        elif join.pairing is None or join.pairing.champion != champion:
            join.pairing = Pairing(champion, self.windows, Comparison._like)
            sweeps.leave_uncompared(join.records)

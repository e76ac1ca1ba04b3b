"""Builds the kernels that hold a stream's numbers."""

from collections.abc import Iterable

from streameval._kernels.join.join import IdBudget, Join
from streameval._kernels.join.pairing import Pairing
from streameval._kernels.windows.sets import Boards
from streameval._kernels.windows.timeline import Timeline
from streameval.accumulators import Comparison
from streameval.monitor.settings import Settings, WindowSpec


def build_join(
    settings: Settings, budget: IdBudget, windows: Iterable[WindowSpec], tags: list[str | None]
) -> Join:
    """An empty join over boards with these windows. Windows of one period share their steps."""
    sizes: set[int] = set()
    settles: dict[float, bool] = {}
    for window in windows:
        if window.kind == "count":
            sizes.add(int(window.size))
        elif window.kind != "all":
            settles[window.size] = settles.get(window.size, False) or window.kind == "settled"
    timelines = [Timeline(period, settles[period]) for period in sorted(settles)]
    boards = Boards(
        settings.pattern, sorted(sizes), timelines, tags, settings.max_models, settings.max_segments
    )
    join = Join(
        settings.stream,
        boards,
        budget,
        settings.label_timeout,
        settings.settle_after,
        settings.default_label,
    )
    if settings.champion is not None:
        join.pairing = Pairing(settings.champion, boards, join.records, Comparison._like)
    return join

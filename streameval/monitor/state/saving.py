"""Takes a checkpoint, handing out only what has changed."""

from collections.abc import Collection
from typing import cast

import msgspec

from streameval._kernels.join.join import IdBudget, Join
from streameval._kernels.windows.sets import Board
from streameval.accumulators import Accumulator
from streameval.monitor.settings import Settings, WindowSpec
from streameval.monitor.state.format import (
    VERSION,
    Arguments,
    Head,
    Part,
    StoredBoard,
    StoredComparison,
    StoredPeriod,
    prefix_of,
    queues_of,
    stored_label,
)


def save(
    settings: Settings,
    budget: IdBudget,
    counted: Collection[WindowSpec],
    join: Join,
    everything: bool,
) -> dict[str, Part | None]:
    boards, codebook = join.boards, settings.pattern._encoder.codebook
    parts: dict[str, Part | None] = {}
    for name, queue in queues_of(join).items():
        parts |= {f"{name}/{number}": chunk for number, chunk in queue.save(everything).items()}
    stored_boards = [
        _save_board(board, StoredBoard(model, tag, code, board.expired, {}), parts, everything)
        for model in boards.models.values()
        for tag, code, board in boards.of_model(model)
    ]
    head = Head(
        version=VERSION,
        arguments=Arguments(
            task=settings.pattern.task,
            stream=settings.stream,
            windows=[window.name for window in settings.windows],
            segments=list(settings.segments),
            label_timeout=settings.label_timeout,
            settle_after=settings.settle_after,
            default_label=stored_label(settings),
            max_ids=budget.max_ids,
            max_models=settings.max_models,
            max_segments=settings.max_segments,
            champion=settings.champion,
            alerts=list(msgspec.to_builtins(settings.alerts)),
            **settings.pattern._encoder.settings,
        ),
        counted_windows=[window.name for window in counted],
        tags=[(tag, list(values)) for tag, values in zip(boards.tags, boards.values, strict=True)],
        models=boards.models,
        classes=codebook.labels if codebook else None,
        counters=join.counters,
        now=join.now,
        downtime=join.downtime,
        resumed=join.resumed,
        serial=boards.serial,
        unsettled=join.unsettled,
        young=join.young,
        paired_since=join.pairing.since if join.pairing else 0,
        comparisons=_save_comparisons(join, parts),
        timelines={line.period: (line.first_kept, line.settled_end) for line in boards.timelines},
        queues={name: (q.head, q.tail, q.stride) for name, q in queues_of(join).items()},
        boards=stored_boards,
    )
    parts["head"] = msgspec.msgpack.encode(head)
    return parts


def _save_board(
    board: Board, stored: StoredBoard, parts: dict[str, Part | None], everything: bool
) -> StoredBoard:
    prefix = prefix_of(stored)
    changed, board.changed = everything or board.changed, False
    total = None
    if changed:
        total = cast(Accumulator, board.total)._spawn()
        total._absorb(board.total)
    parts[f"{prefix}/all"] = total
    for ring in board.rings:
        rows = msgspec.msgpack.encode(ring._dump()) if changed else None
        parts[f"{prefix}/count/{ring.window_size}"] = rows
    for period in board.periods:
        steps = period.steps
        stored.periods[steps.period] = StoredPeriod(
            steps._first_serial, list(steps._steps), period.expired.dump()
        )
        start = f"{prefix}/step/{steps.period}/"
        for index, step in cast(dict[int, Accumulator], steps._steps).items():
            parts[f"{start}{index}"] = step if everything or not step._saved else None
            step._saved = True
    return stored


def _save_comparisons(join: Join, parts: dict[str, Part | None]) -> dict[int, StoredComparison]:
    stored = {}
    for model, comparison in join.pairing.comparisons.items() if join.pairing else ():
        champion, challenger, stored[model] = comparison.__getstate__()
        parts[f"{model}/champion"], parts[f"{model}/challenger"] = champion, challenger
    return stored

"""Files of predictions and labels, as batches of good rows and an account of the bad ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyarrow.compute as pc

from streameval.monitor import DEFAULT_NAME, Event
from streameval.values import Array, shown

from .arrays import distinct, texts
from .classes import Classes
from .fields import Found, Wanted
from .opening import open_sources
from .overlap import Overlap
from .positions import Positions
from .problems import Problems, Sieve
from .reader import Reader
from .rows import Rows
from .sources import Batch
from .spelling import Style, first_match
from .totals import Totals
from .unpacking import reading
from .workspace import InputError, Workspace

_Result = TypeVar("_Result")

MOST_NAMES = 1000
"""Of streams, and of models."""
HOPELESS = 10_000
"""A file that has had this many bad rows and no good one is not read on."""

_FRACTION = r"[-+]?[\d.,]*([.,]\d*[1-9]\d*|[.,]000|\de[-+]?\d+)|\[+ *-?\d*\.\d*[1-9][-+\de]*\]+"


@dataclass(frozen=True)
class Inputs:
    """The files, and how to read them."""

    files: Sequence[str]
    task: str | None
    labels: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    label_columns: Mapping[str, str] = field(default_factory=dict)
    segments: Sequence[str] = ()
    classes: Sequence[str] | None = None
    style: Style = field(default_factory=Style)
    stream: str = DEFAULT_NAME
    model: str = DEFAULT_NAME
    by_position: bool = False
    logits: bool = False
    ignore: str | None = None
    models: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """If ``y_score`` or ``y_pred`` has a column for each model, their names by its own."""
    retract: bool = False
    """Whether every row takes its id's label back."""

    @property
    def labels_by_id(self) -> bool:
        return bool(self.labels) and not self.by_position


class Log:
    """``needed`` names the fields that every file of predictions must have a column for."""

    def __init__(self, space: Workspace, inputs: Inputs, needed: Sequence[str] = ()) -> None:
        self.space, self.inputs, self._wanted = space, inputs, _wanted(inputs, needed)
        self._sides = [
            open_sources(space, names, inputs.style.encoding, wanted)
            for names, wanted in zip((inputs.files, inputs.labels), self._wanted, strict=True)
        ]
        self.sources = [*self._sides[0], *self._sides[1]]
        self._positions: Positions | None = None
        try:
            found = self._find(survey=inputs.by_position)
        except InputError:
            found = self._find(survey=True)
        self._start(found)

    def run(self, work: Callable[[], _Result]) -> _Result:
        """Does work that calls `read` once. A file of objects is taken to have the members that
        its first rows have, and if a later row proves that wrong, the work is done again."""
        try:
            return work()
        except InputError:
            if (found := self._find(survey=True)) == self._found:
                raise
        self._start(found)
        return work()

    def read(self) -> Iterator[Rows]:
        """Every good row in order, those of the label files last. Labels that go by position come
        in their predictions' rows instead."""
        first, overlap = len(self._sides[0]), Overlap(self.classes, self.task)
        sides = [(False, self._readers[:first]), (True, self._readers[first:])]
        if self.inputs.by_position:
            self._positions = Positions(self.space, sides[0][1], sides[1][1])
            sides.reverse()
        for are_labels, readers in sides:
            self.labels_after = self._place
            for rows in (rows for each in readers for rows in self._read_file(each, are_labels)):
                overlap.add(rows)
                if not (are_labels and self._positions):
                    yield rows
        if self._find(survey=False) != self._found:
            raise InputError("a file changed its columns while it was read")
        overlap.check(self.names)
        for scores in filter(None, (reader.scores for reader in self._readers)):
            scores.check()
        self.classes.check()

    def columns(self, rows: Rows, *, timed: bool) -> Event:
        """Its rows as the engine takes them, all but their streams."""
        columns: dict[str, Any] = {}
        for name, values in rows.numbers.items():
            if (timed or name != "ts") and not (absent := np.isnan(values)).all():
                columns[name] = Array(values, absent if absent.any() else None)
        labels = self.classes.labels
        # Classes that are their own codes are quicker to take as numbers.
        if self.task != "regression" and labels != list(range(len(labels))):
            for name in columns.keys() & {"y_true", "y_pred"}:
                codes = columns[name].filled(0).astype(np.int64)
                columns[name] = Array(codes, columns[name].nulls, labels)
        if rows.has("by_class").any():
            scores = rows.scores_by_class(labels)
            if isinstance(scores, list) and "y_score" in columns:
                singles = columns["y_score"].tolist()
                scores = [each or single for each, single in zip(scores, singles, strict=True)]
            columns["y_score"] = scores
        models = self.names["model"]
        tags = {tag: rows.texts.get(f"tag{at}") for at, tag in enumerate(self.inputs.segments)}
        return Event(
            model=Array(rows.codes["model"], None, models) if models[1:] else models[0],
            id=rows.texts.get("id"),
            tags=tags or None,
            **columns,
        )

    def why_unmatched(self, unmatched: int, pending: int) -> str:
        """Once every row is read, the likely causes of so many labels without a prediction."""
        causes, bare = [], self._bare_labels
        if bare and (bare <= unmatched or not pending):
            causes.append(f"{self._first_bare}.")
        if pending or bare < unmatched:
            causes.append("Ids are text, so 007, 7.0 and 7 differ.")
        return " ".join(causes)

    def status(self) -> dict[str, Any]:
        """The rows read and the bad ones among them, under the names of the service's status."""
        reasons = dict(self.problems.reasons)
        return {"received": self.received, "rejected": self.problems.total, "reasons": reasons}

    def _find(self, survey: bool) -> list[Found]:
        for source in self.sources if survey else ():
            source.survey()
        return [*self._wanted[0].find(self._sides[0]), *self._wanted[1].find(self._sides[1])]

    def _start(self, found: list[Found]) -> None:
        inputs, self._found = self.inputs, found
        self.task = task = inputs.task or (None if inputs.classes else self._apparent_task())
        by_class = task == "multiclass" or any(each.by_class for each in found)
        self.batch_size = 8192 if by_class or not task else 65536
        judged = None if task == "regression" else task
        self.classes = Classes(judged, inputs.classes, inputs.logits, inputs.ignore)
        self._readers = [
            Reader(self.space, source, each, task, inputs.style, self.classes)
            for source, each in zip(self.sources, found, strict=True)
        ]
        self.has_ids = bool(inputs.models) or any(each.has("id") for each in found)
        self.names = {"stream": [inputs.stream], "model": [inputs.model]}
        self.problems = Problems()
        self.received = self.empty_labels = self._place = 0
        self.labels_after = 0
        """The place that the rows of the label files follow, if they go by id."""
        self._bare_labels, self._first_bare = 0, ""
        """Of the rows in files of predictions that have only a label."""

    def _apparent_task(self) -> str | None:
        """Regression, if there are no scores and some label or prediction is a fraction. Whole
        numbers read the same as classes and as values."""
        fractions = (
            first_match(source, found.fields[name], _FRACTION)
            for source, found in zip(self.sources, self._found, strict=True)
            for name in found.fields.keys() & {"y_true", "y_pred"}
        )
        has_scores = any(found.has("y_score") for found in self._found)
        return "regression" if not has_scores and any(fractions) else None

    def _read_file(self, reader: Reader, are_labels: bool) -> Iterator[Rows]:
        source, problems, start = reader.source, self.problems, self._place
        problems.files.append((start, source))
        good, earlier, totals = 0, problems.total, Totals()
        for batch in _read_ahead(source.batches(reader.columns, self.batch_size)):
            self.space.progress(f"reading {source.name}", source.share)
            sieve = Sieve(start + batch.lines, ~batch.blank, problems)
            self._place = int(sieve.places.max(initial=self._place))
            self.received += int(sieve.kept.sum())
            if faults := batch.faults:
                unreadable = np.isin(np.arange(len(batch.lines)), list(faults))
                sieve.refuse(unreadable, "unreadable", faults.__getitem__)
            with reading(source.name, None):
                rows = reader.rows(batch, sieve)
            if self.inputs.retract:
                rows.numbers["retract"] = np.ones(len(rows))
            if self._positions:
                self.received += self._positions.pair(source, batch, rows, sieve)
            self._refuse_incomplete(rows, None if are_labels else reader.found, sieve)
            good += int(sieve.kept.sum())
            if not good and problems.total - earlier >= HOPELESS:
                raise InputError(f"the first {HOPELESS:,} rows are bad: {problems.first()[0]}")
            for kind in self.names:
                rows.codes[kind] = np.zeros(len(rows), np.int16)
                if kind in rows.texts:
                    names, which = distinct(rows.texts.pop(kind))
                    rows.codes[kind] = self._name_codes(kind, names)[which]
            if self.task == "regression" and source.delimiter:
                totals.add(rows.where(sieve.kept))
            yield rows.where(sieve.kept) if rows.by_model is None else self._by_model(rows, sieve)
        if doubt := totals.doubt():
            raise InputError(problems.describe(*doubt))

    def _refuse_incomplete(self, rows: Rows, predictions: Found | None, sieve: Sieve) -> None:
        has_id, predicts = rows.has("id"), rows.predicts()
        labelled = rows.has("y_true") | rows.has("retract")
        sieve.refuse(rows.has("retract") & ~has_id, "bad_retract", "a retraction needs an id")
        if not predictions:
            placed = has_id | self.inputs.by_position
            self.empty_labels += int((sieve.kept & placed & ~labelled).sum())
            sieve.kept &= labelled | ~placed
            sieve.refuse(~placed, "incomplete", "a label needs an id")
            return
        names = self.inputs.columns
        cells = [names.get(name) or name for name in ("y_score", "y_pred") if predictions.has(name)]
        empty = f"{' and '.join(map(shown, cells))} {'are' if cells[1:] else 'is'} empty"
        words = f"it has no prediction, as {empty}"
        sieve.refuse(~predicts & ~(has_id & labelled), "incomplete", words)
        if self.inputs.labels_by_id:
            sieve.refuse(~has_id & ~labelled, "incomplete", "it has no id to find its label by")
        if len(bare := sieve.places[sieve.kept & ~predicts]):
            self._first_bare = self._first_bare or self.problems.describe(int(bare[0]), empty)
            self._bare_labels += len(bare)

    def _name_codes(self, kind: str, values: Sequence[str | None]) -> Any:
        names = self.names[kind]
        names[:] = dict.fromkeys([*names, *filter(None, values)])
        if len(names) > MOST_NAMES + 1:
            raise InputError(
                f"there are over {MOST_NAMES:,} {kind}s, such as {shown(names[-1])}: "
                f"if that column is something else, leave it out with --column {kind}="
            )
        codes = {name: code for code, name in enumerate(names)}
        return np.array([codes[value] if value else 0 for value in values], np.int16)

    def _by_model(self, rows: Rows, sieve: Sieve) -> Rows:
        """A row for each prediction. A row's place is the id of those that have none, so that its
        models can be compared."""
        [(name, models)], table = self.inputs.models.items(), rows.by_model
        assert table is not None
        places = texts([b"\0%d" % place for place in rows.codes["place"].tolist()])
        rows.texts["id"] = pc.coalesce(rows.texts.get("id", places), places)
        made = ~np.isnan(table)
        made[:, 0] |= ~made.any(axis=1)  # A label alone.
        at, column = np.nonzero(made & sieve.kept[:, None])
        rows = rows.take(at.copy())
        rows.numbers[name] = table[at, column]
        rows.codes["model"] = self._name_codes("model", models)[column]
        return rows


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Another thread splits the next batch into columns while this one is counted."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while batch := coming.result():
            coming = thread.submit(next, batches, None)
            yield batch


def _wanted(inputs: Inputs, needed: Sequence[str]) -> tuple[Wanted, Wanted]:
    """What to look for in the files of predictions, and in those of labels."""
    optional = ["y_true"] if inputs.labels else []
    ids = ["id"] * inputs.labels_by_id
    needed = [name for name in needed if name not in optional] + ids
    unused = {"stream": "", "ts": "", "retract": ""} if inputs.by_position else {}
    unused |= {"y_true": "", "retract": ""} if inputs.retract else {}
    return (
        Wanted(
            inputs.task,
            inputs.columns,
            inputs.segments,
            needed=needed,
            optional=optional,
            models=inputs.models,
        ),
        Wanted(
            inputs.task,
            {**inputs.columns, **inputs.label_columns, **unused},
            labels=True,
            alone=not inputs.files,
            needed=[*ids, "y_true"],
            optional=[name for name in inputs.columns if name not in inputs.label_columns],
        ),
    )

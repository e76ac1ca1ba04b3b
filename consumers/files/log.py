"""Files of predictions and labels, as batches of good rows and an account of the bad ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streameval.monitor import DEFAULT_NAME, Event
from streameval.values import Array, shown

from . import spelling, wide
from .classes import Classes
from .fields import Found, Wanted
from .opening import open_sources
from .overlap import Overlap
from .positions import Positions
from .problems import MOST_SHOWN, ROW_BITS, Problems, Sieve
from .query import Ambiguous, Query
from .rows import NUMBERS, Floats, Indices, Rows, array, distinct
from .scores import ScoreColumns, nested_table
from .sources import Source
from .spelling import Style
from .totals import Totals
from .workspace import InputError, Workspace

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
        self.space = space
        self.inputs = inputs
        of_predictions, of_labels = _wanted(inputs, needed)
        self.sources = open_sources(space, inputs.files, inputs.style.encoding, of_predictions)
        self.first_label_file = first = len(self.sources)
        found = of_predictions.find(self.sources)
        self.sources += open_sources(
            space, inputs.labels, inputs.style.encoding, of_labels, apart=of_labels.alone
        )
        found += of_labels.find(self.sources[first:])
        self._positions = Positions(self.sources, found, first) if inputs.by_position else None
        self.task = inputs.task or (None if inputs.classes else _apparent_task(self.sources, found))
        self._queries = []
        for source, each in zip(self.sources, found, strict=True):
            with source.reading():
                self._queries.append(Query(source, each, self.task, inputs.style))
        by_class = self.task == "multiclass" or any(each.by_class for each in found)
        self.batch_size = 8192 if by_class or not self.task else 65536
        judged = None if self.task == "regression" else self.task
        self.classes = Classes(judged, inputs.classes, inputs.logits, inputs.ignore)
        self._score_columns = {
            file: ScoreColumns(self.sources[file].name, each, self.classes)
            for file, each in enumerate(found)
            if each.by_class
        }
        self.has_ids = bool(inputs.models) or any(each.has("id") for each in found)
        self._empty = [_empty_cells(each, inputs.columns) for each in found]
        self.names = {"stream": [inputs.stream], "model": [inputs.model]}
        self._start_counts()

    def read(self) -> Iterator[Rows]:
        """Every good row in order, those of the label files last. Labels that go by position come
        in their predictions' rows instead. The counts start afresh."""
        self._start_counts()
        files, first = list(range(len(self.sources))), self.first_label_file
        if self._positions:
            self._positions.restart()
            files = files[first:] + files[:first]
        overlap = Overlap(self.classes, self.task)
        for file in files:
            with self.sources[file].reading():
                for rows in self._read_file(file):
                    overlap.add(rows)
                    if file < first or not self._positions:
                        yield rows
        overlap.check(self.names)
        for columns in self._score_columns.values():
            columns.check()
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
            file = self._first_bare >> ROW_BITS
            causes.append(f"{self.problems.describe(self._first_bare, self._empty[file])}.")
        if pending or bare < unmatched:
            causes.append("Ids are text, so 007, 7.0 and 7 differ.")
        return " ".join(causes)

    def status(self) -> dict[str, Any]:
        """The rows read and the bad ones among them, under the names of the service's status."""
        reasons = dict(self.problems.reasons)
        return {"received": self.received, "rejected": self.problems.total, "reasons": reasons}

    def _start_counts(self) -> None:
        self.problems = Problems(self.sources)
        self.received = self.empty_labels = 0
        self._bare_labels = self._first_bare = 0
        """Of the rows in files of predictions that have only a label: how many, and a place."""

    def _read_file(self, file: int) -> Iterator[Rows]:
        source, query = self.sources[file], self._queries[file]
        start, good, earlier = file << ROW_BITS, 0, self.problems.total
        doubt, totals = None, Totals()
        batches = self.space.batches(query.sql(), self.batch_size, f"reading {source.name}")
        for batch in batches:
            places = np.arange(start, start := start + len(batch))
            # DuckDB tells which lines it passed over, and so where a row is, only at the end.
            if doubt or (not good and self.problems.total - earlier >= HOPELESS):
                self.problems.reasons["unread"] += len(batch)
                self.received += len(batch)
                continue
            sieve = Sieve(places, self.problems)
            doubt = self._refuse_problems(batch["problem"], query, sieve)
            rows = self._values(batch, file, sieve)
            if self._positions:
                self.received += self._positions.pair(rows, batch["problem"], file, sieve)
            self._refuse_incomplete(rows, file, sieve)
            rows = self._with_names(rows, batch).where(sieve.kept)
            good += len(rows)
            if self.task == "regression" and source.delimiter:
                totals.add(rows)
            for name, models in self.inputs.models.items() if file < self.first_label_file else ():
                rows = wide.by_model(rows, name, self._name_codes("model", [*models]).tolist())
            yield rows
        unreadable = source.unreadable(start - (file << ROW_BITS), MOST_SHOWN)
        self.received += unreadable.total
        self.problems.add_unreadable(file, unreadable)
        if doubt := doubt or totals.doubt():
            raise InputError(self.problems.describe(*doubt))
        if self.problems.reasons["unread"]:
            raise InputError(f"the first {HOPELESS:,} rows are bad: {self.problems.first()[0]}")

    def _refuse_problems(self, column: Any, query: Query, sieve: Sieve) -> tuple[int, str] | None:
        """Returns the place and the words of the first ambiguous value."""
        self.received += len(column)
        if column.null_count == len(column):
            return None
        problems, which = distinct(column)
        for nothing in {"blank", "heading"}.intersection(problems):
            blank = which == problems.index(nothing)
            sieve.kept &= ~blank
            self.received -= int(blank.sum())
        refusals = {
            at: query.refusal(problem)
            for at, problem in enumerate(problems)
            if problem not in (None, "blank", "heading")
        }
        sieve.refuse_values(which, refusals)
        doubts = (at for at, refusal in refusals.items() if isinstance(refusal, Ambiguous))
        if (at := next(doubts, None)) is None:
            return None
        return int(sieve.places[(which == at).argmax()]), str(refusals[at])

    def _values(self, batch: Any, file: int, sieve: Sieve) -> Rows:
        names = batch.schema.names
        rows = Rows({"place": sieve.places}, {})
        rows.texts = {name: batch[name] for name in names if name.startswith(("id", "tag"))}
        if "hash" in names:
            rows.codes["hash"] = np.where(rows.has("id"), array(batch["hash"], 0), sieve.places)
        fields = {name: name for name in NUMBERS}
        for name, models in self.inputs.models.items():
            fields |= dict.fromkeys(wide.columns_of(len(models)), name)
        for column in filter(names.__contains__, fields):
            if (name := fields[column]) in ("y_true", "y_pred") and self.task != "regression":
                values, which = distinct(batch[column])
                codes, refusals = self.classes.codes(name, values)
                sieve.refuse_values(which, refusals)
                rows.numbers[column] = codes[which]
            else:
                rows.numbers[column] = array(batch[column], np.nan)
            if column != name:  # A row has a prediction if any model made one.
                rows.numbers[name] = np.fmax(rows.numbers[name], rows.numbers[column])
        if self.inputs.retract:
            rows.numbers["retract"] = np.ones(len(rows))
        if file in self._score_columns:
            self._add_scores(rows, self._score_columns[file].table(batch, sieve), sieve)
        elif "scores" in names:
            self._add_scores(rows, nested_table(batch, self.classes, sieve), sieve)
        return rows

    def _refuse_incomplete(self, rows: Rows, file: int, sieve: Sieve) -> None:
        has_id, predicts = rows.has("id"), rows.predicts()
        labelled = rows.has("y_true") | rows.has("retract")
        sieve.refuse(rows.has("retract") & ~has_id, "bad_retract", "a retraction needs an id")
        if file >= self.first_label_file:
            placed = has_id | self.inputs.by_position
            self.empty_labels += int((sieve.kept & placed & ~labelled).sum())
            sieve.kept &= labelled | ~placed
            sieve.refuse(~placed, "incomplete", "a label needs an id")
            return
        words = f"it has no prediction, as {self._empty[file]}"
        sieve.refuse(~predicts & ~(has_id & labelled), "incomplete", words)
        if self.inputs.labels_by_id:
            sieve.refuse(~has_id & ~labelled, "incomplete", "it has no id to find its label by")
        if len(bare := sieve.places[sieve.kept & ~predicts]):
            self._first_bare = self._first_bare if self._bare_labels else int(bare[0])
            self._bare_labels += len(bare)

    def _with_names(self, rows: Rows, batch: Any) -> Rows:
        for name in self.names:
            rows.codes[name] = np.zeros(len(rows), np.int64)
            if name in batch.schema.names:
                values, which = distinct(batch[name])
                rows.codes[name] = self._name_codes(name, values)[which]
        return rows

    def _name_codes(self, kind: str, values: list[str | None]) -> Indices:
        names = self.names[kind]
        names[:] = dict.fromkeys([*names, *filter(None, values)])
        if len(names) > MOST_NAMES + 1:
            raise InputError(
                f"there are over {MOST_NAMES:,} {kind}s, such as {shown(names[-1])}: "
                f"if that column is something else, leave it out with --column {kind}="
            )
        codes = {name: code for code, name in enumerate(names)}
        return np.array([codes[value] if value else 0 for value in values])

    def _add_scores(self, rows: Rows, table: Floats, sieve: Sieve) -> None:
        rows.by_class = table
        if self.task == "multiclass":
            words = "y_score is one number: give a column for each class, as --column 'y_score=p_*'"
            sieve.refuse(rows.has("y_score"), "bad_y_score", words)
            rows.numbers.pop("y_score", None)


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


def _empty_cells(found: Found, names: Mapping[str, str]) -> str:
    """What is amiss in a row without a prediction."""
    cells = [names.get(name) or name for name in ("y_score", "y_pred") if found.has(name)]
    return f"{' and '.join(map(shown, cells))} {'are' if cells[1:] else 'is'} empty"


def _apparent_task(sources: Sequence[Source], found: Sequence[Found]) -> str | None:
    """Regression, if there are no scores and some label or prediction is a fraction.

    Whole numbers read the same as classes and as values.
    """
    if any(each.has("y_score") for each in found):
        return None
    for source, each in zip(sources, found, strict=True):
        for name in each.fields.keys() & {"y_true", "y_pred"}:
            cell = spelling.text(each.fields[name])
            fraction = f"regexp_full_match({cell}, '{_FRACTION}')"
            if source.space.first(f"SELECT 1 FROM {source.table} WHERE {fraction}"):
                return "regression"
    return None

"""Files of predictions and labels, as batches of good rows and an account of the bad ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import duckdb
import numpy as np

from streameval._kernels.errors import Refused, shown
from streameval.monitor.events import DEFAULT_NAME

from . import spelling
from .classes import Classes
from .fields import Found, Wanted
from .opening import open_source
from .problems import MOST_SHOWN, ROW_BITS, Problems
from .query import Ambiguous, Query
from .rows import NUMBERS, Indices, Mask, Rows, array, distinct, lengths, matrix, owners, present
from .sources import Source
from .spelling import Style
from .workspace import InputError, Workspace, first_line

MOST_NAMES = 1000
"""Of streams, and of models."""
HOPELESS = 10_000
"""A file that has had this many bad rows and no good one is not read on."""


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


class Log:
    """``needed`` names the fields that every file of predictions must have a column for."""

    def __init__(self, space: Workspace, inputs: Inputs, needed: Sequence[str] = ()) -> None:
        self.space = space
        self.inputs = inputs
        self.sources: list[Source] = []
        found: list[Found] = []
        for names, wanted in zip(
            (inputs.files, inputs.labels), _wanted(inputs, needed), strict=True
        ):
            for name in names:
                self.sources.append(open_source(space, name, inputs.style.encoding, wanted))
                found.append(wanted.find(self.sources[-1]))
        self.task = inputs.task or _apparent_task(self.sources, found)
        self._queries = [
            Query(source, each, self.task, inputs.style)
            for source, each in zip(self.sources, found, strict=True)
        ]
        wide = self.task == "multiclass" or any(each.by_class for each in found)
        self.batch_size = 8192 if wide or not self.task else 65536
        self.classes = Classes(None if self.task == "regression" else self.task, inputs.classes)
        self.names = {"stream": [inputs.stream], "model": [inputs.model]}
        self.problems = Problems(self.sources)
        self.received = self.empty_labels = 0

    def read(self, *, hash_ids: bool = False) -> Iterator[Rows]:
        """Every good row in order, those of the label files last. The counts start afresh."""
        self.problems = Problems(self.sources)
        self.received = self.empty_labels = 0
        for file, source in enumerate(self.sources):
            try:
                yield from self._read_file(file, hash_ids)
            except (duckdb.InvalidInputException, duckdb.IOException, OSError) as error:
                words = first_line(error).replace(str(source.path), source.name)
                raise InputError(f"cannot read {source.name}: {words}") from error

    def _read_file(self, file: int, hash_ids: bool) -> Iterator[Rows]:
        source, query = self.sources[file], self._queries[file]
        start, good, earlier = file << ROW_BITS, 0, self.problems.total
        doubt = None
        batches = self.space.batches(query.sql(hash_ids), self.batch_size, f"reading {source.name}")
        for batch in batches:
            places = np.arange(start, start := start + len(batch))
            # DuckDB tells which lines it passed over, and so where a row is, only at the end.
            if doubt or (not good and self.problems.total - earlier >= HOPELESS):
                self.problems.reasons["unread"] += len(batch)
                self.received += len(batch)
                continue
            sieve = _Sieve(places, self.problems)
            doubt = self._refuse_problems(batch["problem"], query, sieve)
            rows = self._checked(batch, query, sieve, labels=file >= len(self.inputs.files))
            good += len(rows)
            yield rows
        unreadable = source.unreadable(start - (file << ROW_BITS), MOST_SHOWN)
        self.received += unreadable.total
        self.problems.add_unreadable(file, unreadable)
        if doubt:
            raise InputError(self.problems.describe(*doubt))
        if self.problems.reasons["unread"]:
            raise InputError(f"the first {HOPELESS:,} rows are bad: {self.problems.first()[0]}")

    def _refuse_problems(
        self, column: Any, query: Query, sieve: "_Sieve"
    ) -> tuple[int, str] | None:
        """Returns the place and the words of the first ambiguous value."""
        self.received += len(column)
        if column.null_count == len(column):
            return None
        problems, which = distinct(column)
        if "blank" in problems:
            blank = which == problems.index("blank")
            sieve.kept &= ~blank
            self.received -= int(blank.sum())
        refusals = {
            at: query.refusal(problem)
            for at, problem in enumerate(problems)
            if problem not in (None, "blank")
        }
        sieve.refuse_values(which, refusals)
        doubts = (at for at, refusal in refusals.items() if isinstance(refusal, Ambiguous))
        if (at := next(doubts, None)) is None:
            return None
        return int(sieve.places[(which == at).argmax()]), str(refusals[at])

    def _checked(self, batch: Any, query: Query, sieve: "_Sieve", *, labels: bool) -> Rows:
        names = batch.schema.names
        rows = Rows({"place": sieve.places}, {})
        rows.texts = {name: batch[name] for name in names if name.startswith(("id", "tag"))}
        for name in filter(names.__contains__, NUMBERS):
            if name in ("y_true", "y_pred") and self.task != "regression":
                values, which = distinct(batch[name])
                rows.numbers[name] = self._class_codes(name, values, which, sieve)[which]
            else:
                rows.numbers[name] = array(batch[name], np.nan)
        if "scores" in names:
            self._scores_by_class(batch, query, rows, sieve)

        has_id, labelled, predicts = rows.has("id"), rows.has("y_true"), rows.predicts()
        if labels:
            self.empty_labels += int((sieve.kept & has_id & ~labelled).sum())
            sieve.kept &= labelled | ~has_id
            sieve.refuse(~has_id, "incomplete", "a label needs an id")
        else:
            sieve.refuse(~predicts & ~(has_id & labelled), "incomplete", "it has no prediction")
            if self.inputs.labels:
                sieve.refuse(~has_id & ~labelled, "incomplete", "it has no id to find its label by")
        for name in self.names:
            rows.codes[name] = np.zeros(len(rows), np.int64)
            if name in names:
                values, which = distinct(batch[name])
                rows.codes[name] = self._name_codes(name, values)[which]
        return rows.where(sieve.kept)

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

    def _class_codes(
        self,
        name: str,
        values: Sequence[object],
        which: Indices,
        sieve: "_Sieve",
        rows: Indices | None = None,
    ) -> Any:
        """The code of each of ``values``, or NaN. The rows that have a bad one are refused."""
        codes, refusals = np.full(len(values), np.nan), {}
        for at, value in enumerate(values):
            try:
                if (code := self.classes.code(name, value)) is not None:
                    codes[at] = code
            except Refused as refusal:
                refusals[at] = refusal
        if refusals and rows is not None:
            faulty = np.isin(which, list(refusals))
            by_row = np.full(len(sieve.kept), -1)
            by_row[rows[faulty]] = which[faulty]
            which = by_row
        sieve.refuse_values(which, refusals)
        return codes

    def _scores_by_class(self, batch: Any, query: Query, rows: Rows, sieve: "_Sieve") -> None:
        counts, owner = lengths(batch["scores"]), owners(batch["scores"])
        scores = array(batch["scores"].flatten(), np.nan)
        # Without keys, a score's place in its row gives its class.
        values: list[Any] = query.by_class or self.classes.declared
        which = np.arange(len(owner)) - np.repeat(counts.cumsum() - counts, counts)
        if not query.by_class:
            listed = lengths(batch["keys"]) != counts
            words = f"y_score is an array, which needs as many --classes; there are {len(values)}"
            sieve.refuse(listed & (counts != len(values)), "bad_y_score", words)
            keys, keyed = distinct(batch["keys"].flatten())
            which = np.minimum(which, len(values))
            which[~listed[owner]] = keyed + len(values) + 1
            values = [*values, None, *keys]
        codes = self._class_codes("y_score", values, which, sieve, owner)[which]
        given = ~np.isnan(scores)
        sieve.refuse_rows(owner[given & np.isnan(codes)], "y_score has a score of no class")
        given &= ~np.isnan(codes)
        table = matrix(len(rows), owner[given], codes[given].astype(np.int64), scores[given])
        twice = (~np.isnan(table)).sum(axis=1) < np.bincount(owner[given], minlength=len(rows))
        sieve.refuse(twice, "bad_y_score", "y_score names a class twice")
        rows.by_class = table
        if self.task == "binary":
            positive = np.nan_to_num(table[:, 1]) if table.shape[1] > 1 else 0.0
            single = rows.numbers.get("y_score", np.nan)
            rows.numbers["y_score"] = np.where(rows.has("by_class"), positive, single)
            rows.by_class = None
        elif self.task == "multiclass" and "y_score" in rows.numbers:
            words = "y_score is one number: give a column for each class, as --column 'y_score=p_*'"
            sieve.refuse(present(batch["y_score"]), "bad_y_score", words)
            del rows.numbers["y_score"]


class _Sieve:
    """Which rows of a batch are still good. A bad one is counted under its first fault."""

    def __init__(self, places: Indices, problems: Problems) -> None:
        self.places = places
        self.kept = np.ones(len(places), bool)
        self._problems = problems

    def refuse(self, bad: Mask, reason: str, words: str | Callable[[int], str]) -> None:
        if len(rows := np.flatnonzero(bad & self.kept)):
            self.kept[rows] = False
            self._problems.add(
                reason, self.places[rows], lambda n: words(rows[n]) if callable(words) else words
            )

    def refuse_rows(self, rows: Indices, words: str) -> None:
        self.refuse(np.bincount(rows, minlength=len(self.kept)) > 0, "bad_y_score", words)

    def refuse_values(self, which: Indices, refusals: Mapping[int, Refused]) -> None:
        """``which`` has a number for each row's value, and ``refusals`` those of the bad ones."""
        for reason in {refusal.reason for refusal in refusals.values()}:
            bad = np.isin(which, [at for at, each in refusals.items() if each.reason == reason])
            self.refuse(bad, reason, lambda row: str(refusals[which[row]]))


def _wanted(inputs: Inputs, needed: Sequence[str]) -> tuple[Wanted, Wanted]:
    """What to look for in the files of predictions, and in those of labels."""
    optional = ["y_true"] if inputs.labels else []
    needed = [name for name in needed if name not in optional] + ["id"] * bool(inputs.labels)
    return (
        Wanted(inputs.task, inputs.columns, inputs.segments, needed=needed, optional=optional),
        Wanted(
            inputs.task,
            {**inputs.columns, **inputs.label_columns},
            labels=True,
            needed=["id", "y_true"],
            optional=[name for name in inputs.columns if name not in inputs.label_columns],
        ),
    )


def _apparent_task(sources: Sequence[Source], found: Sequence[Found]) -> str | None:
    """Regression, if there are no scores and some label or prediction is a fraction.

    Whole numbers read the same as classes and as values.
    """
    if any(each.by_class or "y_score" in each.fields for each in found):
        return None
    for source, each in zip(sources, found, strict=True):
        for name in each.fields.keys() & {"y_true", "y_pred"}:
            cell = spelling.text(each.fields[name])
            fraction = rf"regexp_full_match({cell}, '[-+]?[\d.,]*([.,]\d*[1-9]\d*|[.,]000|e.?\d+)')"
            if source.space.first(f"SELECT 1 FROM {source.table} WHERE {fraction}"):
                return "regression"
    return None

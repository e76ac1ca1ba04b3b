"""Reads one file's columns as the fields of events, and refuses each row with a bad value."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.values import LATEST, MAX_NAME_BYTES, bad

from . import spelling, times
from .arrays import TEXT, Floats, Mask, array, distinct, equals, given, holds, matches, only, sizes
from .classes import Classes
from .fields import Found, listed
from .nesting import JSON, Seen, as_json, nested, starts_with, unwrapped
from .problems import Sieve
from .rows import Rows
from .scores import ScoreColumns, nested_table
from .sources import Batch, Column, Source
from .spelling import Style, is_float, text
from .workspace import InputError, Workspace

MOST_TWINS = 100
VALUES = ("y_true", "y_pred", "y_score", "weight")

_SEVERAL = r"(?s)\{.*|\[.*,.*"
_NOT_FINITE = "expected a finite number, or null for a missing value"
_NUMBER = "expected a finite number of size at most 1e100"
_NAME = f"expected a number or up to {MAX_NAME_BYTES} bytes of text"
_INTERVAL = pa.binary(12)
"""How Arrow gives Parquet's type for months, days and milliseconds."""


class Reader:
    def __init__(
        self,
        space: Workspace,
        source: Source,
        found: Found,
        task: str | None,
        style: Style,
        classes: Classes,
    ) -> None:
        self.source, self.found = source, found
        self._task, self._style, self._classes = task, style, classes
        self._numeric = {"y_score", "weight", "ts", *("y_true", "y_pred") * (task == "regression")}
        self._fields = [
            *found.fields.items(),
            *(("y_score", column) for column in found.by_class.values()),
            *((name, column) for name, columns in found.models.items() for column in columns),
            *(("tags", column) for column in found.tags),
        ]
        for name, column in self._fields:
            if len(column.twins) > MOST_TWINS:
                raise InputError(f"{source.name} has over {MOST_TWINS} columns for {name}")
        self.columns = [x for _, one in self._fields for x in (one, *(x for _, x in one.twins))]
        self.scores = ScoreColumns(source.name, found, classes) if found.by_class else None
        self._score_keys: Seen = {}
        if ts := found.fields.get("ts"):
            self._times = times.Times(
                space, source, ts, style.time_format, lambda x: self._as_numbers("ts", ts, x)
            )

    def rows(self, batch: Batch, sieve: Sieve) -> Rows:
        """All of the batch's, good or not. Streams and models are among the texts."""
        self._batch, self._sieve, found = batch, sieve, self.found
        for name, column in self._fields:
            self._check_type(name, column)
            self._compare_twins(name, column)
        rows = Rows({"place": sieve.places}, {})
        for name, column in found.fields.items():
            if name in ("stream", "model", "id"):
                rows.texts[name] = self._name(name, column, batch.get(column))
            elif name == "ts":
                rows.numbers[name] = self._time(batch.get(column))
            elif name == "retract":
                rows.numbers[name] = self._retractions(batch.get(column))
            elif name == "y_score" and not found.models:
                self._add_scores(rows, column)
            else:
                rows.numbers[name] = self._value(name, column)
        for name, columns in found.models.items():
            rows.by_model = np.column_stack([self._value(name, column) for column in columns])
            rows.numbers[name] = np.fmax.reduce(rows.by_model, axis=1)  # If any model made one.
        if self.scores:
            scores = [self._value("y_score", column) for column in found.by_class.values()]
            rows.by_class = self.scores.table(scores, sieve)
        for at, column in enumerate(found.tags):
            rows.texts[f"tag{at}"] = self._name("tags", column, batch.get(column))
        del self._batch, self._sieve  # A log of many files would keep the last of each.
        return rows

    def _refuse(self, field: str, values: Any, which: Mask, why: str) -> None:
        self._sieve.refuse(which, f"bad_{field}", _words(field, values, why))

    def _is_typed(self, column: Column) -> bool:
        """Whether it holds cells as people type them."""
        return bool(self.source.delimiter and column.keys)

    def _check_type(self, field: str, column: Column) -> None:
        """A count of nanoseconds, say, would pass for a number in whatever unit the others have."""
        for values in map(self._batch.get, [column, *(twin for _, twin in column.twins)]):
            kind = values.type
            while hasattr(kind, "value_type"):
                kind = kind.value_type
            if not (pa.types.is_temporal(kind) or kind == _INTERVAL):
                continue
            if field in VALUES:
                raise InputError(
                    f"{self.source.name} has durations, dates or times for {field}: "
                    "convert them to plain numbers in one unit, such as seconds"
                )
            if field == "ts" and not times.is_time(values):
                raise InputError(
                    f"{self.source.name} has durations or times of day for ts: "
                    "convert them to timestamps, or leave them out with --column ts="
                )

    def _compare_twins(self, field: str, column: Column) -> None:
        for name, twin in column.twins[1:]:
            names = listed([column.twins[0][0], name])
            why = f"there are several columns for it, {names}, and they differ"
            if twin.constant is not None:
                why = f"the key {listed([name])} in the file's path has another value"
            values = self._batch.get(column)
            same = _agree(values, self._batch.get(twin), field in (*VALUES, "ts"))
            self._sieve.stop_at(~same, _words(field, values, why))

    def _value(self, field: str, column: Column) -> Floats:
        """A number, or the code of a class."""
        values = unwrapped(self._batch.get(column))
        if field in self._numeric:
            return self._number(field, column, values)
        labels, which = distinct(self._name(field, column, values))
        codes, refusals = self._classes.codes(field, labels)
        self._sieve.refuse_values(which, refusals)
        return codes[which]

    def _number(self, field: str, column: Column, values: Any) -> Floats:
        numbers = self._as_numbers(field, column, values)
        if (unread := abs(numbers) > 1e100).any():
            if field == "y_true":
                unread &= ~spelling.is_missing(text(only(values, unread)))
            why = _NUMBER
            if self._is_typed(column) and self._mark:
                why += f", with {self._mark!r} as the decimal mark (see --decimal)"
            self._refuse(field, values, unread, why)
            numbers[abs(numbers) > 1e100] = np.nan
        if field == "weight":
            self._refuse(field, values, numbers < 0, "a weight cannot be negative")
        return numbers

    def _as_numbers(self, field: str, column: Column, values: Any) -> Floats:
        if not self._is_typed(column):
            return spelling.numbers(values)
        if not holds(values, b".,"):
            return spelling.numbers(values, ".")
        if not self._mark:
            doubtful = spelling.AMBIGUOUS_NUMBER
            # Programs that write decimal commas do not also put commas between cells.
            doubtful = doubtful.replace("[.,]", ",") if self.source.delimiter == "," else doubtful
            fix = "the mark may be decimal or set off thousands: give --decimal . or --decimal ,"
            self._sieve.stop_at(matches(values, doubtful), _words(field, values, fix))
        return spelling.numbers(values, self._mark or ".")

    @cached_property
    def _mark(self) -> str | None:
        cells = [x for name, x in self._fields if name in self._numeric and self._is_typed(x)]
        return self._style.decimal or spelling.decimal_mark(self.source, cells)

    def _add_scores(self, rows: Rows, column: Column) -> None:
        """One score, an object of them by class or an array, as each row has it."""
        values = alone = unwrapped(self._batch.get(column))
        if values.type == TEXT and holds(values, b"[{"):
            values = as_json(only(values, matches(values, _SEVERAL)))
        several = given(values) & pa.types.is_nested(values.type)
        if values.type == JSON:
            several = starts_with(values, "{[")
        if several.any():
            parts = nested(only(values, several), self._score_keys)
            rows.by_class, unread = nested_table(parts, len(values), self._classes, self._sieve)
            self._refuse("y_score", values, unread, f"{_NUMBER}, or one for each class")
        if pa.types.is_nested(values.type):
            return
        scores = self._number("y_score", column, only(alone, ~several))
        if self._task == "multiclass":
            words = "y_score is one number: give a column for each class, as --column 'y_score=p_*'"
            self._sieve.refuse(~np.isnan(scores), "bad_y_score", words)
        else:
            rows.numbers["y_score"] = scores

    def _time(self, values: Any) -> Floats:
        seconds = self._times.seconds(values)
        if (unread := abs(seconds) > LATEST).any():
            cells = text(only(values, unread))
            for pattern, fix in () if self._style.time_format else times.DOUBTS.items():
                self._sieve.stop_at(matches(cells, pattern), _words("ts", values, fix))
            why = "not a time in Unix seconds or a known spelling: see --time-format (s, ms, dmy…)"
            self._refuse("ts", values, unread, why)
        return seconds

    def _retractions(self, values: Any) -> Floats:
        cells = text(values)
        said = matches(cells, "(?i)t|true|y|yes|1")
        unread = given(cells) & ~said & ~matches(cells, "(?i)f|false|n|no|0")
        self._refuse("retract", values, unread, "expected true or false")
        return np.where(said, 1.0, np.nan)

    def _name(self, field: str, column: Column, values: Any) -> Any:
        values = as_json(values) if pa.types.is_nested(values.type) else values
        names, may_be_float = text(values), np.full(len(values), is_float(values))
        if values.type == JSON and (may_be_float := ~starts_with(values, '"')).any():
            self._refuse(field, values, starts_with(values, "{["), _NAME)
        if field == "tags" and may_be_float.any():
            names = only(names, ~(may_be_float & equals(names, "nan")))
        if field == "id" and self._is_typed(column):
            # Taken for an id, R's NA would make all such rows repeats of one.
            names = only(names, ~spelling.is_missing(names))
        why = "an id is text, or an integer held exactly"
        if field != "tags" and is_float(values):
            limit = {pa.float16(): 2**11, pa.float32(): 2**24}.get(values.type, 2**53)
            rounded = f"this type of float holds every whole number only under {limit:,}"
            magnitudes = abs(spelling.numbers(values))
            self._refuse(field, values, np.isinf(magnitudes), _NOT_FINITE)
            too_large = magnitudes >= limit
            self._refuse(
                field, values, too_large, f"{why}, and {rounded}" if field == "id" else rounded
            )
        if field == "id" and may_be_float.any():
            is_whole = array(pc.ascii_is_decimal(pc.ascii_ltrim(names, "-")), True)
            self._refuse(field, values, may_be_float & ~is_whole, why)
        self._refuse(field, values, too_long := sizes(names) > MAX_NAME_BYTES, _NAME)
        return only(names, ~too_long)


def _words(field: str, values: Any, why: str) -> Callable[[int], str]:
    return lambda row: str(bad(field, text(values[row : row + 1])[0].as_py() or "", why))


def _agree(one: Any, other: Any, numeric: bool) -> Mask:
    """Whether two columns hold the same value. Unless they are ``numeric``, 007 is not 7."""
    a, b = text(one), text(other)
    same: Mask = array(pc.equal(a, b)) | ~(given(a) | given(b))
    if same.all():
        return same
    if numeric or is_float(one) or is_float(other):
        numbers = spelling.numbers(one)
        same |= np.isfinite(numbers) & (numbers == spelling.numbers(other))
    if times.is_time(one) or times.is_time(other):
        same |= times.exact_seconds(one) == times.exact_seconds(other)
    same |= matches(a, "(?i)true|false") & array(pc.equal(pc.ascii_lower(a), pc.ascii_lower(b)))
    return same

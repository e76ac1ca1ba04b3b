"""The query that reads one file's fields, and says what is wrong with each row that is bad."""

import re
from typing import NamedTuple

from streameval.values import LATEST, MAX_NAME_BYTES, Refused, bad

from . import spelling, wide
from .fields import VALUES, Found, listed
from .sources import Column, Source
from .spelling import Style
from .workspace import InputError

MISSING = ("na", "n/a", "#n/a", "null", "none", "\\n")
"""How programs write that there is no label."""

MOST_TWINS = 100

_NUMBER = "expected a finite number of size at most 1e100"
_NAME = f"expected a number or up to {MAX_NAME_BYTES} bytes of text"


class Ambiguous(Refused):
    """A value with two meanings, which puts the file's other values in doubt too."""


class Check(NamedTuple):
    field: str
    why: str
    stops: bool = False
    """Whether a row that fails puts the whole file in doubt."""


class Query:
    """Its result has a column for each field, and ``problem``, which `refusal` puts into words.

    Classes come as they are written. Scores by class come as the list ``scores``, with ``keys``
    unless the file has a column for each.
    """

    def __init__(self, source: Source, found: Found, task: str | None, style: Style) -> None:
        self._source = source
        self._checks: list[Check] = []
        self._cases: list[str] = []
        self._values: dict[str, str] = {}
        self._unwrapped: list[str] = []
        scores = [("y_score", column) for column in found.by_class.values()]
        for name, column in [*found.fields.items(), *scores, *(("tags", x) for x in found.tags)]:
            self._compare_twins(name, column)
        fields = {n: self._unwrap(x) if n in VALUES else x for n, x in found.fields.items()}
        by_class = list(map(self._unwrap, found.by_class.values()))
        numeric = ["y_score", "weight", "ts", *(("y_true", "y_pred") * (task == "regression"))]
        numbers = [fields[name] for name in numeric if name in fields]
        models = [(n, self._unwrap(x)) for n, columns in found.models.items() for x in columns]
        numbers += by_class + [column for name, column in models if name in numeric]
        self._mark = style.decimal or spelling.decimal_mark(source, numbers)

        for name, column in fields.items():
            if name == "ts":
                self._time(column, style.time_format)
            elif name == "retract":
                said = f"try_cast({spelling.text(column)} AS BOOLEAN)"
                self._values[name] = f"nullif({said}::DOUBLE, 0)"
                unread = f"{said} IS NULL AND {spelling.text(column)} IS NOT NULL"
                self._check(name, column, unread, "expected true or false")
            elif name == "y_score" and (column.kind == "json" or task == "multiclass"):
                self._nested_scores(column)
            elif name in numeric:
                self._values[name] = self._number(name, column, name)
            elif name in ("y_true", "y_pred") and column.kind in ("cell", "integer"):
                self._values[name] = column.sql
            else:
                self._name(name, name, column)
        for result, (name, column) in zip(wide.columns_of(len(models)), models, strict=True):
            if name in numeric:
                self._values[result] = self._number(name, column, result)
            else:
                self._name(name, result, column)
        if "weight" in fields:
            self._check("weight", fields["weight"], "weight < 0", "a weight cannot be negative")
        if by_class:
            items = (
                self._number("y_score", column, f"scores[{at}]")
                for at, column in enumerate(by_class, 1)
            )
            self._values["scores"] = f"[{', '.join(items)}]"
        for at, column in enumerate(found.tags):
            self._name("tags", f"tag{at}", column)
        self._blank = " AND ".join(
            [f"{name} IS NULL" for name in ("y_score", "id") if name in self._values]
            + [source.blank]
        )

    def sql(self) -> str:
        """Beside ``id`` comes ``hash``, which equal ids share in any file."""
        names = list(self._values)
        if "id" in names:
            names.append("CASE WHEN id IS NOT NULL THEN (hash(id) >> 1)::BIGINT END AS hash")
        values = ", ".join([*self._unwrapped, *(f"{x} AS {n}" for n, x in self._values.items())])
        return f"""
            SELECT {", ".join(names)}, CASE WHEN {self._blank} THEN 'blank'
                WHEN {self._source.heading} THEN 'heading'
                WHEN {self._source.broken} THEN 'broken' {" ".join(self._cases)}
                END AS problem
            FROM (SELECT *, {self._source.hidden} {values} FROM {self._source.scan()})"""

    def refusal(self, problem: str) -> Refused:
        if problem == "broken":
            return Refused("it is not a JSON object in UTF-8", "unreadable")
        at, _, value = problem.partition(":")
        field, why, stops = self._checks[int(at)]
        if stops:
            return Ambiguous(str(bad(field, value, why)))
        if field == "ts":
            if re.fullmatch(spelling.AMBIGUOUS_DATE, value) and why:
                fix = "the day or the month may be first: give --time-format dmy or mdy"
                return Ambiguous(str(bad(field, value, fix)))
            if re.fullmatch(spelling.NUMBERED_DATE, value) and why:
                fix = "it may be a date or Unix seconds: give --time-format %Y%m%d, excel or s"
                return Ambiguous(str(bad(field, value, fix)))
            why = "not a time in Unix seconds or a known spelling: see --time-format (s, ms, dmy…)"
        elif not why:
            fix = "the mark may be decimal or set off thousands: give --decimal . or --decimal ,"
            return Ambiguous(str(bad(field, value, fix)))
        return bad(field, value, why)

    def _check(self, field: str, column: Column, fails: str, why: str, stops: bool = False) -> None:
        problem = f"concat('{len(self._checks)}:', left({spelling.text(column)}, 100))"
        self._cases.append(f"WHEN {fails} THEN {problem}")
        self._checks.append(Check(field, why, stops))

    def _compare_twins(self, field: str, column: Column) -> None:
        if len(column.twins) > MOST_TWINS:
            raise InputError(f"{self._source.name} has over {MOST_TWINS} columns for {field}")
        for name, twin in column.twins[1:]:
            names = listed([column.twins[0][0], name])
            why = f"there are several columns for it, {names}, and they differ"
            if twin.in_path:
                why = f"the key {listed([name])} in the file's path has another value"
            same = spelling.agree(column, twin, field in (*VALUES, "ts"))
            self._check(field, column, f"NOT {same}", why, stops=True)

    def _unwrap(self, column: Column) -> Column:
        """An array of one item as that item, twice over: a model's output has the shape (1, 1)."""
        if column.kind != "json":
            return column
        name = f"item{len(self._unwrapped)}"
        self._unwrapped.append(f"{column.sql} AS {(json := name + '_0')}")
        for depth in (1, 2):
            alone = f"CASE WHEN starts_with({json}, '[') THEN json_array_length({json}) = 1 END"
            item = f"CASE WHEN {alone} THEN json_extract({json}, '/0') ELSE {json} END"
            self._unwrapped.append(f"{item} AS {(json := f'{name}_{depth}')}")
        return Column(json, "json")

    def _number(self, field: str, column: Column, result: str) -> str:
        why = _NUMBER
        if column.kind == "cell" and self._mark is None:
            self._check(field, column, spelling.could_be_grouped(self._source, column), "")
        elif column.kind == "cell":
            why += f", with {self._mark!r} as the decimal mark (see --decimal)"
        cell = spelling.text(column)
        given = f"lower({cell}) NOT IN {MISSING}" if field == "y_true" else f"{cell} IS NOT NULL"
        fails = f"CASE WHEN {result} IS NULL THEN {given} ELSE NOT abs({result}) <= 1e100 END"
        self._check(field, column, fails, why)
        return spelling.number(column, self._mark)

    def _time(self, column: Column, time_format: str | None) -> None:
        self._values["ts"] = spelling.seconds(self._source, column, time_format, self._mark)
        given = f"{spelling.text(column)} IS NOT NULL"
        fails = f"CASE WHEN ts IS NULL THEN {given} ELSE NOT abs(ts) <= {LATEST} END"
        self._check("ts", column, fails, "" if time_format else "its format is not known")

    def _name(self, field: str, name: str, column: Column) -> None:
        self._values[name] = cell = spelling.text(column)
        floating = "true" if column.kind == "float" else "false"
        if column.kind == "json":
            floating = f"json_type({column.sql}) = 'DOUBLE'"
            self._check(field, column, f"json_type({column.sql}) IN ('OBJECT', 'ARRAY')", _NAME)
        if field == "tags":
            self._values[name] = f"CASE WHEN NOT ({floating} AND {cell} = 'nan') THEN {cell} END"
        if field == "id" and column.kind == "cell":
            # Taken for an id, R's NA would make all such rows repeats of one.
            missing = f"CASE WHEN strlen({column.sql}) < 6 THEN lower({cell}) IN {MISSING} END"
            self._values[name] = f"CASE WHEN {missing} THEN NULL ELSE {cell} END"
        if field == "id":
            inexact = f"{floating} AND NOT regexp_full_match(id, '-?\\d+')"
            why = "an id is text, or an integer held exactly"
            if column.kind == "float":
                inexact += f" OR abs({column.sql}) >= {column.whole_up_to}"
                why += f", which this type of float does only under {column.whole_up_to:,}"
            self._check(field, column, inexact, why)
        elif field != "tags" and column.kind == "float":
            why = f"this type of float holds every whole number only under {column.whole_up_to:,}"
            self._check(field, column, f"abs({column.sql}) >= {column.whole_up_to}", why)
        self._check(field, column, f"strlen({name}) > {MAX_NAME_BYTES}", _NAME)

    def _nested_scores(self, column: Column) -> None:
        """One score, an object of them by class or an array, as each row has it."""
        json = column.sql if column.kind == "json" else f"try_cast({spelling.text(column)} AS JSON)"
        items = f"""CASE json_type({json}) WHEN 'OBJECT' THEN json_extract_string({json}, '$.*')
            WHEN 'ARRAY' THEN json_extract_string({json}, '$[*]') END"""
        self._values["keys"] = f"json_keys({json})"
        self._values["scores"] = f"""list_transform({items}, lambda item:
            CASE WHEN item IS NOT NULL THEN coalesce(try_cast(item AS DOUBLE), 'nan') END)"""
        self._values["y_score"] = spelling.number(column, self._mark)
        fails = f"""CASE WHEN scores IS NOT NULL
            THEN coalesce(list_max(list_transform(scores, lambda s: abs(s))) > 1e100, true)
            WHEN y_score IS NOT NULL THEN NOT abs(y_score) <= 1e100
            ELSE {spelling.text(column)} IS NOT NULL END"""
        self._check("y_score", column, fails, f"{_NUMBER}, or one for each class")

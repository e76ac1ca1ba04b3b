"""Which of a file's columns holds each field of an event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from streameval._kernels.errors import shown

from .sources import Column, Source
from .workspace import InputError

FIELDS = ("stream", "model", "id", "ts", "y_true", "y_pred", "y_score", "weight")
LABEL_FIELDS = ("stream", "id", "ts", "y_true")
CLASS_PREFIX = "y_score."
MOST_LISTED = 40


@dataclass
class Found:
    """One file's columns."""

    fields: dict[str, Column] = field(default_factory=dict)
    by_class: dict[str, Column] = field(default_factory=dict)
    tags: list[Column] = field(default_factory=list)


@dataclass(frozen=True)
class Wanted:
    """The columns to look for in the files of predictions, or else in those of labels."""

    task: str | None
    names: Mapping[str, str]
    """A column's name by its field, where the user has given one; empty to leave the field out."""
    segments: Sequence[str] = ()
    labels: bool = False
    needed: Sequence[str] = ()
    optional: Sequence[str] = ()
    """The fields whose given name may be that of a column in the other files only."""

    def __call__(self, name: str) -> bool:
        return _folded(name) in map(_folded, filter(None, (*FIELDS, *self.names.values())))

    def find(self, source: Source) -> Found:
        found = Found()
        taken = {_folded(name) for name in self.names.values()}
        for name in LABEL_FIELDS if self.labels else FIELDS:
            given = self.names.get(name)
            if given == "" or (name == "y_score" and self._by_class(source, found)):
                continue
            column = _column(source, given) if given else None
            if given and not column and name not in self.optional:
                raise _missing(source, f"no column {shown(given)}, which was given for {name}")
            if not column and name not in taken:
                column = _column(source, name)
            if column:
                found.fields[name] = column
            elif name in self.needed:
                flag = "--label-column" if self.labels else "--column"
                raise _missing(source, f"no column for {name}: name it with {flag} {name}=NAME")
        if self.labels:
            return found
        if self.task == "regression":
            found.fields.pop("y_score", None)
        if not (found.by_class or found.fields.keys() & {"y_pred", "y_score"}):
            name = "y_pred" if self.task == "regression" else "y_score"
            either = name if self.task == "regression" else "y_score or y_pred"
            raise _missing(source, f"no column for {either}: name it with --column {name}=NAME")
        for tag in self.segments:
            if not (column := _column(source, tag) or _column(source, f"tags.{tag}")):
                raise _missing(source, f"no column {shown(tag)}, which was given as a segment")
            found.tags.append(column)
        return found

    def _by_class(self, source: Source, found: Found) -> bool:
        """Looks for a column of scores for each class."""
        for name, own in self.names.items():
            if name.startswith(CLASS_PREFIX):
                if not (column := _column(source, own)):
                    raise _missing(source, f"no column {shown(own)}, which was given for {name}")
                found.by_class[name.removeprefix(CLASS_PREFIX)] = column
        given = self.names.get("y_score")
        pattern = "" if _column(source, given or "y_score") else given or f"{CLASS_PREFIX}*"
        if found.by_class or "*" not in pattern or self.task == "regression":
            return bool(found.by_class)
        before, _, after = pattern.lower().partition("*")
        for name, column in source.columns:
            name = name.strip()
            label = name[len(before) : len(name) - len(after)]
            matches = label and name.lower().startswith(before) and name.lower().endswith(after)
            if matches and found.by_class.setdefault(label, column) is not column:
                raise InputError(f"{source.name} has several columns named {shown(name)}")
        return bool(found.by_class)


def _folded(name: str) -> str:
    return name.strip().casefold().replace(" ", "_")


def _column(source: Source, name: str) -> Column | None:
    """The column of that name, where ``a.b`` may also be the key ``b`` of the objects in ``a``."""
    outer, _, inner = name.partition(".")
    column = _only(source, source.columns, name)
    if not column and inner and (parent := _only(source, source.columns, outer)):
        return _only(source, source.members(parent), inner) if parent.kind == "json" else None
    return column


def _only(source: Source, columns: list[tuple[str, Column]], name: str) -> Column | None:
    matches = [each for each in columns if _folded(each[0]) == _folded(name)]
    if len(matches) > 1:
        names = ", ".join(shown(name) for name, _ in matches[:MOST_LISTED])
        raise InputError(f"{source.name} has several columns for {shown(name)}: {names}")
    return matches[0][1] if matches else None


def _missing(source: Source, lack: str) -> InputError:
    names = [shown(name) for name, _ in source.columns[:MOST_LISTED]]
    more = len(source.columns) - len(names)
    listed = ", ".join(names) + (f" and {more:,} more" if more else "")
    return InputError(f"{source.name} has {lack}. Its columns are {listed}")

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
    matched: dict[str, str] = field(default_factory=dict)
    """The name of each column of ``by_class`` that only a pattern chose."""
    left_out: list[str] = field(default_factory=list)
    """The classes that the user has said have no column."""
    tags: list[Column] = field(default_factory=list)

    def has(self, name: str) -> bool:
        return name in self.fields or (name == "y_score" and bool(self.by_class))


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
        """Whether a column of this name holds a field."""
        return _folded(name) in map(_folded, filter(None, (*FIELDS, *self.names.values())))

    @property
    def _flag(self) -> str:
        return "--label-column" if self.labels else "--column"

    def find(self, sources: Sequence[Source]) -> list[Found]:
        """A field that only some files have may go by another name in the rest, whose rows would
        get its default unnoticed. Rows without a label are counted, so that field may differ."""
        found = [self._find(source) for source in sources]
        for name in FIELDS:
            has = [each.has(name) for each in found]
            if name != "y_true" and any(has) and not all(has):
                raise _missing(
                    sources[has.index(False)],
                    f"no column for {name}, as {sources[has.index(True)].name} has: add one, which "
                    f"may be empty, or leave it out of every file with {self._flag} {name}=",
                )
        return found

    def _find(self, source: Source) -> Found:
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
                fix = f"name it with {self._flag} {name}=NAME"
                raise _missing(source, f"no column for {name}: {fix}")
        if self.labels:
            return found
        if self.task == "regression":
            found.fields.pop("y_score", None)
        if not (found.has("y_pred") or found.has("y_score")):
            name = "y_pred" if self.task == "regression" else "y_score"
            either = name if self.task == "regression" else "y_score or y_pred"
            raise _missing(source, f"no column for {either}: name it with --column {name}=NAME")
        for tag in self.segments:
            if not (column := _column(source, tag) or _column(source, f"tags.{tag}")):
                raise _missing(source, f"no column {shown(tag)}, which was given as a segment")
            found.tags.append(column)
        return found

    def _by_class(self, source: Source, found: Found) -> bool:
        """Looks for a column of scores for each class: those named, then those of a pattern."""
        if self.task == "regression":
            return False
        for name, own in self.names.items():
            if (label := name.removeprefix(CLASS_PREFIX)) == name:
                continue
            if not own:
                found.left_out.append(label)
            elif column := _column(source, own):
                found.by_class[label] = column
            else:
                raise _missing(source, f"no column {shown(own)}, which was given for {name}")
        given = self.names.get("y_score")
        pattern = "" if _column(source, given or "y_score") else given or f"{CLASS_PREFIX}*"
        before, star, after = pattern.lower().partition("*")
        for name, column in source.columns if star else ():
            name = name.strip()
            label = name[len(before) : len(name) - len(after)]
            matches = label and name.lower().startswith(before) and name.lower().endswith(after)
            if matches and not self(name) and CLASS_PREFIX + label not in self.names:
                if label in found.by_class:
                    raise InputError(f"{source.name} has several columns named {shown(name)}")
                found.by_class[label], found.matched[label] = column, name
        if found.by_class and given and not found.matched:
            raise InputError(f"y_score is given as {shown(given)}, and by class: give only one")
        return bool(found.by_class)


def listed(names: Sequence[object]) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(map(shown, names[:MOST_LISTED])) + more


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
        names = listed([name for name, _ in matches])
        raise InputError(f"{source.name} has several columns for {shown(name)}: {names}")
    return matches[0][1] if matches else None


def _missing(source: Source, lack: str) -> InputError:
    names = listed([name for name, _ in source.columns])
    return InputError(f"{source.name} has {lack}. Its columns are {names}")

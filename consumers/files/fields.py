"""Which of a file's columns holds each field of an event."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from streameval.values import shown

from .sources import Column, Source
from .workspace import InputError

FIELDS = ("stream", "model", "id", "ts", "y_true", "y_pred", "y_score", "weight", "retract")
LABEL_FIELDS = ("stream", "id", "ts", "y_true", "retract")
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
    models: dict[str, list[Column]] = field(default_factory=dict)
    """If a field has a column for each model, those by its name."""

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
    models: Mapping[str, Sequence[str]] = field(default_factory=dict)
    alone: bool = False
    """Whether these are labels, and there are no files of predictions."""

    def __call__(self, name: str) -> bool:
        """Whether a column of this name holds a field."""
        return _folded(name) in self._known

    @cached_property
    def _known(self) -> set[str]:
        return set(map(_folded, filter(None, (*FIELDS, *self.names.values()))))

    @property
    def _flag(self) -> str:
        return "--label-column" if self.labels and not self.alone else "--column"

    def find(self, sources: Sequence[Source]) -> list[Found]:
        """A field that only some files have may go by another name in the rest, whose rows would
        get its default unnoticed. Rows without a label are counted, so its fields may differ."""
        found = [self._find(source) for source in sources]
        for name in FIELDS:
            has = [each.has(name) for each in found]
            if name not in ("y_true", "retract") and any(has) and not all(has):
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
            column = _named(source, given) if given else None
            if given and not column and name not in self.optional:
                raise _missing(source, f"no column {shown(given)}, which was given for {name}")
            if not column and name not in taken:
                column = _column(source, name)
            if column:
                found.fields[name] = column
            elif name in self.needed:
                fix = f"name it with {self._flag} {name}=NAME"
                if name == "id" and not self.alone:
                    fix += ", or give --by-position if the labels are in the order of the rows"
                raise _missing(source, f"no column for {name}: {fix}")
        if self.task == "regression":
            found.fields.pop("y_score", None)
        if self.labels:
            return found
        if not (found.has("y_pred") or found.has("y_score")):
            name = "y_pred" if self.task == "regression" else "y_score"
            either = name if self.task == "regression" else "y_score or y_pred"
            raise _missing(source, f"no column for {either}: name it with --column {name}=NAME")
        for tag in self.segments:
            if not (column := _named(source, tag, f"tags.{tag}")):
                raise _missing(source, f"no column {shown(tag)}, which was given as a segment")
            found.tags.append(column)
        for name, columns in self.models.items():
            found.models[name] = list(_of_models(source, found, name, columns))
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
        matched: dict[str, list[tuple[str, Column]]] = {}
        for name, column in source.columns if star else ():
            name = name.strip()
            label = name[len(before) : len(name) - len(after)]
            matches = label and name.lower().startswith(before) and name.lower().endswith(after)
            if matches and not self(name) and CLASS_PREFIX + label not in self.names:
                matched.setdefault(label, []).append((name, column))
        for label, columns in matched.items():
            found.by_class[label], found.matched[label] = _one(columns), columns[0][0]
        if found.by_class and given and not found.matched:
            raise InputError(f"y_score is given as {shown(given)}, and by class: give only one")
        return bool(found.by_class)


def listed(names: Sequence[object]) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(map(shown, names[:MOST_LISTED])) + more


def _folded(name: str) -> str:
    return name.strip().casefold().replace(" ", "_")


def _of_models(source: Source, found: Found, name: str, columns: Sequence[str]) -> Iterator[Column]:
    for other in found.fields.keys() & {"model", "y_pred", "y_score"} - {name}:
        raise InputError(
            f"{source.name} has one column for {other}, and {name} is given for several models: "
            f"leave it out with --column {other}="
        )
    for given in columns:
        if not (column := _named(source, given)):
            raise _missing(source, f"no column {shown(given)}, which was given for {name}")
        yield column


def _named(source: Source, *names: str) -> Column | None:
    """The column of the first of these names that has one. As the user has asked for it, it may
    also be a key of a folder above the log."""
    for name in names:
        if column := _column(source, name):
            return column
    outer = _matches(source, source.outer_keys, names[0])
    return outer[-1][1] if outer else None


def _column(source: Source, name: str) -> Column | None:
    matches = _matches(source, source.columns + source.keys, name)
    return _one(matches) if matches else None


def _matches(
    source: Source, columns: list[tuple[str, Column]], name: str
) -> list[tuple[str, Column]]:
    """The columns of that name, or failing that, for ``a.b``, the member ``b`` of those named
    ``a``. A name may hold dots of its own, so each dot is tried."""
    matches = [each for each in columns if _folded(each[0]) == _folded(name)]
    for dot in re.finditer(r"\.", name):
        if matches:
            break
        outer, inner = name[: dot.start()], name[dot.end() :]
        for own, parent in columns:
            if _folded(own) == _folded(outer):
                members = source.members(parent)
                at = re.match(r"([0-9]{1,9})(\.|$)", inner)
                if at and (item := source.item(parent, int(at[1]))):
                    members = [*members, (at[1], item)]
                matches += [(f"{own}.{key}", x) for key, x in _matches(source, members, inner)]
    return matches


def _one(matches: list[tuple[str, Column]]) -> Column:
    return matches[0][1]._replace(twins=tuple(matches) if matches[1:] else ())


def _missing(source: Source, lack: str) -> InputError:
    names = listed([name for name, _ in source.columns + source.keys])
    return InputError(f"{source.name} has {lack}. Its columns are {names}")

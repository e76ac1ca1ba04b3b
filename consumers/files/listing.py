"""The files that names, folders and patterns stand for, and the columns that their paths hold."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from .workspace import InputError

Keys = list[tuple[str, str | None]]

_WILD = re.compile(r"[*?[]")
_HIDDEN = re.compile(r"\..*|_[^=]*")
_MARKER = re.compile(
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_\w+)|.*_\$folder\$"
)
"""What writers leave beside their parts, which the shell's ``log/*`` takes along."""
_VERSIONED = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_NULL = "__HIVE_DEFAULT_PARTITION__"


class File(NamedTuple):
    name: str
    keys: Keys
    """From folders such as ``model=v1``."""
    outer_keys: Keys
    """From the folders above all that was named, which may be no part of the log."""


def list_files(names: Sequence[str]) -> list[File]:
    """In the order given; within a folder or a pattern, by name."""
    matches = [_matches(name) for name in names]
    paths = [(path, start) for paths, start in matches for path in paths]
    starts = [start for path, start in paths if os.path.isfile(path) or os.path.isdir(path)]
    root = Path(os.path.commonpath(starts or [Path("/")]))
    folders = {_absolute(path) for path, _ in paths if os.path.isdir(path)}
    files = []
    for path, _ in paths:
        if _MARKER.fullmatch(Path(path).name) or _is_within(path, folders):
            continue
        for name in _walk(path, {}):
            typed = Path(name).parent.parts
            below = len(_absolute(name).parent.parts) - len(root.parts)
            above = max(len(typed) - below, 0)
            files.append(File(name, _keys(typed[above:]), _keys(typed[:above])))
    return files


def _matches(name: str) -> tuple[list[str], Path]:
    """The paths that a name stands for, and the folder that they were looked for in."""
    if not _WILD.search(name) or os.path.lexists(name):
        return [name], _absolute(name).parent
    if not (paths := sorted(glob.glob(name, recursive=True), key=by_name)):
        raise InputError(f"cannot read {name}: No such file, and none matches it as a pattern")
    fixed = takewhile(lambda part: not _WILD.search(part), Path(name).parts)
    return paths, _absolute(os.path.join("", *fixed))


def _is_within(name: str, folders: set[Path]) -> bool:
    """Whether one of the folders stands for it already, as where ``log/**`` gives both."""
    path = _absolute(name)
    for part, folder in zip(reversed(path.parts), path.parents, strict=False):
        if name == "-" or (_HIDDEN.fullmatch(part) and not _MARKER.fullmatch(part)):
            break
        if folder in folders:
            return True
    return False


def _walk(name: str, seen: dict[str, str]) -> Iterator[str]:
    if (first := seen.setdefault(os.path.realpath(name), name)) != name:
        raise InputError(f"{name} and {first} are linked, so their rows would count twice")
    if name == "-" or not os.path.isdir(name):
        yield name
        return
    try:
        entries = sorted(os.listdir(name), key=by_name)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    for entry in _VERSIONED.keys() & entries:
        raise InputError(
            f"{name} is a {_VERSIONED[entry]} table, whose folder also keeps deleted rows: "
            "export it as Parquet"
        )
    for entry in entries:
        if not (_HIDDEN.fullmatch(entry) or _MARKER.fullmatch(entry)):
            yield from _walk(os.path.join(name, entry), seen)


def by_name(name: str) -> tuple[list[str], str]:
    """Puts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name).split(os.sep), name


def _absolute(name: str) -> Path:
    return Path(os.path.abspath(name))


def _keys(folders: Sequence[str]) -> Keys:
    pairs = (folder.partition("=") for folder in folders)
    return [
        (_decoded(key), None if value == _NULL else _decoded(value))
        for key, equals, value in pairs
        if key and equals
    ]


def _decoded(text: str) -> str:
    return unquote_to_bytes(os.fsencode(text)).decode(errors="backslashreplace")

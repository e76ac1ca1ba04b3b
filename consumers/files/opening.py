"""Named files, folders or standard input, as the sources that their content calls for."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import duckdb
import pyarrow as pa

from .delimited import NOT_UTF8, Delimited
from .listing import File, list_files
from .parquet import Parquet, Part
from .sources import JsonArray, JsonLines, Source
from .unpacking import DAMAGED, JSON_ARRAY, PARQUET, Unfit, plain_file, start
from .workspace import InputError, Workspace, first_line

_JSON_LINES = re.compile(rb'\A[\s\[]*\{|\n\{"\w')
_OTHER_ARRAY = re.compile(rb'\s*\[\s*(\[|([-+.\de]+|"[^"]*"|true|false|null)\s*,)')
_SPARK_TEXT = re.compile(r"part-\d+.*\.(csv|json)(\.\w+)?")
"""Spark writes such a file even where it has no rows. Any other empty file may have been cut."""


def open_sources(
    space: Workspace,
    names: Sequence[str],
    encoding: str | None,
    wanted: Callable[[str], bool],
    *,
    apart: bool = False,
) -> list[Source]:
    """``-`` is standard input. ``wanted`` knows a header's names. With ``apart``, each file is a
    source of its own."""
    opened = filter(None, (_open(space, file, encoding, wanted) for file in list_files(names)))
    sources: list[Source] = []
    # One query for a run of like parts is many times as quick as one for each.
    for _, run in groupby(opened, lambda x: x.layout if isinstance(x, Part) and not apart else x):
        first, *rest = run
        if isinstance(first, Part):
            with _reading(first.file.name, encoding):
                first = Parquet(space, [first, *(each for each in rest if isinstance(each, Part))])
        sources.append(first)
    if names and not sources:
        raise InputError(f"there is no file with rows in {', '.join(names[:3])}")
    return sources


def _open(
    space: Workspace, file: File, encoding: str | None, wanted: Callable[[str], bool]
) -> Source | Part | None:
    name = file.name
    file = file._replace(name="standard input" if name == "-" else name)
    with _reading(file.name, encoding):
        space.progress(f"opening {file.name}", None)
        path = plain_file(space, name, encoding)
        first = start(path)
        if not first and _SPARK_TEXT.fullmatch(Path(name).name):
            return None
        if first.startswith(PARQUET):
            return Part.of(file, path)
        if JSON_ARRAY.match(first) and b"\0" not in first:
            return JsonArray(space, file, path)
        if _JSON_LINES.search(first):
            return JsonLines(space, file, path)
        if _OTHER_ARRAY.match(first):
            raise Unfit("is a JSON array, but not of objects: write each row as an object")
        return Delimited(space, file, path, wanted)


@contextmanager
def _reading(name: str, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except Unfit as error:
        raise InputError(f"{name} {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or first_line(error)}") from error
    except UnicodeError as error:
        why = f"is not in {encoding}: {error}" if encoding else NOT_UTF8
        raise InputError(f"{name} {why}") from error
    except (*DAMAGED, LookupError, duckdb.Error, pa.ArrowException) as error:
        words = re.sub(r'( in| while reading) file ".*?"', "", first_line(error))
        raise InputError(f"cannot read {name}: {words}") from error

"""Named files, folders or standard input, as the sources that their content calls for."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from .delimited import Delimited
from .json_rows import JsonArray, JsonLines
from .listing import File, list_files
from .parquet import Parquet
from .sources import Source
from .unpacking import JSON_ARRAY, PARQUET, Unfit, plain_file, reading, start
from .workspace import InputError, Workspace

_JSON_LINES = re.compile(rb'\A[\s\[]*\{|\n\{"\w')
_OTHER_ARRAY = re.compile(rb'\s*\[\s*(\[|([-+.\de]+|"[^"]*"|true|false|null)\s*,)')
_SPARK_TEXT = re.compile(r"part-\d+.*\.(csv|json)(\.\w+)?")
"""Spark writes such a file even where it has no rows. Any other empty file may have been cut."""


def open_sources(
    space: Workspace, names: Sequence[str], encoding: str | None, wanted: Callable[[str], bool]
) -> list[Source]:
    """``-`` is standard input. ``wanted`` knows a header's names."""
    sources = []
    for file in list_files(names):
        shown = file._replace(name="standard input") if file.name == "-" else file
        with reading(shown.name, encoding):
            space.progress(f"opening {shown.name}", None)
            path = plain_file(space, file.name)
            if start(path) or not _SPARK_TEXT.fullmatch(Path(file.name).name):
                sources.append(source := _source(space, shown, path, encoding, wanted))
                if not source.columns:
                    source.survey()
                if not source.columns:
                    raise Unfit(
                        "has no rows: JSON needs a whole object on each line, or one array of "
                        "objects"
                    )
    if names and not sources:
        raise InputError(f"there is no file with rows in {', '.join(names[:3])}")
    return sources


def _source(
    space: Workspace, file: File, path: Path, encoding: str | None, wanted: Callable[[str], bool]
) -> Source:
    if (first := start(path)).startswith(PARQUET):
        return Parquet(space, file, path)
    first = first.decode(encoding or "utf-8", "ignore").removeprefix("\ufeff").encode()
    if JSON_ARRAY.match(first) and b"\0" not in first:
        return JsonArray(file, path, encoding)
    if _JSON_LINES.search(first) and b"\0" not in first[:4]:
        return JsonLines(file, path, encoding)
    if _OTHER_ARRAY.match(first):
        raise Unfit("is a JSON array, but not of objects: write each row as an object")
    return Delimited(file, path, encoding, wanted)

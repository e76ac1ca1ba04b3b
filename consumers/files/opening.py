"""A named file or standard input, as the source that its content calls for."""

import gzip
import re
import shutil
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import duckdb

from .delimited import LONGEST_LINE, NOT_UTF8, Delimited
from .sources import JsonLines, Parquet, Source
from .workspace import InputError, Workspace, first_line

_PARQUET = b"PAR1"
_JSON = re.compile(rb'\A[\s\[]*\{|\n\{"\w')


def open_source(
    space: Workspace, name: str, encoding: str | None, wanted: Callable[[str], bool]
) -> Source:
    """The file ``name``, or standard input for ``-``. ``wanted`` knows a header's names."""
    shown = "standard input" if name == "-" else name
    try:
        space.progress(f"opening {shown}", None)
        path = _plain_file(space, name, encoding)
        if _start(path).startswith(_PARQUET):
            return Parquet(space, shown, path)
        if _JSON.search(_start(path)):
            return JsonLines(space, shown, path)
        return Delimited(space, shown, path, wanted)
    except OSError as error:
        raise InputError(f"cannot read {shown}: {error.strerror or error}") from error
    except UnicodeError as error:
        why = f"is not in {encoding}: {error}" if encoding else NOT_UTF8
        raise InputError(f"{shown} {why}") from error
    except (EOFError, zlib.error, LookupError, duckdb.Error) as error:
        raise InputError(f"cannot read {shown}: {first_line(error)}") from error


def _plain_file(space: Workspace, name: str, encoding: str | None) -> Path:
    """The bytes, unpacked and in UTF-8, where they can be read more than once."""
    path = space.new_path()
    if name != "-" and Path(name).is_file():
        path.symlink_to(Path(name).absolute())
    else:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as pipe:
            _copy(pipe, path)
    # Python's gzip checks the length and the checksum, so a damaged file cannot pass as short.
    if _start(path).startswith(b"\x1f\x8b"):
        with gzip.open(path) as packed:
            path = _copy(packed, space.new_path())
    if not _start(path).startswith(_PARQUET) and (encoding or _is_irregular(path)):
        # Text mode also makes the line ends alike.
        with path.open(encoding=encoding or "utf-8-sig") as text:
            path = _copy(text, space.new_path(), "utf-8")
    return path


def _is_irregular(path: Path) -> bool:
    """DuckDB takes only one kind of line end in a file, and no byte-order mark before JSON."""
    ends = set()
    with path.open("rb") as file:
        while block := file.read(1 << 20) + file.readline(LONGEST_LINE):
            if b"\r" not in block:
                ends.add("\n")
            elif block.count(b"\r") == block.count(b"\r\n") == block.count(b"\n"):
                ends.add("\r\n")
            else:
                return True
    return len(ends) > 1 or _start(path).startswith(b"\xef\xbb\xbf{")


def _copy(stream: IO[Any] | gzip.GzipFile, path: Path, encoding: str | None = None) -> Path:
    with path.open("w" if encoding else "wb", encoding=encoding) as copy:
        shutil.copyfileobj(stream, copy)
    return path


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)

"""A file's bytes, unpacked, where they can be read more than once."""

import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from .workspace import InputError, Workspace, first_line

PARQUET = b"PAR1"
JSON_ARRAY = re.compile(rb"\A[\s\0\xef\xbb\xbf\xfe\xff]*\[[\s\0]*(\{|\][\s\0]*\Z)")
"""In UTF-8 or UTF-16, with or without a byte-order mark."""
BLOCK = 4 << 20
LONGEST_ROW = 16 << 20
TOO_LONG = "has a row, or a run of blank lines, of over 16 MiB"
NOT_UTF8 = "is not UTF-8: name its encoding, as in --encoding cp1252 or --encoding utf-16"

_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


class Unfit(Exception):
    """The message says what is wrong with the file, and follows its name."""


@contextmanager
def reading(name: str, encoding: str | None) -> Iterator[None]:
    """Gives an error the name of the file that it is about."""
    try:
        yield
    except Unfit as error:
        raise InputError(f"{name} {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or first_line(error)}") from error
    except UnicodeError as error:
        why = f"is not in {encoding}: {error}" if encoding else NOT_UTF8
        raise InputError(f"{name} {why}") from error
    except (*_DAMAGED, LookupError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {name}: {first_line(error)}") from error


def _unzipped(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
        if {"xl/workbook.xml", "content.xml"}.intersection(names):
            raise Unfit("is a spreadsheet: save it as CSV")
        if len(names) != 1:
            raise Unfit(f"is a zip archive of {len(names):,} files: unpack it, and name the folder")
        try:
            return archive.open(names[0])
        except RuntimeError as error:
            raise Unfit(f"cannot be unzipped: {error}") from error


class _Xz(io.RawIOBase):
    """`lzma.open` ends without a word at a later stream that is padded or damaged."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._stream = lzma.LZMADecompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        plain = b""
        while not plain:
            packed = b""
            if self._stream.eof:
                rest = chain([self._stream.unused_data], iter(lambda: self._file.read(4096), b""))
                if not (packed := next(filter(None, (x.lstrip(b"\0") for x in rest)), b"")):
                    return 0
                self._stream = lzma.LZMADecompressor(lzma.FORMAT_XZ)
            elif self._stream.needs_input and not (packed := self._file.read(1 << 16)):
                raise EOFError("it is cut short")
            plain = self._stream.decompress(packed, len(buffer))
        buffer[: len(plain)] = plain
        return len(plain)

    def close(self) -> None:
        self._file.close()


_PACKED: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\xfd7zXZ": lambda path: io.BufferedReader(_Xz(path)),
    rb"PK(\x03\x04|\x05\x06)": _unzipped,
    rb"BZh\d(1AY&SY|\x17rE8P)": partial(pa.input_stream, compression="bz2"),
    rb"\(\xb5/\xfd|P\*M\x18": partial(pa.input_stream, compression="zstd"),
    rb'\x04"M\x18': partial(pa.input_stream, compression="lz4"),
}
"""By how a file starts. Each reader notices one that is cut short."""
_FOREIGN = {
    b"|".join(_PACKED): "is compressed twice: unpack it once",
    rb"(?s).{257}ustar(\0|  \0)": "is a tar archive: unpack it, and name the folder",
    rb"7z\xbc\xaf|Rar!\x1a|\x1f\x9d|\xff\x06\0\0sNaPpY|\]\0\0": (
        "is compressed with none of gzip, zstd, bzip2, xz, lz4 and zip: unpack it"
    ),
    rb"\xd0\xcf\x11\xe0": "is a spreadsheet: save it as CSV",
    rb"ARROW1\0|\xff{4}|ORC[^\0]*\0|Obj\x01|SQLite format 3\0|\x93NUMPY|\x89HDF|\x80[\2-\5]": (
        "is in a binary format other than Parquet: export it as Parquet, CSV or JSON"
    ),
}


def plain_file(space: Workspace, name: str) -> Path:
    path = space.new_path()
    if name != "-" and Path(name).is_file():
        path.symlink_to(Path(name).absolute())
    else:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as pipe:
            _copy(pipe, path)
    if unpack := _by_start(_PACKED, start(path)):
        with unpack(path) as packed:
            _copy(packed, path := space.new_path())
    if why := _by_start(_FOREIGN, start(path)):
        raise Unfit(why)
    return path


def text_blocks(file: IO[str]) -> Iterator[str]:
    """Of whole lines. The last that is not blank waits for the next block, to be measured."""
    held = ""
    while block := file.read(BLOCK):
        held += block
        end = held.rfind("\n", 0, len(held.rstrip())) + 1
        if len(held) - end > LONGEST_ROW:
            raise Unfit(TOO_LONG)
        if end and len(block) == BLOCK:
            yield held[:end]
            held = held[end:]
    if held:
        yield held.rstrip("\n") + "\n"


def start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _by_start(table: dict[bytes, Any], first: bytes) -> Any:
    return next((value for pattern, value in table.items() if re.match(pattern, first)), None)


def _copy(stream: IO[bytes], path: Path) -> None:
    """Stops at a row that is too long, before it has taken time or disk."""
    with path.open("wb") as copy:
        block, unended = stream.read(1 << 20), 0
        has_rows = not (block.startswith(PARQUET) or _by_start(_PACKED, block))
        ends = [b"}"] if JSON_ARRAY.match(block) else [b"\n", b"\r"]
        while block:
            is_ended = any(end in block for end in ends) and not block.isspace()
            if has_rows and (unended := 0 if is_ended else unended + len(block)) > LONGEST_ROW:
                raise Unfit(TOO_LONG)
            copy.write(block)
            block = stream.read(1 << 20)

"""Compressed files, those of other formats, and those that unpack to far more than they hold."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pyarrow as pa
import pytest
from pyarrow import feather

from .conftest import parquet

LOG = b"y_true,y_pred\n1,1\n0,0\n1,1\n1,0\n"


def zipped(*contents, name="log"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for at, content in enumerate(contents):
            archive.writestr(name + "1" * at, content)
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("log.csv")
        member.size = len(LOG)
        archive.addfile(member, io.BytesIO(LOG))
    return buffer.getvalue()


def feathered():
    feather.write_feather(pa.table({"y_true": [1]}), buffer := io.BytesIO())
    return buffer.getvalue()


STREAMS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
}
PACKERS = STREAMS | {"zip": zipped}


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_compressed_file_is_read_and_one_cut_short_is_not(evaluate, write, pack):
    for content in (LOG, parquet({"y_true": [1, 0, 1, 1], "y_pred": [1, 0, 1, 0]})):
        assert evaluate(write(pack(content))).window["metrics"]["accuracy"] == 0.75
    status, out, err = evaluate(write(pack(LOG)[:-3]))
    assert (status, out, "cannot read log.csv" in err) == (1, "", True)


@pytest.mark.parametrize("pack", STREAMS.values(), ids=STREAMS)
def test_compressed_files_that_were_joined_are_all_read(evaluate, write, pack):
    assert evaluate(write(pack(LOG) * 3)).window["n"] == 12


@pytest.mark.parametrize("pack", STREAMS.values(), ids=STREAMS)
def test_a_line_of_a_gigabyte_is_refused_before_it_is_unpacked(evaluate, write, pack):
    # Reading to the end would fail in another way, since that is cut short.
    status, out, err = evaluate(write((pack(LOG) + pack(b"x" * 2**20) * 1024)[:-3]))
    assert (status, out, "of over 16 MiB" in err) == (1, "", True)


@pytest.mark.parametrize("pack", [bytes, zipped])
@pytest.mark.parametrize(
    ("start", "filler"), [(b"", b","), (b'{"a":"', b"}"), (b'[{"a":"', b"x\n"), (LOG, b"\n")]
)
def test_no_format_takes_a_row_without_end(evaluate, write, pack, start, filler):
    assert "of over 16 MiB" in evaluate(write(pack(start + filler * 18 * 2**20))).err


def test_a_row_of_countless_cells_is_refused(evaluate, write):
    assert "over 50,000 cells" in evaluate(write(LOG + b"," * 1_000_000)).err
    assert "line 6: a quote is out of place" in evaluate(write(LOG + b'"\n",' * 2**21)).err


@pytest.mark.parametrize(
    ("line", "cause"),
    [(b"xxxxxxx\n", "line 6: it has 1 cell"), (b"1,0,5\n", "line 6: it has 3 cells")],
)
def test_countless_lines_that_do_not_fit_are_refused_early(evaluate, write, line, cause):
    # Reading to the end would fail in another way.
    assert cause in evaluate(write(LOG + line * 2**21 + b"\xff")).err


def test_cells_of_many_lines_are_not_taken_for_lines_that_do_not_fit(evaluate, write):
    log = b"y_true,y_pred,note\n" + (b'1,1,"' + b"x\n" * 1000 + b'"\n') * 1500
    assert evaluate(write(log)).window["n"] == 1500


def test_an_array_on_one_line_may_be_longer_than_a_row(evaluate, write):
    rows = [{"y_true": 1, "y_pred": 1, "note": "x" * 2**20}] * 20
    assert evaluate(write(gzip.compress(json.dumps(rows).encode(), 1))).window["n"] == 20


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped(LOG, LOG), "a zip archive of 2 files"),
        (zipped(b"", name="xl/workbook.xml"), "a spreadsheet: save it as CSV"),
        (tarred(), "a tar archive"),
        (gzip.compress(gzip.compress(LOG)), "compressed twice"),
        (lzma.compress(LOG, lzma.FORMAT_ALONE), "unpack it"),
        (feathered(), "a binary format other than Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(evaluate, write, content, cause):
    status, out, err = evaluate(write(content))
    assert (status, out, cause in err, "--encoding" in err) == (1, "", True, False)


def test_every_stream_of_an_xz_file_is_read_and_checked(evaluate, write):
    first, second = (
        lzma.compress(b"y_true,y_score\n1,0.9\n0,0.1\n"),
        lzma.compress(b"1,0.2\n0,0.8\n"),
    )
    assert evaluate(write(first + bytes(8) + second + bytes(4))).window["n"] == 4
    for damaged in (second[:-5], second[:30] + b"?" + second[31:], b"junk" * 9):
        status, out, err = evaluate(write(first + damaged))
        assert (status, out, "cannot read log.csv" in err) == (1, "", True)


@pytest.mark.parametrize("content", ["[1, 0, 1]", "[[1, 0.9], [0, 0.2]]"])
def test_a_json_array_needs_objects(evaluate, write, content):
    assert "not of objects" in evaluate(write(content)).err

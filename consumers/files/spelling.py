"""SQL that reads a column as text, numbers or times, however people have spelled them.

Each gives NULL for what it cannot read. Where a spelling has two meanings, the first value in the
file that has only one decides for the file, and the values that disagree with it are not read.
"""

from collections.abc import Sequence
from typing import NamedTuple

from streameval.values import shown

from .sources import Column, Source
from .workspace import InputError

TIME_UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
TIME_FORMATS = (*TIME_UNITS, "excel", "dmy", "mdy")

AMBIGUOUS_NUMBER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
AMBIGUOUS_DATE = r"(0?[1-9]|1[0-2])[-/.](0?[1-9]|1[0-2])[-/.](\d\d){1,2}(\D.*)?"
NUMBERED_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d|[3-5]\d{4}([.,]\d+)?"
"""20260131, or a spreadsheet's count of days. Either would pass for a time in 1970."""

_SPREADSHEET_DAY_OF_1970 = 25569

_ARRAY_OF_ONE = r"^ *\[\[?([^][,]+)\]?\] *$"
_SPACES = "' \t\u00a0\u202f'"
_NAMED_DATES = [
    date.replace("M", month).replace("Y", year)
    for date in ("%d M Y", "M %d Y", "%a %d M Y", "%A %d M Y", "%A M %d Y")
    for month in ("%b", "%B")
    for year in ("%y", "%Y")
]
_CLOCKS = [
    f"{clock}{zone}"
    for clock in ("%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M:%S %p", "%I:%M %p")
    for zone in ("", "%z", " %z")
]
_CLOCK = r"(?:T|,? +)(\d\d?:\d\d.*)$"


class Style(NamedTuple):
    """What the user has said of how the files are written."""

    decimal: str | None = None
    time_format: str | None = None
    encoding: str | None = None


def text(column: Column) -> str:
    """NULL for nothing. A whole number has one spelling, whatever type holds it."""
    sql = column.sql
    if column.kind == "cell":
        # Trimming copies, and few cells need it.
        padded = f"NOT (unicode({sql}) BETWEEN 33 AND 159) OR suffix({sql}, ' ')"
        padded += f" OR suffix({sql}, '\u00a0') OR suffix({sql}, '\t')"
        return f"CASE WHEN {padded} THEN nullif(trim({sql}, {_SPACES}), '') ELSE {sql} END"
    if column.kind == "float":
        whole = f"{sql} = trunc({sql}) AND abs({sql}) <= {2**53}"
        return f"CASE WHEN {whole} THEN {sql}::BIGINT::VARCHAR ELSE {sql}::VARCHAR END"
    if column.kind == "json":
        number = text(Column(f"try_cast({sql} AS DOUBLE)", "float"))
        return (
            f"CASE WHEN json_type({sql}) = 'DOUBLE' AND regexp_matches({sql}, '[.eEN]') "
            f"THEN {number} ELSE nullif({sql} ->> '$', '') END"
        )
    return f"nullif({sql}::VARCHAR, '')"


def number(column: Column, mark: str | None) -> str:
    """``mark`` is the decimal mark. Until it is known, no digits are taken to be grouped."""
    if column.kind in ("integer", "float"):
        return f"{column.sql}::DOUBLE"
    if column.kind not in ("cell", "text"):
        return f"try_cast({text(column)} AS DOUBLE)"
    # Programs write an array with a decimal point, so [0,5] is two numbers in any file.
    alone = f"try_cast(regexp_extract({column.sql}, '{_ARRAY_OF_ONE}', 1) AS DOUBLE)"
    bare = (
        _cell_number(column, mark) if column.kind == "cell" else f"try_cast({column.sql} AS DOUBLE)"
    )
    return f"coalesce({bare}, {alone})"


def _cell_number(column: Column, mark: str | None) -> str:
    cell = f"replace({text(column)}, '−', '-')"
    plain = f"try_cast({column.sql} AS DOUBLE)"
    if mark is None:
        return f"coalesce({plain}, try_cast({cell} AS DOUBLE))"
    group = f"[{',' if mark == '.' else '.'} \u00a0\u202f''\u2019]"
    spelled = rf"[-+]?(\d*|[1-9]\d{{0,2}}({group}\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    digits = f"replace(regexp_replace({cell}, '{group}', '', 'g'), ',', '.')"
    read = f"CASE WHEN regexp_full_match({cell}, '{spelled}') THEN try_cast({digits} AS DOUBLE) END"
    return f"coalesce({plain}, {read})" if mark == "." else read


def agree(one: Column, other: Column, numeric: bool) -> str:
    """Whether two columns hold the same value. Unless they are ``numeric``, 007 is not 7."""
    a, b, kinds = text(one), text(other), {one.kind, other.kind}
    types = ["DOUBLE"] * (numeric or "float" in kinds) + ["TIMESTAMPTZ"] * ("time" in kinds)
    same = [f"try_cast({a} AS {each}) = try_cast({b} AS {each})" for each in types]
    same.append(f"(lower({a}) = lower({b}) AND lower({a}) IN ('true', 'false'))")
    return f"CASE WHEN {a} IS NOT DISTINCT FROM {b} OR {' OR '.join(same)} THEN true ELSE false END"


def decimal_mark(source: Source, columns: Sequence[Column]) -> str | None:
    if not (cells := [column for column in columns if column.kind == "cell"]):
        return None
    votes = [
        f"""CASE WHEN regexp_matches({cell.sql}, '[.,]')
                AND NOT regexp_full_match({text(cell)}, '{AMBIGUOUS_NUMBER}')
            THEN CASE WHEN {_cell_number(cell, ".")} IS NOT NULL THEN '.'
                WHEN {_cell_number(cell, ",")} IS NOT NULL THEN ',' END END"""
        for cell in cells
    ]
    return _first_vote(source, f"coalesce({', '.join(votes)})")


def could_be_grouped(source: Source, column: Column) -> str:
    """Whether a cell is like 1.234 in a file that does not show its decimal mark.

    Programs that write decimal commas do not also put commas between cells.
    """
    pattern = AMBIGUOUS_NUMBER.replace("[.,]", ",") if source.delimiter == "," else AMBIGUOUS_NUMBER
    return f"regexp_full_match({text(column)}, '{pattern}')"


def seconds(source: Source, column: Column, time_format: str | None, mark: str | None) -> str:
    """Unix seconds. ``time_format`` is one of `TIME_FORMATS`, or a pattern for strptime."""
    if column.kind == "time":
        return f"epoch({column.sql})"
    cell = text(column)
    if time_format in TIME_UNITS:
        return f"{number(column, mark)} / {TIME_UNITS[time_format]}"
    if time_format == "excel":
        return f"round(({number(column, mark)} - {_SPREADSHEET_DAY_OF_1970}) * 86400, 3)"
    if time_format and "%" in time_format:
        return f"epoch(try_strptime({cell}, {source.space.constant(time_format)}))"
    unix = number(column, mark)
    doubtful = f"regexp_full_match({cell}, '{NUMBERED_DATE}')"
    if not _first_vote(source, f"CASE WHEN NOT {doubtful} THEN {unix} IS NOT NULL END"):
        unix = f"CASE WHEN {unix} IS NOT NULL AND NOT {doubtful} THEN {unix} END"
    if column.kind in ("integer", "float"):
        return unix
    # A zone's letters may stand for several zones, so DuckDB's reading of them is not taken.
    iso = f"""CASE WHEN regexp_full_match({cell}, '\\d{{4}}-[-+:.\\d TZ]+')
        THEN epoch(try_cast({cell} AS TIMESTAMPTZ)) END"""
    if order := time_format or _date_order(source, cell):
        spelled = _spelled_time(cell, order)
    else:
        dmy, mdy = _spelled_time(cell, "dmy"), _spelled_time(cell, "mdy")
        spelled = f"CASE WHEN {dmy} = {mdy} THEN {dmy} END"
    # Without this CASE, DuckDB works out what the spellings have in common for every row.
    return f"coalesce({iso}, {unix}, CASE WHEN {column.sql} IS NOT NULL THEN {spelled} END)"


def _spelled_time(cell: str, order: str) -> str:
    day_and_month = "%d %m" if order == "dmy" else "%m %d"
    date = f"regexp_replace(regexp_replace({cell}, '{_CLOCK}', ''), '[-/., ]+', ' ', 'g')"
    others = [f"{day_and_month} %y", f"{day_and_month} %Y", *_NAMED_DATES]
    day = f"""CASE WHEN regexp_matches({cell}, '^\\d{{4}}') THEN try_strptime({date}, '%Y %m %d')
        WHEN regexp_matches({cell}, '\\d') THEN try_strptime({date}, {others}) END"""
    clock = f"regexp_replace(regexp_extract({cell}, '{_CLOCK}', 1), ' ?(Z|UTC|GMT)$', '')"
    clock = f"'1970 ' || coalesce(nullif(replace({clock}, ',', '.'), ''), '0:00')"
    return f"(epoch({day}) + epoch(try_strptime({clock}, {[f'%Y {each}' for each in _CLOCKS]})))"


def _date_order(source: Source, cell: str) -> str | None:
    over_12 = r"(1[3-9]|[23]\d)"
    day_first, month_first = rf"{over_12}[-/.]\d\d?", rf"\d\d?[-/.]{over_12}"
    # A file of other spellings is read to its end, so one test turns its rows away.
    order = _first_vote(
        source,
        rf"""CASE WHEN regexp_matches({cell}, '^({day_first}|{month_first})[-/.]\d\d')
            THEN if(regexp_matches({cell}, '^{day_first}'), 'dmy', 'mdy') END""",
    )
    if order == "dmy":
        _check_year_is_last(source, cell)
    return order


def _check_year_is_last(source: Source, cell: str) -> None:
    """26-03-01 and 26-03-02 are more likely two days running than one day in 2001 and 2002."""
    date = r"^(\d\d)[-/.]\d\d[-/.](\d\d)(\D|$)"
    first, last = (f"regexp_extract({cell}, '{date}', {group})" for group in (1, 2))
    found = source.space.first(
        f"SELECT min({cell}) FROM {source.table} WHERE regexp_matches({cell}, '{date}') "
        f"HAVING count(DISTINCT {first}) < count(DISTINCT {last}) AND max({last}) <= '31'"
    )
    if found:
        raise InputError(
            f"{source.name} has dates such as {shown(found[0])}, where the day or the year may be "
            "first: give --time-format dmy, or a pattern such as %y-%m-%d"
        )


def _first_vote(source: Source, vote: str) -> str | None:
    found = source.space.first(f"SELECT {vote} AS vote FROM {source.table} WHERE vote IS NOT NULL")
    return (found and found[0]) or None

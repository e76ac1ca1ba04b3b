"""Checks the tags of each event in turn, and finds its segments once it is known to count."""

cimport cython
from libc.stdint cimport int64_t

from ..input.columns cimport Value, column, column_or_constant, is_null, object_of, value_of
from ..input.fields cimport check_name, tag_text
from ..windows.stream cimport MAX_TAGS

from collections.abc import Mapping

from ..input.arrays import by_name
from ..input.errors import Refused, bad, shown

cdef enum:
    SMALL = 4096


@cython.final
@cython.no_gc
@cython.freelist(32)
cdef class Segment:
    """A tag's value, which has been checked."""

    cdef str text  # None if the row lacks the tag
    cdef int code  # 0 until it is looked up


cdef Segment segment_of(tag, Value value):
    cdef Segment segment = Segment.__new__(Segment)
    try:
        segment.text = tag_text(value)
    except Refused as refusal:
        raise Refused(f"the tag {shown(tag)} in {refusal}", refusal.reason) from None
    return segment


@cython.final
cdef class TagColumn:
    cdef object name
    cdef int place  # among the segment tags, or -1
    cdef Column values
    cdef list known  # the segment of each code or small number that has been read
    cdef dict others

    def __cinit__(self, name, int place, Column values):
        self.name, self.place, self.values, self.others = name, place, values, {}
        if values.codes != NULL:
            self.known = [None] * len(values.items)
        else:
            self.known = [None] * (<int>values.range[1] + 1 if 0 <= values.range[0] <= values.range[1] < SMALL else 1)

    cdef inline Segment at(self, Py_ssize_t row):
        cdef Value value
        cdef int64_t code = 0
        if self.values.codes != NULL:
            code = self.values.codes[row]
        elif len(self.known) > 1 and self.values.nulls == NULL:
            code = <int64_t>self.values.numbers[row]
        elif self.values.count >= 0:
            return self.other(self.values.at(row))
        if self.known[code] is None:
            self.known[code] = segment_of(self.name, self.values.at(row))
        return <Segment>self.known[code]

    cdef Segment other(self, Value value):
        key = value.number if value.item == NULL else <object>value.item
        if not (value.item == NULL or type(key) is str):
            return segment_of(self.name, value)
        if (found := self.others.get(key)) is None:
            found = self.others[key] = segment_of(self.name, value)
        return <Segment>found


cdef dict checked(tags):
    if type(tags) is not dict:
        if not isinstance(tags, Mapping):
            raise bad("tags", tags, "expected {tag: value}")
        tags = dict(tags)
    if len(<dict>tags) > MAX_TAGS:
        raise Refused(f"tags has {len(tags):,} entries, over the limit of {MAX_TAGS}", "bad_tags")
    for tag in <dict>tags:
        check_name("tags", tag)
    return <dict>tags


@cython.final
cdef class Tags:
    def __init__(self, StreamWindows windows):
        self.windows = windows
        self.places = {tag: at for at, tag in enumerate(windows.tags) if tag is not None}
        self.reset()

    cdef int reset(self) except -1:
        """Ends a call, as a segment may have another code by the next."""
        self.values, self.columns, self.rows = [None] * len(self.windows.tags), [], None
        return 0

    cdef int read(self, tags) except -1:
        cdef Py_ssize_t place
        for place in range(len(self.values)):
            self.values[place] = None
        if not is_null(tags):
            for tag, value in checked(tags).items():
                segment, place = segment_of(tag, value_of(value)), self.places.get(tag, -1)
                if place >= 0:
                    self.values[place] = segment
        return 0

    cdef int use_columns(self, tags, Py_ssize_t count) except -1:
        """Any number is a good value, so a column of them is read only if it has segments."""
        cdef Column values
        if not isinstance(named := by_name("tags", tags), Mapping):
            self.rows = None if tags is None else column("tags", tags, count)
            return 0
        for name, given in checked(named).items():
            values = column_or_constant("tags", given, count)
            if name in self.places or values.numbers == NULL:
                self.columns.append(TagColumn(name, self.places.get(name, -1), values))
        return 0

    cdef int read_row(self, Py_ssize_t at) except -1:
        if self.rows is not None:
            return self.read(object_of(self.rows.at(at)))
        for each in self.columns:
            segment = (<TagColumn>each).at(at)
            if (<TagColumn>each).place >= 0:
                self.values[(<TagColumn>each).place] = segment
        return 0

    cdef int put_segments(self, Place* place) except -1:
        cdef Segment segment
        cdef int tag
        for tag in range(len(self.values)):
            segment = <Segment>self.values[tag]
            if segment is not None and not segment.code and segment.text is not None:
                segment.code = self.windows.segment_code(tag, segment.text)
            place.segments[tag] = 0 if segment is None else segment.code
        return 0

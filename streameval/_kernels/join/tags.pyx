"""Checks the tags of each event in turn, and finds its segments once it is known to count."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..input.columns cimport Value, column, column_or_constant, is_null, object_of, value_of
from ..input.fields cimport check_name, tag_text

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
    cdef bint by_number

    def __cinit__(self, name, int place, Column values):
        self.name, self.place, self.values, self.others = name, place, values, {}
        self.by_number = 0 <= values.range[0] <= values.range[1] < SMALL and values.nulls == NULL
        self.known = [None] * (len(values.items) if values.codes != NULL else <int>values.range[1] + 1 if self.by_number else 1)

    cdef inline void* at(self, Py_ssize_t row) except NULL:
        cdef int64_t code = 0
        if self.values.codes != NULL:
            code = self.values.codes[row]
        elif self.by_number:
            code = <int64_t>self.values.numbers[row]
        elif self.values.count >= 0:
            self.known[0] = self.other(self.values.at(row))
        if <void*>PyList_GET_ITEM(self.known, code) == <void*>None:
            self.known[code] = segment_of(self.name, self.values.at(row))
        return PyList_GET_ITEM(self.known, code)

    cdef Segment other(self, Value value):
        key = value.number if value.item == NULL else <object>value.item
        if not (type(key) is str or value.item == NULL and key == key):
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
        self.held, self.columns, self.rows = [None] * len(self.windows.tags), [], None
        memset(self.values, 0, sizeof(self.values))
        return 0

    cdef int read(self, tags) except -1:
        cdef Py_ssize_t place
        for place in range(len(self.held)):
            self.values[place] = NULL
        if not is_null(tags):
            for tag, value in checked(tags).items():
                segment, place = segment_of(tag, value_of(value)), self.places.get(tag, -1)
                if place >= 0:
                    self.held[place], self.values[place] = segment, <void*>segment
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
        cdef void* segment
        if self.rows is not None:
            return self.read(object_of(self.rows.at(at)))
        for each in self.columns:
            segment = (<TagColumn>each).at(at)
            if (<TagColumn>each).place >= 0:
                self.values[(<TagColumn>each).place] = segment
        return 0

    cdef int put_segments(self, Place* place) except -1:
        cdef void* segment
        cdef int tag
        for tag in range(len(self.held)):
            segment = self.values[tag]
            if segment != NULL and not (<Segment>segment).code and (<Segment>segment).text is not None:
                (<Segment>segment).code = self.windows.segment_code(tag, (<Segment>segment).text)
            place.segments[tag] = 0 if segment == NULL else (<Segment>segment).code
        return 0

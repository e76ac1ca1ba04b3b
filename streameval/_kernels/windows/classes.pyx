"""Decides which names become classes, in a stream that finds its classes as they come.

Events are read into codes of `names`, of which there may be many. Only a scored row makes one of
them a class, so labels that match nothing take no room. Nor can wrong answers crowd out a label:
once there are 1,000 classes, a new one is let in only as a label, and as an answer it is counted
as `__other__`.
"""

cimport cython

from ..input.codebook cimport MAX_CLASSES, MAX_CODES
from ..input.rows cimport Entry

import numpy as np

from ..input.classes import OTHER
from ..input.codebook import too_many_classes


@cython.final
cdef class Admission:
    """`labelled` has the classes that have been labels. `since` has, for each that was let in past
    the limit, the serial number of its first row: to earlier ones it is still no class."""

    def __init__(self, Codebook names, Codebook classes):
        self.names, self.classes = names, classes
        self.since, self.labelled = {}, set()
        self.reset()

    def reset(self):
        """Forgets which class each name is, as the names have changed."""
        self.known = np.full((64, 2), -1, np.int16)

    cdef int code_of(self, int name, bint is_label, int64_t serial) except -2:
        """-1 if it was no class for that row."""
        cdef int code = self.known[name, is_label] if name < self.known.shape[0] else -1
        if code < 0:
            code = self.admit(name, is_label, serial)
        return -1 if self.since and not is_label and serial < self.since.get(code, 0) else code

    cdef int admit(self, int name, bint is_label, int64_t serial) except -2:
        label, count = self.names.labels[name], len(self.classes.labels)
        code = self.classes.find(label)
        if code is None:
            if count >= (MAX_CODES - 1 if is_label else MAX_CLASSES):
                return -1
            code = self.classes.code("class", label)
            if count >= MAX_CLASSES:
                self.since[code] = serial
        if is_label:
            self.labelled.add(code)
        if name >= self.known.shape[0]:
            self.known = np.pad(self.known.base, [(0, name), (0, 0)], constant_values=-1)
        self.known[name, is_label] = code
        return code

    cdef int check_label(self, double name) except -1:
        """Refuses a label that could not become a class."""
        if len(self.labelled) >= MAX_CLASSES and not (name < self.known.shape[0] and self.known[<int>name, 1] >= 0):
            label = self.names.labels[<int>name]
            if self.classes.find(label) not in self.labelled:
                raise too_many_classes("y_true", label)
        return 0

    cdef double label(self, double name, int64_t serial) except -1:
        cdef int code = self.code_of(<int>name, True, serial)
        return code if code >= 0 else self.classes.code("class", OTHER)

    cdef int translate(self, Row* row) except -1:
        """Turns a scored row's names into classes. Its entries are the caller's own."""
        cdef Entry* entries = <Entry*>row.entries
        cdef int i, kept = 0, code
        row.truth = self.label(row.truth, row.serial)
        code = self.code_of(<int>row.pred, False, row.serial)
        row.pred = code if code >= 0 else self.classes.code("class", OTHER)
        for i in range(row.entry_count):
            code = self.code_of(entries[i].code, False, row.serial)
            entries[kept] = Entry(entries[i].score, code)
            kept += code >= 0
        row.entry_count = kept
        return 0

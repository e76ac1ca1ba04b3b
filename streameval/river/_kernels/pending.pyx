"""Predictions that wait for their labels, found again by the features that they were made for."""

from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from .values cimport plain

import hashlib
import io
import pickle
from contextlib import suppress
from operator import itemgetter

import numpy as np

cdef set NUMPY_NUMBERS = {np.dtype(code).type for code in np.typecodes["AllInteger"] + "efd?"}
# Each kind and length of value starts from another multiple of this.
cdef uint64_t STEP = 0x9E3779B97F4A7C15ULL


cdef inline uint64_t mixed(uint64_t state) noexcept:
    """The last step of SplitMix64, after which each bit depends on all of them."""
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9ULL
    state = (state ^ state >> 27) * 0x94D049BB133111EBULL
    return state ^ state >> 31


cdef inline uint64_t of_bytes(uint64_t state, const unsigned char* data, Py_ssize_t size) noexcept:
    cdef uint64_t word = 0
    cdef Py_ssize_t at
    if size < 8:
        for at in range(size):
            word = word << 8 | data[at]
    else:
        for at in range(0, size - 8, 8):
            memcpy(&word, data + at, 8)
            state = mixed(state ^ word)
        memcpy(&word, data + size - 8, 8)
    return state ^ word


cdef inline uint64_t with_value(uint64_t state, value) except? 0:
    """0 unless the value is a number of 64 bits, a text or None."""
    cdef uint64_t word
    cdef double number
    cdef int overflow
    cdef Py_ssize_t size
    if type(value) is float:
        number = PyFloat_AS_DOUBLE(value)
        memcpy(&word, &number, 8)
        return mixed((state + STEP) ^ word)
    if type(value) is str:
        size = PyUnicode_GET_LENGTH(value) * PyUnicode_KIND(value)
        state += (8 * size + 3 + PyUnicode_KIND(value)) * STEP
        return mixed(of_bytes(state, <unsigned char*>PyUnicode_DATA(value), size))
    if type(value) is int or type(value) is bool:
        word = PyLong_AsLongLongAndOverflow(value, &overflow)
        return 0 if overflow else mixed((state + 2 * STEP) ^ word)
    if value is None:
        return mixed(state + 3 * STEP)
    return with_value(state, plain(value)) if type(value) in NUMPY_NUMBERS else 0


cdef object fingerprint(x):
    """What stands for the features as they are now, in any process; None if nothing can."""
    cdef uint64_t total = 0, state
    cdef Py_ssize_t at = 0
    cdef PyObject* name
    cdef PyObject* value
    if not isinstance(x, dict):
        return digest(x)
    while PyDict_Next(x, &at, &name, &value):
        if not ((state := with_value(0, <object>name)) and (state := with_value(state, <object>value))):
            return digest(x)
        total += state
    return total


cdef bytes digest(x):
    """Of the features' pickle, which takes twenty times as long."""
    if isinstance(x, dict):
        with suppress(TypeError):
            x = sorted(x.items(), key=itemgetter(0))
    data = io.BytesIO()
    pickler = pickle.Pickler(data, 4)
    # Without its memo, a pickle depends on values alone, and not on which of them are one object.
    pickler.fast = True
    try:
        pickler.dump(x)
    except Exception:
        return None
    return hashlib.blake2b(data.getvalue(), digest_size=16).digest()


cpdef tuple combined(old, new):
    """Two predictions for one row. A decision that the model made stands over one from scores."""
    decided = old if new[1] and not old[1] and old[0] is not None else new
    return decided[0], new[1] or old[1]


cdef class Calls:
    """The predictions of each call, for a row or a mini-batch, up to `limit` rows in all. Each is
    a pair: `y_pred`, and `y_score` or None.

    Past the limit the oldest call's go, and count as `forgotten`. The latest call's always stay.

    Rows can have equal features. While labels come in the order of the predictions and keep pace
    with them, as under a delay, a label takes the oldest such prediction. Otherwise some
    predictions are never labelled, and it takes the latest, as the oldest would grow ever staler.
    """

    def __init__(self, limit):
        self.limit, self.calls, self.serials = limit, {}, {}

    def rows_of(self, serial):
        """How many of that call's predictions wait."""
        if self.predictions is not None and serial == self.serial:
            return len(self.predictions)
        return len(self.calls[serial][1]) if serial in self.calls else 0

    cdef int put(self, x, key, list predictions) except -1:
        """A second answer about the object just asked about, unchanged, joins the first."""
        if key is None or not predictions:
            return 0
        if self.predictions is not None and self.x is x and self.key == key:
            self.rows -= len(self.predictions)
            predictions = list(map(combined, self.predictions, predictions))
        else:
            self.file_latest()
        self.x, self.key, self.predictions = x, key, predictions
        self.serial += 1
        self.rows += len(predictions)
        while self.rows > self.limit and self.calls:
            self.forgotten += len(self.pop(self.oldest()))
        return 0

    cdef tuple take(self, x, key):
        """The serial number and predictions of the call for these features; if none is waiting,
        a new number and no predictions."""
        cdef list predictions = self.predictions, serials
        if predictions is not None and self.x is x and self.key == key:
            self.usual_backlog = self.usual_backlog or len(self.calls) + 1
            self.x = self.predictions = None
            self.rows -= len(predictions)
            return self.serial, predictions
        self.file_latest()
        oldest = self.oldest() if self.calls else None
        if self.upgraded and oldest is not None and oldest <= self.upgraded:
            key = stored if (stored := digest(x)) in self.serials else key
        if (serials := self.serials.get(key)) is None:
            self.serial += 1
            return self.serial, []
        self.usual_backlog = self.usual_backlog or len(self.calls)
        keeping_pace = len(self.calls) <= 2 * self.usual_backlog + 8
        serial = oldest if keeping_pace and serials[0] == oldest else serials[len(serials) - 1]
        return serial, self.pop(serial)

    cdef int file_latest(self) except -1:
        if self.predictions is not None:
            if not self.calls:
                self.first = self.serial
            serial = <object>self.serial
            self.calls[serial] = self.key, self.predictions
            (<list>self.serials.setdefault(self.key, [])).append(serial)
            self.x = self.predictions = None
        return 0

    cdef object oldest(self):
        """Of the calls that are filed."""
        if not self.first:
            self.first = min(self.calls)
        while self.first not in self.calls:
            self.first += 1
        return self.first

    cdef list pop(self, serial):
        """It is the oldest or the latest call with its features."""
        key, predictions = self.calls.pop(serial)
        cdef list serials = self.serials[key]
        if len(serials) == 1:
            del self.serials[key]
        else:
            serials.pop(0 if serials[0] == serial else len(serials) - 1)
        self.rows -= len(predictions)
        return predictions

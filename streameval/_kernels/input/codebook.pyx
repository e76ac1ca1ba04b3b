"""Classes as small integers, so that a row holds no Python object.

A window's accumulators share one codebook. It only names classes: which of them an accumulator
has is for its rows to say. One that is `of_names` holds what a stream's events have said, before
any is taken for a class.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.string cimport memset

from .rows cimport reallocate

from .arrays import from_tensor
from .errors import Refused, bad, shown
from .classes import OTHER, canonical, rounding_of, sort_key

import numpy as np

MOST_CLASSES = MAX_CLASSES
MOST_NAMES = MAX_NAMES


class TooManyClasses(Refused):
    pass


def too_many_classes(field, label):
    return TooManyClasses(
        f"{field} is {shown(label)}: over the limit of {MAX_CLASSES:,} classes; list the "
        "real ones as `classes`, and in a service drop the rest with `streameval forget`",
        "too_many_classes",
    )


@cython.final
cdef class Codebook:
    def __init__(self, classes=None, str advice=""):
        """`advice` replaces the usual words for a label that is not among `classes`."""
        self.advice = advice
        self.labels = []
        if classes is not None:
            self.declared = _plain_labels(classes)
            self.labels = [canonical(label) for label in self.declared]
            if len(set(self.labels)) < len(self.labels):
                raise ValueError(f"classes names one class twice: {_listed(self.declared)}")
        self.keep_only(range(len(self.labels)))

    def __dealloc__(self):
        PyMem_RawFree(self.small)

    cpdef keep_only(self, used):
        """Frees the code of every class that is not declared or among `used`."""
        if self.declared is None:
            self.labels = [label if code in used else None for code, label in enumerate(self.labels)]
            while self.labels and self.labels[len(self.labels) - 1] is None:
                self.labels.pop()
        self.free = [code for code, label in enumerate(self.labels) if label is None]
        self.codes, self.small_count, self.heading = {}, 0, None
        for code, label in enumerate(self.labels):
            if label is not None:
                self._enter(label, code)
        for code, label in enumerate(self.labels):
            if isinstance(label, float):
                self.codes.setdefault(repr(label), code)

    cdef int _enter(self, object name, int code) except -1:
        cdef int count
        self.codes[name] = code
        if type(name) is int and 0 <= name < SMALL:
            if (count := name + 1) > self.small_count:
                self.small = <short*>reallocate(self.small, count * sizeof(short))
                memset(self.small + self.small_count, -1, (count - self.small_count) * sizeof(short))
                self.small_count = count
            self.small[count - 1] = code if code < 2**15 else -1
        return 0

    def drop_latest(self, Py_ssize_t kept):
        """Forgets the classes past the first `kept`, in a time that does not grow with those."""
        for label in self.labels[kept:]:
            if type(label) is int and 0 <= label < self.small_count:
                self.small[<int>label] = -1
            # Every spelling of it was entered after it was.
            while label in self.codes:
                self.codes.popitem()
        del self.labels[kept:]
        self.heading = None

    def restore(self, labels):
        """Takes back the `labels` of a codebook with the same declared classes."""
        named = [label for label in labels if label is not None]
        if (
            len(labels) > (MAX_NAMES if self.of_names else MAX_CODES)
            or len(set(named)) < len(named)
            or any(canonical(label) != label for label in named)
            or (self.declared is not None and list(labels) != self.labels)
        ):
            raise ValueError("damaged state: its classes are not valid")
        self.labels = list(labels)
        self.keep_only(range(len(labels)))

    def find(self, label):
        """The code of a class that it has, or None."""
        return self.codes.get(canonical(label))

    def in_order(self, used):
        """The codes and names of the declared classes, or else of those in `used`, sorted."""
        if self.declared is not None:
            return list(range(len(self.declared))), list(self.declared)
        pairs = sorted([(sort_key(self.labels[code]), code) for code in used])
        return [code for _, code in pairs], [self.labels[code] for _, code in pairs]

    cdef int code(self, str field, object label) except -1:
        cdef type kind = type(label)
        if kind is str or kind is int or kind is bool or kind is float:
            code = self.codes.get(label)
            if code is None:
                code = self._look_up(field, label)
                if not self.of_names or self.labels[code] != OTHER:
                    self.codes[label] = code
            return code
        if isinstance(label, np.integer) and kind is not np.timedelta64:
            return self.code(field, int(label))
        if getattr(label, "ndim", None) == 0 and type(array := from_tensor(field, label)) is np.ndarray:
            return self._look_up(field, array[()])
        return self._look_up(field, label)

    cdef const int* codes_of(self, tuple names) except NULL:
        """Those of the classes that a row of scores names, until the next call."""
        cdef unsigned char[MAX_NAMES] seen
        cdef Py_ssize_t i
        cdef int* codes
        if names is not self.heading:
            self.heading, self.heading_codes = None, bytearray(len(names) * sizeof(int))
            codes = <int*><char*>self.heading_codes
            memset(seen, 0, min(len(self.labels) + len(names), MAX_NAMES))
            for i in range(len(names)):
                codes[i] = self.code("y_score", names[i])
                if seen[codes[i]]:
                    raise bad("y_score", names[i], "the row names this class twice")
                seen[codes[i]] = True
            self.heading = names
        return <const int*><char*>self.heading_codes

    cdef bint are_codes(self, double least, double most) noexcept:
        """Whether each whole number between the two is a class, and its own code."""
        cdef int number, others = 0
        if not 0 <= least <= most < self.small_count:
            return False
        for number in range(<int>least, <int>most + 1):
            others |= self.small[number] ^ number
        return not others

    cdef int _look_up(self, str field, object label) except -1:
        if why := rounding_of(label):
            raise bad(field, label, why)
        name = canonical(label)
        code = self.codes.get(name)
        if code is not None:
            return code
        if field == "y_pred" and (
            isinstance(name, float) or isinstance(label, (dict, list, tuple, np.ndarray))
        ):
            raise bad(field, label, "not a class; did you mean `y_score=`?")
        if name is None:
            raise bad(field, label, "a class is a boolean, a whole number or 1 to 256 bytes of text")
        if self.declared is not None:
            raise bad(field, label, self.advice or f"not one of classes {_listed(self.declared)}")
        if isinstance(name, float):
            raise bad(field, label, "a fraction is not a class")
        cdef int used = len(self.labels) - len(self.free)
        if self.of_names and field == "y_pred" and used >= MAX_NAMES - MAX_CODES:
            return self.code("class", OTHER)
        if used >= (MAX_NAMES - (field != "class") if self.of_names else MAX_CODES if field == "class" else MAX_CLASSES):
            raise too_many_classes(field, label)
        if self.free:
            code = self.free.pop()
            self.labels[code] = name
        else:
            code = len(self.labels)
            self.labels.append(name)
        self._enter(name, code)
        return code

    cdef bint precedes(self, int a, int b) except -1:
        if self.declared is not None:
            return a < b
        return sort_key(self.labels[a]) < sort_key(self.labels[b])


cdef tuple _plain_labels(classes):
    """Declared classes as they were spelled, in types that JSON and the byte format hold."""
    if isinstance(classes, (str, bytes, set, frozenset)) or not hasattr(classes, "__iter__"):
        raise ValueError(f"classes is {shown(classes)}: give the classes in order, as a list")
    plain = []
    for label in classes:
        name = canonical(label)
        if name is None:
            raise ValueError(f"classes holds {shown(label)}, which cannot name a class")
        if isinstance(label, (bool, np.bool_)):
            name = bool(label)
        plain.append(str.__str__(label) if isinstance(label, str) else name)
    if not 2 <= len(plain) <= MAX_CLASSES:
        raise ValueError(f"classes has {len(plain)} entries: give 2 to {MAX_CLASSES:,}")
    return tuple(plain)


cdef str _listed(tuple classes):
    return "(" + ", ".join([shown(label) for label in classes[:8]]) + (", …)" if classes[8:] else ")")

"""Walks a JSON or MessagePack message without building it, so that what is built is bounded.

A decoder spends 70 bytes on each one-byte `[]`, and recurses as deep as the sender likes. But in
every shape of message, the value of one event's field is a scalar or one flat, short container.
Where it is anything more, the walk puts `[[]]` in its place, which no field accepts:

    [{"y_true": 1}, {"y_true": [[], [], ... 5 million more]}]  ->  [{"y_true": 1}, {"y_true": [[]]}]

So that event is refused alone, or counts as before if the field is one that is ignored. What is
left is at most 6 levels deep, and its values have been counted. Checking syntax is the decoder's job.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr

cdef enum:
    # message, `columns`, `tags`, one tag's column, one row's value
    DEEPEST = 5
    # Room for 1,000 classes and their probabilities.
    FIELD_VALUES = 4096

cdef enum Token:
    SCALAR
    ARRAY
    MAP
    CLOSE
    FAILED

cdef struct Walk:
    const uint8_t* data
    Py_ssize_t size
    bint packed
    Py_ssize_t start  # of the last token
    Py_ssize_t at  # its end
    int64_t children  # the values, keys included, that it opened; JSON does not say, and has -1
    int64_t values_left
    int64_t most_entries
    Py_ssize_t kept  # everything before this has been copied or cut

# Of a whole MessagePack scalar by its first byte, for the commonest kinds; else 0.
cdef uint8_t[256] SIZES = [
    1 if first < 0x80 or first in (0xc0, 0xc2, 0xc3) else first - 0x9f if 0xa0 <= first <= 0xbf else 9 * (first == 0xcb)
    for first in range(256)
]


class TooLarge(ValueError):
    """The argument says of what there are too many: ``events`` or ``values``."""


def is_msgpack(bytes payload):
    """Whether it starts as a MessagePack array or map, which no JSON does."""
    return starts_packed(payload)


def prune(bytes payload not None, int64_t most_entries, int64_t most_values):
    """The message with its overgrown fields cut out. ValueError if it is cut short or too large."""
    cdef Walk walk = Walk(payload, len(payload), starts_packed(payload), 0, 0, -1, most_values, most_entries, 0)
    cdef bytearray pruned = bytearray()
    if not walk.packed and payload.startswith(b"\xef\xbb\xbf"):
        walk.at = 3
    visit(&walk, pruned, 1, False, False)
    if not walk.kept:
        return payload
    pruned += walk.data[walk.kept:walk.size]
    return bytes(pruned)


cdef inline bint starts_packed(bytes payload) except -1:
    return len(payload) > 0 and (0x80 <= payload[0] <= 0x9f or 0xdc <= payload[0] <= 0xdf)


cdef bint visit(Walk* walk, bytearray pruned, int depth, bint in_array, bint is_key) except -1:
    """Passes one value, or returns False at the end of a JSON container."""
    cdef Token token = next_token(walk)
    cdef int64_t children = walk.children, seen = 0
    cdef bint is_event = token == MAP and not is_key and depth == 1 + in_array
    if token == CLOSE:
        return False
    spend(walk, 1)
    if token == SCALAR:
        return True
    # Chosen numbers or arrays as keys collide in a dict, which then takes quadratic time to fill.
    if not is_event and (in_array or depth == DEEPEST or is_key or token == MAP and children > FIELD_VALUES):
        pass_field(walk, pruned, 0 if is_key else FIELD_VALUES)
        return True
    if token == ARRAY and walk.packed and depth > 1:
        seen = pass_short_scalars(walk, children)
    while seen != children and visit(
        walk, pruned, depth + 1, in_array or token == ARRAY, token == MAP and seen % 2 == 0
    ):
        seen += 1
        if depth == 1 and token == ARRAY and seen > walk.most_entries:
            raise TooLarge("events")
    return True


cdef int64_t pass_short_scalars(Walk* walk, int64_t most) except -1:
    """Passes the start of a MessagePack column, for as long as it has small integers, doubles or
    short texts, and returns how many. Their sizes are looked up, as no branch on them is predictable."""
    cdef Py_ssize_t at = walk.at
    cdef int64_t count = 0
    while count < most and at + 1 < walk.size and (SIZES[walk.data[at]] or walk.data[at] == 0xd9):
        at += SIZES[walk.data[at]] or 2 + walk.data[at + 1]
        count += 1
    need(walk, at - walk.at)
    walk.at = at
    spend(walk, count)
    return count


cdef int pass_field(Walk* walk, bytearray pruned, int64_t most) except -1:
    """Passes the container just opened, and cuts it out unless it holds only a few scalars."""
    cdef Py_ssize_t start = walk.start
    cdef int64_t values = 0
    # Values still owed in MessagePack; brackets still open in JSON.
    cdef int64_t owed = walk.children if walk.packed else 1
    cdef bint flat = True
    cdef Token token
    while owed:
        token = next_token(walk)
        values += token != CLOSE
        flat &= token == SCALAR or token == CLOSE
        if not walk.packed:
            owed += (token == ARRAY or token == MAP) - (token == CLOSE)
        else:
            owed += walk.children - 1
            need(walk, owed)
    if flat and values <= most:
        return spend(walk, values)
    pruned += walk.data[walk.kept:start]
    pruned += b"\x91\x90" if walk.packed else b"[[]]"
    walk.kept = walk.at
    return spend(walk, 1)


cdef inline int spend(Walk* walk, int64_t values) except -1:
    walk.values_left -= values
    if walk.values_left < 0:
        raise TooLarge("values")
    return 0


cdef inline int need(Walk* walk, int64_t size) except -1:
    if size > walk.size - walk.at:
        raise ValueError("it is cut short")
    return 0


cdef inline Token next_token(Walk* walk) except FAILED:
    return next_packed(walk) if walk.packed else next_json(walk)


cdef inline bint separates(uint8_t byte) noexcept:
    return byte <= b" " or byte == b"," or byte == b":"


cdef inline Token next_json(Walk* walk) except FAILED:
    cdef const uint8_t* data = walk.data
    cdef const uint8_t* quote
    cdef Py_ssize_t at = walk.at, run
    while at < walk.size and separates(data[at]):
        at += 1
    walk.start = walk.at = at
    need(walk, 1)
    cdef uint8_t first = data[at]
    walk.at = at = at + 1
    if first in b"[{]}":
        return ARRAY if first == b"[" else MAP if first == b"{" else CLOSE
    if first != b'"':
        while at < walk.size and not separates(data[at]) and data[at] not in b'[{]}"':
            at += 1
        walk.at = at
        return SCALAR
    while True:
        quote = <const uint8_t*>memchr(data + walk.at, ord('"'), walk.size - walk.at)
        need(walk, quote - data - walk.at + 1 if quote != NULL else walk.size)
        walk.at = quote - data + 1
        run = 0
        while quote[-1 - run] == b"\\":
            run += 1
        if run % 2 == 0:
            return SCALAR


cdef inline Token next_packed(Walk* walk) except FAILED:
    walk.start = walk.at
    walk.children = 0
    cdef int64_t first = number(walk, 1), size = 0
    if 0x80 <= first <= 0x9f or 0xdc <= first <= 0xdf:
        size = first & 15 if first <= 0x9f else number(walk, 2 << (first & 1))
        if 0x90 <= first <= 0xdd:
            walk.children = size
            return ARRAY
        walk.children = 2 * size
        return MAP
    if 0xa0 <= first <= 0xbf:  # fixstr
        size = first & 31
    elif 0xc4 <= first <= 0xc6:  # bin
        size = number(walk, 1 << (first - 0xc4))
    elif 0xc7 <= first <= 0xc9:  # ext
        size = number(walk, 1 << (first - 0xc7)) + 1
    elif 0xca <= first <= 0xd3:  # float, uint, int
        size = 1 << (first & 3)
    elif 0xd4 <= first <= 0xd8:  # fixext
        size = (1 << (first - 0xd4)) + 1
    elif 0xd9 <= first <= 0xdb:  # str
        size = number(walk, 1 << (first - 0xd9))
    need(walk, size)
    walk.at += size
    return SCALAR


cdef inline int64_t number(Walk* walk, int size) except -1:
    """Reads a big-endian unsigned integer."""
    cdef int64_t value = 0
    need(walk, size)
    for _ in range(size):
        value = value << 8 | walk.data[walk.at]
        walk.at += 1
    return value

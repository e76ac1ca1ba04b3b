"""Checks a row that has a score for each of several classes."""

from libc.string cimport memset

from .codebook cimport MAX_CLASSES, MAX_NAMES
from .columns cimport is_null, object_of, value_of
from ..state.losses cimport MOST_IN_ALL, is_probability, to_log_odds
from .numbers cimport LARGEST, number

from collections.abc import Mapping

from .arrays import from_tensor
from .errors import Refused, bad


cdef int read_class_scores(Codebook codebook, Value y_score, Entry* entries, bint logits) except -1:
    """Reads ``{class: score}`` or a row of scores, and returns how many there are."""
    cdef Py_ssize_t i, count = y_score.length
    cdef tuple names = None, items = None
    cdef unsigned char[MAX_NAMES] seen
    if y_score.vector != NULL:
        names = <tuple>y_score.names
    else:
        given = object_of(y_score)
        if type(given) is dict or isinstance(given, Mapping) or hasattr(given, "to_dict"):
            names = tuple(given.keys())
            items = tuple(given.values() if isinstance(given, Mapping) else given)
        elif isinstance(given, (list, tuple)):
            items = tuple(given)
        elif getattr(given, "ndim", None) == 1:
            items = tuple(from_tensor("y_score", given).tolist())
        else:
            raise bad("y_score", given, "expected {class: probability} or a row of probabilities")
        count = len(items)

    if names is None and codebook.declared is None:
        raise bad("y_score", object_of(y_score), "give `classes` to say which score is whose")
    if names is None and count != len(codebook.declared):
        raise Refused(
            f"y_score has {count:,} scores for {len(codebook.declared):,} classes", "bad_y_score"
        )
    if not 0 < count <= MAX_CLASSES:
        raise Refused(f"y_score names {count:,} classes: give 1 to {MAX_CLASSES:,}", "bad_y_score")
    if names is not None:
        memset(seen, 0, min(len(codebook.labels) + count, MAX_NAMES))
    cdef Entry* entry = entries
    for i in range(count):
        if items is None:
            entry.score = number("y_score", Value(NULL, y_score.vector[i], NULL, 0, NULL, NULL))
        elif names is not None and is_null(items[i]):
            continue  # how a column of structs says that a row leaves a class out
        else:
            entry.score = number("y_score", value_of(items[i]))
        entry.code = i
        if names is not None:
            entry.code = codebook.code("y_score", names[i])
            if seen[entry.code]:
                raise bad("y_score", names[i], "the row names this class twice")
            seen[entry.code] = True
        entry += 1
    if entry == entries:
        raise bad("y_score", None, "no class in the row has a score")
    if not logits:
        check_probabilities(entries, entry - entries)
    return entry - entries


cdef int check_probabilities(const Entry* entries, int count) except -1:
    """Other scores can be compared within a row, but not from one row to the next as AUC does."""
    cdef double total = 0
    cdef int i
    for i in range(count):
        if not is_probability(entries[i].score):
            raise not_probabilities(f"holds {entries[i].score:.9g}")
        total += entries[i].score
    if total > MOST_IN_ALL:
        raise not_probabilities(f"adds up to {total:.9g}")
    return 0


cdef object not_probabilities(str fault):
    return Refused(
        f"y_score {fault}, so it is not a row of probabilities: if its scores are logits, give "
        "`logits=True`, and otherwise scale each row to add up to 1",
        "bad_y_score",
    )


cdef void entries_to_log_odds(Entry* entries, int count) noexcept nogil:
    cdef double[MAX_CLASSES] scores, spare
    cdef int i
    for i in range(count):
        scores[i] = entries[i].score
    to_log_odds(scores, spare, count, LARGEST)
    for i in range(count):
        entries[i].score = scores[i]

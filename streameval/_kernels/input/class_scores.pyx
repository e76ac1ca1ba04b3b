"""Checks a row that has a score for each of several classes."""

from libc.math cimport fabs

from .codebook cimport MAX_CLASSES
from .columns cimport Column, is_in_column, is_null, object_of, value_of
from ..state.losses cimport MOST_IN_ALL, SLIP, is_probability, to_log_odds
from .numbers cimport LARGEST, number

from collections.abc import Mapping

from .arrays import from_tensor
from .errors import Refused, bad


cdef int read_class_scores(Codebook codebook, Value y_score, Entry* entries, bint logits) except -1:
    """Reads ``{class: score}`` or a row of scores, and returns how many there are."""
    cdef double[MAX_CLASSES] read
    cdef const double* scores
    cdef Py_ssize_t i, count
    cdef tuple names, items = ()
    if is_in_column(y_score):
        names, count = (<Column>y_score.item).names, (<Column>y_score.item).width
        scores = (<Column>y_score.item).numbers + <Py_ssize_t>y_score.number * count
    else:
        names, items = names_and_scores(object_of(y_score))
        scores, count = read, len(items)
    if names is None and codebook.declared is None:
        raise bad("y_score", object_of(y_score), "give `classes` to say which score is whose")
    if names is None and count != len(codebook.declared):
        raise Refused(f"y_score has {count:,} scores for {len(codebook.declared):,} classes", "bad_y_score")
    if not 0 < count <= MAX_CLASSES:
        raise Refused(f"y_score names {count:,} classes: give 1 to {MAX_CLASSES:,}", "bad_y_score")
    for i in range(len(items)):
        read[i] = number("y_score", value_of(items[i]))

    cdef const int* codes = <const int*>NULL if names is None else codebook.codes_of(names)
    cdef double middle = 0 if logits else 0.5, farthest = 0, total = 0
    for i in range(count):
        entries[i].score, entries[i].code = scores[i], i if codes == NULL else codes[i]
        total += entries[i].score
        farthest = max(farthest, fabs(entries[i].score - middle))
    if not (farthest <= LARGEST and total == total if logits else farthest < 0.5 + SLIP / 2 and total <= MOST_IN_ALL):
        for i in range(count):
            number("y_score", Value(NULL, entries[i].score))
        if not logits:
            check_probabilities(entries, count)
    return count


cdef tuple names_and_scores(given):
    if isinstance(given, (list, tuple)):
        return None, tuple(given)
    if not (type(given) is dict or isinstance(given, Mapping) or hasattr(given, "to_dict")):
        if getattr(given, "ndim", None) != 1:
            raise bad("y_score", given, "expected {class: probability} or a row of probabilities")
        return None, tuple(from_tensor("y_score", given).tolist())
    cdef tuple names = tuple(given.keys())
    cdef tuple scores = tuple(given.values() if type(given) is dict or isinstance(given, Mapping) else given)
    for score in scores:
        if is_null(score):  # how a column of structs says that a row leaves a class out
            if not (kept := [pair for pair in zip(names, scores) if not is_null(pair[1])]):
                raise bad("y_score", None, "no class in the row has a score")
            return tuple(zip(*kept))
    return names, scores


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

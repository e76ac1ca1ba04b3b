"""Feeds each challenger's comparison with the ids that it and the champion both scored.

A pair's turn is that of the later of its two predictions, and comes when the join has settled
every prediction before that one. Taken in the order that labels arrive, the quick negatives would
all come before the slow positives, and the more cautious model would seem to win.
"""

cimport cython
from libc.stdint cimport uint32_t

from ..windows.sets cimport Place
from ..input.codebook cimport MAX_CLASSES
from ..state.comparison cimport ComparisonKernel
from .records cimport GONE, state_of
from ..input.rows cimport Entry, Row


@cython.final
cdef class Pairing:
    """`comparisons` has each challenger's comparison by its number. Pairs whose turn came before the
    prediction `since` were not fed."""

    def __init__(self, str champion, Boards boards, Records records, make_comparison):
        self.champion = champion
        self.boards = boards
        self.records = records
        self.make_comparison = make_comparison
        self.comparisons = {}

    cdef int feed(
        self, int64_t id, int64_t start, int64_t stop, Reason reason, double truth, double earlier=0
    ) except -1:
        """Passes on what has become of those of an id's pairs whose turn is in [start, stop)."""
        cdef uint32_t link = self.records.id_at(id).latest, count = self.records.id_at(id).count
        if count < 2:
            return 0
        cdef int64_t serial, first = self.records.find_prediction(id, self.boards.models.get(self.champion, -1))
        if first < 0:
            return 0
        cdef Entry[2][MAX_CLASSES] entries
        cdef Row champion, challenger
        cdef Place place
        cdef ComparisonKernel comparison
        for _ in range(count):
            serial = self.records.predictions.serial_of(link)
            link = self.records.prediction_at(serial).previous
            if serial == first or not max(start, self.since) <= max(serial, first) < stop:
                continue
            if state_of(self.records.prediction_at(serial)) == GONE:
                continue
            self.records.read(first, &champion, entries[0], &place)
            self.records.read(serial, &challenger, entries[1], &place)
            comparison = self.comparisons.get(place.model)
            if comparison is None:
                comparison = self.comparisons[place.model] = self.make_comparison(self.boards.pattern)
            champion.truth = challenger.truth = earlier if reason == CORRECTED else truth
            # Weighted differently, the two would not be measured on the same rows.
            challenger.weight = champion.weight
            if reason == CORRECTED:
                comparison.relabel(&champion, &challenger, truth)
            elif reason in (SETTLED, LATE):
                comparison.add(&champion, &challenger)
            comparison._late += reason == LATE
            comparison._waiting += <int>(reason == PASSED_OVER) - <int>(reason in (LATE, GIVEN_UP))
        return 0

"""Feeds each challenger's comparison with the ids that it and the champion both scored.

A pair's turn is that of the later of its two predictions, and comes when every prediction before
that one has a label or is overdue. Taken in the order that labels arrive, the quick negatives would
all come before the slow positives, and the more cautious model would seem to win.

A straggler, whose label is missing while nearly all that follow it have come, holds nobody up. It
is passed over `_early`, and until it is labelled or overdue the interval allows for any label.
"""

cimport cython
from libc.math cimport NAN, isnan

from ..input.codebook cimport MAX_CLASSES
from ..input.rows cimport Entry, Row, is_ignored
from ..state.comparison cimport ComparisonKernel
from ..windows.runs cimport Place
from .chunks cimport OVERDUE, PAIRED, SCORED, UNCOMPARED, WAITING, Record, survival
from .records cimport TURN, Cursor

cdef enum:
    # Among the next so many records, a straggler is one of at most 1 in `RARELY` that wait.
    LOOK_AHEAD = 4096
    RARELY = 200


cdef bint is_straggler(Records records) noexcept:
    cdef Cursor cursor = records.cursors[TURN]
    cdef int waiting = 0, scored = 0
    cdef Link link
    while waiting + scored < LOOK_AHEAD and waiting * RARELY <= LOOK_AHEAD and (link := records.next(&cursor)):
        waiting += records.at(link).state == WAITING
        scored += records.at(link).state == SCORED
        cursor.offset += 1
    return waiting * RARELY <= scored


@cython.final
cdef class Pairing:
    """`comparisons` has that of each challenger by its number. If the ids come `unordered`, each
    record's arrival is its position."""

    def __init__(self, str champion, StreamWindows windows, make_comparison):
        self.champion = champion
        self.windows = windows
        self.make_comparison = make_comparison
        self.comparisons = {}

    cdef int take_turns(self, Records records, bint all=False) except -1:
        """With `all`, no label is still to come."""
        cdef Link link = records.next(&records.cursors[TURN])
        cdef const Record* record
        while link:
            record = records.at(link)
            if not record.flags & PAIRED:
                if record.state == WAITING and not (all or record.flags & OVERDUE or is_straggler(records)):
                    break
                if all:
                    records.mark_overdue(link)
                if record.previous and record.state in (WAITING, SCORED):
                    self.feed(
                        records, link, 0, PASSED_OVER if record.state == WAITING else SETTLED,
                        records.label_at(link).truth, 0, link,
                    )
                records.to_change(link).flags |= PAIRED
            records.cursors[TURN].offset += 1
            link = records.next(&records.cursors[TURN])
        return 0

    cdef int stop_expecting(self, Records records, Link link) except -1:
        """A waiting prediction is about to be overdue."""
        return self.feed(records, link, PAIRED, DUE, NAN, NAN, link)

    cdef int relabel(self, Records records, Link latest, double earlier, double truth) except -1:
        cdef Reason reason = LATE if isnan(earlier) else WITHDRAWN if isnan(truth) else CORRECTED
        return self.feed(records, latest, PAIRED, reason, truth, earlier)

    cdef int give_up(self, Records records, Link latest, Link link) except -1:
        """One of an id's waiting predictions leaves."""
        return self.feed(records, latest, PAIRED, GIVEN_UP, NAN, NAN, link)

    cdef int release(self, Records records, Link latest, double truth) except -1:
        """The id leaves, with that label or none."""
        return self.feed(records, latest, PAIRED if isnan(truth) else 0, GIVEN_UP if isnan(truth) else SETTLED, truth)

    cdef int feed(
        self, Records records, Link latest, int flags, Reason reason, double truth, double earlier=0, Link only=0
    ) except -1:
        """Passes on what became of an id's pairs: of those whose later prediction has these
        `flags`, and that have `only` in them if that is given."""
        if not records.at(latest).previous:
            return 0
        cdef Link link = latest, turn, ours = records.find_prediction(latest, self.windows.models.get(self.champion, -1))
        cdef bint after_champion = True
        cdef Entry[2][MAX_CLASSES] entries
        cdef Row champion, challenger
        cdef Place place
        cdef int missing
        cdef ComparisonKernel comparison
        while ours and link:
            after_champion &= link != ours
            turn = link if after_champion else ours
            if (
                link != ours and records.at(link).state in (WAITING, SCORED) and only in (0, link, ours)
                and records.at(turn).flags & (PAIRED | UNCOMPARED) == flags
            ):
                records.read(ours, &champion, entries[0], &place)
                records.read(link, &challenger, entries[1], &place)
                comparison = self.comparison_of(place.model)
                champion.truth = challenger.truth = earlier if reason in (CORRECTED, WITHDRAWN) else truth
                # Weighted differently, the two would not be measured on the same rows.
                if records.at(link).level > records.at(ours).level:
                    champion.weight *= survival(records.at(ours).level) / survival(records.at(link).level)
                challenger.weight = champion.weight
                if reason not in (PASSED_OVER, GIVEN_UP, DUE):
                    self.count(comparison, &champion, &challenger, reason, truth, records.at(turn).arrival)
                missing = <int>(reason in (PASSED_OVER, WITHDRAWN)) - <int>(reason in (LATE, GIVEN_UP))
                if reason == DUE:
                    comparison._early, comparison._waiting = comparison._early - 1, comparison._waiting + 1
                elif records.at(turn).flags & OVERDUE:
                    comparison._late += reason == LATE
                    comparison._waiting += missing
                else:
                    comparison._early += missing
            link = records.at(link).previous
        return 0

    cdef int count(
        self, ComparisonKernel comparison, Row* champion, Row* challenger, Reason reason, double truth, double position
    ) except -1:
        if is_ignored(champion.truth):
            if is_ignored(truth) or isnan(truth):
                return 0
            champion.truth, challenger.truth, reason = truth, truth, SETTLED
        truth = NAN if is_ignored(truth) else truth
        if self.windows.admission is not None:
            self.windows.admission.translate(champion)
            self.windows.admission.translate(challenger)
            truth = truth if isnan(truth) else self.windows.admission.label(truth, self.windows.serial)
        if reason in (CORRECTED, WITHDRAWN):
            return comparison.relabel(champion, challenger, truth)
        return comparison.add(champion, challenger, position)

    cpdef ComparisonKernel comparison_of(self, int model):
        comparison = self.comparisons.get(model)
        if comparison is None:
            comparison = self.comparisons[model] = self.make_comparison(self.windows.pattern)
            comparison._unordered = bytearray() if self.unordered else None
        return comparison

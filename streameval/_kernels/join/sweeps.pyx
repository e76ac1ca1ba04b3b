"""Passes over all of a join's records, for when its windows change or it takes in another."""

from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t

from ..input.codebook cimport MAX_CLASSES
from ..input.rows cimport Entry, Row, is_ignored
from ..windows.sets cimport WindowSet
from ..windows.runs cimport MAX_TAGS, Place
from ..windows.slices cimport Slice, Slices
from ..windows.timeline cimport Timeline
from .chunks cimport MATCHED, OVERDUE, PAIRED, SCORED, UNCOMPARED, UNMATCHED, WAITING, Chunk, Label, Record, State
from .join cimport Join
from .records cimport Cursor, Link, Records


cdef inline Link step(Records records, Cursor* cursor) noexcept:
    cdef Link link = records.next(cursor)
    cursor.offset += link != 0
    return link


def hold_waiting(Join join, list timelines):
    """Has each prediction that is not overdue hold its slices in these timelines, afresh."""
    cdef Cursor cursor = join.records.start()
    cdef Link link
    cdef const Record* record
    for timeline in timelines:
        (<Timeline>timeline).release_all()
    while timelines and (link := step(join.records, &cursor)):
        record = join.records.at(link)
        if record.state == WAITING and not record.flags & OVERDUE:
            for timeline in timelines:
                (<Timeline>timeline).hold(record.ts, 1)


def count_waiting(Join join, list new):
    """Counts each waiting prediction as pending in the timelines at the places `new`."""
    cdef Records records = join.records
    cdef Cursor cursor = records.start()
    cdef Link link
    cdef void* sets[MAX_TAGS + 1]
    cdef Row row
    cdef Place place
    cdef Slices slices
    cdef Slice found
    cdef int i
    while new and (link := step(records, &cursor)):
        if records.at(link).state == WAITING:
            records.read(link, &row, NULL, &place)
            for i in range(join.windows.sets_at(&place, sets)):
                for at in new:
                    slices = (<WindowSet>sets[i]).by_time[<Py_ssize_t>at]
                    if (found := slices.slice_at(slices._timeline.fine.index(row.ts), row.ts)) is not None:
                        found.pending += 1


def count_scored(Join join, int at):
    """Adds each scored row to the timeline at that place."""
    cdef Records records = join.records
    cdef Cursor cursor = records.start()
    cdef Link link
    cdef void* sets[MAX_TAGS + 1]
    cdef Entry[MAX_CLASSES] entries
    cdef Row row
    cdef Place place
    cdef int i
    while link := step(records, &cursor):
        if records.at(link).state == SCORED and not is_ignored(records.label_at(link).truth):
            records.read(link, &row, entries, &place)
            if join.windows.admission is not None:
                join.windows.admission.translate(&row)
            for i in range(join.windows.sets_at(&place, sets)):
                (<Slices>(<WindowSet>sets[i]).by_time[at]).add(&row)


def leave_uncompared(Records records):
    """Marks the predictions that have settled, which a new champion is not compared on."""
    cdef Cursor cursor = records.start()
    cdef Link link = step(records, &cursor)
    while link and (records.at(link).state != WAITING or records.at(link).flags & OVERDUE):
        records.to_change(link).flags |= PAIRED | UNCOMPARED
        link = step(records, &cursor)


def move_segments(Records records, int tag, list codes, int to):
    """Has the predictions in some segments of a tag belong to another."""
    cdef Cursor cursor = records.start()
    cdef Link link
    cdef bytearray moves = bytearray(65536)
    for code in codes:
        moves[code] = True
    while link := step(records, &cursor):
        if moves[(&records.at(link).segments[0])[tag]]:
            (&records.to_change(link).segments[0])[tag] = to


def drop_models(Join join, list numbers):
    """Lets these models' predictions go. Their ids keep their labels and their times of arrival."""
    cdef Records records = join.records
    cdef Cursor cursor = records.start()
    cdef Link link
    cdef bytearray goes = bytearray(65536)
    for number in numbers:
        goes[number] = True
    while link := step(records, &cursor):
        if records.at(link).state in (WAITING, SCORED) and goes[records.at(link).model]:
            if records.at(link).state == WAITING:
                join.stop_waiting(link, NAN)
                join.counters.expired += 1
            records.set_state(link, MATCHED)


def finish(Join join):
    """Lets every id go, as no more events will come for any. Those without a label stay pending."""
    cdef Chunk chunk
    cdef int64_t unmatched = 0
    if join.pairing is not None:
        join.pairing.take_turns(join.records, all=True)
    for chunk in join.records:
        unmatched += chunk.in_state[<int>UNMATCHED]
    join.counters.unmatched_labels += unmatched
    join.counters.orphan_labels += unmatched
    join.records = Records(join.records.encoder, join.records.tags)


def share_an_id(Records ours, Records theirs):
    cdef Cursor cursor = theirs.start()
    cdef Link link = step(theirs, &cursor)
    while link and not ours.find(theirs.at(link).digest):
        link = step(theirs, &cursor)
    return link != 0


def merged(Join join, Join other, list models, list segments, list classes, int64_t first_serial):
    """The records of both, in order of arrival. The lists give the number in `join` of each of the
    other's models, segments by tag, and classes. Its rows were numbered from `first_serial` on."""
    cdef Records ours = join.records, theirs = other.records, source
    cdef Records both = Records(join.records.encoder, ours.tags)
    cdef Cursor our_cursor = ours.start(), their_cursor = theirs.start()
    cdef Link our_link = step(ours, &our_cursor), their_link = step(theirs, &their_cursor), link
    cdef double shift = other.times.downtime - join.times.downtime
    cdef Entry[MAX_CLASSES] entries
    cdef Record record
    cdef Label label
    cdef Row row
    cdef Place place
    cdef bint predicts
    cdef int i
    both.next_number = ours.next_number
    while our_link or their_link:
        if not their_link or (our_link and ours.at(our_link).arrival <= theirs.at(their_link).arrival + shift):
            source, link, our_link = ours, our_link, step(ours, &our_cursor)
        else:
            source, link, their_link = theirs, their_link, step(theirs, &their_cursor)
        record, label = source.at(link)[0], source.label_at(link)
        predicts = record.state in (WAITING, SCORED)
        if predicts:
            source.read(link, &row, entries, &place, as_sent=True)
        if source is theirs:
            record.arrival += shift
            label.serial += first_serial
            if classes and not (isnan(label.truth) or is_ignored(label.truth)):
                label.truth = classes[<int>label.truth]
        if source is theirs and predicts:
            place.model = models[place.model]
            for i in range(ours.tags):
                place.segments[i] = segments[i][place.segments[i]]
            if classes:
                row.pred = classes[<int>row.pred]
            for i in range(row.entry_count):
                entries[i].code = classes[entries[i].code]
        link = both.add(record.digest, both.find(record.digest), record.arrival, &row if predicts else NULL, &place)
        both.to_change(link).flags, both.to_change(link).level = record.flags, record.level
        both.set_state(link, <State>record.state)
        if not (isnan(label.truth) and isnan(label.ts)):
            both.label_to_change(link)[0] = label
    return both

"""Lets ids go early, when there is no room for more. monitor/room.py decides which."""

from libc.math cimport NAN
from libc.stdint cimport int64_t

from .chunks cimport MATCHED, OVERDUE, SCORED, UNMATCHED, WAITING, Chunk, survival
from .join cimport Join
from .records cimport DROP, THIN, THIN_OVERDUE, Cursor, Link, Records


def drop_oldest(Join join, bint unmatched, int64_t count):
    """Lets so many of the oldest ids go, of those that are labels alone or else of the scored."""
    cdef Records records = join.records
    cdef Cursor* cursor = &records.cursors[DROP]
    cdef Link link, latest
    cdef Chunk chunk
    cursor[0] = records.start()
    while count > 0 and (link := records.next(cursor)):
        chunk = records.chunk_of(link)
        if not (chunk.in_state[<int>UNMATCHED] if unmatched else chunk.in_state[<int>SCORED] + chunk.in_state[<int>MATCHED]):
            cursor.offset = chunk.count
            continue
        cursor.offset += 1
        if records.at(link).state == WAITING or (records.at(link).state == UNMATCHED) != unmatched:
            continue
        latest = records.find(records.at(link).digest)
        if records.has_waiting(latest):
            continue
        if unmatched:
            join.counters.unmatched_labels += 1
            join.counters.orphan_labels += not records.at(link).flags & OVERDUE
        else:
            join.counters.forgotten += 1
            if join.pairing is not None:
                join.pairing.release(records, latest, records.label_at(latest).truth)
        join.remove_id(latest)
        count -= 1
    records.pack()


def thin(Join join, bint only_overdue, int level, int overdue_level, int64_t count):
    """Goes on thinning the waiting predictions to these levels, until so many ids have gone.
    False if it first came to the last of them, or of the overdue."""
    cdef Records records = join.records
    cdef Cursor* cursor = &records.cursors[THIN_OVERDUE if only_overdue else THIN]
    cdef Link link
    cdef bint overdue
    cdef int wanted
    while count > 0 and (link := records.next(cursor)):
        overdue = records.at(link).flags & OVERDUE
        if only_overdue and not overdue:
            break
        cursor.offset += 1
        wanted = overdue_level if overdue else level
        if records.at(link).state != WAITING or records.at(link).level >= wanted:
            continue
        if (records.at(link).digest.b >> 11) * 2.0**-53 < survival(wanted):
            records.to_change(link).level = wanted
        elif give_up(join, link):
            join.counters.evicted += 1
            join.counters.evicted_unsettled += not overdue
            count -= 1
    records.pack()
    return count <= 0


cdef bint give_up(Join join, Link link) except -1:
    """True if its id goes too, for want of another prediction."""
    cdef Records records = join.records
    cdef Link latest = records.find(records.at(link).digest), other = latest
    join.stop_waiting(link, NAN)
    if join.pairing is not None:
        join.pairing.give_up(records, latest, link)
    while other and (other == link or records.at(other).state not in (WAITING, SCORED)):
        other = records.at(other).previous
    if other:
        records.remove(link)
        join.charge()
    else:
        join.remove_id(latest)
    return not other

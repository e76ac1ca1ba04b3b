"""The remembered ids and their predictions, packed: 48 bytes each, and an index of 11 to 21.

Both lie in order of arrival, so the oldest id is always the first. An id leads to its latest
prediction, and each prediction to the one before.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport NAN

from ..input.codebook cimport MAX_CLASSES
from .ids cimport *
from ..state.sums cimport allocated, require

from secrets import randbits

from ..input.encoders import MulticlassEncoder


@cython.final
cdef class Records:
    def __cinit__(self, Encoder encoder, int tags):
        self.tags = tags
        self.has_classes = encoder.codebook is not None
        self.has_entries = isinstance(encoder, MulticlassEncoder)
        self.ids = Fifo(sizeof(Id))
        self.predictions = Fifo(sizeof(Prediction) + (tags + 2) // 4 * 8)
        self.entries = Fifo(sizeof(Entry))
        self.index.salt = randbits(64) | 1
        allocated(index_resize(&self.index, 16))

    def __dealloc__(self):
        PyMem_RawFree(self.index.slots)

    cdef int64_t find(self, Digest digest) noexcept:
        """The id's serial number, or -1."""
        cdef uint32_t hash = index_hash(&self.index, digest)
        cdef size_t at = index_home(&self.index, hash)
        cdef int64_t serial
        while self.index.slots[at]:
            if self.index.slots[at] >> 32 == hash:
                serial = self.ids.serial_of(<uint32_t>self.index.slots[at])
                if self.id_at(serial).digest.a == digest.a and self.id_at(serial).digest.b == digest.b:
                    return serial
            at = index_next(&self.index, at)
        return -1

    cdef int64_t find_prediction(self, int64_t id, int model) noexcept:
        """The serial number of a model's prediction for an id, or -1."""
        cdef uint32_t link = self.id_at(id).latest
        cdef const Prediction* prediction
        for _ in range(self.id_at(id).count):
            prediction = self.prediction_at(self.predictions.serial_of(link))
            if prediction.model == model and state_of(prediction) != GONE:
                return self.predictions.serial_of(link)
            link = prediction.previous
        return -1

    cdef int64_t add_id(self, Digest digest, double arrival) except -1:
        cdef int64_t serial = self.ids.tail
        cdef Id* record = <Id*>self.ids.push()
        record.digest, record.arrival, record.truth = digest, arrival, NAN
        allocated(index_insert(&self.index, digest, <uint32_t>serial))
        return serial

    cdef int64_t add_prediction(self, int64_t id, const Row* row, const Place* place) except -1:
        """Stores all but its state and `since`."""
        cdef int64_t serial = self.predictions.tail
        cdef Id* owner = <Id*>self.ids.edit(id)
        cdef Prediction* prediction = <Prediction*>self.predictions.push()
        cdef uint16_t* segments = prediction.segments
        cdef Entry* entry
        cdef int i
        prediction.ts, prediction.weight, prediction.model = row.ts, row.weight, place.model
        prediction.previous, prediction.owner = owner.latest, <uint32_t>id
        owner.latest = <uint32_t>serial
        owner.count += 1
        for i in range(self.tags):
            segments[i] = place.segments[i]
        prediction.value = row.score if self.has_classes else row.pred
        if self.has_classes:
            prediction.decision = <uint16_t>row.pred
        if self.has_entries:
            for i in range(row.entry_count):
                entry = <Entry*>self.entries.push()
                entry.score, entry.code = row.entries[i].score, row.entries[i].code
            prediction.flags = row.entry_count << 2
            prediction.value = self.entries.tail
        return serial

    cdef void read(self, int64_t serial, Row* row, Entry* entries, Place* place) noexcept:
        """Unpacks all but the row's truth and serial number; its entries too, unless NULL."""
        cdef const Prediction* prediction = self.prediction_at(serial)
        cdef const uint16_t* segments = &prediction.segments[0]
        cdef int i
        place.model = prediction.model
        for i in range(self.tags):
            place.segments[i] = segments[i]
        row.ts, row.weight = prediction.ts, prediction.weight
        row.pred = prediction.decision if self.has_classes else prediction.value
        row.score = prediction.value if self.has_classes else NAN
        row.entries, row.entry_count = entries, 0
        if self.has_entries:
            row.entry_count = prediction.flags >> 2
            row.score = 0 if row.entry_count else NAN
            for i in range(row.entry_count if entries != NULL else 0):
                entries[i] = (<Entry*>self.entries.read(<int64_t>prediction.value - row.entry_count + i))[0]

    cdef int drop_oldest(self) except -1:
        """Drops the oldest id. A prediction's room is freed once all before it have gone too."""
        cdef const Prediction* first
        allocated(index_remove(&self.index, self.id_at(self.ids.head).digest, <uint32_t>self.ids.head))
        self.ids.pop()
        while self.predictions.head < self.predictions.tail:
            first = self.prediction_at(self.predictions.head)
            if self.ids.serial_of(first.owner) < self.ids.tail:
                break
            for _ in range(first.flags >> 2):
                self.entries.pop()
            self.predictions.pop()
        return 0

    cdef int reindex(self) except -1:
        """Indexes records that were just loaded, and checks that every link in them is sound."""
        cdef int64_t serial, at, entries_end = self.entries.head, unlinked = 0
        cdef uint32_t link
        cdef size_t size = 16
        while 3 * size <= 4 * <size_t>(self.ids.tail - self.ids.head):
            size *= 2
        allocated(index_resize(&self.index, size))
        for serial in range(self.ids.head, self.ids.tail):
            require(self.find(self.id_at(serial).digest) < 0, "an id is stored twice")
            allocated(index_insert(&self.index, self.id_at(serial).digest, <uint32_t>serial))
            link, at = self.id_at(serial).latest, self.predictions.tail
            for _ in range(self.id_at(serial).count):
                require(self.predictions.serial_of(link) < at, "an id has lost a prediction")
                at = self.predictions.serial_of(link)
                require(self.prediction_at(at).owner == <uint32_t>serial, "an id has lost a prediction")
                link = self.prediction_at(at).previous
                unlinked -= 1
        for at in range(self.predictions.head, self.predictions.tail):
            unlinked += self.ids.serial_of(self.prediction_at(at).owner) < self.ids.tail
            entries_end += self.prediction_at(at).flags >> 2
            require(
                self.prediction_at(at).flags >> 2 <= (MAX_CLASSES if self.has_entries else 0)
                and (not self.has_entries or self.prediction_at(at).value == entries_end),
                "a prediction has lost its scores",
            )
        require(unlinked == 0, "an id has lost a prediction")
        return require(entries_end == self.entries.tail, "a prediction has lost its scores")

    def __len__(self):
        return self.ids.tail - self.ids.head

    def __sizeof__(self):
        queues = self.ids.__sizeof__() + self.predictions.__sizeof__() + self.entries.__sizeof__()
        return queues + self.index.size * sizeof(uint64_t)

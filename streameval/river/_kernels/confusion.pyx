"""A confusion matrix whose classes are any hashable values, with its margins kept current.

river's classes are equal as Python compares them and have no limit, so they bypass the codebook.
Its hosts read a metric after every row, so a row adds to five exact tallies: its cell, its class's
row and column, the diagonal and the total. The formulas then start from the margins, and a read
costs at most one step for each class. A class is forgotten when its last row is taken back.

A row's tallies change with no Python code between them, so no thread sees half a row. Adding or
dropping a class and walking over them all can be interrupted, and hold the lock that the matrix
shares with its metrics.
"""

cimport cython

from streameval._kernels.state.sums cimport *
from .values cimport is_comparable, plain, require_comparable
from .views cimport require_counted

from streameval._kernels.input.errors import bad


@cython.final
cdef class Cell:
    def __dealloc__(self):
        count_clear(&self.count)


@cython.final
cdef class Class:
    def __dealloc__(self):
        count_clear(&self.hits)
        count_clear(&self.actual)
        count_clear(&self.predicted)


cdef Class ABSENT = Class()
ABSENT.cells = {}


@cython.final
cdef class Confusion:
    def __cinit__(self):
        self.classes, self.lock = {}, Lock()

    def __dealloc__(self):
        count_clear(&self.hits)
        count_clear(&self.total)

    cdef Class open_class(self, label):
        cdef Class found = self.classes.get(label)
        if found is None:
            found = self.classes[label] = Class.__new__(Class)
            found.label, found.cells = label, {}
        return found

    cdef inline Cell find_cell(self, y_true, y_pred):
        cdef Class truth = <Class>self.classes.get(y_true, ABSENT)
        return <Cell>truth.cells.get(y_pred)

    cdef Cell open_cell(self, y_true, y_pred):
        cdef Cell cell = self.find_cell(y_true, y_pred)
        if cell is None:
            cell = Cell.__new__(Cell)
            cell.truth, cell.pred = self.open_class(y_true), self.open_class(y_pred)
            cell.truth.cells[cell.pred.label] = cell
        return cell

    cdef int count(self, y_true, y_pred, double weight, int step) except -1:
        """To take a row back, the caller holds the lock."""
        cdef Cell cell = self.find_cell(y_true, y_pred)
        self.lock.wait()
        if step < 0:
            require_counted(self.holds(cell, weight))
        # Another thread may have emptied and dropped the cell meanwhile.
        if cell is not None and cell.count.rows and weight:
            return self.add(cell, weight * step, step)
        if y_true != y_true:
            raise bad("y_true", y_true, "not a class")
        if weight == 0:
            self.n += step
            return 0
        with self.lock:
            return self.add(self.open_cell(y_true, y_pred), weight * step, step)

    cdef inline int add(self, Cell cell, double weight, int step) except -1:
        cdef Class truth = cell.truth, pred = cell.pred
        cdef int status = count_add(&cell.count, weight) | count_add(&self.total, weight)
        status |= count_add(&truth.actual, weight) | count_add(&pred.predicted, weight)
        if truth is pred:
            status |= count_add(&truth.hits, weight) | count_add(&self.hits, weight)
        self.n += step
        self.memo = None
        if not cell.count.rows:
            del truth.cells[pred.label]
            if not (truth.actual.rows or truth.predicted.rows):
                del self.classes[truth.label]
            if truth is not pred and not (pred.actual.rows or pred.predicted.rows):
                del self.classes[pred.label]
        return allocated(status)

    cdef bint holds(self, Cell cell, double weight) except -1:
        if weight == 0:
            return self.n > self.total.rows
        return cell is not None and count_holds(&cell.count, weight)

    cdef inline object whole(self, Count* count):
        """An exact integer. The total has had every weight, so its unit serves all the tallies."""
        if self.total.excesses == NULL:
            return count.rows
        return count_integer(count, lowest_limb(self.total.excesses, 0))

    cdef tuple against_rest(self, Class one):
        tp = self.whole(&one.hits)
        fp, fn = self.whole(&one.predicted) - tp, self.whole(&one.actual) - tp
        return self.whole(&self.total) - tp - fp - fn, fp, fn, tp

    cdef Class find(self, pos_val):
        """Others may fill a shared matrix, so only a read can tell that `pos_val` cannot be in it."""
        cdef Class found = self.classes.get(pos_val)
        if found is not None:
            return found
        rest = bool(pos_val == False)
        labels = [label for label in list(self.classes) if label is not None and label is not rest]
        if labels and not any(is_comparable(label, pos_val) for label in labels):
            require_comparable("a class of cm", labels[0], pos_val)
        return ABSENT

    def counts(self, label):
        """tn, fp, fn and tp of one class against the rest, as exact integers."""
        return self.against_rest(self.classes.get(plain(label), ABSENT))

    def counts_of_positive(self, pos_val):
        return self.against_rest(self.find(pos_val))

    def hits_and_misses(self):
        hits = self.whole(&self.hits)
        return hits, self.whole(&self.total) - hits

    def real_labels(self):
        cdef Class one
        with self.lock:
            return [one.label for one in self.classes.values() if is_real(one)]

    cpdef tuple margins(self):
        """The diagonal, row sums and column sums, as exact integers."""
        cdef list hits = [], actual = [], predicted = []
        cdef Class one
        self.lock.acquire()
        try:
            for one in self.classes.values():
                hits.append(self.whole(&one.hits))
                actual.append(self.whole(&one.actual))
                predicted.append(self.whole(&one.predicted))
        finally:
            self.lock.release()
        return hits, actual, predicted

    def weight(self, count):
        """The weight that an exact integer from this matrix stands for."""
        return count / ((<object>1) << -32 * lowest_limb(self.total.excesses, 0))

    def labels(self):
        return list(self.classes)

    def row(self, label):
        """One true class's weights, by the label predicted."""
        cdef Class truth = self.classes.get(label, ABSENT)
        cdef Cell cell
        with self.lock:
            return {pred: weight_of(&cell.count) for pred, cell in truth.cells.items()}

    def once(self, key, make):
        """`make()`, remembered until a row comes or goes."""
        with self.lock:
            if self.memo is None:
                self.memo = {}
            if key not in self.memo:
                self.memo[key] = make()
            return self.memo[key]

    def dump(self):
        cdef Class truth
        cdef Cell cell
        with self.lock:
            return self.n, [
                (truth.label, pred, dump_count(&cell.count))
                for truth in self.classes.values() for pred, cell in truth.cells.items()
            ]

    def add_state(self, n, cells):
        cdef Cell given, cell
        cdef int status = 0
        with self.lock:
            self.memo = None
            for y_true, y_pred, count in cells:
                given = Cell.__new__(Cell)
                load_count(&given.count, count)
                cell = self.open_cell(y_true, y_pred)
                status |= count_merge(&cell.count, &given.count) | count_merge(&self.total, &given.count)
                status |= count_merge(&cell.truth.actual, &given.count) | count_merge(&cell.pred.predicted, &given.count)
                if cell.truth is cell.pred:
                    status |= count_merge(&cell.truth.hits, &given.count) | count_merge(&self.hits, &given.count)
            self.n += n
        allocated(status)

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
from libc.math cimport isnan

from streameval._kernels.input.lock cimport Lock
from .values cimport is_comparable, is_positive, plain, real, require_class, require_comparable
from .views cimport View, require_counted
from streameval._kernels.state.sums cimport *

from math import fsum

from streameval._kernels.input.errors import bad


@cython.final
cdef class Cell:
    cdef Class truth, pred
    cdef Count count

    def __dealloc__(self):
        count_clear(&self.count)


@cython.final
cdef class Class:
    cdef object label
    cdef dict cells  # its row of the matrix, by the label predicted
    cdef Count hits, actual, predicted

    def __dealloc__(self):
        count_clear(&self.hits)
        count_clear(&self.actual)
        count_clear(&self.predicted)


cdef Class ABSENT = Class()
ABSENT.cells = {}


cdef inline bint is_real(Class one) noexcept:
    """None stands for no decision, and is a class only if some row is of it."""
    return one.label is not None or one.actual.rows > 0


cdef inline double apply(formula, tuple counts, tuple options) except? -1:
    tn, fp, fn, tp = counts
    cdef double value = formula(*(counts + options)) if options else formula(tn, fp, fn, tp)
    return value if value == value else 0


@cython.final
cdef class Confusion:
    cdef readonly long long n
    cdef dict classes
    cdef Count hits, total
    cdef dict memo
    cdef Lock lock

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

    cdef inline bint holds(self, Cell cell, double weight) except -1:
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

    def rate(self, formula, tuple options, pos_val):
        """`formula(*counts(pos_val), *options)`, or 0 if that is undefined."""
        return apply(formula, self.against_rest(self.find(pos_val)), options)

    def pooled_rate(self, formula, tuple options):
        return apply(formula, self.pooled(), options)

    def rates(self, formula, tuple options):
        """The `rate` of each of `real_labels`."""
        cdef Class one
        with self.lock:
            return [
                apply(formula, self.against_rest(one), options)
                for one in self.classes.values() if is_real(one)
            ]

    def weighted_rate(self, formula, tuple options):
        """The mean `rate`, each class weighted by its rows."""
        cdef list terms = [], weights = []
        cdef Class one
        cdef double weight
        with self.lock:
            for one in self.classes.values():
                if one.actual.rows:
                    weight = weight_of(&one.actual)
                    terms.append(weight * apply(formula, self.against_rest(one), options))
                    weights.append(weight)
        return fsum(terms) / fsum(weights) if weights else 0.0

    def hits_and_total(self):
        return self.whole(&self.hits), self.whole(&self.total)

    def real_labels(self):
        cdef Class one
        with self.lock:
            return [one.label for one in self.classes.values() if is_real(one)]

    def is_binary(self):
        """Whether there is at most one class but True. Some rows may have no decision."""
        return len(self.classes) - (True in self.classes) - (None in self.classes) <= 1

    def margins(self):
        """The diagonal, row sums and column sums, as exact integers."""
        cdef list hits = [], actual = [], predicted = []
        cdef Class one
        with self.lock:
            for one in self.classes.values():
                hits.append(self.whole(&one.hits))
                actual.append(self.whole(&one.actual))
                predicted.append(self.whole(&one.predicted))
        return hits, actual, predicted

    cpdef tuple pooled(self):
        """The `counts` of all classes added up, but for tn."""
        hits = self.whole(&self.hits)
        misses = self.whole(&self.total) - hits
        return 0, misses, misses, hits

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

    def add_state(self, state):
        with self.lock:
            self.add_cells(state[0], state[1])

    cdef int add_cells(self, n, cells) except -1:
        cdef Class truth, pred
        cdef Cell given, cell
        cdef int status = 0
        self.memo = None
        for y_true, y_pred, count in cells:
            given = Cell.__new__(Cell)
            load_count(&given.count, count)
            cell = self.open_cell(y_true, y_pred)
            truth, pred = cell.truth, cell.pred
            status |= count_merge(&cell.count, &given.count) | count_merge(&self.total, &given.count)
            status |= count_merge(&truth.actual, &given.count)
            status |= count_merge(&pred.predicted, &given.count)
            if truth is pred:
                status |= count_merge(&truth.hits, &given.count) | count_merge(&self.hits, &given.count)
        self.n += n
        return allocated(status)


cpdef inline decision(y_pred):
    """The class that a prediction names, or None."""
    if type(y_pred) is bool or type(y_pred) is int or type(y_pred) is str:
        return y_pred
    if isinstance(y_pred, dict):
        return likeliest(y_pred)
    require_class("y_pred", y_pred)
    return None if y_pred != y_pred else y_pred


cdef object likeliest(dict scores):
    """As river chooses, the first of the most probable. None if there is none, or a score is NaN."""
    cdef double score, highest = 0
    cdef bint found = False
    best = None
    for label, given in scores.items():
        if type(given) is not float:
            given = plain(given)
            if given is None:
                continue
        score = real("y_pred", given)
        if isnan(score):
            return None
        if score > highest or not found:
            best, highest, found = label, score, True
    return plain(best)


cdef class Labels(View):
    """Labels and decisions, for a `Confusion` or else for one of river's own matrices."""

    cdef Confusion matrix
    cdef object foreign

    def _attach(self, matrix):
        ours = isinstance(matrix, Confusion)
        self.matrix, self.foreign = (matrix, None) if ours else (None, matrix)
        if ours:
            self.lock = self.matrix.lock

    @property
    def _matrix(self):
        if self.matrix is not None:
            return self.matrix
        cdef Confusion mirror = Confusion()
        for y_true, row in self.foreign.data.items():
            for y_pred, weight in row.items():
                # Rounding can leave a cell of river's a little under 0.
                mirror.count(y_true, y_pred, max(weight, 0.0), 1)
        return mirror

    cdef object truth_of(self, y_true):
        require_class("y_true", y_true)
        return y_true

    cdef object decision_of(self, y_pred):
        return decision(y_pred)

    cdef int count(self, y_true, y_pred, double weight, int step) except -1:
        if self.matrix is not None:
            return self.matrix.count(self.truth_of(y_true), self.decision_of(y_pred), weight, step)
        y_true, y_pred = self.truth_of(y_true), self.decision_of(y_pred)
        if y_true != y_true:
            raise bad("y_true", y_true, "not a class")
        with self.lock:
            (self.foreign.update if step > 0 else self.foreign.revert)(y_true, y_pred, weight)
        return 0


cdef class OwnLabels(Labels):
    """Has its matrix before any `__init__` runs, as a pickle needs."""

    def __cinit__(self):
        self._attach(Confusion())


cdef class CheckedLabels(Labels):
    """Keeps every class apart. Unless `pos_val` is True, each has to be of its kind."""

    cdef public object pos_val

    cdef object truth_of(self, y_true):
        return Labels.truth_of(self, y_true) if self.pos_val is True else self.checked("y_true", y_true)

    cdef object decision_of(self, y_pred):
        y_pred = decision(y_pred)
        return y_pred if self.pos_val is True or y_pred is None else self.checked("y_pred", y_pred)

    cdef object checked(self, str field, label):
        is_positive(field, label, self.pos_val)
        return label


cdef class BinaryLabels(Labels):
    """Keeps `pos_val` apart, and pools every other class as False (or True, if that is taken)."""

    cdef object chosen, positive, negative

    @property
    def pos_val(self):
        return self.chosen

    @pos_val.setter
    def pos_val(self, value):
        self.chosen = value = plain(value)
        self.positive = True if value == True else value
        self.negative = bool(value == False)

    cdef object truth_of(self, y_true):
        return self.positive if is_positive("y_true", y_true, self.positive) else self.negative

    cdef object decision_of(self, y_pred):
        y_pred = decision(y_pred)
        positive = y_pred is not None and is_positive("y_pred", y_pred, self.positive)
        return self.positive if positive else self.negative

# cython: cpow=True
"""95% intervals, from an estimate and how many rows' worth of evidence is behind it.

Most are Wilson's interval for some number of rows: 8 hits in 10 give 0.49 to 0.94. A snapshot
takes a dozen for each window of each segment, which is why they are compiled.
"""

cimport cython
from libc.math cimport NAN, atanh, exp, isinf, isnan, log, sqrt, tanh

from .ranking cimport Ranking

import numpy as np

Interval = tuple[float, float]
UNDEFINED = (NAN, NAN)

cdef double Z = 1.959963984540054
# Student's t for 1 to 4 degrees of freedom, where the series below is too short.
cdef double[4] FEW = [12.706204736, 4.302652730, 3.182446305, 2.776445105]


cpdef double effective_rows(double weight, double squared_weight, part=None) except? -1:
    """Kish's effective sample size, which is the number of rows when their weights are equal.
    With ``part``, that of so much of their weight."""
    return weight / squared_weight * (weight if part is None else <double>part) if squared_weight else 0.0


cpdef tuple wilson(double rate, double rows):
    if not rows > 0:
        return UNDEFINED
    cdef double pull = Z * Z / rows
    cdef double half = sqrt(pull * (rate * (1 - rate) + pull / 4))
    low, high = (rate + pull / 2 - half) / (1 + pull), (rate + pull / 2 + half) / (1 + pull)
    return (low if rate > 0 else 0.0), (high if rate < 1 else 1.0)


def rate(double yes, double no, double yes_squared, double no_squared):
    """For ``yes / (yes + no)``, from those weights and the sums of their squares."""
    if not yes + no:
        return UNDEFINED
    cdef double share = yes / (yes + no)
    cdef double rows = effective_rows(yes + no, yes_squared + no_squared)
    # Kish's size flatters a rate whose rarer outcome has the heavier rows, as after downsampling.
    cdef double scatter = (1 - share) ** 2 * yes_squared + share**2 * no_squared
    if scatter and yes and no:
        rows = min(rows, yes / scatter * no)
    return wilson(share, rows)


def complement(interval):
    return 1 - interval[1], 1 - interval[0]


def f1_from_jaccard(jaccard):
    """F1 rises with Jaccard, which is a plain rate, so the ends of one give those of the other."""
    low, high = jaccard
    return 2 * low / (1 + low), 2 * high / (1 + high)


cdef tuple bounded(double value, double variance, double rows, double usual_rows):
    """For an estimate in [0, 1] that is not a plain rate: Wilson's interval for the number of rows
    that would give a rate this variance.

    A variance is itself a poor estimate when few of the ``rows`` went wrong, and is 0 when none
    did, so it is blended with what is usual, ``usual_rows``, which then takes over.
    """
    cdef double spread = value * (1 - value)
    if not (rows > 0 and usual_rows > 0 and spread >= 0):
        return UNDEFINED
    cdef double evidence = 4 * spread * rows
    return wilson(value, (evidence + 2) / (4 * rows * variance + 2 / usual_rows))


cpdef tuple auc(Ranking ranking, double negative_rows, double positive_rows):
    """DeLong's variance, with Hanley and McNeil's as the usual one, widened by ``auc_error``."""
    cdef double value = ranking.auc, fewer = min(negative_rows, positive_rows), low, high
    if isnan(value) or not fewer:
        return UNDEFINED
    variance = ranking.negative_variance / max(negative_rows - 1, 1)
    variance += ranking.positive_variance / max(positive_rows - 1, 1)
    cdef double shape = (1 - value) / (2 - value) + value / (1 + value)
    cdef double others = max((negative_rows + positive_rows) / 2 - 1, 0)
    usual_rows = negative_rows * positive_rows / (1 + others * shape)
    low, high = bounded(value, variance, fewer, usual_rows)
    return max(low - ranking.auc_error, 0.0), min(high + ranking.auc_error, 1.0)


def average_precision(ranking, double negative_rows, double positive_rows):
    """Wilson's interval for the positives (Boyd, Eng and Page, 2013), and for fewer of them where
    the negatives are the heavier rows. It is widened by ``average_precision_error``."""
    cdef double value = ranking.average_precision, error = ranking.average_precision_error
    if isnan(value) or not positive_rows:
        return UNDEFINED
    cdef double heavier = ranking.negatives / ranking.positives * positive_rows / negative_rows if negative_rows else 1
    low, high = wilson(min(value, 1.0), positive_rows / (1 + max(heavier - 1, 0.0) * value / 2))
    return max(low - error, 0.0), min(high + error, 1.0)


def ks(ranking, double negative_rows, double positive_rows):
    """It is a difference of two rates. As the widest of many gaps it runs high, so its lower end
    goes by Kolmogorov's 1.36 where one gap would have 0.98."""
    if isnan(ranking.ks) or not (negative_rows and positive_rows):
        return UNDEFINED
    cdef double rate = min((1 + ranking.ks) / 2, 1.0), rows = 4 / (1 / negative_rows + 1 / positive_rows)
    return max(2 * wilson(rate, rows * (0.98 / 1.36) ** 2)[0] - 1, 0.0), 2 * wilson(rate, rows)[1] - 1


def largest_share(double weight, double squared, double total, double total_squared, int classes):
    """For the commonest class. Of many like classes one leads by chance, so the lower end allows
    for their number."""
    if not total:
        return UNDEFINED
    low, high = rate(weight, max(total - weight, 0.0), squared, max(total_squared - squared, 0.0))
    return max(low - (weight / total - low) * (sqrt(1 + 2 * log(max(classes / 2.0, 1.0)) / Z**2) - 1), 0.0), high


@cython.final
cdef class Table:
    """A confusion matrix in shares of its total, for the delta method: a metric's variance is the
    sum of each cell's squared weights, times the square of the metric's slope there.

    `sizes` has the weight of each class's hits, misses and false alarms, and then their squared
    weights. `squares` is the matrix of squared weights, or None.
    """

    cdef const double[:, :, ::1] sizes
    cdef const double[:, ::1] squares
    cdef double[:, ::1] margins  # for each class: its hits, its rows and its decisions
    cdef double[:, ::1] slopes   # of a metric, along each of those
    cdef readonly double total, total_squared
    cdef Py_ssize_t size

    def __init__(self, const double[:, :, ::1] sizes not None, const double[:, ::1] squares):
        cdef Py_ssize_t i, j
        self.sizes, self.squares, self.size = sizes, squares, sizes.shape[2]
        self.margins, self.slopes = np.zeros((3, self.size)), np.empty((3, self.size))
        for i in range(self.size):
            self.total += self.rows_of(0, i)
            self.total_squared += self.rows_of(1, i)
        for i in range(self.size if self.total else 0):
            for j in range(3):
                self.margins[j, i] = (sizes[0, 0, i] + (sizes[0, j, i] if j else 0)) / self.total

    cdef inline double rows_of(self, int squared, Py_ssize_t i) noexcept:
        return self.sizes[squared, 0, i] + self.sizes[squared, 1, i]

    def mean_rate(self, double value, int against):
        """For the mean of the classes' recalls (`against` 1) or precisions (2), which are
        independent. Undefined ones are left out."""
        cdef double weight, squared, rows, share, variance = 0, inverse_rows = 0, count = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            weight = self.sizes[0, 0, i] + self.sizes[0, against, i]
            if squared := self.sizes[1, 0, i] + self.sizes[1, against, i]:
                rows = weight / squared * weight
                # A hit and a miss are added to each, or a class of few rows that all went one way
                # would seem certain.
                share = (self.sizes[0, 0, i] / weight * rows + 1) / (rows + 2)
                variance += share * (1 - share) / rows
                inverse_rows += 1 / rows
                count += 1
        rows = count * count / inverse_rows
        return bounded(value, variance / count / count, rows, rows)

    def auc_averages(self, list rankings):
        """The macro and the weighted mean of the ends of each class's interval. That allows for any
        correlation between the classes, which the histograms cannot show, and so is wider than need be."""
        cdef double[2] plain = [0, 0], weighted = [0, 0], ends
        cdef double count = 0, weight = 0
        cdef Ranking ranking
        cdef Py_ssize_t i, end
        for i in range(self.size):
            ranking = rankings[i]
            if not isnan(ranking.auc):
                ends[0], ends[1] = auc(
                    ranking,
                    effective_rows(self.total - self.rows_of(0, i), self.total_squared - self.rows_of(1, i), ranking.negatives),
                    effective_rows(self.rows_of(0, i), self.rows_of(1, i), ranking.positives),
                )
                count, weight = count + 1, weight + ranking.positives
                for end in range(2):
                    plain[end] += ends[end]
                    weighted[end] += ends[end] * ranking.positives
        return (plain[0] / count, plain[1] / count), (weighted[0] / weight, weighted[1] / weight)

    cdef double variance(self, double padding=0) noexcept:
        """`padding` is a squared share that is added to every cell."""
        cdef double variance = 0, slope, mean = 0
        cdef Py_ssize_t i, j
        for i in range(self.size):
            for j in range(3):
                mean += self.slopes[j, i] * self.margins[j, i]
        for i in range(self.size):
            slope = self.slopes[0, i] + self.slopes[1, i] + self.slopes[2, i] - mean
            variance += (self.sizes[1, 0, i] / self.total / self.total + padding) * slope * slope
        if self.squares is None:
            return variance + self.most_from_mistakes(mean, padding)
        for i in range(self.size):
            for j in range(self.size):
                slope = self.slopes[1, i] + self.slopes[2, j] - mean
                variance += (self.squares[i, j] / self.total / self.total + padding) * slope * slope if i != j else 0
        return variance

    cdef double most_from_mistakes(self, double mean, double padding) noexcept:
        """Whichever class is taken for which. A mistake's slope has a part for its label and a part
        for its decision, and at worst the two rise together."""
        cdef double weight, total = 0, middle, squares, together = -mean, spread = 0
        cdef Py_ssize_t i, side
        for side in range(1, 3):
            total = middle = squares = 0
            for i in range(self.size):
                weight = self.sizes[1, side, i] / self.total / self.total + padding * (self.size - 1)
                total += weight
                middle += weight * self.slopes[side, i]
                squares += weight * self.slopes[side, i] ** 2
            if total:
                together += middle / total
                spread += sqrt(max(squares - middle / total * middle, 0.0))
        return total * together * together + spread * spread

    def f_average(self, double value, double on_recall, bint weighted):
        """For the mean over the classes of precision (with `on_recall` 0) or of F1 (with a half)."""
        cdef double size, share, rate, inverse_rows = 0, present = 0
        cdef Py_ssize_t i
        if not self.total_squared:
            return UNDEFINED
        for i in range(self.size):
            present += self.margins[1, i] + self.margins[2, i] > 0
        self.slopes[:, :] = 0
        for i in range(self.size):
            size = on_recall * self.margins[1, i] + (1 - on_recall) * self.margins[2, i]
            if size > 1e-100:
                rate, share = self.margins[0, i] / size, self.margins[1, i] if weighted else 1 / present
                self.slopes[0, i] = share / size
                self.slopes[1, i] = rate * (weighted - share / size * on_recall)
                self.slopes[2, i] = -rate * share / size * (1 - on_recall)
                inverse_rows += share * share / size
        # An average of rates is as sure as the harmonic mean of their rows, times their number.
        cdef double rows = effective_rows(self.total, self.total_squared)
        rows /= max(inverse_rows, 1.0)
        return bounded(value, self.variance(), rows, rows)

    def agreements(self, double mcc, double kappa):
        """For those two. Two rows are spread over the table, as a cell that has had none would seem
        certain to have none, and the interval is taken on Fisher's scale."""
        if not self.total_squared or self.size < 2:
            return UNDEFINED, UNDEFINED
        cdef double[:, ::1] exact = self.margins
        cdef double unit = 1 / effective_rows(self.total, self.total_squared), added = 2 * unit / self.size
        cdef double hits = 0, chance = 0, actual = 1, decided = 1, value
        cdef Py_ssize_t i, j
        self.margins = np.empty((3, self.size))
        for i in range(self.size):
            for j in range(3):
                self.margins[j, i] = (exact[j, i] + (added if j else added / self.size)) / (1 + 2 * unit)
            hits += self.margins[0, i]
            chance += self.margins[1, i] * self.margins[2, i]
            actual -= self.margins[1, i] ** 2
            decided -= self.margins[2, i] ** 2
        cdef double padding = added / self.size * unit, root = sqrt(actual * decided)
        value = (hits - chance) / root
        for i in range(self.size):
            self.slopes[0, i] = 1 / root
            self.slopes[1, i] = value * self.margins[1, i] / actual - self.margins[2, i] / root
            self.slopes[2, i] = value * self.margins[2, i] / decided - self.margins[1, i] / root
        of_mcc = fisher(mcc, value, self.variance(padding))
        value = (hits - chance) / (1 - chance)
        for i in range(self.size):
            self.slopes[0, i] = 1 / (1 - chance)
            self.slopes[1, i] = (value - 1) * self.margins[2, i] / (1 - chance)
            self.slopes[2, i] = (value - 1) * self.margins[1, i] / (1 - chance)
        of_kappa = fisher(kappa, value, self.variance(padding))
        self.margins = exact
        return of_mcc, of_kappa


cdef tuple fisher(double value, double smoothed, double variance):
    if isnan(value):
        return UNDEFINED
    cdef double half = Z * sqrt(variance) / (1 - smoothed * smoothed), middle = atanh(smoothed)
    if isnan(middle + half) or isinf(middle):
        return value, value
    return min(tanh(middle - half), value), max(tanh(middle + half), value)


cdef double student(double rows) noexcept:
    """The 97.5% point of t, over the root of its ``rows - 1`` degrees of freedom."""
    cdef double freedom = rows - 1
    if not freedom >= 1 - 1e-9:
        return NAN
    if freedom < 5 - 1e-9:
        return FEW[<int>(freedom + 1e-9) - 1] / sqrt(freedom)
    cdef double point = Z + (2.3722712 + (2.8224986 + (2.5558497 + 1.59 / freedom) / freedom) / freedom) / freedom
    return point / sqrt(freedom)


def mean(double value, double variance, double rows):
    """Student's interval. ``variance`` is that of the rows, about their own mean."""
    cdef double half = student(rows) * sqrt(variance)
    return value - half, value + half


def positive_mean(double value, double variation, double rows):
    """For a mean of losses, which lean to the right: Student's interval for its logarithm.
    ``variation`` is the rows' variance over their squared mean."""
    cdef double factor = exp(min(student(rows) * sqrt(max(variation, 0.0)), 700))
    return value / factor, value * factor


def quantile(read, double share, double rows):
    """Between the quantiles, as ``read`` gives them, whose ranks hold the binomial's middle 95%.
    It is widened by the rounding of the bins.

    With too few rows the upper rank lies past the largest, and the tail beyond that is taken to
    fall as 1/x², the heaviest that is on the edge of having a variance.
    """
    if not rows > 0:
        return UNDEFINED
    cdef double middle = share + (Z * Z - 1) * (1 - 2 * share) / 6 / rows
    cdef double half = Z * sqrt(share * (1 - share) / rows) + 0.5 / rows
    cdef double low = read(min(middle - half, share)) if middle > half else 0
    cdef double high = read(max(min(middle + half, 1 - 0.5 / rows), share))
    high *= sqrt(max(-log(0.025) / rows / (1 - share), 1.0))
    return low * 127 / 128, high * 129 / 128


cdef double stretched(double variation, double point) noexcept:
    """A sample that lacks the rare large terms has too low a mean and too low a variation. So
    towards a higher mean the variation counts for more, the fewer the rows and the heavier the tail."""
    cdef double spread = sqrt(variation)
    return variation * min(1 + point * spread * min(max(0.8 * spread, 1.0), 3.0), 3.0) ** 2


def ratio_of_means(double value, double above, double below, double rows, double together=NAN):
    """Student's interval for its logarithm. ``above`` and ``below`` are the variations of the two
    means' terms, as in `positive_mean`, and ``together`` is that of the ratio. Without it they count
    as unrelated, which is wider than need be where they rise together."""
    cdef double point = student(rows), low, high
    if isnan(value + above + below + point):
        return UNDEFINED
    above, below = max(above, 0.0), max(below, 0.0)
    low, high = above + stretched(below, point), stretched(above, point) + below
    if not isnan(together):
        low = high = stretched(max(together, 0.0), point)
    return value / exp(min(point * sqrt(low), 700)), value * exp(min(point * sqrt(high), 700))

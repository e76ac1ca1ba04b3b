"""Each of river's metrics beside its own, and a monitored learner beside the bare one."""

import statistics
from functools import cache, partial

import numpy as np
from river import datasets, linear_model, preprocessing, utils
from river import metrics as theirs

from streameval.river import Monitored
from streameval.river import metrics as ours
from tests.benchmarks.accumulators import regression_values
from tests.benchmarks.harness import Comparison, Limit, benchmark, race, timed
from tests.score_shapes import shaped_scores

ROWS = 20_000
ROUNDS = 5

RATES = ["Precision", "Recall", "F1", "FBeta", "Jaccard"]
AVERAGED = [kind + rate for kind in ("Macro", "Micro", "Weighted") for rate in RATES]
ANY_CLASSES = ["Accuracy", "BalancedAccuracy", "CohenKappa", "GeometricMean", *AVERAGED]
NAMES = {
    "2 classes": [*RATES, "MCC", *ANY_CLASSES],
    "7 classes": [*ANY_CLASSES, "ConfusionMatrix", "ClassificationReport"],
    "scores": ["LogLoss", "ROCAUC", "RollingROCAUC", "RollingPRAUC"],
    "probabilities": ["CrossEntropy"],
    "values": ["MAE", "MSE", "RMSE", "RMSLE", "MAPE", "SMAPE", "R2"],
}
# Enough rows to fill each window and histogram, and few where river's read is very slow.
READ_ROWS = {"ROCAUC": ROWS, "RollingROCAUC": ROWS, "RollingPRAUC": ROWS, "GeometricMean": 200}
TABLES = {"ConfusionMatrix", "ClassificationReport"}
# Our ROCAUC shares bins, and river's RollingPRAUC joins its points by straight lines.
TOLERANCES = {"ROCAUC": 1e-4, "RollingPRAUC": 0.01}


@cache
def rows(kind):
    labels, scores = shaped_scores("balanced", ROWS)
    rng = np.random.default_rng(0)
    classes = rng.integers(7, size=ROWS)
    guesses = np.where(rng.random(ROWS) < 0.7, classes, rng.integers(7, size=ROWS))
    probabilities = [dict(enumerate(row)) for row in rng.dirichlet(np.ones(7), ROWS).tolist()]
    columns = {
        "2 classes": (labels == 1, scores >= 0.5),
        "7 classes": (classes, guesses),
        "scores": (labels == 1, scores),
        "probabilities": (classes, np.array(probabilities)),
        "values": regression_values(ROWS),
        "booleans": (labels == 1, scores),
        "ints": (classes, guesses),
    }[kind.removeprefix("numpy's ")]
    if kind.startswith("numpy's "):
        return list(zip(*columns, strict=True))
    return list(zip(*(column.tolist() for column in columns), strict=True))


def updates(make, pairs):
    metric = make()
    update = metric.update
    for y_true, y_pred in pairs:
        update(y_true, y_pred)
    is_table = type(metric).__name__ in TABLES
    return {"value": getattr(metric, "cm", metric)[0][1] if is_table else metric.get()}


def updates_and_reads(make, pairs):
    metric = make()
    update, get = metric.update, metric.get
    for y_true, y_pred in pairs:
        update(y_true, y_pred)
        value = get()
    return {"value": value}


def maker(module, name, **options):
    if (module, name) == (theirs, "RollingROCAUC"):
        return partial(utils.Rolling, theirs.ROCAUC, **{"window_size": 1000} | options)
    return partial(getattr(module, name), **({"beta": 2} if "FBeta" in name else {}), **options)


def rates(work, name, kind, make_ours, make_theirs, count=ROWS):
    pairs = rows(kind)[:count]
    return race(
        lambda: timed(lambda: work(make_ours, pairs), count),
        lambda: timed(lambda: work(make_theirs, pairs), count),
        rounds=ROUNDS,
        tolerance=TOLERANCES.get(name, 1e-9),
    )


@benchmark
def update():
    for kind, names in NAMES.items():
        for name in names:
            figures = rates(updates, name, kind, maker(ours, name), maker(theirs, name))
            yield Comparison(f"{name} update, {kind}", "river's own", 2, *figures)


@benchmark
def other_numbers():
    for kind in ("booleans", "ints", "numpy's booleans", "numpy's ints", "numpy's values"):
        # river's MAPE counts a target of 0 as a perfect row, so the values would differ.
        for name in (name for name in NAMES["values"] if name != "MAPE" or "values" in kind):
            figures = rates(updates, name, kind, maker(ours, name), maker(theirs, name), 5000)
            yield Comparison(f"{name} update, {kind}", "river's own", 2, *figures)


@benchmark
def update_and_get():
    for kind, names in NAMES.items():
        for name in (name for name in names if name not in TABLES):
            for size in (1000, 10_000) if name.startswith("Rolling") else (None,):
                options = {"window_size": size} if size else {}
                sides = maker(ours, name, **options), maker(theirs, name, **options)
                figures = rates(updates_and_reads, name, kind, *sides, READ_ROWS.get(name, 5000))
                what = f"{size:,} rows" if size else kind
                yield Comparison(f"{name} update and get, {what}", "river's own", 2, *figures)


@benchmark
def rolling():
    for name, kind in [
        ("Accuracy", "7 classes"),
        ("F1", "2 classes"),
        ("ROCAUC", "scores"),
        ("CrossEntropy", "probabilities"),
        ("MAE", "values"),
        ("R2", "values"),
    ]:
        native = partial(ours.Rolling, getattr(ours, name), window_size=1000)
        wrapped = partial(utils.Rolling, getattr(theirs, name), window_size=1000)
        figures = rates(updates, name, kind, native, wrapped)
        yield Comparison(f"Rolling({name}) update", "river's utils.Rolling", 3, *figures)


@benchmark
def auc():
    rounded = [maker(module, "ROCAUC", decimals=3) for module in (ours, theirs)]
    windows = partial(ours.Rolling, ours.ROCAUC, 1000), maker(theirs, "RollingROCAUC")
    for what, work, sides in [
        ("ROCAUC(decimals=3) update", updates, rounded),
        ("ROCAUC(decimals=3) update and get", updates_and_reads, rounded),
        ("Rolling(ROCAUC) update and get", updates_and_reads, windows),
    ]:
        yield Comparison(what, "river's own", 2, *rates(work, "ROCAUC", "scores", *sides))


def learning(make, examples, delay):
    """With a ``delay`` of None, only a bare model is asked for predictions."""
    model = make()
    asks = delay is not None or not isinstance(model, Monitored)

    def work():
        for at, (x, _) in enumerate(examples, -(delay or 0)):
            if asks:
                model.predict_one(x)
            if at >= 0:
                model.learn_one(*examples[at])
        return {"intercept": model[-1].intercept}

    return timed(work, len(examples))


@benchmark
def monitored():
    for dataset, learner in [
        (datasets.Phishing(), linear_model.LogisticRegression),
        (datasets.TrumpApproval(), linear_model.LinearRegression),
    ]:
        plain = [(dict(x), y) for x, y in list(dataset) * 3]
        tagged = [(x | {"shop": at % 5}, y) for at, (x, y) in enumerate(plain)]
        pipeline = preprocessing.StandardScaler() | learner()
        for what, examples, delay, segments in [
            ("in step", plain, 0, []),
            ("labels 100 rows late", plain, 100, []),
            ("a tag", tagged, 0, ["shop"]),
            ("learning alone", plain, None, []),
        ]:
            sides = Monitored(pipeline, segments=segments).clone, pipeline.clone
            laps = (partial(learning, make, examples, delay) for make in sides)
            wrapped, bare = race(*laps, rounds=3 * ROUNDS)
            share = 100 * statistics.median(np.divide(bare, wrapped))
            yield Limit(f"Monitored {learner.__name__}, {what}", share, 130, "% of the bare time")

"""What a training loop needs: shapes, `ignore`, `top_k` and `reset`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import top_k_accuracy_score

from streameval import (
    BinaryMetrics,
    Fading,
    MulticlassMetrics,
    RegressionMetrics,
    Rolling,
    TimeRolling,
    from_bytes,
)

RNG = np.random.default_rng(0)
LABELS, SCORES = RNG.integers(5, size=(6, 7)), RNG.dirichlet(np.ones(5), (6, 7))
WEIGHTS = RNG.integers(1, 4, (6, 7)) / 2
HOLDERS = {
    "accumulator": lambda m: (m, {}),
    "count": lambda m: (Rolling(m, 30), {}),
    "fading": lambda m: (Fading(m, 10), {}),
    "time": lambda m: (TimeRolling(m, 60), {"ts": 100}),
}


def five(**options):
    return MulticlassMetrics(range(5), **options)


def fed(metrics, *columns, **named):
    metrics.update_many(*columns, **named)
    return metrics


def held(holder):
    return holder.current() if hasattr(holder, "current") else holder


def test_leading_dimensions_are_rows():
    flat = fed(five(), LABELS.ravel(), None, WEIGHTS.ravel(), y_score=SCORES.reshape(-1, 5))
    for labels in LABELS, LABELS[..., None], np.eye(5)[LABELS], np.eye(5, dtype=bool)[LABELS]:
        assert fed(five(), labels, None, WEIGHTS, y_score=SCORES) == flat
    marks, chances = LABELS > 2, SCORES[..., :1]
    assert fed(BinaryMetrics(), marks, y_score=chances) == fed(
        BinaryMetrics(), marks.ravel(), y_score=chances.ravel()
    )
    assert fed(RegressionMetrics(), LABELS, WEIGHTS).mae == np.abs(LABELS - WEIGHTS).mean()


def test_one_hot_labels_follow_the_order_of_classes():
    m = BinaryMetrics(classes=("no", "yes"))
    m.update_many(np.eye(2)[[1, 0, 1]], y_score=np.array([[0.1, 0.9], [0.8, 0.2], [0.6, 0.4]]))
    assert (m.tp, m.tn, m.fn, m.n) == (1, 1, 1, 3)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"y_true": LABELS, "y_score": SCORES.transpose(0, 2, 1)}, "classes last"),
        ({"y_true": LABELS, "y_pred": LABELS.T}, r"y_pred has shape \(7, 6\)"),
        ({"y_true": LABELS, "y_pred": LABELS, "weight": WEIGHTS[:, 0]}, r"weight has shape \(6,\)"),
        ({"y_true": SCORES, "y_score": SCORES}, "row 0: .* has to be one-hot"),
        ({"y_true": np.eye(5), "y_pred": np.eye(5)[::-1]}, "look one-hot"),
        ({"y_true": np.eye(4), "y_score": np.eye(4)}, "as many `classes`"),
        ({"y_true": LABELS[0], "y_pred": SCORES[0]}, "did you mean `y_score=`"),
    ],
)
def test_a_shape_that_could_be_misread_is_refused(columns, words):
    m = five()
    with pytest.raises(ValueError, match=words):
        m.update_many(**columns)
    assert m.n == 0


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize(
    "spell",
    [
        np.asarray,
        list,
        lambda x: x.astype(str),
        lambda x: pd.Series(x.astype(str), dtype="category"),
    ],
)
def test_ignored_rows_are_only_counted(holder, spell):
    labels, scores = LABELS.ravel().copy(), SCORES.reshape(-1, 5).copy()
    labels[::3], scores[::3] = -100, np.nan
    kept = labels >= 0
    (many, at), (singly, _), (expected, _) = (holder(five(ignore=-100)) for _ in range(3))
    many.update_many(spell(labels), None, WEIGHTS.ravel(), y_score=scores, **at)
    many.update_many(spell(labels[:1]), y_score=scores[:1], **at)
    for label, weight, row in zip(spell(labels), WEIGHTS.ravel(), scores, strict=True):
        singly.update(label, None, weight, y_score=row, **at)
    expected.update_many(labels[kept], None, WEIGHTS.ravel()[kept], y_score=scores[kept], **at)
    assert (many.ignored, singly.ignored, pickle.loads(pickle.dumps(many)).ignored) == (15, 14, 15)
    assert many.summary() == pytest.approx(expected.summary(), rel=1e-12)
    assert singly.summary() == pytest.approx(expected.summary(), rel=1e-12)


def test_a_bad_row_among_ignored_ones_keeps_its_position():
    m, window = BinaryMetrics(ignore=-1), TimeRolling(BinaryMetrics(ignore=-1), 60)
    with pytest.raises(ValueError, match="row 2: y_true is 7"):
        m.update_many([-1, 1, 7], [1, 1, 1])
    with pytest.raises(ValueError, match="row 2: ts"):
        window.update_many([-1, 1, 1], [1, 1, 1], ts=[0, 0, np.nan])
    assert (m.n, m.ignored, window.ignored) == (0, 0, 0)


def test_ignored_merges_reverts_and_may_be_a_class():
    labels = RNG.integers(3, size=5000)
    m = fed(MulticlassMetrics(ignore=0), labels, labels[::-1].copy())
    assert (m.n, m.ignored) == ((labels > 0).sum(), (labels == 0).sum())
    assert (m + from_bytes(m.to_bytes())).ignored == 2 * m.ignored
    with pytest.raises(ValueError, match="ignore is 0 here and None there"):
        m.merge(MulticlassMetrics())
    one = fed(BinaryMetrics(ignore="?"), ["?"], [1])
    one.revert("?", 1)
    assert one == BinaryMetrics(ignore="?")
    with pytest.raises(ValueError, match="cannot revert"):
        one.revert("?", 1)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("logits", [False, True])
def test_top_k_accuracy_is_scikit_learn_s(k, logits):
    labels, scores, weights = LABELS.ravel(), SCORES.reshape(-1, 5), WEIGHTS.ravel()
    given = np.log(scores) if logits else scores
    m = fed(five(top_k=k, logits=logits), labels, None, weights, y_score=given)
    window = fed(Rolling(five(top_k=k, logits=logits), 20), labels[:30], y_score=given[:30])
    assert window.n == 20  # From this read on, it takes back the rows that leave.
    window.update_many(labels[30:], y_score=given[30:])
    expected = top_k_accuracy_score(labels, scores, k=k, sample_weight=weights)
    assert (m + from_bytes(m.to_bytes())).summary()["top_k_accuracy"] == pytest.approx(expected)
    assert m.intervals()["top_k_accuracy"][0] < expected < m.intervals()["top_k_accuracy"][1]
    assert window.top_k_accuracy == top_k_accuracy_score(
        labels[-20:], scores[-20:], k=k, labels=range(5)
    )
    with pytest.raises(ValueError, match="top_k is None here"):
        five(logits=logits).merge(m)


@pytest.mark.parametrize("classes", [None, ["a", "b", "c"]])
def test_the_top_one_is_the_decision_in_a_tie_too(classes):
    m = MulticlassMetrics(classes, top_k=1)
    m.update_many(["b", "a", "a", "c"], y_score=[{"b": 0.5, "a": 0.5}] * 4)
    assert m.top_k_accuracy == m.accuracy == 0.5


@pytest.mark.parametrize("options", [{"top_k": 0}, {"top_k": 6}, {"top_k": 1.5}, {"ignore": [1]}])
def test_a_bad_setting_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} is"):
        five(**options)


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_after_reset_it_is_as_new(holder, task):
    make, columns = {
        "binary": (
            lambda: BinaryMetrics(0.3, ignore=4),
            {"y_true": LABELS % 3 * 4 % 7, "y_score": SCORES[..., 0]},
        ),
        "multiclass": (lambda: five(ignore=4, top_k=2), {"y_true": LABELS, "y_score": SCORES}),
        "regression": (RegressionMetrics, {"y_true": LABELS, "y_pred": WEIGHTS}),
    }[task]
    (used, at), (new, _) = holder(make()), holder(make())
    used.update_many(**{x: of[:3] for x, of in columns.items()}, **dict.fromkeys(at, 9000))
    used.summary()
    used.reset()
    assert (used.n, used.ignored) == (0, 0)
    assert held(used) == held(new)
    for each in used, new:
        each.update_many(**{x: of[3:] for x, of in columns.items()}, **at)
    assert held(used) == held(new)
    assert used.summary() == pytest.approx(new.summary(), nan_ok=True)


def test_reset_forgets_single_rows_that_were_never_read():
    m = RegressionMetrics()
    for _ in range(100):
        m.update(0.0, 9.0)
    m.reset()
    m.update(0.0, 1.0)
    assert (m.n, m.mae) == (1, 1)

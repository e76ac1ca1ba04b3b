"""Pictures, the table in a notebook, and findings."""

import numpy as np
import pytest
from sklearn import metrics

from streameval import BinaryMetrics, Monitor, MulticlassMetrics, RegressionMetrics, Rolling

RNG = np.random.default_rng(0)
SCORES = RNG.random(200)
LABELS = RNG.random(200) < SCORES


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure().subplots()


def binary(holder=None, scores=SCORES):
    holder = BinaryMetrics() if holder is None else holder
    holder.update_many(LABELS, y_score=scores)
    return holder


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_several_models_share_an_axes(ax):
    assert binary().plot("roc", ax, label="_v1") is ax
    binary(Rolling(BinaryMetrics(), 50)).plot(ax=ax, label="v2", color="red")
    _, first, second = ax.lines
    fpr, tpr, _ = metrics.roc_curve(LABELS, SCORES, drop_intermediate=False)
    assert first.get_xydata() == pytest.approx(np.c_[fpr, tpr])
    aucs = [metrics.roc_auc_score(LABELS[at:], SCORES[at:]) for at in (0, -50)]
    assert legend(ax) == [f"_v1: AUC {aucs[0]:.3f}", f"v2: AUC {aucs[1]:.3f}"]
    assert second.get_color() == "red"


def test_the_other_curves_hold_the_rows(ax):
    for kind in "pr", "scores", "calibration":
        binary().plot(kind, ax)
    precision, recall, _ = metrics.precision_recall_curve(LABELS, SCORES)
    assert ax.lines[0].get_xydata() == pytest.approx(np.c_[recall, precision])
    counts, _ = np.histogram(SCORES[LABELS], 40, (0, 1))
    assert ax.lines[1].get_ydata()[:-1] == pytest.approx(counts / LABELS.sum())
    assert ax.lines[3].get_ydata()[-1] == pytest.approx(LABELS[SCORES > 0.9].mean())


def test_classes_are_drawn_by_their_names_as_text(ax):
    m = MulticlassMetrics(["$^$", "b"])
    m.update_many(["$^$", "b", "b"], y_score=[[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]])
    m.plot(ax=ax).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == ["1", "0", "1", "1"]
    assert legend(m.plot("roc", ax.figure.subplots(), classes=["b"])) == ["b: AUC 1.000"]


def test_what_cannot_be_drawn_is_refused(ax):
    decisions = BinaryMetrics()
    decisions.update(1, 1)
    for rows, kind, words in [
        (RegressionMetrics(), "roc", "for regression expected errors"),
        (BinaryMetrics(), "roc", "no rows"),
        (decisions, "scores", "needs rows with a `y_score`"),
        (binary(scores=SCORES * 9), "calibration", "needs probabilities"),
    ]:
        with pytest.raises(ValueError, match=words):
            rows.plot(kind, ax)
    assert not ax.lines


def test_a_notebook_shows_each_metric_with_its_interval():
    m = binary(Rolling(BinaryMetrics(), 500))
    low, high = m.intervals()["auc"]
    assert f"<th>auc</th><td>{m.auc:.4g}</td><td>{low:.4g} to {high:.4g}</td>" in m._repr_html_()
    assert "undefined" in RegressionMetrics()._repr_html_()
    stray = MulticlassMetrics()
    stray.update_many([0, 1] * 1000 + ["<b>"], [0, 1] * 1000 + [0])
    assert "&lt;b&gt;" in stray._repr_html_()


def test_an_accumulator_has_the_findings_of_a_monitor_s_window():
    monitor = Monitor("binary")
    for label, score in zip(LABELS, 1 - SCORES, strict=True):
        monitor.observe({"y_true": label, "y_score": score}, now=0)
    found = [{"code": x.code, "text": x.text} for x in binary(scores=1 - SCORES).findings()]
    assert found == monitor.snapshot("default", 0)["windows"]["all"]["findings"]
    assert "auc_below_half" in [each["code"] for each in found]


def test_errors_are_drawn_by_their_quantiles(ax):
    m, errors = RegressionMetrics(), RNG.normal(size=5000)
    m.update_many(np.zeros(5000), errors)
    sizes, shares = m.plot(ax=ax, label="v1").lines[0].get_data()
    assert sizes[10:] == pytest.approx(np.quantile(abs(errors), shares[10:]), rel=0.02)
    assert legend(ax) == [f"v1: median {m.median_ae:.3g}, MAE {m.mae:.3g}"]

"""Each finding shows when its number would mislead, and only then."""

import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor import Event
from tests.monitor.join.support import Story
from tests.routes import NOW
from tests.score_shapes import SHAPES, crowded_scores, shaped_scores

RNG = np.random.default_rng(0)
LABELS = np.arange(400) % 2
LOGITS = RNG.normal(size=400) + 3 * (LABELS - 0.5)
SCORES = 1 / (1 + np.exp(-LOGITS))
RARE = (np.arange(400) < 40).astype(int)


def texts(entry):
    return {finding["code"]: finding["text"] for finding in entry["findings"]}


def found(y_true, task="binary", settings=(), **columns):
    """The findings of some rows, which their segment has too."""
    monitor = Monitor(task, windows=["all"], segments=["tag"], **dict(settings))
    assert not monitor.observe_columns(
        Event(y_true=y_true, tags={"tag": "a"}, **columns), len(y_true), NOW
    )
    [snapshot] = monitor.snapshots(NOW)
    findings = texts(snapshot["windows"]["all"])
    assert texts(snapshot["segments"]["tag"]["a"]["all"]).keys() == findings.keys()
    assert snapshot["findings"] == []
    return findings


def test_a_sound_model_has_none():
    assert found(LABELS, y_score=SCORES) == {}
    assert found(LABELS, "multiclass", y_score={0: 1 - SCORES, 1: SCORES}) == {}
    assert found(LOGITS, "regression", y_pred=LABELS - 0.5) == {}


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_accuracy_no_better_than_the_commonest_class(task):
    assert found(RARE, task, y_pred=0 * RARE) == {
        "no_better_than_baseline": "Accuracy is 90.0%, and always answering the commonest class "
        "would score 90.0%."
    }
    assert found(RARE, task, y_pred=np.arange(400) == 0 if task == "binary" else RARE) == {}


def test_rows_of_one_class_or_only_a_few_rows_do_not_blame_the_model():
    assert list(found(0 * RARE, y_pred=0 * RARE)) == ["few_positives"]
    assert list(found(LABELS[:28], y_pred=1 - LABELS[:28])) == ["few_positives"]
    assert found(LOGITS[:29], "regression", y_pred=-LOGITS[:29]) == {}


def test_auc_clearly_under_a_half():
    assert "flipped" in found(1 - LABELS, y_score=SCORES)["auc_below_half"]
    assert "auc_below_half" in found(LABELS, "multiclass", y_score={0: SCORES, 1: 1 - SCORES})


def test_auc_that_is_under_a_half_by_chance():
    scores = np.arange(400) // 2 / 400 - 0.01 * LABELS + 0.2
    assert "auc_below_half" not in found(LABELS, y_score=scores)


def test_scores_that_are_not_probabilities_under_the_default_threshold():
    [(code, text)] = found(LABELS, y_score=LOGITS).items()
    assert code == "scores_not_probabilities"
    assert f"from {LOGITS.min():.3g} to {LOGITS.max():.3g}" in text
    assert "`threshold`" in text


def test_logits_are_fine_with_a_threshold_or_decisions_of_their_own():
    assert found(LABELS, y_score=LOGITS, settings={"threshold": 0}) == {}
    assert found(LABELS, y_score=LOGITS, y_pred=LOGITS > 0) == {}


def test_rows_without_scores_do_not_hide_the_logits_among_them():
    scores = [None if at % 5 == 0 else logit for at, logit in enumerate(LOGITS)]
    decisions = [at % 2 if score is None else None for at, score in enumerate(scores)]
    assert list(found(LABELS, y_score=scores, y_pred=decisions)) == [
        "rows_without_scores",
        "scores_not_probabilities",
    ]


@pytest.mark.parametrize(("rare", "kind"), [(1, "positives"), (0, "negatives")])
def test_too_few_of_a_class(rare, kind):
    labels = [rare] * 30 + [1 - rare] * 100
    assert found(labels, y_pred=labels) == {}
    assert f"number of {kind} is 29" in found(labels[1:], y_pred=labels[1:])[f"few_{kind}"]


def test_one_heavy_positive_makes_many_count_as_few():
    weights = np.where(np.arange(400) == 1, 1e4, 1)
    text = found(LABELS, y_pred=LABELS, weight=weights)["few_positives"]
    assert "effective number of positives is 1," in text


def test_r2_under_zero():
    findings = found([1, 2, 3] * 10, "regression", y_pred=[3, 2, 1] * 10)
    assert findings["r2_below_zero"].startswith("R² is -3:")


def test_mape_that_leaves_out_over_one_row_in_a_hundred():
    findings = found([0] * 90 + [5] * 10, "regression", y_pred=[5] * 100)
    assert "the 90% of the rows whose target is 0" in findings["mape_leaves_out_rows"]
    assert found(np.arange(100), "regression", y_pred=np.arange(100)) == {}


def test_an_empty_window_has_none(task):
    story = Story(["1m"], task=task).send(y_true=1, y_pred=1).at(100)
    assert story.each("findings") == {"1m": []}


def labelled(story, ids, **fields):
    for id in ids:
        story.predict(id, y_true=1, **fields)
    return story


def test_a_window_that_waits_for_over_one_label_in_a_hundred():
    story = labelled(Story(settle_after=10), range(99)).predict("a")

    def waiting():
        texts_of = {name: texts(entry) for name, entry in story.windows().items()}
        return {
            k: v["waiting_for_labels"] for k, v in texts_of.items() if "waiting_for_labels" in v
        }

    assert waiting() == {}
    story.predict("b")
    assert list(waiting()) == ["1m", "all"]
    assert waiting()["1m"].startswith("2% of these predictions have no label yet")
    assert "prefer a settled window" in waiting()["1m"]
    story.at(11)
    assert "overdue" in waiting()["1m:settled"]


def test_over_one_label_in_a_hundred_coming_late():
    story = labelled(Story(settle_after=10), range(99)).predict("a").predict("b").at(10)
    assert texts(story.label("a").snapshot()) == {}
    text = texts(story.label("b").snapshot())["late_labels"]
    assert text.startswith("2% of recent labels came after `settle_after`")


def test_over_one_label_in_a_hundred_finding_no_prediction():
    story = labelled(Story(settle_after=10), range(99)).label("a").at(5).label("b")
    assert texts(story.at(10).snapshot()) == {}
    text = texts(story.at(15).snapshot())["unmatched_labels"]
    assert text.startswith("2% of recent labels have found no prediction")
    assert "`label_timeout`" in text


def test_labels_that_only_run_ahead_of_their_predictions_are_no_finding():
    story = Story(settle_after=10).label("a").at(9).predict("a").at(100)
    assert texts(story.snapshot()) == {}


def test_ids_dropped_before_they_settle():
    story = Story(settle_after=10, max_ids=1).predict("scored", y_true=1).predict("overdue")
    assert texts(story.at(10).predict("young").snapshot()) == {}
    assert "`max_ids` of about" in texts(story.predict("next").snapshot())["ids_dropped"]


def test_a_long_good_record_hides_no_new_fault_and_a_mended_one_goes():
    story = labelled(Story(settle_after=10), range(1000))
    for hour in range(3):
        story.at(hour * 3600).snapshot()
    story.predict("slow").at(7300).label("slow")
    seen = [list(texts(story.at(hour * 3600).snapshot())) for hour in (2.5, 3, 4)]
    assert seen == [["late_labels"], ["late_labels"], []]


def test_a_setting_that_names_a_model_that_has_sent_nothing():
    rule = {"name": "quiet", "silent": "predictions", "for": 1, "model": "v3"}
    story = Story(champion="v1", alerts=[rule]).predict("a", y_true=1)
    assert story.snapshot()["findings"][:2] == [
        {"code": "unknown_model", "text": f"{who}, which has sent no prediction."}
        for who in ("`champion` names the model 'v1'", "The alert 'quiet' names the model 'v3'")
    ]
    story.predict("a", model="v1").predict("a", model="v3")
    assert story.snapshot()["findings"] == []


def test_an_auc_with_a_wide_bound_says_so():
    monitor, (labels, scores) = (
        Monitor("binary", segments=["tag"]),
        crowded_scores("a narrowing spike", 300_000),
    )
    monitor.observe_columns(Event(y_true=labels, y_score=scores, tags={"tag": "a"}), 300_000, NOW)
    [snapshot] = monitor.snapshots(NOW)
    assert "rough_auc" not in texts(snapshot["windows"]["all"])
    assert "only to within" in texts(snapshot["segments"]["tag"]["a"]["all"])["rough_auc"]


@pytest.mark.parametrize("scale", [1, 100])
def test_the_predicted_class_s_probability_in_place_of_the_score(scale):
    confidence = np.maximum(SCORES, 1 - SCORES) * scale
    assert "score_of_predicted_class" in found(LABELS, y_pred=SCORES >= 0.5, y_score=confidence)


@pytest.mark.parametrize("threshold", [0, 0.8, 2])
def test_high_scores_that_the_decisions_follow_are_no_such_thing(threshold):
    scores = 0.5 + SCORES / 2
    assert "score_of_predicted_class" not in found(
        LABELS, y_pred=scores > threshold, y_score=scores
    )


def test_probabilities_that_were_said_to_be_logits():
    assert found(LABELS, settings={"logits": True}, y_score=LOGITS) == {}
    assert "scores_not_logits" in found(LABELS, settings={"logits": True}, y_score=SCORES)


def test_labels_and_predictions_that_share_no_class():
    one_hot = np.array(["[1, 0]", "[0, 1]"])[LABELS]
    assert "no_shared_class" in found(one_hot, "multiclass", y_pred=LABELS)
    assert "no_shared_class" not in found(LABELS, "multiclass", y_pred=1 - LABELS)


@pytest.mark.parametrize("shape", SHAPES)
def test_ordinary_scores_give_no_rough_auc_even_in_a_segment(shape):
    labels, scores = shaped_scores(shape, 100_000)
    assert "rough_auc" not in found(labels, y_score=scores)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_class_probabilities_that_were_said_to_be_logits(task):
    def codes(scores):
        monitor = Monitor(task, windows=["all"], classes=[0, 1], logits=True)
        monitor.observe_columns(Event(y_true=LABELS, y_score=scores), len(LABELS), now=0)
        return [each["code"] for each in monitor.snapshots(0)[0]["windows"]["all"]["findings"]]

    assert "scores_not_logits" in codes(np.c_[1 - SCORES, SCORES])
    assert "scores_not_logits" not in codes(np.c_[-LOGITS, LOGITS])

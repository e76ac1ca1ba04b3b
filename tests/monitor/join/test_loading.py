"""Carrying on from a checkpoint, with the same settings or others."""

import copy
import pickle

import msgspec
import pytest

from streameval import Monitor
from streameval.monitor import Forget, IdBudget, SettingsConflict
from tests.monitor.join.support import Store, Story, parts_of
from tests.routes import NOW

TAGS = {"country": "FR", "size": "L", "a": 1, "b": 2, "c": 3, "d": 4}
WINDOWS = ["10", "1m", "all"]


def stored(**settings):
    """One row that is a true positive, and one prediction that waits."""
    story = Story(**{"windows": WINDOWS, "segments": ["country"], **settings})
    return story.predict("scored", y_true=1, tags=TAGS).predict("waiting", tags=TAGS).at(1)


def test_a_restored_monitor_knows_its_ids():
    story = Story(WINDOWS).load(stored()).predict("waiting").label("waiting").label("scored", 0)
    assert story.each("precision") == {"10": 0.5, "1m": 0.5, "all": 0.5}
    assert story.counted() == {"duplicates": 1, "corrected": 1}


def test_a_checkpoint_is_not_changed_by_later_events():
    story = stored()
    expected, store = story.snapshot(), Store().take(story.monitor)
    story.label("waiting").label("scored", 0).predict("new").at(10**6)
    assert Monitor.restore(store.parts()).snapshots(NOW + 1) == [expected]


def test_only_changed_parts_are_handed_out_again():
    story = stored().predict("other", model="v2", y_true=1)
    story.monitor.checkpoint()
    parts = story.send(model="v2", y_true=1, y_pred=1).monitor.checkpoint(changes_only=True)
    changed = [key for key, part in parts.items() if part is not None]
    assert all(key in ("head", "alerts") or key.startswith("1/") for key in changed)
    assert len(parts) > len(changed) > 1


def test_an_added_window_starts_empty_but_for_what_is_pending():
    story = Story([*WINDOWS, "5", "2m"], segments=["country"]).load(stored())
    assert story.each("n") == {"10": 1, "1m": 1, "all": 1, "5": 0, "2m": 0}
    assert story.each("pending", country="FR") == {"1m": 1, "all": 1, "2m": 1}


@pytest.mark.parametrize("restarts", [0, 1])
def test_a_correction_passes_by_a_window_that_was_added_after_its_row(restarts):
    story = Story([*WINDOWS, "5", "2m"], segments=["country"]).load(stored()).label("waiting")
    for _ in range(restarts):
        story.monitor = Monitor.restore(parts_of(story.monitor))
    expected = {"10": 0.5, "1m": 0.5, "all": 0.5, "5": 1, "2m": 1}
    story.label("scored", 0)
    assert story.each("precision") == story.each("precision", country="FR") == expected
    assert story.label("waiting", 0).each("precision") == dict.fromkeys(expected, 0)


def test_an_added_settled_window_waits_for_predictions_from_before():
    story = Story(["1m", "1m:settled"]).load(stored().at(10))
    assert story.each("end")["1m:settled"] == NOW
    assert story.label("waiting").each("n") == {"1m": 2, "1m:settled": 2}


def test_all_holds_every_row_even_if_it_was_not_shown():
    assert Story(["all"]).load(stored(windows=["10"])).each("n") == {"all": 1}


@pytest.mark.parametrize("segments", [["size", "country"], list(TAGS)])
def test_an_added_tag_has_only_later_predictions(segments):
    story = Story(WINDOWS, segments=segments).load(stored())
    story.predict("new", y_true=1, tags=TAGS).label("waiting").label("scored", 0).label("new", 0)
    assert story.each("fp", country="FR") == dict.fromkeys(WINDOWS, 2)
    assert story.each("n", size="L") == story.each("fp", size="L") == dict.fromkeys(WINDOWS, 1)


def test_wider_records_reach_a_store_that_takes_only_changes():
    store = Store().take(stored().monitor)
    monitor = Monitor(task="binary", windows=WINDOWS, segments=list(TAGS))
    monitor.load(store.parts())
    assert Monitor.restore(store.take(monitor).parts()).snapshots(NOW) == monitor.snapshots(NOW)


def test_windows_and_tags_that_were_left_out_are_still_counted():
    slip = Story(["all"]).load(stored())
    assert slip.monitor.hidden == Forget(windows=["10", "1m"], segments=["country"])
    assert (list(slip.windows()), slip.snapshot()["segments"]) == (["all"], {})
    slip.predict("new", y_true=1, tags=TAGS).label("scored", 0)
    mended = Story(WINDOWS, segments=["country"]).load(slip)
    assert mended.each("precision", country="FR") == dict.fromkeys(WINDOWS, 0.5)
    assert not any(mended.monitor.hidden)


def test_a_new_timeout_applies_to_stored_ids():
    assert Story(label_timeout=5).load(stored()).at(5).counted() == {"expired": 1}


def test_a_lower_max_ids_takes_effect_with_the_next_id():
    story = Story(max_ids=1).load(stored()).predict("new")
    assert story.counted() == {"forgotten": 1, "evicted": 1, "evicted_unsettled": 1, "pending": 1}


@pytest.mark.parametrize(
    ("named", "before", "after"),
    [
        ("task", {}, {"task": "regression"}),
        ("logits", {}, {"logits": True}),
        ("classes", {}, {"classes": [1, 0]}),
        ("classes", {"task": "multiclass"}, {"task": "multiclass", "classes": [0, 1]}),
        ("default_label", {}, {"default_label": 0}),
        ("default_label", {"default_label": 0}, {}),
        ("default_label", {"default_label": 0}, {"default_label": 1}),
    ],
)
def test_a_setting_that_changes_what_stored_numbers_mean_is_refused(named, before, after):
    with pytest.raises(SettingsConflict, match=f"{named}.*streameval forget"):
        Story(label_timeout=9, **after).load(Story(label_timeout=9, **before))


def test_another_spelling_of_a_setting_is_no_conflict():
    before = stored(default_label=0, label_timeout=9)
    after = Story(["60s"], default_label="false", label_timeout=9, classes=["0", "1"]).load(before)
    assert after.at(9).each("precision") == {"60s": 0.5}


def test_a_monitor_that_has_counted_something_does_not_load():
    with pytest.raises(ValueError, match="counted nothing"):
        Story().label("a").load(stored())


def test_state_from_a_newer_version_is_refused():
    with pytest.raises(ValueError, match=r"version 3.*upgrade"):
        Monitor.restore({"head": msgspec.msgpack.encode({"version": 3})})


def test_a_forgotten_model_leaves_nothing_to_the_next_one():
    before = stored().predict("waiting", 0.2, model="kept")
    story = Story(WINDOWS, segments=["country"]).load(before, Forget(models=["default"]))
    assert (story.monitor.models, story.counted()) == (["kept"], {"pending": 1})
    story.predict("waiting", 0.1, model="next").label("waiting").label("scored", 0)
    assert story.each("n", "next") == story.each("fn", "kept") == dict.fromkeys(WINDOWS, 1)
    assert Monitor.restore(parts_of(story.monitor)).snapshots(NOW) == story.monitor.snapshots(NOW)


def test_a_forgotten_tag_leaves_nothing_to_the_next_one():
    story = Story(WINDOWS, segments=["size"]).load(stored(), Forget(segments=["country"]))
    story.predict("new", y_true=1, tags=TAGS).label("waiting").label("scored", 0)
    assert story.each("n", size="L") == story.each("tp", size="L") == dict.fromkeys(WINDOWS, 1)
    assert not any(story.monitor.hidden)


def test_forgotten_windows_and_tags_leave_the_settings_and_the_checkpoint():
    forget = Forget(windows=["10", "1m"], segments=["country"])
    monitor = Monitor.restore(parts_of(stored().monitor), forget=forget)
    [snapshot] = monitor.snapshots(NOW)
    assert (list(snapshot["windows"]), snapshot["segments"]) == (["all"], {})
    own = {"0/0/0/all/fine/0", f"0/0/0/periods/fine/{NOW * 1000:.0f}"}
    assert set(monitor.checkpoint()) == {"head", "alerts", "records/0", *own}


def test_a_forgotten_window_that_is_still_wanted_starts_empty():
    story = Story(WINDOWS).load(stored(), Forget(windows=["10", "1m"]))
    assert story.label("scored", 0).each("n") == {"10": 0, "1m": 0, "all": 1}


@pytest.mark.parametrize("kind", Forget._fields)
def test_forgetting_what_is_not_there_is_an_error(kind):
    with pytest.raises(LookupError, match="typo"):
        Story().load(stored(), Forget(**{kind: ["typo"]}))


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_carries_on_alone(clone):
    story = stored(max_ids=IdBudget(2))
    original, before = story.monitor, story.snapshot()
    story.monitor = clone(original)
    assert story.snapshot() == before
    story.label("waiting").predict("new")
    assert story.counted() == {"forgotten": 1, "pending": 1}
    assert original.snapshots(NOW) == [before]


def test_pickling_hides_no_change_from_the_next_checkpoint():
    story = stored()
    store = Store().take(story.monitor)
    pickle.dumps(story.label("waiting").monitor)
    assert Monitor.restore(store.take(story.monitor).parts()).snapshots(NOW) == [story.snapshot()]


@pytest.mark.parametrize(("window", "words"), [("1m", "with 1m:settled"), ("all", "every row")])
def test_a_window_that_cannot_go_alone_is_not_forgotten_in_name_only(window, words):
    with pytest.raises(LookupError, match=words):
        Monitor.restore(parts_of(Story().monitor), forget=Forget(windows=[window]))

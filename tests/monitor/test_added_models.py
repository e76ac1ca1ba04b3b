"""A model can be known to a monitor before its first event."""

import pytest

from streameval import Monitor


def test_an_added_model_has_empty_windows_and_then_counts_its_own_rows():
    monitor = Monitor("binary", windows=["all"], max_models=2)
    monitor.add_model("early")
    assert [each["windows"]["all"]["n"] for each in monitor.snapshots(now=0)] == [0]
    for model in ("late", "late", "early"):
        monitor.observe({"model": model, "y_true": 1, "y_pred": 1}, now=0)
    monitor.add_model("late")
    sizes = {each["model"]: each["windows"]["all"]["n"] for each in monitor.snapshots(now=0)}
    assert sizes == {"early": 1, "late": 2}
    with pytest.raises(ValueError, match="max_models"):
        monitor.add_model("third")

"""Regression rows of format version 1 have nothing for WAPE and the quantiles."""

import math
import time

import numpy as np
import pytest

from streameval import RegressionMetrics, from_bytes
from streameval.consumers.service.config import make_config
from streameval.monitor import JoinedMonitor
from tests.consumers.store.support import Run
from tests.rows import close_to

from .make import CONFIG, LABELS, NOW, SCORES, WAITING, fed

NEW = "wape", "median_ae", "p90_ae", "p99_ae"
OLD_ROWS = list(zip(SCORES.tolist(), SCORES[::-1].tolist(), strict=True))
ALERTS = """alerts = [
    { name = "r2", metric = "r2", below = 0, window = "all" },
    { name = "mape", metric = "mape", above = 0.1, window = "all" },
]"""


@pytest.fixture
def old(stored):
    return from_bytes((stored / "regression.bytes").read_bytes())


def summary_of(*columns):
    return fed(RegressionMetrics(), *columns).summary()


def without_new(summary):
    return close_to(summary | dict.fromkeys(NEW, math.nan), 0)


def test_the_new_metrics_are_undefined_until_the_old_rows_are_gone(old):
    newer = fed(RegressionMetrics(), [10, 20], [17, 50])
    both = from_bytes((old + newer).to_bytes())
    assert both.summary() == without_new(summary_of([*SCORES, 10, 20], [*SCORES[::-1], 17, 50]))
    assert math.isnan(both.error_quantile(0.3))
    assert {name for name, (low, _) in both.intervals().items() if math.isnan(low)} == set(NEW)
    for row in OLD_ROWS:
        both.revert(*row)
    assert both == newer


def test_a_reverted_row_that_may_be_old_or_new_spoils_nothing(old):
    old.update_many(SCORES[:50] + 1, SCORES[::-1][:50] + 1)
    for row in OLD_ROWS:
        old.revert(*row)
    assert old.summary() == without_new(summary_of(SCORES[:50] + 1, SCORES[::-1][:50] + 1))
    assert from_bytes(old.to_bytes()) == old


def test_a_time_window_has_them_once_the_old_rows_have_left(old):
    monitor = JoinedMonitor("regression", windows=["1h", "all"])
    monitor.add("v1", None, {None: 0, 3600: NOW}, old, 400)
    monitor.add("v1", None, {None: 0, 3600: NOW + 1800}, fed(RegressionMetrics(), [4], [5]), 1)
    for now, in_the_hour in ((NOW + 1800, None), (NOW + 4000, 0.25)):
        windows = monitor.snapshot("v1", now)["windows"]
        assert [each["metrics"]["wape"] for each in windows.values()] == [in_the_hour, 0.25]


def test_a_stream_goes_on_with_its_alerts_and_corrections(stored):
    (stored / "streams.toml").write_text(CONFIG + ALERTS)
    config, targets = make_config(stored / "streams.toml"), LABELS + 1.0

    def label(run, ids):
        run.send(*({"stream": "price", "id": at, "y_true": targets[at].item()} for at in ids))

    with Run(stored / "stopped", config, at=time.time()) as run:
        assert [alert["state"] for alert in run.snapshot("price")["alerts"]] == ["firing"] * 2
        label(run, WAITING)
    with Run(stored / "stopped", config, at=time.time()) as run:
        targets[::7] += 1
        label(run, range(0, 400, 7))
        run.send(*({"stream": "price", "id": at, "retract": True} for at in (0, 399)))
        windows = run.snapshot("price")["windows"]
    whole, newer = (summary_of(targets[at], SCORES[at]) for at in np.s_[1:399, 300:399])
    assert windows["1000"]["metrics"] == whole
    assert windows["all"]["metrics"] == whole | {name: newer[name] for name in NEW}
    assert None not in windows["all"]["intervals"].values()
    texts = {finding["code"]: finding["text"] for finding in windows["all"]["findings"]}
    assert texts["older_rows"].startswith("299 of these rows")

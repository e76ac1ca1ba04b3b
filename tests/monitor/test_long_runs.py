"""Rows that are held back, sorted and counted together give what they would one at a time."""

import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor import Event
from tests.routes import NOW
from tests.rows import ACCUMULATORS

ROWS = 150_000


def drawn(task, rng):
    if task == "regression":
        y_true = rng.normal(5, 2, ROWS)
        return y_true, {"y_pred": y_true + rng.normal(size=ROWS)}
    scores = rng.dirichlet([1, 2, 3], ROWS)
    y_true = (rng.random((ROWS, 1)) > scores.cumsum(axis=1)[:, :2]).sum(axis=1)
    return (
        (y_true == 0, {"y_score": scores[:, 0]})
        if task == "binary"
        else (y_true, {"y_score": scores})
    )


@pytest.mark.parametrize(("seconds", "late"), [(30, False), (30, True), (9000, True)])
def test_every_window_of_every_segment_has_its_own_rows(task, seconds, late):
    rng, settings = np.random.default_rng(0), {"classes": range(3)} if task == "multiclass" else {}
    y_true, answers = drawn(task, rng)
    now = NOW // 86400 * 86400 + 43259
    ts, ids = np.sort(now - rng.uniform(0, seconds, ROWS)), np.arange(ROWS)
    tags = {"shop": rng.choice(["a", "b", "rare"], ROWS, p=[0.6, 0.398, 0.002]), "size": ids % 2}
    monitor = Monitor(task, windows=[500, "1h", "all"], segments=list(tags), **settings)
    order = rng.permutation(ROWS) if late else ids
    for at, rows in enumerate(np.split(ids, [100, *range(10_000, ROWS, 10_000)])):
        made = {name: column[rows] for name, column in answers.items()}
        made |= {"id": rows} if late else {"y_true": y_true[rows]}
        given = Event(
            ts=ts[rows], tags={name: column[rows] for name, column in tags.items()}, **made
        )
        assert not monitor.observe_columns(given, len(rows), ts[rows[-1]])
        if not at:
            monitor.snapshots(ts[rows[-1]])  # From here on a span takes rows too.
    if late:
        order = order[:-1000]
        monitor.observe_columns(Event(id=order, y_true=y_true[order]), len(order), now)

    [snapshot] = monitor.snapshots(now)
    owners = [(snapshot["windows"], ids >= 0)] + [
        (windows, tags[tag].astype(str) == value)
        for tag, values in snapshot["segments"].items()
        for value, windows in values.items()
    ]
    assert len(owners) == 6
    for windows, has in owners:
        in_hour, scored = has & (ts >= windows["1h"]["start"]), order[has[order]]
        assert (
            windows["1h"]["predictions"]["n"]
            == windows["1h"]["n"] + windows["1h"]["pending"]
            == in_hour.sum()
        )
        for name, rows in {
            "500": scored[-500:],
            "1h": order[in_hour[order]],
            "all": scored,
        }.items():
            expected = ACCUMULATORS[task](**settings)
            expected.update_many(
                y_true[rows], **{field: column[rows] for field, column in answers.items()}
            )
            metrics, summary = windows[name]["metrics"], expected.summary()
            assert windows[name]["n"] == len(rows)
            for metric in "auc", "auc_macro":
                if metric in summary:
                    assert (
                        abs(metrics[metric] - summary[metric])
                        <= metrics["auc_error"] + summary["auc_error"]
                    )
            exact = [x for x in summary if not x.startswith(("auc", "average_precision", "ks"))]
            np.testing.assert_array_equal(
                np.array([metrics[x] for x in exact], float), [summary[x] for x in exact]
            )
    assert sum(period["n"] for period in monitor.periods(segment="shop")) == len(order)

"""A learner's rows can be weighted, and broken down by tags."""

from types import SimpleNamespace

import pandas as pd
import pytest
from river import compose, dummy, evaluate, linear_model, stats

from streameval.river import Monitored, metrics


def constant(**options):
    return Monitored(linear_model.LinearRegression(intercept_lr=0), **options)


def read(model, *segment):
    snapshot = model.snapshot()
    window = (snapshot["segments"][segment[0]][segment[1]] if segment else snapshot["windows"])[
        "all"
    ]
    return window["n"], window["metrics"]["mae"]


@pytest.mark.parametrize(("weighted", "mae"), [(False, 4), (True, 5)])
def test_the_weight_counts_only_if_asked(weighted, mae):
    singly, many = constant(weighted=weighted), constant(weighted=weighted).clone()
    singly.learn_one({}, 2)
    singly.learn_one({}, 6, w=3)
    many.learn_many(pd.DataFrame({"x": [0, 0]}), pd.Series([2, 6]), w=pd.Series([1, 3]))
    assert read(singly) == read(many) == (2, mae)


def test_tags_are_given_or_are_features():
    logged = []
    producer = SimpleNamespace(log=lambda **event: logged.append(event))
    pipeline = compose.Select("x") | linear_model.LinearRegression(intercept_lr=0)
    model = Monitored(pipeline, segments=["shop"], weighted=True, producer=producer)
    model.learn_one({"x": 0, "shop": "a"}, 2)
    model.learn_one({"x": 0, "shop": "a"}, 5, tags={"shop": "b"}, w=2)
    model.learn_one({"x": 0}, 9)
    model.learn_many(pd.DataFrame({"x": [0, 0], "shop": ["a", "c"]}), pd.Series([4, 1]))
    assert [read(model, "shop", shop) for shop in "abc"] == [(2, 3), (1, 5), (1, 1)]
    assert (logged[1]["tags"], logged[1]["weight"], "tags" in logged[2]) == (
        {"shop": "b"},
        2,
        False,
    )


def test_a_dataset_s_tags_never_reach_the_model():
    class Strict(dummy.StatisticRegressor):
        def learn_one(self, x, y, **options):
            assert not options

        def predict_one(self, x, **options):
            return len(options)

    model = Monitored(Strict(stats.Mean()), segments=["shop"])
    evaluate.progressive_val_score([({}, 3, {"tags": {"shop": "a"}})], model, metrics.MAE())
    assert read(model, "shop", "a") == (1, 3)

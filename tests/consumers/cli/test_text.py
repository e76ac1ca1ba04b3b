from math import nan

import pytest

from streameval.consumers.cli.views.text import number, reading, sparklines
from streameval.monitor import elapsed


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "–"),
        (0.0, "0.0000"),
        (0.93126, "0.9313"),
        (-0.5, "-0.5000"),
        (0.00001234, "1.23e-05"),
        (43.219, "43.22"),
        (123456.7, "123457"),
        (-1e200, "-1.00e+200"),
    ],
)
def test_a_number_is_short_and_never_rounds_to_zero(value, text):
    assert number(value) == text


def test_an_uncertain_auc_shows_its_bound():
    metrics = {"auc": 0.6412, "auc_error": 0.352, "f1": 0.5}
    assert [reading(metrics, name) for name in metrics] == ["0.64±0.36", "0.3520", "0.5000"]
    assert reading(metrics | {"auc_error": 1e-4}, "auc") == "0.6412"


def test_elapsed():
    assert [elapsed(s) for s in (7, 119, 120, 7200, 259200)] == ["7s", "119s", "2m", "2h", "3d"]


def test_sparklines_share_a_scale_and_leave_gaps():
    assert sparklines([[1.0, 0.0, nan, 1.0], [1.0, 0.55], []], 5) == ["▇▁ ▇ ", "▇▄   ", "     "]


def test_noise_stays_flat():
    assert set(sparklines([[0.991, 0.993, 0.992, 0.990]], 4)[0]) <= set("▄")


def test_a_long_series_keeps_both_ends():
    assert sparklines([[1.0] * 50 + [0.0] * 50], 4) == ["▇▇▁▁"]


@pytest.mark.parametrize("values", [[0.0, 0.0], [-1e200, 1e200], [-1.7e308, 1.7e308], [5e-324, 0]])
def test_extreme_values_are_drawn(values):
    assert " " not in sparklines([values], 2)[0]

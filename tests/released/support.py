from pathlib import Path

import pytest

from .make import numbers

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.gz"))


def assert_has(actual, expected):
    """Every number that the release read, exactly, beside any that are new."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_has(actual[key], value)
    else:
        assert actual == pytest.approx(expected, rel=0, abs=0, nan_ok=True)


def assert_snapshot_has(snapshot, expected):
    assert_has(numbers(snapshot), expected)

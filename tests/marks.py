"""Sharing the cases of one test between ``make test`` and ``make test-slow``."""

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def slow_except(values, *quick):
    return [*quick, *(slow(each) for each in values if each not in quick)]

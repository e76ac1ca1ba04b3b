"""Benchmarks, run by ``python -m tests.benchmarks [NAME...]``.

To add one, decorate a generator of results with ``harness.benchmark`` in the module of its family.
"""

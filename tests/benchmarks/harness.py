"""The registry of benchmarks, and the rules of a fair race."""

import gc
import multiprocessing
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

BENCHMARKS = {}


def benchmark(function):
    """Registers a generator of results as ``family.name``, after its module and itself."""
    BENCHMARKS[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


@contextmanager
def in_process(run):
    """Starts ``run(pipe, folder)`` in a new process, and gives the other end of the pipe.

    The folder is for its state. It lies in the checkout, as the system's may be in memory.
    """
    spawn = multiprocessing.get_context("spawn")
    pipe, far_end = spawn.Pipe()
    (build := Path(__file__).parents[2] / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=build) as folder:
        process = spawn.Process(target=run, args=(far_end, Path(folder)), daemon=True)
        process.start()
        far_end.close()
        try:
            yield pipe
        finally:
            process.kill()
            process.join()


class Lap(NamedTuple):
    """One timed run of one side."""

    seconds: float
    rows: int
    metrics: dict


def timed(work, rows):
    """Times ``work()``, which takes that many rows and returns the metrics that it arrived at."""
    start = time.perf_counter()
    metrics = work()
    return Lap(time.perf_counter() - start, rows, metrics)


def check(actual, expected, tolerance=1e-9):
    """Stops the run if a side got other numbers, so that lost work never passes as speed."""
    for name, value in expected.items():
        if not abs(actual[name] - value) <= tolerance * max(1, abs(value)):
            raise AssertionError(f"{name} is {actual[name]} where {value} was expected")


def verdict(met):
    return "met" if met else "MISSED"


class Comparison(NamedTuple):
    """Rows a second on each side, one figure for each round."""

    work: str
    peer: str
    target: float
    our_rates: list
    peer_rates: list

    def cells(self):
        ratios = [a / b for a, b in zip(self.our_rates, self.peer_rates, strict=True)]
        ratio = statistics.median(ratios)
        return {
            "Work": self.work,
            "Beside": self.peer,
            "Our rows/s": f"{statistics.median(self.our_rates):,.0f}",
            "Peer's rows/s": f"{statistics.median(self.peer_rates):,.0f}",
            "Ratio": f"{ratio:.{1 + (ratio < 1)}f}×",
            "Range": f"{min(ratios):.1f}–{max(ratios):.1f}",
            "Target": f"{self.target:.3g}× {verdict(ratio >= self.target)}",
        }


def race(ours, peer, *, rounds, tolerance=1e-9):
    """Each side's rate in each round. ``ours`` and ``peer`` return a Lap.

    The sides alternate, and take turns to go first, so that a change in the machine's load falls
    on both. In every round, each metric that the peer returns must equal ours.
    """
    rates = {ours: [], peer: []}
    for turn in range(rounds):
        metrics = {}
        for side in (peer, ours) if turn % 2 else (ours, peer):
            gc.collect()
            lap = side()
            rates[side].append(lap.rows / lap.seconds)
            metrics[side] = lap.metrics
        check(metrics[ours], metrics[peer], tolerance)
    return rates[ours], rates[peer]


class Limit(NamedTuple):
    """A figure that has a ceiling and no peer."""

    what: str
    value: float
    ceiling: float
    unit: str

    def cells(self):
        return {
            "Figure": self.what,
            "Measured": f"{self.value:,.0f} {self.unit}",
            "Limit": f"{self.ceiling:,.0f} {self.unit} {verdict(self.value < self.ceiling)}",
        }

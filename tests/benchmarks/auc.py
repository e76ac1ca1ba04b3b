"""How far our AUC and the peers' lie from scikit-learn's exact value, on each score shape."""

from typing import NamedTuple

from river.metrics import ROCAUC
from sklearn.metrics import roc_auc_score

from streameval import BinaryMetrics
from tests.benchmarks import torch_peers
from tests.benchmarks.harness import benchmark, verdict
from tests.oracle import assert_within_bound
from tests.score_shapes import CROWDS, HARD_CROWDS, SHAPES, crowded_scores, shaped_scores

ROWS = 500_000
TARGET = 1e-4


class AucError(NamedTuple):
    shape: str
    exact: float
    error: float
    bound: float
    target: float
    peers: dict

    def cells(self):
        return {
            f"Score shape, {ROWS:,} rows": self.shape,
            "Exact AUC": f"{self.exact:.6f}",
            "Error": f"{self.error:.1e}",
            "auc_error": f"{self.bound:.1e}",
            "Limit": f"{self.target:.0e} {verdict(self.error < self.target)}",
            **{
                f"{name}'s error": f"{abs(auc - self.exact):.1e}"
                for name, auc in self.peers.items()
            },
        }


def measure(shape, labels, scores, target):
    metrics = BinaryMetrics()
    metrics.update_many(labels, y_score=scores)
    exact = roc_auc_score(labels, scores)
    assert_within_bound(metrics, exact)
    river = ROCAUC()
    for pair in zip(labels.tolist(), scores.tolist(), strict=True):
        river.update(*pair)
    peers = {"river": river.get()}
    if torch_peers.AVAILABLE:
        peers["torchmetrics"] = torch_peers.default_auc(labels, scores)
    return AucError(shape, exact, abs(metrics.auc - exact), metrics.auc_error, target, peers)


@benchmark
def error_by_shape():
    for shape in SHAPES:
        yield measure(shape, *shaped_scores(shape, ROWS), TARGET)
    for shape in CROWDS | HARD_CROWDS:
        yield measure(shape, *crowded_scores(shape, ROWS), TARGET if shape in CROWDS else 1e-3)

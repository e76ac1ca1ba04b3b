"""Tensors as they come out of a model, held against torchmetrics."""

import subprocess
import sys

import pytest

from streameval import BinaryMetrics, Comparison, MulticlassMetrics, RegressionMetrics, from_bytes
from tests.test_docs import run_page

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def torch():
    """Imported late, as that takes seconds."""
    import torch

    torch.set_num_threads(1)
    return torch


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_network_s_loop_agrees_with_torchmetrics(torch, dtype):
    from torchmetrics import classification as peers

    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(6, 16), torch.nn.Tanh(), torch.nn.Linear(16, 4))
    optimizer, shared = torch.optim.SGD(net.parameters(), 0.3), {"ignore_index": -100}
    ours = MulticlassMetrics(range(4), logits=True, ignore=-100, top_k=2)
    theirs = {
        "accuracy": peers.MulticlassAccuracy(4, average="micro", **shared),
        "top_k_accuracy": peers.MulticlassAccuracy(4, top_k=2, average="micro", **shared),
        "f1_macro": peers.MulticlassF1Score(4, **shared),
        "auc_macro": peers.MulticlassAUROC(4, **shared),
    }
    for _ in range(2):
        for each in ours, *theirs.values():
            each.reset()
        losses = []
        for _ in range(10):
            x = torch.randn(8, 5, 6)
            y = (x[..., :4] + torch.randn(8, 5, 4)).argmax(-1)
            y[:, -1] = -100
            logits = net(x).to(getattr(torch, dtype))
            # The two libraries break a tie differently.
            y[(logits.sort().values.diff() == 0).any(-1)] = -100
            ours.update_many(y, y_score=logits)
            wide = logits.double().movedim(-1, 1)
            for each in theirs.values():
                each.update(wide.detach().softmax(1), y)
            loss = torch.nn.functional.cross_entropy(wide, y, reduction="sum")
            losses.append(loss.item())
            optimizer.zero_grad()
            (loss / 32).backward()
            optimizer.step()
        assert ours.n + ours.ignored == 400
        assert ours.log_loss == pytest.approx(sum(losses) / ours.n)
        for name, peer in theirs.items():
            assert getattr(ours, name) == pytest.approx(peer.compute().item(), abs=1e-6)


def test_tensors_of_no_dimensions_are_values(torch):
    score = torch.tensor(0.75, dtype=torch.bfloat16, requires_grad=True) * 1
    row, one = torch.stack([1 - score, score]), torch.tensor(1)
    binary, classes = BinaryMetrics(ignore=-100), MulticlassMetrics([0, 1], ignore=-100)
    regression = RegressionMetrics()
    for call in "update", "update_many":
        for label in one, -100 * one:
            getattr(binary, call)(label, weight=score, y_score=score)
            getattr(classes, call)(label, one, y_score=row)
        getattr(regression, call)(one, score)
    binary.update_many([one, one > 0], y_score=[score, score])
    assert (binary.tp, binary.brier, binary.ignored) == (3.5, 0.0625, 2)
    assert (classes.n, classes.accuracy, classes.ignored) == (2, 1, 2)
    assert (regression.n, regression.mae) == (2, 0.25)


def test_a_tensor_is_fetched_from_its_device(torch):
    class Elsewhere(torch.Tensor):
        """Like one on a GPU, it can be read only through `cpu`."""

        def cpu(self):
            return self.as_subclass(torch.Tensor)

        def numpy(self, *args, **options):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")

        __array__ = numpy

    labels, scores = (torch.tensor(x).as_subclass(Elsewhere) for x in ([[0, 1]], [[[0.2], [0.9]]]))
    m = BinaryMetrics()
    m.update_many(labels, y_score=scores)
    m.update_many(labels[0], y_score=scores[0])
    m.update(labels[0, 1], y_score=scores[0, 1, 0])
    assert (m.n, m.accuracy) == (5, 1)
    with pytest.raises(ValueError, match=r"y_score is a tensor that cannot be read: .*meta"):
        m.update_many([0, 1], y_score=torch.empty(2, device="meta"))


PROCESS = """
import os, sys, torch, torch.distributed as dist
from datetime import timedelta
from streameval import BinaryMetrics

rank, folder = int(sys.argv[1]), sys.argv[2]
os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
dist.init_process_group("gloo", f"file://{folder}/meet", timedelta(seconds=120), 2, rank)
labels, scores = torch.load(f"{folder}/rows")
m = BinaryMetrics(ignore=2)
m.update_many(labels[rank::2], y_score=scores[rank::2])
parts = [None] * dist.get_world_size()
dist.all_gather_object(parts, m)
open(f"{folder}/{rank}", "wb").write(sum(parts).to_bytes())
dist.destroy_process_group()
"""


def test_two_processes_merge_over_gloo(torch, tmp_path):
    torch.manual_seed(0)
    labels, scores = torch.randint(3, (1001,)), torch.rand(1001)
    torch.save((labels, scores), tmp_path / "rows")
    ranks = [subprocess.Popen([sys.executable, "-c", PROCESS, x, tmp_path]) for x in "01"]
    try:
        assert [each.wait(180) for each in ranks] == [0, 0]
    finally:
        for each in ranks:
            each.kill()
    whole = BinaryMetrics(ignore=2)
    whole.update_many(labels, y_score=scores)
    assert [from_bytes((tmp_path / x).read_bytes()) for x in "01"] == [whole, whole]


def test_the_page_on_training_loops_runs(torch):
    run_page("docs/training.md")


def test_a_comparison_takes_one_row_as_tensors(torch):
    binary, multiclass = Comparison("binary"), Comparison("multiclass", classes=[0, 1])
    binary.update(torch.tensor(1), torch.tensor(0.5), torch.tensor(0.75, requires_grad=True))
    multiclass.update(torch.tensor(1), torch.tensor([0.75, 0.25]), torch.tensor([0.25, 0.75]))
    assert (binary.champion.brier, binary.challenger.brier) == (0.25, 0.0625)
    assert (multiclass.champion.accuracy, multiclass.challenger.accuracy) == (0, 1)

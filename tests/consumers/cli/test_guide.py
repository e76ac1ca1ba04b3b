"""The guide's steps run as written, but for their addresses and a window that takes days."""

import json
import random
import re
import shlex
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

from ..service.receiver import Receiver
from ..support import PATIENCE, unused_address, unused_endpoint, wait_until
from ..web.support import fetch, get

GUIDE = (Path(__file__).parents[3] / "docs" / "production.md").read_text()
MODELS = "v1 = lambda payment: payment.amount % 1\nv2 = lambda payment: payment.amount / 100\n"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def arguments(name):
    return shlex.split(re.search(rf"^streameval ({name} .*)", GUIDE, re.MULTILINE)[1])


@contextmanager
def deployed(folder, code):
    def answers():
        with suppress(ConnectionError):
            return get(url, "/openapi.json")

    (folder / "app.py").write_text(code)
    url = f"http://{unused_address()}"
    flags = ["--port", url.rpartition(":")[2], "--log-level", "error"]
    with subprocess.Popen([sys.executable, "-m", "uvicorn", "app:app", *flags], cwd=folder) as app:
        try:
            wait_until(answers)
            yield url
        finally:
            app.terminate()
            app.wait(PATIENCE)


@pytest.mark.slow
def test_from_an_app_and_a_csv_to_an_alert_and_a_new_model(
    run, command, cleanup, monkeypatch, tmp_path
):
    def a_day(code):
        with deployed(tmp_path, code) as app:
            for _ in range(200):
                amounts.append(rng.uniform(0, 100))
                payment = {"id": f"p-{len(amounts)}", "country": "FR", "amount": amounts[-1]}
                kind = {"Content-Type": "application/json"}
                assert get(app, "/score", kind, "POST", json.dumps(payment)).status == 200
        rows = [f"p-{at},{amount > 70:d}" for at, amount in enumerate(amounts, 1)]
        (tmp_path / "outcomes.csv").write_text("\n".join([blocks("csv")[0].split()[0], *rows]))
        assert command(*arguments("labels")).status == 0

    def snapshots():
        return {each["model"]: each for each in fetch(url, "/api/snapshots")}

    slack, rng, amounts = cleanup.enter_context(Receiver()), random.Random(0), []
    config = re.sub('https://[^"]*', slack.url, blocks("toml")[0])
    config = config.replace('window = "1d:settled"', "window = 1000")
    (tmp_path / "streams.toml").write_text(config)
    (tmp_path / "models.py").write_text(MODELS)
    ingest, url = unused_endpoint(), f"http://{unused_address()}"
    monkeypatch.setenv("STREAMEVAL_PRODUCER_ENDPOINT", ingest)
    flags = {"INGEST": ingest, "PUBLISH": unused_endpoint(), "HTTP": url, "INTERVAL": "0.05s"}
    service = run(*arguments("serve"), env={f"STREAMEVAL_{k}": v for k, v in flags.items()})
    service.expect("http on", "stderr")

    app, second_model = blocks("python")
    a_day(app)
    assert slack.expect(1) == [("v1", "firing")]
    assert slack.taken[0]["text"].startswith("auc-low is firing for fraud/v1: auc is 0.")
    auc = roc_auc_score([each > 70 for each in amounts], [each % 1 for each in amounts])
    assert slack.taken[0]["value"] == pytest.approx(auc)

    a_day(app.replace("    return risk", textwrap.indent(second_model, "    ") + "    return risk"))
    wait_until(
        lambda: (snapshots().get("v2", {}).get("comparison") or {}).get("verdict") == "better"
    )

    (tmp_path / "streams.toml").write_text(config.replace('champion = "v1"', 'champion = "v2"'))
    service.process.send_signal(signal.SIGHUP)
    service.expect("reloaded the config", "stderr")
    assert command(*arguments("retire")).status == 0
    assert slack.expect(2) == [("v1", "firing"), ("v1", "ok")]
    wait_until(lambda: list(snapshots()) == ["v2"])
    assert sum(day["n"] for day in fetch(url, "/api/periods", stream="fraud", model="v1")) == 400

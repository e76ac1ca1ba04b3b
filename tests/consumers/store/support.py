"""Stores that are told the time, and a service in a process that can be killed."""

import json
import math
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import msgspec

from streameval.consumers.service.clock import Clock
from streameval.consumers.service.config import Config, make_config
from streameval.consumers.service.durable import DurableStore
from streameval.consumers.service.entries import Batch, Messages
from streameval.consumers.service.memory import Store

from ..support import PATIENCE, unused_endpoints, wait_until

START = 1.8e9


def settings(task="binary", **more):
    return make_config(None, task=task, **more)


def declaring(*streams, **more):
    return Config(streams=dict.fromkeys(streams, settings(**more).others))


class Run:
    """One life of a store: on disk, or given no folder, in memory."""

    def __init__(self, folder, config=None, at=START, longest_turn=math.inf):
        self.time = at
        self.leap = 0.0
        """How far out the wall clock is."""
        clock = Clock(lambda: self.time + self.leap, lambda: self.time, longest_turn)
        arguments = config or settings(), clock
        self.store = DurableStore(folder, *arguments) if folder else Store(*arguments)
        try:
            self.store.open()
        except BaseException:
            self.store.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.store.close()

    def send(self, *events):
        return self.store.count(Messages(self.store.now(), [msgspec.msgpack.encode(events)]))

    def send_batch(self, sequence, *events):
        header = {"producer": "p", "sequence": sequence, "oldest": 1}
        frames = [json.dumps(frame).encode() for frame in (header, events)]
        return self.store.count(Batch(self.store.now(), frames)).reply

    def checkpoint(self):
        self.store._begin_checkpoint()
        self.store._finish_checkpoint()

    def crash(self):
        """Ends with the journal written, and no checkpoint."""
        self.store.close(clean=False)

    def numbers(self):
        """All but the streams' findings, which compare one reading with those before it."""
        intake, now = self.store.intake, self.store.now()
        snapshots = [
            each for monitor in intake.monitors.values() for each in monitor.snapshots(now)
        ]
        return intake.status(), [each | {"findings": None} for each in snapshots]

    def snapshot(self, stream="default", model="default"):
        return self.store.intake.monitors[stream].snapshot(model, self.store.now())

    def rows(self, stream="default", model="default"):
        windows = self.snapshot(stream, model)["windows"]
        return {name: window["n"] for name, window in windows.items()}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


PROGRAM = """
import json, logging, resource, sys
from streameval.consumers import Service, ServiceError
from streameval.consumers.store import checkpoints
from streameval.consumers.service import durable

for module, name, value in [
    (durable, "CHECKPOINT_SECONDS", 0.15),
    (durable, "RETRY_SECONDS", 0.05),
    (checkpoints, "TRANSACTION_BYTES", 50_000),
]:
    assert hasattr(module, name), name
    setattr(module, name, value)
logging.basicConfig(level=logging.DEBUG, format="%(message)s")
try:
    with Service(**json.loads(sys.argv[1])) as service:
        print(json.dumps(service.endpoints), flush=True)
        for line in sys.stdin:
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(line), resource.RLIM_INFINITY))
            print(flush=True)
except ServiceError as error:
    sys.exit(str(error))
"""


class Child:
    """A service that checkpoints often, and in many transactions. It ends when its input does."""

    def __init__(self, folder, **options):
        defaults = {"task": "binary", "state": str(folder), "interval": 0.05}
        defaults |= unused_endpoints()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-c", PROGRAM, json.dumps(defaults | options)]
        self.process = subprocess.Popen(command, text=True, **pipes)
        self.log = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        if not (line := self.process.stdout.readline()):
            self.kill()
            raise AssertionError(f"the service did not start: {self.log}")
        self.endpoints = json.loads(line)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def _read(self):
        for line in self.process.stderr:
            self.log.append(line.strip())

    def expect(self, text):
        wait_until(lambda: any(text in line for line in self.log))

    def limit_files(self, size):
        """From now on the system fails each of its writes past this many bytes into a file."""
        print(size, file=self.process.stdin, flush=True)
        self.process.stdout.readline()

    def stop(self):
        self.process.stdin.close()
        status = self.process.wait(PATIENCE)
        self._reader.join()
        return status

    def kill(self):
        self.process.kill()
        self.stop()
        self.process.stdout.close()
        self.process.stderr.close()

"""A plain HTTP client, the HTTP side on a thread, and what several tests send."""

import asyncio
import json
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from msgspec.json import encode
from msgspec.msgpack import decode

from streameval.consumers.protocol.wire import snapshot_topic
from streameval.consumers.transport.child import LENGTH, framed
from streameval.consumers.web.access import Access, url_of
from streameval.consumers.web.channel import Channel
from streameval.consumers.web.messages import Alive, Published, Setup, ToService
from streameval.consumers.web.server import serve

from ..support import PATIENCE

LOOPBACK = "127.0.0.1:*"
TOKEN = "correct-horse-battery-staple"
MARKUP = '<img src=x onerror=alert(1)></script>"\'&\\\n{a="b"}'


def get(url, path, headers=(), method="GET", body=None):
    """Returns the response, with its ``text`` read."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)) as connection:
        connection.request(method, path, body, headers=dict(headers))
        response = connection.getresponse()
        response.text = response.read().decode()
    return response


def post(url, body, headers=()):
    body = json.dumps(body) if isinstance(body, dict | list) else body
    headers = {"Content-Type": "application/json"} | dict(headers)
    return get(url, "/api/events", headers, "POST", body)


def fetch(url, path, **query):
    response = get(url, f"{path}?{urlencode(query, doseq=True)}")
    assert response.status == 200, response.text
    return json.loads(response.text)


def published(snapshots):
    return [
        Published(snapshot_topic(each["stream"], each["model"]), encode(each)) for each in snapshots
    ]


class Web:
    """What the HTTP process runs, but on a thread, with the test in the service's place."""

    def __init__(self, snapshots=(), token=None, folder=None, **writing):
        self._listener = Access(LOOPBACK).listen()
        self.url = url_of(self._listener)
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(PATIENCE)
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(theirs),))
        self._thread.start()
        about = {"ingest": None, "stream": "default", "task": "binary", "classes": None}
        folder = folder and bytes(folder)
        access = Access(LOOPBACK, token, **writing)
        self.send(Setup(access, folder, 86400, about, published(snapshots)))
        assert self._next() == Alive()

    async def _serve(self, end):
        reader, writer = await asyncio.open_unix_connection(sock=end)
        with closing(writer), self._listener:
            await serve(Channel(reader, writer), self._listener)

    def send(self, *messages):
        self._channel.sendall(b"".join(map(framed, messages)))

    def receive(self):
        return next(each for each in iter(self._next, None) if each != Alive())

    def _next(self):
        [size] = LENGTH.unpack(self._read(LENGTH.size))
        return decode(self._read(size), type=ToService)

    def _read(self, size):
        data = b""
        while len(data) < size:
            data += (more := self._channel.recv(size - len(data)))
            assert more
        return data

    def close(self):
        self._channel.close()
        self._thread.join()

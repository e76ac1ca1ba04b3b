"""A plain HTTP client, and what several tests send."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from msgspec.json import encode

from ..support import PATIENCE

LOOPBACK = "127.0.0.1:*"
TOKEN = "correct-horse-battery-staple"
MARKUP = '<img src=x onerror=alert(1)></script>"\'&\\\n{a="b"}'


def get(url, path, headers=(), method="GET"):
    """Returns the response, with its ``text`` read."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)) as connection:
        connection.request(method, path, headers=dict(headers))
        response = connection.getresponse()
        response.text = response.read().decode()
    return response


def fetch(url, path, **query):
    response = get(url, f"{path}?{urlencode(query, doseq=True)}")
    assert response.status == 200, response.text
    return json.loads(response.text)


def put(feed, snapshots):
    for each in snapshots:
        feed.put(each["stream"], each["model"], encode(each))

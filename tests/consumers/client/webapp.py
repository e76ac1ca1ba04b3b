"""What the servers under test run: a module-level producer, and no hook."""

import os
import time
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from streameval.consumers import Producer

producer = Producer(os.environ["INGEST"], close_timeout=float(os.environ["CLOSE_TIMEOUT"]))


def work(path):
    """A slow request says that it has begun, and logs only when told to."""
    if path != "/quick":
        Path(path[1:]).touch()
        while not Path("go").exists():
            time.sleep(0.01)
    return b"%d" % sum(producer.log(y_true=1, y_score=0.9) for _ in range(100))


def wsgi(environ, start_response):
    start_response("200 OK", [])
    return [work(environ["PATH_INFO"])]


async def on_the_loop(request):
    return Response(work("/quick"))


def on_a_thread(request):
    return Response(work(request.url.path))


asgi = Starlette(routes=[Route("/quick", on_the_loop), Route("/{name}", on_a_thread)])

from contextlib import ExitStack

import pytest
import zmq

from streameval.consumers import Producer, Service

pytest.register_assert_rewrite("tests.consumers.support")

from .support import FORMATS, PATIENCE, unused_endpoint, unused_endpoints  # noqa: E402


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_service(cleanup, tmp_path_factory):
    """Starts a service with a new state folder, unless it is given one."""

    def start(task="binary", **options):
        defaults = unused_endpoints() | {"interval": 0.02}
        defaults["state"] = tmp_path_factory.mktemp("state")
        return cleanup.enter_context(Service(task, **defaults | options))

    return start


@pytest.fixture
def service(start_service):
    return start_service()


@pytest.fixture
def make_producer(cleanup):
    def make(endpoint, **options):
        return cleanup.enter_context(Producer(endpoint, **{"close_timeout": 0} | options))

    return make


@pytest.fixture
def producer(service, make_producer):
    return make_producer(service.endpoints["ingest"])


@pytest.fixture
def open_socket():
    """Makes a plain socket that connects to an endpoint or, given none, binds a free one."""
    context = zmq.Context()
    sockets = []

    def make(kind, endpoint=None, **options):
        sockets.append(socket := context.socket(kind))
        socket.rcvtimeo = socket.sndtimeo = int(1000 * PATIENCE)
        for name, value in options.items():
            setattr(socket, name, value)
        socket.connect(endpoint) if endpoint else socket.bind(unused_endpoint())
        return socket

    yield make
    context.destroy(linger=0)


@pytest.fixture(params=FORMATS.values(), ids=FORMATS)
def encode(request):
    return request.param

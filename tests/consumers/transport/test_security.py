"""Keys, and who gets in with them. Nothing here binds beyond loopback."""

import os
import socket
import stat
import time
from contextlib import suppress
from pathlib import Path

import pytest
import zmq
import zmq.auth

from streameval.consumers import Producer, Service, Subscriber
from streameval.consumers.transport.keys import client_keys, create_pair, read_public
from streameval.consumers.transport.security import Security
from streameval.consumers.transport.sockets import bind

from ..support import FREE, HIT, PATIENCE, wait_until


@pytest.fixture(autouse=True)
def key_files(tmp_path, monkeypatch):
    """Three pairs in the working folder, of which ``client`` is allowed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("streameval.consumers.transport.security.REVIEW_SECONDS", 0.02)
    monkeypatch.setattr("streameval.consumers.transport.connection._RETRY_SECONDS", 0.15)
    for name in ("service", "client", "stranger"):
        create_pair(name)
    os.mkdir("allowed")
    allow("client")


def allow(name):
    os.link(f"{name}.key", f"allowed/{name}.key")


def as_(name, server="service"):
    return {"key": f"{name}.key_secret", "server_key": f"{server}.key"}


LOCKED = {"key": "service.key_secret", "allow": "allowed"}


@pytest.fixture
def service(start_service):
    return start_service(**LOCKED)


@pytest.fixture
def subscribe(cleanup):
    def make(service, **keys):
        return cleanup.enter_context(Subscriber(service.endpoints["publish"], **keys))

    return make


@pytest.fixture
def context():
    context = zmq.Context()
    context.linger = 0
    yield context
    context.destroy(linger=0)


def received(subscriber):
    """The service's count of events, as of a time after this call."""
    now = time.time()
    wait_until(
        lambda: (subscriber.receive(0.02), (subscriber.status or {}).get("time", 0) > now)[1]
    )
    return subscriber.status["received"]


def refusal_of(subscriber, cause):
    wait_until(lambda: not subscriber.receive(0.02) and cause in (subscriber.refusal or ""))
    return subscriber.refusal


def test_a_secret_is_private_from_its_creation(monkeypatch):
    modes, real = [], os.open

    def spy(*arguments):
        descriptor = real(*arguments)
        modes.append(stat.S_IMODE(os.fstat(descriptor).st_mode))
        return descriptor

    monkeypatch.setattr(os, "open", spy)
    mask = os.umask(0)
    try:
        secret, public = create_pair("new")
    finally:
        os.umask(mask)
    assert modes == [0o600, 0o644]
    pair = zmq.auth.load_certificate(secret)
    assert zmq.auth.load_certificate(public) == (zmq.curve_public(pair[1]), None)


@pytest.mark.parametrize("taken", ["new.key", "new.key_secret"])
@pytest.mark.parametrize("link", [False, True])
def test_a_pair_overwrites_nothing_and_is_made_whole_or_not_at_all(taken, link):
    os.symlink("elsewhere", taken) if link else Path(taken).write_text("mine")
    before = sorted(os.listdir())
    with pytest.raises(FileExistsError):
        create_pair("new")
    assert sorted(os.listdir()) == before
    assert link or Path(taken).read_text() == "mine"


def test_pyzmqs_own_keys_work_and_a_secret_that_all_can_read_is_pointed_out(caplog):
    _, secret = zmq.auth.create_certificates(".", "theirs")
    os.chmod(secret, 0o644)
    Security(secret, "allowed")
    assert "every user" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"key": "service.key_secret"}, "go together"),
        ({"allow": "allowed"}, "go together"),
        (LOCKED | {"key": "service.key"}, "is a public key"),
        (LOCKED | {"key": "absent"}, "No such file"),
        (LOCKED | {"key": "allowed"}, "not a key file"),
        (LOCKED | {"allow": "absent"}, "cannot read the folder"),
        (LOCKED | {"allow": "*"}, "cannot read the folder"),
        (LOCKED | {"allow": ""}, "empty"),
        (LOCKED | {"subscribe": "tcp://127.0.0.1:1"}, "--subscribe-key"),
        ({"subscribe": "tcp://127.0.0.1:1", "subscribe_key": "client.key"}, "needs key"),
        ({"insecure": "no"}, "true or false"),
    ],
)
def test_a_service_with_bad_keys_is_not_made(options, cause):
    with pytest.raises(ValueError, match=cause):
        Service("binary", state=None, **options)


@pytest.mark.parametrize(
    "text",
    ["", "public-key", 'public-key = "short"', f'public-key = "{"#" * 40}"', "\0" * 99_999],
    ids=range(5),
)
def test_a_damaged_key_file_is_named(text):
    Path("allowed/bad.key").write_text(text)
    with pytest.raises(ValueError, match=r"bad\.key is not a key file"):
        Security(**LOCKED)


@pytest.mark.parametrize("client", [Producer, Subscriber])
def test_a_client_with_bad_keys_is_not_made(client):
    secret = zmq.auth.load_certificate("client.key_secret")[1]
    for options, cause in [
        ({"key": "client.key_secret"}, "go together"),
        ({"server_key": "service.key"}, "go together"),
        (as_("client") | {"server_key": "service.key_secret"}, "holds a secret"),
        (as_("client") | {"key": secret}, "expected the path"),
        (as_("client") | {"key": secret.decode()}, "expected the path"),
    ]:
        with pytest.raises(ValueError, match=cause) as error:
            client("tcp://127.0.0.1:1", **options)
        assert secret.decode() not in str(error.value)


@pytest.mark.parametrize("name", ["ingest", "pull", "publish"])
@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "192.0.2.1", "eth0", "127.0.0.1.example"])
def test_beyond_loopback_takes_keys_or_saying_so(name, host):
    # A service binds when it starts, and these never do.
    options = {"task": "binary", "state": None, name: f"tcp://{host}:5555"}
    with pytest.raises(ValueError, match="--insecure"):
        Service(**options)
    assert not Service(**options, insecure=True).endpoints
    assert not Service(**options, **LOCKED).endpoints


@pytest.mark.parametrize(
    "endpoint", ["tcp://127.0.0.2:1", "tcp://localhost:*", "tcp://[::1]:1", "ipc://here"]
)
def test_this_machine_needs_no_keys(endpoint, caplog):
    Security().check(endpoint)
    assert not caplog.text


def use_keys(socket, key, server_key):
    if keys := client_keys(key, server_key):
        socket.curve_publickey, socket.curve_secretkey = keys[0].public, keys[0].secret
        socket.curve_serverkey = keys[1].public


def test_an_allowed_client_may_use_every_socket(service, make_producer, subscribe, context):
    producer = make_producer(service.endpoints["ingest"], **as_("client"))
    producer.log(**HIT)
    producer.flush(PATIENCE)
    push = context.socket(zmq.PUSH)
    use_keys(push, **as_("client"))
    push.connect(service.endpoints["pull"])
    push.send_json(HIT)
    subscriber = subscribe(service, **as_("client"))
    wait_until(lambda: received(subscriber) == 2)
    assert producer.refusal is subscriber.refusal is None


STRANGERS = [
    (as_("stranger"), "does not allow the key"),
    (as_("client", server="stranger"), "is the server key its own?"),
    ({}, "require"),
]


@pytest.mark.parametrize(("keys", "cause"), STRANGERS, ids=["unknown", "wrong server", "none"])
def test_nobody_else_gets_in_and_each_is_told_why(
    service, make_producer, subscribe, context, caplog, keys, cause
):
    push = context.socket(zmq.PUSH)
    use_keys(push, keys.get("key"), keys.get("server_key"))
    push.connect(service.endpoints["pull"])
    with suppress(zmq.Again):  # It may have been turned away already.
        push.send_json(HIT, zmq.DONTWAIT)
    producer = make_producer(service.endpoints["ingest"], **keys)
    producer.log(**HIT)
    subscriber = subscribe(service, timeout=0, **keys)
    refusal_of(subscriber, cause)
    wait_until(lambda: cause in (producer.refusal or ""))
    for call in (lambda: producer.flush(0), lambda: next(subscriber)):
        with pytest.raises(TimeoutError, match=cause):
            call()
    told = {each.name.split(".")[-1] for each in caplog.records if cause in each.getMessage()}
    assert told == {"producer", "subscriber"}
    assert subscriber.status is None
    assert received(subscribe(service, **as_("client"))) == 0


def test_a_client_with_keys_never_falls_back_to_plain_text(start_service, make_producer, subscribe):
    service = start_service()
    producer = make_producer(service.endpoints["ingest"], **as_("client"))
    producer.log(**HIT)
    wait_until(lambda: producer.refusal)
    assert received(subscribe(service)) == 0


def test_the_old_protocol_without_a_handshake_is_no_way_in(service, subscribe):
    port = int(service.endpoints["pull"].rpartition(":")[2])
    event = b'{"y_true": 1, "y_score": 0.9}'
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as plain:
        plain.sendall(b"\x01\x00" + bytes([len(event) + 1, 0]) + event)
        with suppress(ConnectionResetError):
            while plain.recv(4096):
                pass
    assert received(subscribe(service, **as_("client"))) == 0


def test_adding_a_key_lets_a_waiting_client_in_with_nothing_lost(service, make_producer, subscribe):
    producer = make_producer(service.endpoints["ingest"], **as_("stranger"))
    producer.log(**HIT)
    subscriber = subscribe(service, **as_("stranger"))
    public = read_public("", "stranger.key").public.decode()
    assert public in refusal_of(subscriber, "does not allow")
    wait_until(lambda: producer.refusal)
    Path("allowed/damaged.key").write_text("public-key")
    allow("stranger")
    producer.flush(PATIENCE)
    assert received(subscriber) == 1

    def nobody_is_told_of_a_refusal():
        subscriber.receive(0.05)
        return producer.refusal is subscriber.refusal is None

    wait_until(nobody_is_told_of_a_refusal)


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_removing_a_key_cuts_its_client_off_and_costs_others_nothing(
    start_service, make_producer, subscribe, transport
):
    allow("stranger")
    paths = {"ingest": "ipc://in", "publish": "ipc://out"} if transport == "ipc" else {}
    service = start_service(**LOCKED, **paths)
    names = ("client", "stranger")
    stays, goes = (make_producer(service.endpoints["ingest"], **as_(name)) for name in names)
    watches, watched = (subscribe(service, **as_(name)) for name in names)
    for producer in (stays, goes):
        producer.log(**HIT)
        producer.flush(PATIENCE)
    assert received(watches) == received(watched) == 2

    os.remove("allowed/stranger.key")
    sent = []
    wait_until(lambda: sent.append(stays.log(**HIT)) or goes.refusal)
    goes.log(**HIT)
    refusal_of(watched, "does not allow")
    stays.flush(PATIENCE)
    assert received(watches) == 2 + len(sent)
    assert goes.pending == 1


def test_a_folder_that_has_gone_allows_nobody(service, subscribe):
    os.rename("allowed", "moved")
    assert refusal_of(subscribe(service, **as_("client")), "does not allow")


def test_a_stopped_guard_lets_nobody_in(context):
    security, publisher = Security(**LOCKED), context.socket(zmq.PUB)
    security.start(context)
    security.protect(publisher)
    endpoint = bind(publisher, FREE)
    security.stop()
    with Subscriber(endpoint, **as_("client")) as subscriber:
        assert refusal_of(subscriber, "hangs up")


def test_the_service_reads_only_the_publisher_that_holds_the_subscribe_key(
    start_service, subscribe, context, caplog
):
    sources = {}
    for name in ("stranger", "client"):
        publisher = context.socket(zmq.XPUB)
        publisher.curve_secretkey = zmq.auth.load_certificate(f"{name}.key_secret")[1]
        publisher.curve_server, publisher.rcvtimeo = True, int(1000 * PATIENCE)
        sources[bind(publisher, FREE)] = publisher
    impostor, real = sources
    service = start_service(**LOCKED, subscribe=sources, subscribe_key="client.key")
    sources[real].recv()
    wait_until(lambda: f"{impostor} hangs up" in caplog.text)
    for publisher in sources.values():
        publisher.send_json(HIT)
    subscriber = subscribe(service, **as_("client"))
    wait_until(lambda: received(subscriber))
    assert (subscriber.status["received"], subscriber.status["rejected"]) == (1, 0)

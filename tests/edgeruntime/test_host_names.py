"""Outputs whose host does not resolve yet. The resolver is a mock, and every name leads to loopback."""

import contextlib
import errno
import socket
import threading
import time

import pytest

from benchmarks.processes import free_port
from edgeruntime import FernmarkError
from edgeruntime.sinks import lookup
from edgeruntime.sinks.addresses import host_and_port
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.http.output import HttpOutput
from edgeruntime.sinks.http.server import Server
from edgeruntime.sinks.http.sink import Http
from edgeruntime.sinks.mqtt.broker import parse_broker
from edgeruntime.sinks.opentrack import Opentrack
from edgeruntime.sinks.osc import Osc
from tests.support.outputs import live_run, mqtt_sink
from tests.support.processes import is_listening, wait_until

TOKEN = "s3cret-t0ken"
OUTPUTS = {
    "osc": lambda address, model: Osc(address, model),
    "opentrack": lambda address, model: Opentrack(address),
    "mqtt": lambda address, model: mqtt_sink(address, live_run(model)),
    "http": lambda address, model: Http(address, TOKEN, live_run(model)),
}


class Resolver:
    """Every name leads to `address`, or nowhere while that is None."""

    def __init__(self):
        self.address, self.lookups, self.answering = None, 0, threading.Event()
        self.answering.set()
        self._real = socket.getaddrinfo

    def __call__(self, host, port, family=0, type=0, proto=0, flags=0):
        if not flags & socket.AI_NUMERICHOST:
            self.answering.wait(30)
            host = self.address
            self.lookups += 1
            if host is None:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return self._real(host, port, family, type, proto, socket.AI_NUMERICHOST)


@pytest.fixture
def resolver(monkeypatch):
    resolver, threads = Resolver(), set(threading.enumerate())
    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    monkeypatch.setattr(lookup, "RETRY_SECONDS", 0.02)
    monkeypatch.setattr(lookup, "REFRESH_SECONDS", 0.02)
    yield resolver
    resolver.answering.set()
    wait_until(lambda: set(threading.enumerate()) <= threads)  # none is left to ask the real resolver


@pytest.fixture(scope="module")
def model(numpy_model):
    return numpy_model


@pytest.fixture(scope="module")
def report(model, hopper):
    return Report(0, 0, 1, 1, model.detect(hopper))


@contextlib.contextmanager
def receiver(host="127.0.0.1", port=0):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind((host, port))
        listener.settimeout(0.02)
        yield listener, listener.getsockname()[1]


def arrives(sink, report, listener):
    sink.send(report)
    with contextlib.suppress(TimeoutError):
        return listener.recv(9999)


@pytest.mark.parametrize("name", ["osc", "opentrack"])
def test_datagrams_follow_a_name_that_comes_late_and_moves(resolver, model, report, caplog, name):
    with (
        receiver() as (first, port),
        receiver("127.0.0.2", port) as (second, _),
        contextlib.closing(OUTPUTS[name](f"pc.test:{port}", model)) as sink,
    ):
        wait_until(lambda: resolver.lookups > 3)
        assert (arrives(sink, report, first), sink.missed) == (None, 1)
        assert caplog.text.count("cannot find the host 'pc.test'") == 1
        resolver.address = "127.0.0.1"
        wait_until(lambda: arrives(sink, report, first))
        resolver.address = "127.0.0.2"
        wait_until(lambda: arrives(sink, report, second))

        resolver.address, before, missed = None, resolver.lookups, sink.missed
        wait_until(lambda: resolver.lookups > before + 2)
        sink.send(report)
        assert sink.missed == missed  # the last address serves while the name server is away


def test_the_page_appears_when_its_name_does(resolver, model, monkeypatch):
    port = free_port()
    monkeypatch.setenv("FERNMARK_HTTP_TOKEN", TOKEN)
    HttpOutput(http=f"pi.test:{port}").check()
    with contextlib.closing(OUTPUTS["http"](f"pi.test:{port}", model)):
        assert not is_listening(port)
        resolver.address = "127.0.0.1"
        wait_until(lambda: is_listening(port))
    assert not is_listening(port)


def test_the_page_appears_when_the_network_gives_its_address(resolver, model, monkeypatch):
    def no_such_address(_):
        raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")

    port, bind = free_port(), Server.server_bind
    monkeypatch.setattr(Server, "server_bind", no_such_address)
    with contextlib.closing(OUTPUTS["http"](f"127.0.0.1:{port}", model)):
        monkeypatch.setattr(Server, "server_bind", bind)
        wait_until(lambda: is_listening(port))


def test_a_name_needs_a_token_before_it_resolves(resolver):
    with pytest.raises(FernmarkError, match="needs a token"):
        HttpOutput(http="pi.test:8080").check()


def test_the_broker_is_reached_when_its_name_appears(resolver, model):
    with (
        socket.create_server(("127.0.0.1", 0)) as broker,
        contextlib.closing(OUTPUTS["mqtt"](f"broker.test:{broker.getsockname()[1]}", model)),
    ):
        wait_until(lambda: resolver.lookups)
        resolver.address = "127.0.0.1"
        broker.settimeout(15)
        with broker.accept()[0] as connection:
            assert b"MQTT" in connection.recv(99)


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_name_server_that_hangs_holds_up_nothing(resolver, model, report, name):
    resolver.answering.clear()
    began = time.monotonic()
    with contextlib.closing(OUTPUTS[name](f"pc.test:{free_port()}", model)) as sink:
        for _ in range(30):
            sink.send(report)
    assert (resolver.lookups, time.monotonic() - began < 5) == (0, True)


@pytest.mark.parametrize("host", ["pc..test", "127.0.0.300", "[::1::1]", "a" * 64 + ".test"])
def test_what_can_never_resolve_is_refused(resolver, host):
    with pytest.raises(FernmarkError, match="neither a host name nor an IP address"):
        host_and_port(f"{host}:9", "--osc")
    with pytest.raises(FernmarkError, match="must look like"):
        parse_broker(host)

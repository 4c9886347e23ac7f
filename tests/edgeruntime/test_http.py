import contextlib
import functools
import http.client
import http.server
import json
import re
import socket
import subprocess
import sys
import threading
import time
import types

import cv2
import numpy as np
import pytest
from selenium.webdriver.common.by import By

from benchmarks.processes import free_port
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.http import connections
from edgeruntime.sinks.http.pictures import Preview
from edgeruntime.sinks.http.sink import Http
from tests.support.outputs import chromium, live_run
from tests.support.processes import ROOT, is_listening, numpy_alone, refusal, running, tracking, wait_until

TOKEN = "s3cret+t0ken"


def get(port, path, method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        is_endless = response.getheader("Content-Type") == "text/event-stream"
        return response.status, b"" if is_endless else response.read()


def metric(port, name):
    return float(re.search(rf"^fernmark_{re.escape(name)} (\S+)$", get(port, "/metrics")[1].decode(), re.M)[1])


@contextlib.contextmanager
def serving(*words, **options):
    port = free_port()
    with tracking(*["--source", "demo"] * ("--source" not in words), "--http", port, *words, **options) as daemon:
        wait_until(lambda: is_listening(port) and get(port, f"/healthz?token={TOKEN}")[0] == 200)
        yield port, daemon


@pytest.fixture(scope="module")
def port():
    with serving() as (port, _):
        yield port


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium() as driver:
        yield driver


def test_pictures_are_encoded_only_on_request_and_need_only_numpy(tmp_path):
    with serving(env=numpy_alone(tmp_path)) as (port, _):
        wait_until(lambda: metric(port, "frames_total") > 10)
        assert metric(port, "pictures_total") == 0
        picture = cv2.imdecode(np.frombuffer(get(port, "/picture")[1], np.uint8), cv2.IMREAD_GRAYSCALE)
        assert (picture.shape, picture[0, 0], metric(port, "pictures_total")) == ((480, 640), 96, 1)


def test_the_preview_starts_while_another_thread_imports_opencv(monkeypatch, hopper):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cv2", types.ModuleType("cv2"))  # half-way, it has no __spec__
        preview = Preview()
    preview.latest = Report(0, 0, 512, 600, [], gray=hopper)
    assert (preview.picture()[1][:2], preview.kind) == (b"\xff\xd8", "image/jpeg")


def test_the_documented_client_prints_poses(port):
    client = re.search(r"```python\n(.*?)```", (ROOT / "docs/consumers.md").read_text(), re.S)[1]
    assert len(client.splitlines()) <= 10
    with running(sys.executable, "-u", "-c", client.replace("8080", str(port)), stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"face 1")


def test_a_listener_that_never_reads_is_counted_and_harms_no_other():
    with serving("--fps", 200, "--size", "320x240") as (port, _), socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.connect(("127.0.0.1", port))
        deaf.sendall(b"GET /events HTTP/1.0\r\n\r\n")
        wait_until(lambda: metric(port, 'missed_total{output="http"}') > 20)
        assert json.loads(get(port, "/view")[1])["result"]["faces"]


def connected(stack, port, sent):
    client = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=10))
    client.sendall(sent)
    return client


@pytest.mark.parametrize(("count", "sent"), [(64, b"G"), (64, b"GET / HTTP/1.1\r\nA: "), (150, b"")])
def test_slow_clients_lock_nobody_out(port, count, sent):
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(connected(stack, port, b"GET /events HTTP/1.0\r\n\r\n").makefile("rb"))
        assert b"200" in listener.readline()
        for _ in range(count):
            connected(stack, port, sent)
        assert [get(port, path)[0] for path in ("/healthz", "/", "/view")] == [200] * 3
        later = metric(port, "frames_total") + 3
        assert any(json.loads(line[5:])["frame"] > later for line in listener if line.startswith(b"data:"))


def test_listeners_lock_nobody_out():
    with serving("--fps", 5) as (port, _), contextlib.ExitStack() as stack:
        for _ in range(64):
            assert b"200" in connected(stack, port, b"GET /events HTTP/1.0\r\n\r\n").recv(20)
        assert [get(port, path)[0] for path in ("/healthz", "/", "/events")] == [200, 200, 503]


def test_a_byte_now_and_then_does_not_keep_a_request_open(monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.3)
    port = free_port()
    with contextlib.closing(Http(str(port), None, live_run())), contextlib.ExitStack() as stack:
        client = connected(stack, port, b"GET /")

        def trickle():
            for _ in range(100):
                client.sendall(b"a")
                time.sleep(0.05)

        with pytest.raises(ConnectionError):
            trickle()


def test_health_follows_the_camera():
    port = free_port()
    with tracking("--source", "/dev/video99", "--http", port):
        wait_until(lambda: is_listening(port))
        assert (get(port, "/healthz")[0], get(port, "/picture")[0], metric(port, "source_up")) == (503, 503, 0)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "127.0.0.1.evil.example"},
        {"Origin": "http://evil.example"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_other_sites_are_refused(port, headers):
    assert [get(port, path, **headers)[0] for path in ("/", "/picture", "/events", "/metrics")] == [403] * 4


def test_a_token_guards_every_path_and_is_never_logged(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    with serving("--http-token-file", tmp_path / "token") as (port, daemon):
        for path in ("/", "/picture", "/view", "/events", "/metrics", "/healthz"):
            assert (get(port, path)[0], get(port, f"{path}?token=%C3%A9")[0]) == (401, 401)
        assert get(port, "/picture", Authorization=f"Bearer {TOKEN}", Host="pi.local")[0] == 200
        daemon.terminate()
        assert b"s3cret" not in daemon.stderr.read()


def test_a_port_in_use_is_one_line(port, in_process):
    assert "already in use" in refusal(in_process("track", "--source", "demo", "--http", port))


def test_the_page_shows_the_face_in_a_browser(browser, tmp_path):
    with serving("--stdout", "--fields", "id", env={"FERNMARK_HTTP_TOKEN": TOKEN}) as (port, daemon):
        browser.get(f"http://localhost:{port}/?token={TOKEN}")
        wait_until(lambda: re.search(r"Live.*Face 1.*Yaw", browser.find_element(By.TAG_NAME, "body").text, re.S))
        browser.find_element(By.TAG_NAME, "canvas").screenshot(str(tmp_path / "canvas.png"))
        canvas = cv2.imread(str(tmp_path / "canvas.png")).astype(int)
        assert (canvas[..., 1] - canvas[..., 2] > 100).sum() > 300  # the green points
        daemon.terminate()
        wait_until(lambda: browser.find_element(By.ID, "state").text == "No connection")


def test_another_sites_page_gets_nothing_through_the_browser(browser, port, tmp_path):
    attempts = """
        const [base, done] = arguments, failed = () => false;
        const image = new Image(); image.src = base + "/picture";
        const events = new Promise(settle => {
            const source = new EventSource(base + "/events");
            source.onmessage = () => settle(true); source.onerror = () => settle(false);
        });
        const view = fetch(base + "/view").then(reply => reply.ok, failed);
        Promise.all([view, image.decode().then(() => true, failed), events]).then(done);
    """
    browser.get(f"http://127.0.0.1:{port}/")
    assert browser.execute_async_script(attempts, f"http://127.0.0.1:{port}") == [True] * 3
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        browser.get(f"http://localhost:{site.server_port}/")
        assert browser.execute_async_script(attempts, f"http://127.0.0.1:{port}") == [False] * 3
        site.shutdown()


def test_a_post_sets_the_neutral_and_events_are_counted(port):
    wait_until(lambda: metric(port, "faces"))
    refused = [get(port, "/neutral"), get(port, "/neutral", "POST", Origin="http://other.example")]
    assert [status for status, _ in (*refused, get(port, "/neutral?id=99", "POST"))] == [405, 403, 409]
    assert [metric(port, f'events_total{{type="{name}"}}') for name in ("arrived", "neutral_set")] == [1, 0]
    assert get(port, "/neutral?id=1", "POST")[0] == 200
    wait_until(lambda: metric(port, 'events_total{type="neutral_set"}') == 1)


def test_a_page_of_an_allowed_origin_can_read_the_events_and_nothing_else(browser, tmp_path):
    read = "fetch(arguments[0]).then(reply => reply.status, () => 0).then(arguments[1])"
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        with serving("--http-allow-origin", f"HTTP://localhost:{site.server_port}/mine.html") as (port, _):
            for host, path, status in (
                ("localhost", "events", 200),
                ("localhost", "view", 0),
                ("127.0.0.1", "events", 0),
            ):
                browser.get(f"http://{host}:{site.server_port}/")
                assert browser.execute_async_script(read, f"http://127.0.0.1:{port}/{path}") == status
        site.shutdown()

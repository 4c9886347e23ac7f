"""--on and --webhook."""

import base64
import contextlib
import http.server
import json
import os
import shlex
import subprocess
import sys
import threading
import time

import pytest

from benchmarks.processes import free_port
from edgeruntime.kernels.native.library import cache_folder
from edgeruntime.sinks.actions import action, hook
from edgeruntime.sinks.base import Report
from tests.support.outputs import live_run
from tests.support.processes import fernmark, refusal, results, succeeded, wait_until

DEMO = "track", "--source=demo", "--size=320x240", "--max-frames=3", "--no-replay"
BLINK = Report(0, 0, 1, 1, [], events=[{"type": "blink", "id": 1, "time": 0}])


def python(code):
    return shlex.join([sys.executable, "-c", code])


@pytest.fixture
def server():
    """It keeps the path, login and JSON of each request in `posts`, and answers with its `status`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            own.posts.append((self.path, self.headers["Authorization"], body))
            self.send_response(own.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as own:
        own.posts, own.status, own.host = [], 204, f"127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


def test_a_program_gets_its_event_and_no_shell_secret_or_standard_output(tmp_path):
    code = "import os, sys; print('hello'); print(sys.argv[1:], os.getenv('FERNMARK_HTTP_TOKEN'), sys.stdin.read(), "
    words = "--on", "Left", python(code + "file=open('seen', 'a'), end='', flush=True)") + " '$HOME; a' *"
    done = fernmark(*DEMO, *words, cwd=tmp_path, env={"FERNMARK_HTTP_TOKEN": "hunter2hunter2"})
    left = json.dumps(results(done)[-1]["events"][0])
    assert (tmp_path / "seen").read_text() == f"['$HOME; a', '*'] None {left}\n"
    assert "hello" in done.stderr


@pytest.mark.parametrize(
    "line",
    [
        'on = [["arrived", "./note it"]]',
        'on = ["arrived", "./note it"]',
        '[[on]]\nevent = "arrived"\ncommand = "./note it"',
        '[on]\narrived = ["./note", "it"]',
    ],
)
def test_a_config_files_command_runs_in_its_folder(tmp_path, line):
    (tmp_path / "c.toml").write_text(line)
    (tmp_path / "note").write_text('#!/bin/sh\ncat > "$1"')
    (tmp_path / "note").chmod(0o755)
    succeeded(fernmark(*DEMO, "--config", tmp_path / "c.toml"))
    assert json.loads((tmp_path / "it").read_text())["type"] == "arrived"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--on", "blnk", "true"], "did you mean 'blink'"),
        (["--on", "blink", "no-such-program"], "no program"),
        (["--on", "blink", "KEY=hunter2 true"], "no program 'KEY...'"),
        (["--on", "blink", "echo 'hunter2"], "an event and a command"),
        (["--webhook", "ftp://me:hunter2@127.0.0.1/"], "http://"),
        (["--webhook", "http://127.0.0.1:99999/hunter2"], "port from 1 to 65535"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(in_process, words, cause):
    line = refusal(in_process(*DEMO, *words))
    assert (cause in line, "hunter2" in line) == (True, False)


def test_a_failure_is_logged_once_and_counted(caplog):
    with contextlib.closing(hook.Hook("on-blink", "blink", ["false"], None, live_run())) as sink:
        for _ in range(3):
            sink.send(BLINK)
        wait_until(lambda: sink.missed == 3)
    assert caplog.messages == ["--on blink: false ended with the code 1"]


def test_a_program_that_hangs_holds_nothing_up_and_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(hook, "LIMIT_SECONDS", 1)
    sink = hook.Hook("on-blink", "blink", ["sh", "-c", "echo $$ >> pids; exec sleep 999"], tmp_path, live_run())
    for _ in range(1000):
        sink.send(BLINK)
    assert sink.missed >= 1000 - 65
    pids = wait_until(lambda: sink.trouble.text and (found := (tmp_path / "pids").read_text().split())[1:] and found)
    sink.close()
    wait_until(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in pids) and sink.missed == 1000)


def test_the_last_event_is_seen_to_after_a_long_silence(monkeypatch):
    class Noting(action.Action):
        def act(self, payload):
            acted.append(time.sleep(0.02))

    acted = []
    monkeypatch.setattr(action, "LIMIT_SECONDS", 0.15)
    with contextlib.closing(Noting("noting", "noting", live_run())) as sink:
        sink.send(BLINK)
        time.sleep(0.4)
        sink.send(BLINK)
    assert (len(acted), sink.missed) == (2, 0)


def test_a_stale_event_is_dropped(monkeypatch):
    class Slow(action.Action):
        def act(self, payload):
            acted.append(time.sleep(0.6))

    acted = []
    monkeypatch.setattr(action, "_STALE_SECONDS", 0.5)
    with contextlib.closing(Slow("slow", "slow", live_run())) as sink:
        sink.send(Report(0, 0, 1, 1, [], events=BLINK.events * 5))
        wait_until(lambda: sink.missed == 4)
    assert (len(acted), sink.trouble.text) == (1, "slow is too slow, so events are dropped")


def test_a_web_hook_gets_every_event_with_its_login(server, in_process):
    lines = results(in_process(*DEMO, "--webhook", f"HTTP://me:p%40ss@{server.host}/a/b?key=1"))
    login = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert server.posts == [("/a/b?key=1", login, event) for line in lines for event in line["events"]] != []


@pytest.mark.parametrize(("status", "cause"), [(500, "status 500"), (302, "status 302"), (None, "refused")])
def test_a_web_hooks_failure_is_one_line_without_its_secrets(server, in_process, status, cause):
    server.status, host = status, server.host if status else f"127.0.0.1:{free_port()}"
    log = succeeded(in_process(*DEMO, "--webhook", f"http://me:hunter2@{host}/hunter2?key=hunter2")).stderr
    assert (log.count(cause), "hunter2" in log, "2 missed by webhook" in log) == (1, False, True)


def test_both_work_from_the_services_unit(server, tmp_path):
    words = "--on", "left", "sh -c 'cat > \"left it\"'", "--webhook", f"http://{server.host}/hunter2", *DEMO[1:]
    succeeded(fernmark("install-service", "--unit-dir", tmp_path, *words, cwd=tmp_path))
    text = (tmp_path / "fernmark.service").read_text()
    assert ("hunter2" in text, "ProtectSystem" in text) == (False, False)
    unit = [line.partition("=")[::2] for line in text.splitlines()]
    lines = [value for key, value in unit if key == "Environment" and "PYTHONPATH" in value]
    lines += (tmp_path / "fernmark.env").read_text().splitlines()[1:]
    variables = {"PATH": os.defpath} | dict(shlex.split(line)[0].split("=", 1) for line in lines)
    command, folder = shlex.split(dict(unit)["ExecStart"]), dict(unit)["WorkingDirectory"].removeprefix("-")
    subprocess.run(command, cwd=folder, env=variables | {"XDG_CACHE_HOME": str(cache_folder().parent)}, check=True)
    assert [json.loads((tmp_path / "left it").read_text())] == [event for _, _, event in server.posts[1:]]

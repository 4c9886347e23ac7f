"""Whoever has arrived gets one `left`, in every output, however the frames end."""

import contextlib
import csv
import json
import signal
import socket
import subprocess
import time
from types import SimpleNamespace

import pytest
from pythonosc.osc_bundle import OscBundle

from benchmarks.processes import free_port
from tests.support.outputs import mosquitto, subscriber
from tests.support.processes import fernmark, is_listening, results, tracking, wait_until, y4m

DEMO = "--source=demo", "--size=320x240"


@pytest.fixture(scope="module")
def face(hopper):
    return hopper[60:400:2, 100:420:2]


def events_of(lines):
    return [event["type"] for line in lines for event in line["events"]]


def assert_one_stay_in_a_line_a_frame(lines, frames):
    assert [(line["frame"], len(line["faces"])) for line in lines] == [(index, 1) for index in range(frames)]
    assert events_of(lines) == ["arrived", "left"]
    end = lines[-1]["time"]
    assert lines[-1]["events"][-1] == {"type": "left", "id": 1, "time": end, "duration": end}


@pytest.mark.parametrize(
    ("words", "frames"),
    [([], 12), (["--max-frames=5"], 5), (["--max-frames=5", "--replay"], 5), (["--max-fps=6"], 3)],
)
def test_the_last_frames_line_has_the_left(in_process, tmp_path, face, words, frames):
    (tmp_path / "clip.y4m").write_bytes(y4m([face] * 12))
    lines = results(in_process("track", "--source=clip.y4m", "--backend=numpy", *words))
    assert_one_stay_in_a_line_a_frame(lines, frames)


def test_so_has_that_of_a_damaged_file(in_process, tmp_path, face):
    (tmp_path / "clip.y4m").write_bytes(y4m([face] * 4) + b"garbage\n" * 9999)
    done = in_process("track", "--source=clip.y4m", "--backend=numpy")
    assert done.returncode == 1
    assert_one_stay_in_a_line_a_frame(list(map(json.loads, done.stdout.splitlines())), 4)


def test_so_has_that_of_a_piped_recording(face):
    lines = results(fernmark("track", "--source=-", "--backend=numpy", input=y4m([face] * 12)))
    assert_one_stay_in_a_line_a_frame(lines, 12)


def test_so_has_that_of_a_recording_that_is_stopped():
    with tracking(*DEMO, stdout=subprocess.PIPE) as daemon:
        first = daemon.stdout.readline()
        daemon.terminate()
        lines = list(map(json.loads, [first, *daemon.stdout]))
    assert len(lines) < 180
    assert_one_stay_in_a_line_a_frame(lines, len(lines))


def test_a_closed_pipe_leaves_the_table_its_left(tmp_path):
    with tracking(*DEMO, "--stdout", "--events-csv", tmp_path / "out", stdout=subprocess.PIPE) as daemon:
        daemon.stdout.readline()
        daemon.stdout.close()
        assert daemon.wait(10) == 0
    assert [row["type"] for row in csv.DictReader((tmp_path / "out").read_text().splitlines())] == ["arrived", "left"]


@pytest.fixture
def camera(tmp_path, face):
    """A daemon with every output that has events, on a live pipe. `heard()` gives each output's events."""
    broker_port, http_port = free_port(), free_port()
    header, _, pixels = y4m([face]).partition(b"\n")
    lines, streamed, datagrams = [], bytearray(), []

    def show(frames):
        for _ in range(frames):
            daemon.stdin.write(pixels)
            daemon.stdin.flush()
            time.sleep(1 / 30)

    def heard():
        with contextlib.suppress(BlockingIOError):
            while True:
                datagrams.append(osc.recv(9999))
        with contextlib.suppress(BlockingIOError):
            while received := stream.recv(1 << 20):
                streamed.extend(received)
        lines[:] = map(json.loads, (tmp_path / "out.jsonl").read_bytes().split(b"\n")[:-1])
        addresses = [message.address for datagram in datagrams for message in OscBundle(datagram)]
        return {
            "jsonl": events_of(lines),
            "csv": [row["type"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())],
            "mqtt": [json.loads(payload)["type"] for payload in client.heard("fernmark/a/event/")],
            "osc": [address.removeprefix("/event/") for address in addresses if address.startswith("/event/")],
            "http": events_of(json.loads(line[5:]) for line in streamed.split(b"\n")[:-1] if line[:5] == b"data:"),
        }

    def all_heard(*events):
        return wait_until(lambda: all(each == list(events) for each in heard().values()))

    with contextlib.ExitStack() as stack:
        stack.enter_context(mosquitto(tmp_path, broker_port))
        client = stack.enter_context(subscriber(broker_port))
        osc = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        osc.bind(("127.0.0.1", 0))
        osc.setblocking(False)
        files = "--jsonl=out.jsonl", "--events-csv=out.csv", "--record=out.mp4"
        network = (
            f"--mqtt=127.0.0.1:{broker_port}",
            "--mqtt-device=a",
            "--http",
            http_port,
            "--osc",
            osc.getsockname()[1],
        )
        daemon = stack.enter_context(tracking("--source=-", *files, *network, stdin=subprocess.PIPE, cwd=tmp_path))
        wait_until(lambda: is_listening(http_port) and (tmp_path / "out.mp4").exists())
        stream = stack.enter_context(socket.create_connection(("127.0.0.1", http_port)))
        stream.sendall(b"GET /events HTTP/1.0\r\n\r\n")
        assert stream.recv(20).split()[1] == b"200"
        stream.setblocking(False)
        daemon.stdin.write(header + b"\n")
        for _ in range(4):
            show(5)
            heard()  # before the sockets' buffers fill
        all_heard("arrived")
        yield SimpleNamespace(daemon=daemon, show=show, all_heard=all_heard, lines=lines)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_gives_a_left_in_every_output(camera, number):
    camera.daemon.send_signal(number)
    assert camera.daemon.wait(10) == 0
    camera.all_heard("arrived", "left")
    assert (b"stopped by SIGHUP" in camera.daemon.stderr.read()) == (number == signal.SIGHUP)


def test_silence_gives_one_left_in_every_output_in_a_line_like_any_other(camera):
    camera.all_heard("arrived", "left")  # though no frame has come
    *_, before, line = camera.lines
    assert (list(line), line["faces"], line["no_frame"]) == ([*before, "no_frame"], [], True)
    assert line["events"][0]["time"] == before["time"]
    camera.show(3)
    camera.daemon.stdin.close()
    camera.all_heard("arrived", "left", "arrived", "left")
    times = [line["time"] for line in camera.lines]
    assert times == sorted(set(times))
    assert [line["frame"] for line in camera.lines] == list(range(len(times)))


def test_under_nohup_a_hang_up_is_ignored():
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with tracking(*DEMO, "--replay", "--max-frames=10", stdout=subprocess.PIPE, preexec_fn=nohup) as daemon:
        daemon.stdout.readline()
        daemon.send_signal(signal.SIGHUP)
        assert len(daemon.stdout.readlines()) == 9

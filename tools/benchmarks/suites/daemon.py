"""The daemon as a process: start-up, memory, a long run, and consumers that do not keep up. Linux only."""

import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import numpy as np

import edgeruntime
from benchmarks.bench import Bench
from benchmarks.processes import free_port, mebibytes
from edgeruntime.sources.base import Capture
from edgeruntime.sources.demo import demo_frames
from fernmark.bench.figures import Figure

SOAK_FRAMES = 200_000
_MQTT_ACCEPTED = b"\x20\x02\x00\x00"


def measure(bench: Bench) -> Iterator[Figure]:
    yield from start_up(bench)
    yield from soak(bench)
    yield from slow_consumers(bench)


@contextlib.contextmanager
def _daemon(bench: Bench, *words: object, **pipes: Any) -> Iterator[Any]:
    command = [sys.executable, "-m", "edgeruntime", "--model", bench.model_path, *words]
    variables = os.environ | {"PYTHONPATH": str(Path(edgeruntime.__file__).parents[1])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | pipes
    with subprocess.Popen(list(map(str, command)), env=variables, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()  # so that it ends its hooks


def _y4m(width: int, height: int) -> tuple[bytes, list[bytes]]:
    """The header, and the demo's frames followed by empty ones."""
    grays = [frame.gray for frame in demo_frames(None, Capture((width, height)))]
    frames = [
        b"FRAME\n" + gray.tobytes() + bytes(width * height // 2) for gray in [*grays, *[np.zeros_like(grays[0])] * 70]
    ]
    return f"YUV4MPEG2 W{width} H{height} F30:1 C420\n".encode(), frames


def start_up(bench: Bench) -> Iterator[Figure]:
    (header, frames), waits, backend = _y4m(640, 480), [], bench.model.backend
    for _ in range(5):
        began = time.monotonic()
        with _daemon(bench, "--source", "-", "--backend", backend, stdout=subprocess.PIPE) as process:
            for index, frame in enumerate([header + frames[0], *frames[1:]]):
                process.stdin.write(frame)
                process.stdin.flush()
                process.stdout.readline()
                waits += [time.monotonic() - began] * (index == 0)
            peak = mebibytes(process, "VmHWM")
    yield Figure(f"Start to first result, {backend}, Y4M on standard input, s", float(np.median(waits)), "<= 0.35")
    yield Figure("Its peak memory at 640x480, MiB", peak, "<= 64")


def soak(bench: Bench) -> Iterator[Figure]:
    header, frames = _y4m(320, 240)
    with tempfile.TemporaryDirectory() as folder:
        outputs = "--jsonl", Path(folder, "out.jsonl"), "--jsonl-max-mb", 5
        with _daemon(bench, "--source", "-", "--every-frame", "--backend", bench.model.backend, *outputs) as process:
            process.stdin.write(header)
            readings = []
            for index in range(SOAK_FRAMES + 2000):
                process.stdin.write(frames[index % len(frames)])
                if index in (1999, SOAK_FRAMES + 1999):
                    time.sleep(0.2)
                    readings.append((mebibytes(process), len(os.listdir(f"/proc/{process.pid}/fd"))))
    memory, descriptors = np.subtract(readings[1], readings[0])
    yield Figure(f"Memory growth over {SOAK_FRAMES:,} frames with a face coming and going, MiB", memory, "< 5")
    yield Figure("Descriptors leaked in that run", descriptors, "= 0")


def slow_consumers(bench: Bench) -> Iterator[Figure]:
    """All at once: an unread pipe, a broker and a listener that have stopped reading, three dead UDP ports, a
    dead web hook, and a hook that hangs. A rule keeps those two busy.
    """
    with contextlib.ExitStack() as stack:
        broker = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(
            target=lambda: stack.enter_context(broker.accept()[0]).sendall(_MQTT_ACCEPTED), daemon=True
        ).start()
        bad = (
            "--mqtt",
            f"127.0.0.1:{broker.getsockname()[1]}",
            "--mqtt-frames",
            "--osc",
            free_port(),
            "--opentrack",
            free_port(),
        )
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "rule.toml")
        config.write_text('[[rule]]\nname = "tilted"\nwhen = { "pose.roll" = { above = 0 } }')
        actions = "--config", config, "--on", "tilted", "sleep 999", "--webhook", f"http://127.0.0.1:{free_port()}/"
        usual, _, _ = _live_run(bench, False)
        rate, growth, missed = _live_run(bench, True, *bad, *actions, "--vmc", free_port())
    yield Figure(
        "Fall of a 120 fps source's frame rate with eight dead or deaf consumers, %",
        max(100 * (1 - rate / usual), 0),
        "< 5",
        f"{rate:.1f} against {usual:.1f}",
    )
    yield Figure(
        "Memory growth meanwhile, MiB",
        growth,
        "< 1",
        "missed: " + ", ".join(f"{name} {count}" for name, count in missed.items()),
    )


def _live_run(bench: Bench, deaf: bool, *words: object) -> tuple[float, float, dict[str, str]]:
    port = free_port()

    def reading() -> tuple[float, int, float, str]:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as reply:
            metrics = reply.read().decode()
        return (
            time.monotonic(),
            int(re.findall(r"\nfernmark_frames_total (\d+)", metrics)[0]),
            mebibytes(process),
            metrics,
        )

    source = "--source", "demo", "--replay", "--fps", 120, "--backend", bench.model.backend, "--stdout", "--http", port
    with (
        _daemon(bench, *source, *words, stdout=subprocess.PIPE if deaf else subprocess.DEVNULL) as process,
        socket.socket() as listener,
    ):
        time.sleep(2)
        if deaf:
            listener.connect(("127.0.0.1", port))
            listener.sendall(b"GET /events HTTP/1.0\r\n\r\n")
        time.sleep(2)
        before = reading()
        time.sleep(20)
        after = reading()
    return (
        (after[1] - before[1]) / (after[0] - before[0]),
        after[2] - before[2],
        dict(re.findall(r'missed_total\{output="([\w-]+)"} (\d+)', after[3])),
    )

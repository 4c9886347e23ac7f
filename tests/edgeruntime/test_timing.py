"""Live pipes stay fresh, recordings lose nothing, and what is lost is counted."""

import json
import re
import select
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from edgeruntime.daemon.rate_cap import RateCap
from edgeruntime.sources.base import Capture, Frame
from edgeruntime.sources.live import LiveSource
from edgeruntime.sources.liveness import Liveness
from edgeruntime.sources.opening import open_source
from tests.support.processes import fernmark, program, results, running, tracking, wait_until, y4m

# 64x48 frames, each beginning with the time at which it is due. A decoder computes until then; a camera sleeps.
SENDER = """
import struct, sys, time
kind, fps, count, header = sys.argv[1], float(sys.argv[2]), int(sys.argv[3]), sys.argv[4].encode()
began = time.monotonic()
sys.stdout.buffer.write(header)
for index in range(count):
    due = began + index / fps
    while (left := due - time.monotonic()) > 0:
        if kind == "camera":
            time.sleep(left)
    sys.stdout.buffer.write(b"FRAME\\n" * bool(header) + struct.pack("d", due).ljust(4608))
    sys.stdout.buffer.flush()
"""


def sent(kind, fps, count, stated_fps, tracking_seconds):
    """Each frame that a slow tracker gets, as its time, when it was due and when it was read; and the drops."""
    header = f"YUV4MPEG2 W64 H48 F{stated_fps}:1\n" if stated_fps else ""
    with running(sys.executable, "-c", SENDER, kind, fps, count, header, stdout=subprocess.PIPE) as sender:
        source, rows = open_source(f"/dev/fd/{sender.stdout.fileno()}", Capture((64, 48))), []
        try:
            while True:
                if frame := source.read():
                    rows.append((frame.time, frame.gray[0, :8].view(np.float64)[0], time.monotonic()))
                    time.sleep(tracking_seconds)
        except StopIteration:
            source.close()
    return *np.transpose(rows), source.dropped


@pytest.mark.parametrize(("fps", "stated_fps"), [(30, None), (120, None), (500, None), (60, 60)])
def test_a_live_pipe_is_never_half_a_second_late(fps, stated_fps):
    times, due, read, dropped = sent("camera", fps, 2 * fps, stated_fps, 0.05)
    settled = read > read[0] + 1
    assert (read - due)[settled].max() < 0.5
    assert len(times) + dropped == 2 * fps
    assert np.ptp(times[settled]) == pytest.approx(np.ptp(due[settled]), abs=0.15)


@pytest.mark.parametrize(
    ("kind", "fps", "stated_fps"),
    [("decoder", 100, None), ("decoder", 100, 100), ("decoder", 1e6, None), ("camera", 100, 25)],
)
def test_a_recording_loses_nothing_to_a_slow_tracker(kind, fps, stated_fps):
    times, _, _, dropped = sent(kind, fps, 60, stated_fps, 0.025)
    assert dropped == 0
    np.testing.assert_allclose(times, np.arange(60) / (stated_fps or 30))


def test_a_camera_stays_live_through_a_hitch_and_hours_of_drift():
    liveness = Liveness(0)
    for index in range(100_000):
        liveness.note(index / 30.1, 0.03, 30)
    for index in range(45):
        liveness.note(100_045 / 30.1 + index / 1000, 1.5 * (index == 0), 30)
        assert liveness.live


def test_a_download_that_stalls_is_still_a_recording():
    liveness = Liveness(0)
    for index in range(300):
        stalled = index >= 200
        liveness.note(index / 500 + 3 * stalled, 3 if index == 200 else 0.001, 30)
        assert not liveness.live


@pytest.mark.parametrize("raw", [False, True])
def test_a_piped_file_loses_nothing_to_a_slow_reader_or_the_recorder(tmp_path, hopper, raw):
    face = hopper[60:400:2, 100:420:2]
    (tmp_path / "clip").write_bytes((face.tobytes() + bytes(face.size // 2)) * 150 if raw else y4m([face] * 150))
    words = "--source", "-", "--size", "160x170", "--record", tmp_path / "out.mp4"
    with (
        running("cat", tmp_path / "clip", stdout=subprocess.PIPE) as cat,
        tracking(*words, stdin=cat.stdout, stdout=subprocess.PIPE) as daemon,
    ):
        lines = [daemon.stdout.readline()]
        time.sleep(1.5)
        lines += daemon.stdout.readlines()
        assert daemon.wait(30) == 0
    assert [json.loads(line)["time"] for line in lines] == [round(index / 30, 6) for index in range(150)]
    count = "-v error -count_packets -show_entries stream=nb_read_packets -of csv=p=0"
    assert int(subprocess.check_output([program("ffprobe"), *count.split(), tmp_path / "out.mp4"])) == 150


def test_frames_without_a_clock_make_a_source_a_recording():
    source = LiveSource(lambda: (Frame(np.zeros((2, 2), np.uint8), at) for at in range(3)))
    wait_until(source.read)
    source.close()
    assert not source.live


def test_every_line_that_a_stalled_reader_misses_is_counted():
    with tracking("--source", "demo", "--replay", "--fps", 120, "--max-frames", 90, stdout=subprocess.PIPE) as daemon:
        assert daemon.wait(60) == 0
        lines, summary = daemon.stdout.readlines(), daemon.stderr.read().decode()
    assert len(lines) + int(re.search(r"(\d+) missed by stdout", summary)[1]) == 90


def test_a_signal_ends_the_wait_for_a_piped_files_reader(hopper):
    with tracking("--source", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemon:
        clip = y4m([hopper[60:400:2, 100:420:2]] * 55)
        feeder = threading.Thread(target=lambda: (daemon.stdin.write(clip), daemon.stdin.close()))
        feeder.start()
        daemon.stdout.peek(1)
        feeder.join()
        time.sleep(1)
        daemon.terminate()
        assert daemon.wait(10) == 0


def test_max_fps_skips_frames_and_keeps_their_times():
    done = fernmark("track", "--source", "demo", "--size", "320x240", "--backend", "numpy", "--max-fps", 5)
    assert [(line["time"], len(line["faces"])) for line in results(done)] == [(index / 5, 1) for index in range(30)]
    assert re.search(r"30 frames .* 0 dropped, 150 skipped", done.stderr)


@pytest.mark.parametrize(("cap", "expected"), [(20, 200), (7, 70), (30, 300), (100, 300)])
def test_the_cap_is_met_whatever_the_sources_rate(cap, expected):
    assert sum(map(RateCap(cap).admits, np.round(np.arange(300) / 30, 3))) == expected


def test_a_gap_earns_no_burst():
    assert list(filter(RateCap(2).admits, [0, 0.1, 60, 60.1, 60.2, 60.5, 0, 0.1])) == [0, 60, 60.5, 0]


def test_what_a_camera_sent_before_we_began_is_dropped():
    with running(sys.executable, "-c", SENDER, "camera", 30, 90, "", stdout=subprocess.PIPE) as sender:
        select.select([sender.stdout], [], [])
        time.sleep(0.4)
        source = open_source(f"/dev/fd/{sender.stdout.fileno()}", Capture((64, 48)))
        opened = time.monotonic()
        time.sleep(0.15)  # the model loads
        due = wait_until(source.read).gray[0, :8].view(np.float64)[0]
        source.close()
    assert due > opened

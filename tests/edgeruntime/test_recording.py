import signal
import subprocess
import threading

import cv2
import pytest

from edgeruntime.sinks.base import Background, Report, Sink
from tests.support.processes import fernmark, results, tracking, wait_until, y4m


def test_a_stuck_sink_misses_the_oldest_reports():
    class Stuck(Sink):
        def send(self, report):
            got.append(report.frame)
            freed.wait()

    got, freed = [], threading.Event()
    sink = Background(Stuck(), 3)
    for index in range(100):
        sink.send(Report(index, 0, 1, 1, []))
        wait_until(lambda: got)
    freed.set()
    sink.close()
    assert (got, sink.missed) == ([0, 97, 98, 99], 96)


def played(path):
    video = cv2.VideoCapture(str(path))
    frames = []
    while (frame := video.read()[1]) is not None:
        frames.append(frame)
    return frames, video.get(cv2.CAP_PROP_FPS)


@pytest.mark.parametrize("name", ["out.mp4", "out.MKV", "out.avi"])
def test_a_recording_plays_after_ctrl_c(tmp_path, name):
    with tracking("--source", "demo", "--replay", "--record", tmp_path / name, stdout=subprocess.PIPE) as daemon:
        for _ in range(20):
            daemon.stdout.readline()
        daemon.send_signal(signal.SIGINT)
        assert daemon.wait(10) == 0
    frames, _ = played(tmp_path / name)
    assert len(frames) >= 18
    assert (frames[-1][..., 1].astype(int) - frames[-1][..., 2] > 40).sum() > 100  # the green points


def test_a_recording_keeps_the_clips_rate_and_replaces_nothing(tmp_path, hopper):
    (tmp_path / "out.mp4").write_text("precious")
    results(
        fernmark(
            "track",
            "--source",
            "-",
            "--every-frame",
            "--record",
            tmp_path / "out.mp4",
            input=y4m([hopper[1:, 1:]] * 9, 12),
        )
    )
    frames, fps = played(tmp_path / "out-2.mp4")
    assert (len(frames), fps, (tmp_path / "out.mp4").read_text()) == (9, 12, "precious")

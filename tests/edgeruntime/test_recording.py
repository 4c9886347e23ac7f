import json
import signal
import subprocess
import threading
import time

import numpy as np
import pytest

from edgeruntime import FernmarkError
from edgeruntime.daemon.background import Background
from edgeruntime.sinks.base import Report, Sink
from edgeruntime.sinks.record import Recorder
from edgeruntime.sinks.run import Run
from tests.support.outputs import chromium, live_run
from tests.support.processes import fernmark, program, refusal, results, tracking, wait_until, with_file_limit, y4m

ENDINGS = [".mp4", ".mov", ".MKV", ".avi"]


def test_a_stuck_sink_misses_the_oldest_reports():
    class Stuck(Sink):
        backlog = 3

        def send(self, report):
            got.append(report.frame)
            freed.wait()

    got, freed = [], threading.Event()
    sink = Background(Stuck(), live_run().source)
    for index in range(100):
        sink.send(Report(index, 0, 1, 1, []))
        wait_until(lambda: got)
    freed.set()
    sink.close()
    assert (got, sink.missed) == ([0, 97, 98, 99], 96)


def test_a_failure_on_the_last_report_is_raised_at_the_end():
    class Failing(Sink):
        backlog = 3

        def send(self, report):
            time.sleep(0.05)
            raise FernmarkError("the last one")

    sink = Background(Failing(), live_run().source)
    sink.send(Report(0, 0, 1, 1, []))
    with pytest.raises(FernmarkError, match="the last one"):
        sink.close()


def played(path):
    """(N, H, W, 3) RGB frames and their times, as FFmpeg's own programs read them without complaint."""
    entries = "-v error -of json -show_entries stream=codec_name,width,height:packet=dts_time"
    about = json.loads(subprocess.check_output([program("ffprobe"), *entries.split(), path]))
    output = "-vsync passthrough -enc_time_base -1 -f rawvideo -pix_fmt rgb24 -"
    done = subprocess.run([program("ffmpeg"), "-v", "error", "-i", path, *output.split()], capture_output=True)
    (stream,) = about["streams"]
    assert (stream["codec_name"], done.returncode) == ("h264", 0)
    frames = np.frombuffer(done.stdout, np.uint8).reshape(-1, stream["height"], stream["width"], 3)
    return frames, [float(packet["dts_time"]) for packet in about["packets"]]


def record(path, model, frames, *cap):
    recorder = Recorder(path, Run(model), *cap)
    for at, gray in frames:
        recorder.send(Report(0, at, gray.shape[1], gray.shape[0], [], gray=gray))
    recorder.close()


def stopped(path, number):
    """Record a live source for a second and a half, and send a signal."""
    words = "--source", "demo", "--size", "320x240", "--replay", "--record", path
    with tracking(*words, stdout=subprocess.PIPE) as daemon:
        while json.loads(daemon.stdout.readline())["time"] < 1.5:
            pass
        daemon.send_signal(number)
        return daemon.wait(10)


@pytest.mark.parametrize(
    ("ending", "number"), [(".mp4", signal.SIGINT), (".mkv", signal.SIGKILL), (".avi", signal.SIGKILL)]
)
def test_a_recording_plays_however_it_is_stopped(tmp_path, ending, number):
    assert stopped(tmp_path / f"out{ending}", number) == (0 if number == signal.SIGINT else -number)
    frames, times = played(tmp_path / f"out{ending}")
    assert times[-1] > 0.8
    assert (frames[-1][..., 1].astype(int) - frames[-1][..., 0] > 40).sum() > 50  # the green points


def test_a_browser_plays_a_recording_that_was_killed(tmp_path):
    stopped(tmp_path / "out.mp4", signal.SIGKILL)
    (tmp_path / "page.html").write_text('<video src="out.mp4" muted autoplay></video>')
    with chromium() as browser:
        browser.get((tmp_path / "page.html").as_uri())
        script = "const v = document.querySelector('video');"
        script += "return (v.ended || v.error) && [v.error?.message, v.videoWidth, v.currentTime > 0.8]"
        assert wait_until(lambda: browser.execute_script(script), 30) == [None, 320, True]


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_frame_keeps_its_time(tmp_path, numpy_model, hopper, ending):
    times = [0, 0.5, 0.52, 0.56, 0.6, 7, 7.04, 8]
    record(tmp_path / f"out{ending}", numpy_model, [(100 + at, hopper[:64, :64]) for at in times])
    frames, recorded = played(tmp_path / f"out{ending}")
    assert len(frames) == len(times)
    np.testing.assert_allclose(recorded, times, atol=1e-3)


def test_a_frame_of_another_shape_is_fitted_in(tmp_path, numpy_model):
    shapes = [(60, 120), (300, 300), (1, 1)]
    record(tmp_path / "out.mp4", numpy_model, enumerate(np.full(shape, 200, np.uint8) for shape in shapes))
    assert [(frame[30, :, 0] > 100).sum() for frame in played(tmp_path / "out.mp4")[0]] == [120, 60, 60]


def test_a_recording_keeps_the_clips_rate_and_replaces_nothing(tmp_path, hopper):
    (tmp_path / "12:30.mp4").write_text("precious")
    results(
        fernmark(
            "track",
            "--source=-",
            "--backend=numpy",
            "--record",
            "12:30.mp4",
            input=y4m([hopper[1:, 1:]] * 9, 12),
            cwd=tmp_path,
        )
    )
    np.testing.assert_allclose(played(tmp_path / "12:30-2.mp4")[1], np.arange(9) / 12, atol=1e-3)
    assert (tmp_path / "12:30.mp4").read_text() == "precious"


@pytest.mark.parametrize(("ending", "pace"), [(".mp4", "--no-replay"), (".mkv", "--replay")])
def test_a_full_disk_is_an_error_and_leaves_what_fitted(tmp_path, ending, pace):
    words = "--source", "demo", pace, "--size", "320x240", "--backend", "numpy", "--record", tmp_path / f"out{ending}"
    done = fernmark("track", *words, "--max-frames", 180, **with_file_limit(40_000))
    assert f"out{ending}: File too large" in refusal(done)
    assert len(played(tmp_path / f"out{ending}")[0]) > 3


def test_the_cap_keeps_the_newest_files_and_spares_the_users(tmp_path, numpy_model):
    (tmp_path / "out-2.mp4").write_text("precious")
    noise = np.random.default_rng(0).integers(0, 256, (200, 64, 64), np.uint8)
    record(tmp_path / "out.mp4", numpy_model, zip(np.arange(200) / 10, noise, strict=True), 0.02)
    files = sorted(tmp_path.iterdir(), key=lambda file: int(file.stem.partition("-")[2]))
    assert (len(files), files[0].read_text()) == (4, "precious")
    assert all(len(played(file)[0]) and file.stat().st_size < 50_000 for file in files[1:])
    assert np.abs(played(files[-1])[0][-1, ..., 1] - noise[-1].astype(int)).mean() < 25


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("size", "matrix"), [((1280, 720), "bt709"), ((720, 1280), "bt709"), ((640, 480), "smpte170m")]
)
def test_colours_are_tagged_and_play_right(tmp_path, numpy_model, size, matrix, ending):
    colours = np.array([[220, 40, 30], [50, 200, 40], [30, 60, 210], [230, 160, 120]], np.uint8)  # RGB
    picture = np.repeat(colours[:, None, ::-1], size[0], 1).repeat(size[1] // 4, 0)
    recorder = Recorder(path := tmp_path / f"out{ending}", Run(numpy_model))
    recorder.send(Report(0, 0, *size, [], gray=picture[..., 1], colour=lambda: picture))
    recorder.close()
    entries = "-v error -of json -show_entries stream=color_range,color_space,color_transfer,color_primaries"
    (tags,) = json.loads(subprocess.check_output([program("ffprobe"), *entries.split(), path]))["streams"]
    expected = {"color_range": "tv", "color_space": matrix, "color_transfer": "bt709", "color_primaries": "bt709"}
    assert tags == expected
    np.testing.assert_allclose(played(path)[0][0, size[1] // 8 :: size[1] // 4, 99], colours, atol=4)

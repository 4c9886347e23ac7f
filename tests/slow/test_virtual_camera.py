"""The real picamera2 and libcamera, on libcamera's virtual camera playing a face."""

import json
import platform
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgeruntime import Tracker
from tests.support.processes import ROOT, program, running

pytestmark = pytest.mark.slow
CAMERA = """"cam0":
  supported_formats:
  - {width: 640, height: 480, frame_rates: [30]}
  frames: {path: /frames}
  model: "virtual"
"""


@pytest.fixture(scope="module")
def scene(hopper):
    return np.pad(hopper[:480], ((0, 0), (64, 64)), "edge")


@pytest.fixture(scope="module")
def daemon(roots, scene):
    root = roots / "camera"
    shutil.rmtree(root / "site/edgeruntime", ignore_errors=True)
    shutil.copytree(ROOT / "edgeruntime", root / "site/edgeruntime")
    shutil.copy(Path(__file__).with_name("virtual_camera.py"), root)
    for folder in ("frames", "usr/share/libcamera/pipeline/virtual"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "usr/share/libcamera/pipeline/virtual/virtual.yaml").write_text(CAMERA)
    cv2.imwrite(str(root / "frames/0.jpg"), cv2.cvtColor(scene, cv2.COLOR_GRAY2BGR))
    libraries = ":".join(f"/usr/lib/{platform.machine()}-linux-gnu/{name}" for name in ("blas", "lapack"))
    variables = {"PYTHONPATH": "/site", "LD_LIBRARY_PATH": libraries, "LIBCAMERA_LOG_LEVELS": "*:FATAL"}
    command = program("chroot"), root, "/usr/bin/python3", "/virtual_camera.py"
    return lambda *words, **more: running(*command, *words, env=variables | more, stdout=subprocess.PIPE)


def test_with_no_source_it_tracks_the_first_camera_and_stops_cleanly(daemon, model, scene):
    with daemon() as process:
        lines = [json.loads(process.stdout.readline()) for _ in range(60)]
        process.terminate()
        assert process.wait(10) == 0
    assert [[face["id"] for face in line["faces"]] for line in lines] == [[1]] * 60
    tracker = Tracker(model)
    expected = [tracker.update(scene, line["time"]) for line in lines][-1][0]
    assert np.abs(lines[-1]["faces"][0]["points"] - expected.points).mean() < 2
    assert (np.diff([line["time"] for line in lines]) > 0).all()
    assert "unix_time" in lines[0]


def test_looking_at_sensor_modes_allocates_no_buffers(daemon):
    with daemon("--max-frames", 2, SENSOR_MODES=3) as process:
        lines, messages = process.communicate(timeout=60)
    assert (len(lines.splitlines()), messages.count(b"configured"), messages.count(b"allocated")) == (2, 3, 1)


def test_a_busy_camera_is_retried_until_it_is_free(daemon):
    with daemon("--source", "picamera:0", BUSY_SECONDS=2) as process:
        assert b"busy; retrying" in process.stderr.readline()
        assert json.loads(process.stdout.readline())["faces"]


def test_an_absent_camera_is_named(daemon):
    with daemon("--source", "picamera:1") as process:
        assert b"picamera:1: no such camera" in process.stderr.readline()

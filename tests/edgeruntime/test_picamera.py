"""What libcamera's virtual camera cannot show: padded rows, sensor modes, autofocus and stalls."""

import contextlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from edgeruntime.sources.base import Capture, SourceLostError
from edgeruntime.sources.picamera import picamera_frames, widest_mode

CAMERA_V2 = [
    {"size": (640, 480), "fps": 206.65, "bit_depth": 10, "crop_limits": (1000, 752, 1280, 960)},
    {"size": (1640, 1232), "fps": 41.85, "bit_depth": 10, "crop_limits": (0, 0, 3280, 2464)},
    {"size": (1920, 1080), "fps": 47.57, "bit_depth": 10, "crop_limits": (680, 692, 1920, 1080)},
    {"size": (3280, 2464), "fps": 21.19, "bit_depth": 10, "crop_limits": (0, 0, 3280, 2464)},
]


@pytest.fixture
def camera(monkeypatch):
    """Gives two frames and stalls. As in picamera2, stopping before the stale job is cancelled would hang."""

    class Picamera2:
        camera_controls = ("FrameDurationLimits", "AfMode", "ScalerCrop")
        sensor_modes = CAMERA_V2
        present, busy, frames, held, stale_job, closed = 1, False, 0, 0, False, False
        buffer = np.zeros((360, 384), np.uint8)

        def __init__(self, number):
            if self.busy:
                raise RuntimeError("Camera __init__ sequence did not complete.") from RuntimeError(
                    "Device or resource busy"
                )
            Picamera2.opened = self

        global_camera_info = classmethod(lambda cls: [{"Id": "/base/imx219"}] * cls.present)
        create_video_configuration = dict

        def configure(self, configuration):
            self.configuration = configuration

        def camera_configuration(self):
            return self.configuration

        def capture_request(self, wait):
            if self.frames == 2:
                self.stale_job = True
                raise TimeoutError
            self.frames, self.held = self.frames + 1, self.held + 1
            self.buffer[:240, :320] = self.frames
            return SimpleNamespace(
                get_metadata=lambda: {"SensorTimestamp": self.frames * 40_000_000}, release=self.release
            )

        def release(self):
            self.held -= 1

        def cancel_all_and_flush(self):
            self.stale_job = False

        def stop(self):
            assert not self.stale_job

        start = stop

        def close(self):
            self.closed = True

    def mapped(request, stream, write):
        return contextlib.nullcontext(SimpleNamespace(array=Picamera2.buffer))

    controls = SimpleNamespace(AfModeEnum=SimpleNamespace(Continuous="continuous"))
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2, MappedArray=mapped))
    monkeypatch.setitem(
        sys.modules, "libcamera", SimpleNamespace(controls=controls, ColorSpace=SimpleNamespace(Sycc=lambda: "sYCC"))
    )
    return Picamera2


def test_padded_frames_are_copied_and_a_stall_is_cleaned_up(camera):
    frames = picamera_frames(0, Capture((320, 240), 25))
    first, second = next(frames), next(frames)
    with pytest.raises(SourceLostError, match="stalled"):
        next(frames)
    np.testing.assert_array_equal([first.gray, second.gray], np.broadcast_to([[[1]], [[2]]], (2, 240, 320)))
    assert second.time - first.time == pytest.approx(0.04)
    assert (camera.opened.held, camera.opened.closed) == (0, True)
    assert camera.opened.configuration["controls"] == {"FrameDurationLimits": (40000, 40000), "AfMode": "continuous"}
    assert camera.opened.configuration["sensor"]["output_size"] == (1640, 1232)


@pytest.mark.parametrize(("trouble", "cause"), [({"present": 0}, "no such camera"), ({"busy": True}, "resource busy")])
def test_an_absent_or_busy_camera_may_come_back(camera, trouble, cause):
    for name, value in trouble.items():
        setattr(camera, name, value)
    with pytest.raises(SourceLostError, match=cause):
        next(picamera_frames(0, Capture()))


@pytest.mark.parametrize(
    ("size", "fps", "mode"), [((640, 480), 30, 1), ((640, 480), 90, 0), ((2560, 1920), 15, 3), ((640, 480), 500, 0)]
)
def test_the_widest_view_at_the_rate_is_chosen(size, fps, mode):
    assert widest_mode(CAMERA_V2, size, fps) is CAMERA_V2[mode]

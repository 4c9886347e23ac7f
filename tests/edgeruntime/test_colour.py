"""Colour reaches the outputs that show pictures, and costs nothing otherwise."""

import io
import subprocess

import cv2
import numpy as np
import pytest

from edgeruntime import draw
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.http.pictures import Preview, plain_png
from edgeruntime.sources.base import Capture
from edgeruntime.sources.files import colour_frames, picture_frames, video_frames
from edgeruntime.sources.yuv import yuv_frames
from tests.support.made_faces import changed_face, made_face
from tests.support.processes import fernmark, program, succeeded, y4m

QUARTERS = np.array([[[30, 40, 220], [40, 200, 50]], [[210, 60, 30], [120, 160, 230]]], np.uint8)
PICTURE = QUARTERS.repeat(32, 0).repeat(48, 1)


def quarters(picture):
    height, width = picture.shape[:2]
    return picture[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def encoded(words, pictures=(PICTURE, 255 - PICTURE)):
    command = [program("ffmpeg"), *f"-v error -f rawvideo -pix_fmt bgr24 -s 96x64 -i - {words}".split()]
    return subprocess.run(command, input=np.array(pictures).tobytes(), capture_output=True, check=True).stdout


@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj420p", "yuv422p", "yuv411p", "yuv444p", "yuv420p10le", "raw"])
def test_each_yuv_frame_keeps_its_own_colours(pixels):
    words = "yuvj420p -f rawvideo" if pixels == "raw" else f"{pixels} -strict -1 -f yuv4mpegpipe"
    width = 96 if "10" in pixels else 97  # FFmpeg cuts deep chroma short at an odd width
    content = encoded(f"-s {width}x65 -pix_fmt {words} -")
    frames = list(yuv_frames(io.BytesIO(content), "in", Capture((width, 65), colour=True)))
    np.testing.assert_allclose([quarters(frame.colour()) for frame in frames], [QUARTERS, 255 - QUARTERS], atol=4)
    assert [frame.progress for frame in frames] == [0.5, 1]


def test_chroma_is_not_read_unless_it_is_wanted_and_grey_video_has_none():
    class Counting(io.BytesIO):
        taken = 0

        def readinto(self, space):
            self.taken += memoryview(space).nbytes
            return super().readinto(space)

    gray = PICTURE[..., 0].copy()
    stream = Counting(y4m([gray] * 9))
    assert [frame.colour for frame in yuv_frames(stream, "in", Capture())] == [None] * 9
    assert stream.taken <= 10 * gray.size
    mono = io.BytesIO(y4m([gray], colour="mono", other_bytes=0))
    assert [frame.colour for frame in yuv_frames(mono, "in", Capture(colour=True))] == [None]


def test_videos_and_pictures_give_colour_at_the_asked_size_after_they_are_closed(tmp_path):
    encoded(f"-pix_fmt yuv420p -qp 0 {tmp_path}/clip.mp4")
    for name, picture in (("1.png", PICTURE), ("2.png", 255 - PICTURE)):
        cv2.imwrite(str(tmp_path / name), picture)
    for read, path in ((video_frames, tmp_path / "clip.mp4"), (picture_frames, tmp_path)):
        pictures = [frame.colour() for frame in list(read(path, Capture((60, 40), colour=True)))]
        assert np.shape(pictures) == (2, 40, 60, 3)
        np.testing.assert_allclose(list(map(quarters, pictures)), [QUARTERS, 255 - QUARTERS], atol=5)
        assert [frame.colour for frame in read(path, Capture())] == [None, None]


def test_a_pipe_is_recorded_in_colour_turned_and_mirrored(tmp_path):
    words = "--source=-", "--backend=numpy", "--rotate=90", "--mirror", "--record", tmp_path / "out.mp4"
    succeeded(fernmark("track", *words, input=encoded("-pix_fmt yuv420p -f yuv4mpegpipe -")))
    picture, _ = next(colour_frames(tmp_path / "out.mp4"))
    np.testing.assert_allclose(quarters(picture), QUARTERS.swapaxes(0, 1), atol=12)


def test_the_preview_is_in_colour_with_opencv_and_without():
    preview = Preview()
    preview.latest = Report(0, 0, 96, 64, [], gray=PICTURE[..., 1], colour=lambda: PICTURE)
    for content in (preview.picture()[1], plain_png(PICTURE)):
        shown = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
        np.testing.assert_allclose(quarters(shown), QUARTERS, atol=4)


def test_an_open_eye_is_drawn_with_its_iris_and_gaze():
    face = made_face(np.linspace((0, 290), (200, 290), 68), eyes_open=(np.nan, 1.0), irises=[[60, 150], [140, 150]])

    def bounds():
        rows, columns = np.nonzero(draw(np.zeros((300, 300), np.uint8), [face])[:200].any(2))
        return columns.min(), rows.min(), columns.max(), rows.max()

    np.testing.assert_allclose(bounds(), (133, 143, 147, 157), atol=2)
    face = changed_face(face, gaze={"yaw": 30.0, "pitch": 30.0})  # to the right, and up
    np.testing.assert_allclose(bounds(), (133, 90, 192, 157), atol=2)

import io
import itertools
import os

import numpy as np
import pytest

from edgeruntime import FernmarkError
from edgeruntime.sources import live
from edgeruntime.sources.base import Capture, Frame, SourceLostError
from edgeruntime.sources.opening import open_source
from edgeruntime.sources.yuv import yuv_frames
from tests.support.processes import wait_until, y4m
from tests.support.sources import drain

FRAMES = list(np.random.default_rng(0).integers(0, 256, (3, 25, 27), np.uint8))


@pytest.mark.parametrize(
    ("colour", "other_bytes"), [("420jpeg", 364), ("420mpeg2", 364), ("422", 700), ("444", 1350), ("mono", 0)]
)
def test_y4m_of_odd_size_in_every_sampling(colour, other_bytes):
    frames = list(yuv_frames(io.BytesIO(y4m(FRAMES, 25, colour, other_bytes)), "in", Capture()))
    np.testing.assert_array_equal([frame.gray for frame in frames], FRAMES)
    assert [frame.time for frame in frames] == [0, 0.04, 0.08]


def test_ten_bit_y4m_and_raw_yuv420():
    deep = y4m([gray.astype("<u2") << 2 for gray in FRAMES], colour="420p10", other_bytes=728)
    raw = b"".join(gray.tobytes() + bytes(364) for gray in FRAMES)
    for content in (deep, raw):
        np.testing.assert_array_equal(
            [frame.gray for frame in yuv_frames(io.BytesIO(content), "in", Capture((27, 25)))], FRAMES
        )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no data"),
        (bytes(5000), "--size"),
        (y4m(FRAMES)[:-9], "middle of frame 2"),
        (y4m(FRAMES).partition(b"FRAME")[0], "middle of frame 0"),
        (y4m(FRAMES, other_bytes=400), "does not begin with FRAME"),
        (b"YUV4MPEG2 W99999 H99999 F30:1\n", "more than"),
        (b"YUV4MPEG2 W9 Hx\n", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_yuv_names_the_cause(content, cause):
    with pytest.raises(FernmarkError, match=cause):
        list(yuv_frames(io.BytesIO(content), "in", Capture()))


def test_a_live_source_gives_the_newest_frame_and_counts_the_rest():
    source = live.LiveSource(lambda: (Frame(FRAMES[0], 100 + at, 1.0) for at in range(10)))
    wait_until(lambda: source.dropped == 9)
    assert [frame.time for frame in drain(source)] == [9]


def test_a_lost_source_is_logged_once_and_retried(monkeypatch, caplog):
    monkeypatch.setattr(live, "RETRY_SECONDS", 0.01)
    attempts = itertools.count()

    def camera():
        if next(attempts) < 5:
            raise SourceLostError("camera: busy")
        yield Frame(FRAMES[0], 0, 1.0)

    assert len(drain(live.LiveSource(camera))) == 1
    assert caplog.text.count("camera: busy; retrying") == 1


def test_a_file_gives_what_a_pipe_does_whatever_its_markers_and_its_end(tmp_path):
    def read(content):
        (tmp_path / "clip").write_bytes(content)
        with (tmp_path / "clip").open("rb") as file:
            return [(frame.time, frame.gray.tolist()) for frame in yuv_frames(file, "in", Capture())]

    plain, expected = y4m(FRAMES), [(index / 30, gray.tolist()) for index, gray in enumerate(FRAMES)]
    assert read(plain) == read(b"FRAME Ip\n".join(plain.rsplit(b"FRAME\n", 2))) == expected
    for lost in (1, 364, 900):
        with pytest.raises(FernmarkError, match="middle of frame 2"):
            read(plain[:-lost])


def test_raw_frames_are_full_range_as_rpicam_vid_sends_them():
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    (frame,) = yuv_frames(io.BytesIO(ramp.tobytes() + b"\x80" * 128), "in", Capture((16, 16), colour=True))
    np.testing.assert_array_equal(frame.colour(), np.dstack([ramp] * 3))


def test_a_source_says_what_is_wrong_and_whether_a_frame_is_ready(monkeypatch):
    monkeypatch.setattr(live, "STALL_SECONDS", 0.05)
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb", buffering=0) as pipe:
        source = open_source(f"/dev/fd/{reading}", Capture(), every_frame=True)
        assert (source.read(), source.ready, "no frame" in source.trouble) == (None, False, True)
        pipe.write(y4m(FRAMES[:1]))
        wait_until(lambda: source.ready)
        assert (source.trouble, source.read().time, source.ready) == ("", 0, False)
    wait_until(lambda: source.ready)
    assert drain(source) == []

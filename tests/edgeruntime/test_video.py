"""Video as people have it: turned, squeezed, deep, joined, damaged, and on web servers."""

import contextlib
import io
import json
import struct
import subprocess
import time

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from edgeruntime import FernmarkError
from edgeruntime.sources import files
from edgeruntime.sources.base import Capture, SourceLostError
from edgeruntime.sources.network import NetworkVideo
from edgeruntime.sources.opening import open_source
from tests.support.processes import fernmark, program, refusal, results, tracking, without
from tests.support.sources import file_response, listening, web_server

PATTERN = "-f lavfi -i testsrc2=s=160x120:r=20:d=3"
OLD_PYAV = int(av.__version__.partition(".")[0]) < 13


def ffmpeg(words, target, picture=None):
    """With `picture`, a still of it is the input."""
    if picture is not None:
        height, width = picture.shape[:2]
        kind = "gray" if picture.ndim == 2 else "bgr24"
        words = f"-f rawvideo -pix_fmt {kind} -s {width}x{height} -r 20 -i - {words}"
    still = None if picture is None else picture.tobytes() * 4
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *words.split(), target], input=still, check=True)
    return target


def grays(path, size=None):
    return [frame.gray for frame in files.video_frames(path, Capture(size))]


def assert_shows(picture, expected, tolerance=2.5):
    assert picture.shape == expected.shape
    assert np.abs(picture - expected.astype(int)).mean() < tolerance


def until_the_error(frames):
    """The frames, and the message that must follow them."""
    read = []
    with pytest.raises(FernmarkError) as caught:
        read.extend(frames)
    assert not isinstance(caught.value, SourceLostError)
    return read, str(caught.value)


def with_matrix(path, a, b, c, d):
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(content)
    return path


TURNS = [(0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1)]
MIRRORS = [] if OLD_PYAV else [(-1, 0, 0, 1), (1, 0, 0, -1), (0, 1, 1, 0), (0, -1, -1, 0)]  # it does not tell of them


@pytest.mark.parametrize("matrix", TURNS + MIRRORS, ids=str)
def test_a_display_matrix_turns_and_mirrors_as_ffmpeg_does(tmp_path, hopper, matrix):
    clip = with_matrix(ffmpeg("-crf 8 -pix_fmt yuv420p", tmp_path / "a.mp4", hopper[::2, ::2]), *matrix)
    shown = np.asarray(Image.open(ffmpeg(f"-i {clip} -frames:v 1 -pix_fmt gray", tmp_path / "shown.png")))
    assert not np.array_equal(shown[:9, :9], hopper[:18:2, :18:2])
    for gray in grays(clip):
        assert_shows(gray, shown)
    lent = next(files.video_frames(clip, Capture(may_lend=True))).gray
    assert (gray.flags.c_contiguous, lent.flags.c_contiguous) == (True, False)
    assert_shows(lent, shown)


def test_a_phones_sideways_video_gives_every_face(tmp_path, hopper):
    clip = with_matrix(ffmpeg("-pix_fmt yuv420p", tmp_path / "a.mp4", np.rot90(hopper)), 0, 1, -1, 0)
    lines = results(fernmark("track", "--source", clip, "--backend", "numpy"))
    assert [len(line["faces"]) for line in lines] == [1] * 4
    assert grays(clip, size=(400, 150))[0].shape == (150, 128)


@pytest.mark.parametrize(
    ("stored", "aspect", "shown"),
    [
        ("320x180", "1", (640, 360)),
        ("90x160", "1", (270, 480)),
        ("160x120", "1", (640, 480)),
        ("160x120", "2", (640, 240)),
    ],
)
def test_a_size_keeps_the_proportions(tmp_path, stored, aspect, shown):
    clip = ffmpeg(f"-f lavfi -i color=s={stored}:d=0.1 -vf setsar={aspect}", tmp_path / "a.mp4")
    assert grays(clip, (640, 480))[0].shape[::-1] == shown
    content = ffmpeg(f"-i {clip} -c copy", tmp_path / "a.ts").read_bytes()
    with listening(lambda connection: connection.sendall(content * 9)) as port:
        stream = NetworkVideo(f"tcp://127.0.0.1:{port}", Capture((640, 480)))
        assert next(stream.frames()).gray.shape[::-1] == shown


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("codec.mp4", "-vf scale=704:600,setsar=8/11"),
        ("codec.ts", "-vf scale=384:600,setsar=4/3 -c:v libx264"),
        ("container.mkv", "-vf scale=704:600,setsar=1 -aspect 512:600"),
    ],
)
def test_pixels_are_made_square(tmp_path, hopper, name, words):
    clip = ffmpeg(f"{words} -crf 8 -pix_fmt yuv420p", tmp_path / name, hopper)
    assert_shows(grays(clip)[-1], hopper, 4)


def test_pixels_are_made_square_before_they_are_turned(tmp_path, hopper):
    clip = ffmpeg("-vf scale=900:512,setsar=2/3 -crf 8 -pix_fmt yuv420p", tmp_path / "a.mp4", np.rot90(hopper))
    assert_shows(grays(with_matrix(clip, 0, 1, -1, 0))[0], hopper, 4)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("limited.mp4", "-pix_fmt yuv420p -crf 4"),
        ("full.mp4", "-pix_fmt yuvj420p -crf 4"),
        ("hd.mp4", "-vf scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p -crf 4"),
        ("ten-bits.mp4", "-pix_fmt yuv420p10le -crf 4"),
        ("full-ten-bits.mkv", "-vf scale=out_range=full -color_range pc -pix_fmt yuv420p10le -c:v ffv1"),
        ("hlg.mov", "-pix_fmt yuv420p10le -color_trc arib-std-b67 -color_primaries bt2020 -c:v libx265 -crf 4"),
        ("av1.mkv", "-pix_fmt yuv420p -c:v libaom-av1 -cpu-used 8 -crf 4"),
        ("vp9.webm", "-pix_fmt yuv420p -lossless 1"),
        ("rgb.mov", "-c:v png"),
    ],
)
def test_levels_run_from_black_to_white_in_grey_and_in_colour(tmp_path, name, words):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (64, 1))
    picture = np.vstack([np.dstack([ramp] * 3), np.full((64, 256, 3), (30, 60, 220), np.uint8)])
    clip = ffmpeg(words, tmp_path / name, picture)
    assert_shows(grays(clip)[0][:60], ramp[:60], 1.5)
    pictures, seconds = zip(*files.colour_frames(clip), strict=True)
    assert_shows(pictures[0], picture, 3)
    assert seconds == pytest.approx([0, 0.05, 0.1, 0.15], abs=2e-3)


def test_joined_streams_keep_their_own_sizes_and_a_steady_clock(tmp_path):
    parts = [
        ffmpeg(
            f"-f lavfi -i color={colour}:s={size}:r=20:d=1 -vf setsar={aspect} -c:v h264", tmp_path / "part.ts"
        ).read_bytes()
        for colour, size, aspect in (("black", "80x60", 1), ("white", "160x120", 1), ("black", "160x120", 2))
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    frames = list(files.video_frames(tmp_path / "joined.ts", Capture()))
    seen = [(frame.gray.shape, round(frame.gray.mean() / 255)) for frame in frames]
    assert seen == [((60, 80), 0)] * 20 + [((120, 160), 1)] * 20 + [((120, 320), 0)] * 20
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 20)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    kinds = {"a.mp4": "-movflags faststart", "a.mkv": "", "a.ts": "", "a.avi": "-c:v mjpeg", "a.flv": "-c:v libx264"}
    return {name: ffmpeg(f"{PATTERN} -g 10 {words}", folder / name).read_bytes() for name, words in kinds.items()}


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv"])
def test_a_hole_is_an_error_after_the_frames_on_both_sides(clips, tmp_path, name):
    content, fifth = bytearray(clips[name]), len(clips[name]) // 5
    content[2 * fifth : 3 * fifth] = bytes(fifth)
    (tmp_path / name).write_bytes(content)
    frames, message = until_the_error(files.video_frames(tmp_path / name, Capture()))
    assert "damaged" in message
    assert 32 < len(frames) < 60


def test_an_mp4_whose_first_picture_is_lost_is_damaged(clips, tmp_path):
    content, start = bytearray(clips["a.mp4"]), clips["a.mp4"].index(b"mdat") + 4
    content[start : start + 2000] = bytes(2000)
    (tmp_path / "a.mp4").write_bytes(content)
    frames, message = until_the_error(files.video_frames(tmp_path / "a.mp4", Capture()))
    assert (len(frames), "damaged" in message) == (50, True)


def test_damage_is_one_line_and_a_failure(clips, tmp_path):
    (tmp_path / "a.mkv").write_bytes(clips["a.mkv"][:20_000] + bytes(9000) + clips["a.mkv"][29_000:])
    assert "a.mkv: damaged" in refusal(fernmark("track", "--source", tmp_path / "a.mkv", "--backend", "numpy"))


def test_a_capture_that_begins_between_key_frames_is_not_damaged(clips, tmp_path):
    (tmp_path / "a.ts").write_bytes(clips["a.ts"][188 * 25 :])
    assert len(grays(tmp_path / "a.ts")) == 50


def test_odd_names_and_tags_do_not_matter(clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path.joinpath("12:30 caf\udce9.mkv").relative_to(tmp_path)
    path.write_bytes(clips["a.mkv"].replace(b"libx264", b"libx\xe9\xe9\xe9"))
    assert len(grays(path)) == 60


def test_video_needs_no_opencv(clips, tmp_path):
    (tmp_path / "a.mp4").write_bytes(clips["a.mp4"])
    words = "track", "--source", tmp_path / "a.mp4", "--backend", "numpy"
    assert len(results(fernmark(*words, env=without(tmp_path, "cv2")))) == 60
    assert "'video' extra" in refusal(fernmark(*words, env=without(tmp_path, "av")))


@contextlib.contextmanager
def serving(response):
    with listening(web_server(lambda _: response)) as port:
        yield f"http://127.0.0.1:{port}/video"


def served_frames(url, **capture):
    with contextlib.closing(open_source(url, Capture(**capture))) as source:
        yield from iter(source.read, None)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv"])
def test_a_served_file_is_a_recording_and_a_dying_server_an_error(clips, name):
    with serving(file_response(clips[name])) as url:
        frames = list(served_frames(url))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 20, abs=2e-3)
    assert {frame.unix_time for frame in frames} == {None}
    with serving(file_response(clips[name])[: len(clips[name]) * 7 // 10]) as url:
        frames, message = until_the_error(served_frames(url))
    assert "damaged" in message
    assert 20 < len(frames) < 60


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_file_served_without_its_length_is_judged_by_its_header(clips, name):
    with serving(b"HTTP/1.0 200 OK\r\n\r\n" + clips[name]) as url:
        assert len(list(served_frames(url))) == 60
    with serving(b"HTTP/1.0 200 OK\r\n\r\n" + clips[name][:-9000]) as url:
        assert "damaged" in until_the_error(served_frames(url))[1]


def test_a_fragmented_mp4_that_lost_a_fragments_header_is_damaged(tmp_path):
    words = f"{PATTERN} -f lavfi -i sine=d=6 -g 10 -movflags frag_keyframe+empty_moov"
    clip = ffmpeg(words, tmp_path / "a.mp4")
    assert len(grays(clip)) == 60
    content = bytearray(clip.read_bytes())
    header = content.index(b"moof", len(content) // 4) - 4
    content[header : header + 8] = bytes(8)
    clip.write_bytes(content)
    assert "damaged" in until_the_error(files.video_frames(clip, Capture()))[1]


def test_a_playlist_that_lacks_a_segment_is_damaged(tmp_path):
    playlist = ffmpeg(f"{PATTERN} -g 10 -hls_time 0.5 -hls_playlist_type vod", tmp_path / "a.m3u8")
    assert len(grays(playlist)) == 60
    (tmp_path / "a3.ts").unlink()
    frames, message = until_the_error(files.video_frames(playlist, Capture()))
    assert (len(frames), "damaged" in message) == (50, True)


def jpeg(gray):
    content = io.BytesIO()
    Image.fromarray(gray).save(content, "JPEG")
    return content.getvalue()


def test_only_what_has_an_end_is_a_recording(clips, hopper, tmp_path):
    fragments = ffmpeg(f"{PATTERN} -g 10 -movflags frag_keyframe+empty_moov", tmp_path / "live.mp4").read_bytes()
    for response, expected in (
        (file_response(clips["a.ts"]), True),
        (file_response(jpeg(hopper)), False),
        (b"HTTP/1.0 200 OK\r\n\r\n" + clips["a.ts"], False),
        (b"HTTP/1.0 200 OK\r\n\r\n" + fragments, False),
        (b"HTTP/1.0 404 Not Found\r\n\r\n", False),
    ):
        with serving(response) as url:
            assert NetworkVideo(url, Capture()).is_recording() == expected


def test_a_served_file_loses_no_line_to_a_stalled_reader(hopper, tmp_path):
    cv2.imwrite(str(tmp_path / "face.png"), hopper[60:400:2, 100:420:2])
    clip = ffmpeg(f"-loop 1 -i {tmp_path}/face.png -frames:v 120 -pix_fmt yuv420p", tmp_path / "a.mkv").read_bytes()
    with serving(file_response(clip)) as url, tracking("--source", url, stdout=subprocess.PIPE) as daemon:
        lines = [daemon.stdout.readline()]
        time.sleep(1.5)
        lines += daemon.stdout.readlines()
        assert daemon.wait(30) == 0
        source = open_source(url, Capture())
        assert not source.live  # even before its first frame, when the outputs are opened
        source.close()
    assert [json.loads(line)["frame"] for line in lines] == list(range(120))

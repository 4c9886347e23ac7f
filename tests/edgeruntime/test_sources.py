import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from edgeruntime import FernmarkError
from edgeruntime.secrets import scrubbed, without_secrets
from edgeruntime.sources.base import Capture
from edgeruntime.sources.frames import open_frames
from edgeruntime.sources.opening import open_source
from edgeruntime.sources.pictures import read_picture
from edgeruntime.sources.v4l2 import list_v4l2_cameras
from tests.support.processes import environment, program
from tests.support.sources import drain


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vidéos")
    for name, options in (
        ("clip.mp4", "-movflags faststart"),
        ("clip.mkv", ""),
        ("clip.avi", "-c:v mjpeg"),
        ("clip.gif", ""),
    ):
        command = f"-v error -f lavfi -i testsrc2=s=160x120:r=20:d=3 {options}".split()
        subprocess.run([program("ffmpeg"), *command, folder / name], check=True)
    return folder


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi", "clip.gif"])
def test_a_video_gives_every_frame_at_its_time(videos, name):
    np.testing.assert_allclose(
        [frame.time for frame in drain(open_source(str(videos / name), Capture()))], np.arange(60) / 20, atol=2e-3
    )


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi"])
def test_half_a_video_is_an_error(videos, tmp_path, name):
    content = (videos / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(FernmarkError, match="damaged"):
        drain(open_source(str(tmp_path / name), Capture()))


def test_longer_sound_does_not_make_a_video_damaged(tmp_path):
    command = ["-v", "error", "-f", "lavfi", "-i", "testsrc2=s=160x120:r=20:d=1", "-f", "lavfi", "-i", "sine=d=3"]
    subprocess.run([program("ffmpeg"), *command, tmp_path / "clip.mkv"], check=True)
    assert len(drain(open_source(str(tmp_path / "clip.mkv"), Capture()))) == 20


@pytest.mark.parametrize("name", ["notes.txt", "notes.mp4"])
def test_text_is_no_video(tmp_path, name):
    (tmp_path / name).write_text("some notes\n" * 999)
    with pytest.raises(FernmarkError, match="not a video"):
        drain(open_source(str(tmp_path / name), Capture()))


def test_a_folder_plays_in_natural_order_without_hidden_files(tmp_path):
    for level, name in enumerate(["a1.PNG", "A2.png", "a10.bmp"]):
        cv2.imwrite(str(tmp_path / name), np.full((9, 9), level, np.uint8))
    (tmp_path / "._a1.png").write_text("metadata")
    assert [frame.gray[0, 0] for frame in drain(open_source(str(tmp_path), Capture()))] == [0, 1, 2]


def test_pictures_as_users_have_them(tmp_path, hopper):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(hopper)).save(tmp_path / "türned 顔.JPG", exif=exif, quality=98)
    Image.fromarray(hopper).convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(hopper).convert("LA").save(tmp_path / "grey-alpha.png")
    Image.fromarray(hopper).convert("CMYK").save(tmp_path / "print.jpeg", quality=98)
    cv2.imwrite(str(tmp_path / "16.png"), hopper * np.uint16(257))
    cv2.imwrite(str(tmp_path / "12.tif"), hopper.astype(np.uint16) * 16)
    for path in tmp_path.iterdir():
        assert np.abs(read_picture(path) - hopper.astype(int)).mean() < 1.5, path.name


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://me:hunter2@cam/1", "rtsp://***@cam/***"),
        ("rtsp://me:hunter2@[::1]:554/", "rtsp://***@[::1]:554/"),
        ("rtsp://me:a@b/hunter2#?@cam", "rtsp://***"),
        ("rtsp://me:a#hunter2/?@cam", "rtsp://***@cam"),
        ("rtsp://me:my hunter2@cam", "rtsp://***@cam"),
        ("rtsp://me:hunter2", "rtsp://***"),  # as a shell leaves it after an & or a ;
        ("rtsp://me:hunter2/cam", "rtsp://***"),
        ("http://cam/v?user=me&pwd=hunter2", "http://cam/***"),
        ("http://cam/v?pwd=a@hunter2", "http://***"),
        ("srt://cam:9000?passphrase=hunter2", "srt://cam:9000/***"),
        ("rtsp://cam/user=me_password=hunter2_1.sdp", "rtsp://cam/***"),
        ("rtmp://cam/live/hunter2", "rtmp://cam/***"),
        ("rtsps://cam:7441/hunter2?enableSrtp", "rtsps://cam:7441/***"),
        ("rtsp//admin:hunter2@host", "rtsp//***@host"),
        ("rtsp:/me:hunter2@cam", "rtsp:/***@cam"),
        ("rtsp:me:hunter2@cam", "rtsp:***@cam"),
        ("RTSP;//cam/hunter2", "RTSP;//cam/***"),
        ("rstp//cam/hunter2", "rstp//cam/***"),
        ("https//cam/hunter2", "https//cam/***"),
        ("rtsp:\\\\cam\\hunter2", "rtsp:\\\\***"),
        ("/etc/fernmark/rtmp/cam/live/hunter2", "/etc/fernmark/rtmp/cam/***"),  # from a config file
        ("me:hunter2@cam", "***@cam"),
        ("10.0.0.9/live/hunter2", "10.0.0.9/***"),
        ("cam:554/hunter2", "cam:554/***"),
        ("cam/v?pw=hunter2", "cam/***"),
    ],
)
def test_secrets_are_hidden_wherever_cameras_put_them_and_however_they_are_mistyped(address, shown):
    assert without_secrets(address) == without_secrets(shown) == shown
    assert scrubbed(f"bad value '{address}': try again") == f"bad value '{shown}': try again"
    assert "hunter2" not in scrubbed(f"unrecognized arguments: --sauce={address} -x")


@pytest.mark.parametrize("address", ["rtsp//admin:hunter2@host", "rtmp//cam/" + "hunter2" * 99, "rmtp://cam/hunter2"])
def test_a_mistyped_address_is_refused_without_its_secret(address):
    with pytest.raises(FernmarkError) as caught:
        open_source(address, Capture())
    assert "hunter2" not in str(caught.value)


def test_what_is_no_address_is_shown_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "12:30@home.mp4").touch()
    for name in (
        "12:30@home.mp4",
        "me@home.mp4",
        "../a//b/c.mp4",
        "/srv/http/a/b.mp4",
        "picamera:0",
        "/dev/video0",
        "-",
    ):
        assert without_secrets(name) == scrubbed(name) == name


def test_open_frames_gives_a_recordings_pictures_times_and_colour(videos):
    with open_frames(videos / "clip.mp4", size=(80, 80), fps=10, colour=True) as frames:
        seen = [(frame.gray.shape, frame.colour().shape, frame.time) for frame in frames]
    assert seen == [((60, 80), (60, 80, 3), index / 10) for index in range(60)]


def test_open_frames_is_cheap_to_import():
    code = "import sys, edgeruntime.sources.frames; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True).split()
    assert not {"av", "PIL", "cv2", "ssl", "edgeruntime.sources.opening"} & set(loaded)


def test_a_pis_codecs_and_metadata_nodes_are_not_cameras(tmp_path):
    for node, name, index in [
        (0, "unicam-image", 0),
        (10, "bcm2835-codec-decode", 0),
        (2, "USB Camera", 0),
        (3, "USB Camera", 1),
    ]:
        (tmp_path / f"video{node}").mkdir()
        (tmp_path / f"video{node}/name").write_text(f"{name}\n")
        (tmp_path / f"video{node}/index").write_text(f"{index}\n")
    assert list_v4l2_cameras(tmp_path) == ["/dev/video2"]


def test_a_video_with_a_hole_is_an_error(videos, tmp_path):
    content = bytearray((videos / "clip.mp4").read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(FernmarkError, match="cannot be decoded"):
        drain(open_source(str(tmp_path / "clip.mp4"), Capture()))

import functools
import http.server
import subprocess
import threading
import time

import cv2
import numpy as np
import pytest
from PIL import Image

from edgeruntime import FernmarkError
from edgeruntime.secrets import without_secrets
from edgeruntime.sources import streams
from edgeruntime.sources.base import Capture
from edgeruntime.sources.opening import open_source
from edgeruntime.sources.pictures import read_picture
from tests.support.processes import free_port, program, wait_until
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


def test_a_stream_is_reopened_when_it_ends(hopper):
    jpeg, connections = cv2.imencode(".jpg", hopper)[1].tobytes(), []

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            connections.append(self.headers["Authorization"])
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n")
            for _ in range(20):
                self.wfile.write(
                    b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
                )
                time.sleep(0.01)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = open_source(f"http://127.0.0.1:{server.server_port}/video", Capture())
        frame = wait_until(lambda: (frame := source.read()) and len(connections) > 1 and frame.time > 1 and frame)
        source.close()
        server.shutdown()
    assert frame.gray.shape == hopper.shape
    assert abs(frame.unix_time - time.time()) < 5


def test_a_file_on_a_web_server_gives_every_frame_once(videos):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=videos)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert len(drain(open_source(f"http://127.0.0.1:{server.server_port}/clip.mp4", Capture()))) == 60
        server.shutdown()


def test_an_absent_stream_is_named_without_its_password(caplog):
    source = open_source(f"rtsp://me:hunter2@127.0.0.1:{free_port()}/cam", Capture())
    wait_until(lambda: "retrying" in caplog.text)
    source.close()
    assert "127.0.0.1" in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://me:hunter2@cam/1",
        "rtsp://me:a@b/hunter2#?@cam",
        "http://cam/v?user=me&pwd=hunter2",
        "rtsp://cam/user=me_password=hunter2_1.sdp",
        "me:hunter2@cam",
        "rtsp:/me:hunter2@cam",
        "http://cam/v?pwd=a@hunter2",
    ],
)
def test_passwords_are_hidden_wherever_cameras_put_them(address):
    assert "hunter2" not in without_secrets(address)


def test_a_pis_codecs_and_metadata_nodes_are_not_cameras(tmp_path, monkeypatch):
    for node, name, index in [
        (0, "unicam-image", 0),
        (10, "bcm2835-codec-decode", 0),
        (2, "USB Camera", 0),
        (3, "USB Camera", 1),
    ]:
        (tmp_path / f"video{node}").mkdir()
        (tmp_path / f"video{node}/name").write_text(f"{name}\n")
        (tmp_path / f"video{node}/index").write_text(f"{index}\n")
    monkeypatch.setattr(streams, "_SYSFS", tmp_path)
    assert streams.list_v4l2_cameras() == ["/dev/video2"]


def test_a_video_with_a_hole_is_an_error(videos, tmp_path):
    content = bytearray((videos / "clip.mp4").read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(FernmarkError, match="cannot be decoded"):
        drain(open_source(str(tmp_path / "clip.mp4"), Capture()))

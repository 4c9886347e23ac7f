"""Cameras on the network: stalls, snapshots, passwords and certificates."""

import contextlib
import gc
import hashlib
import io
import json
import logging
import os
import ssl
import subprocess
import threading
import time

import pytest
from PIL import Image

from benchmarks.processes import free_port
from edgeruntime import FernmarkError
from edgeruntime.sources import live, network
from edgeruntime.sources.base import Capture
from edgeruntime.sources.opening import open_source
from tests.edgeruntime.test_video import PATTERN, ffmpeg, served_frames, until_the_error
from tests.support.processes import fernmark, program, results, tracking, wait_until
from tests.support.sources import file_response, listening, requests, rtsp_camera, web_server


@pytest.fixture(scope="module")
def h264(tmp_path_factory):
    """A key frame of each colour."""
    path = tmp_path_factory.mktemp("h264") / "a.h264"
    words = "-f lavfi -i color={}:s=64x48 -frames:v 1 -tune zerolatency -threads 1"
    return {colour: ffmpeg(words.format(colour), path).read_bytes() for colour in ("white", "black")}


def paced(picture, seconds=1.0):
    for _ in range(round(seconds * 100)):
        yield picture
        time.sleep(0.01)


def snapshot(kind="JPEG"):
    content = io.BytesIO()
    Image.new("L", (64, 48), 255).save(content, kind)
    return file_response(content.getvalue())


def opened(url, **capture):
    return contextlib.closing(open_source(url, Capture(**capture)))


def outcome(url, **capture):
    """The word "frames" if any come, and else the source's trouble."""
    with opened(url, **capture) as source:
        return wait_until(lambda: "frames" if source.read() else source.trouble)


def camera(scheme, pictures, login=None):
    def tcp(connection):
        for picture in pictures():
            connection.sendall(picture)

    if scheme.startswith("http"):
        return web_server(lambda _: snapshot(), login)
    return tcp if scheme == "tcp" else rtsp_camera(pictures, login)


@pytest.mark.parametrize("scheme", ["tcp", "rtsp"])
@pytest.mark.parametrize("ending", ["timeout", "backlog", "second stall"])
def test_no_old_frame_comes_out_after_a_stall(h264, monkeypatch, scheme, ending):
    if ending == "timeout":
        monkeypatch.setattr(network, "TIMEOUT_SECONDS", 1.5)
    stalled, done = threading.Event(), threading.Event()

    def pictures():
        if not stalled.is_set():
            yield from [h264["white"]] * 60  # for FFmpeg to study
            yield from paced(h264["white"], 1.3)
            stalled.set()
            done.wait(10 if ending == "timeout" else 1.1)
            yield from [h264["white"]] * 5
            if ending == "second stall":
                done.wait(1.1)
                yield from [h264["white"]] * 5
        yield from paced(h264["black"], 5)

    monkeypatch.setattr(live, "RETRY_SECONDS", 0.01)
    with listening(camera(scheme, pictures)) as port, opened(f"{scheme}://127.0.0.1:{port}") as source:
        assert wait_until(source.read).gray.min() > 250
        wait_until(stalled.is_set)
        wait_until(lambda: source.read() is None)
        assert wait_until(source.read).gray.max() < 5
        done.set()


@pytest.mark.parametrize("scheme", ["tcp", "rtsp"])
def test_a_stall_gives_one_left_on_time_and_nobody_arrives(tmp_path, hopper, scheme):
    Image.fromarray(hopper[60:400:2, 100:420:2]).save(tmp_path / "a.png")
    face = ffmpeg(f"-i {tmp_path / 'a.png'} -pix_fmt yuv420p -tune zerolatency -threads 1", tmp_path / "a.h264")
    stalled_at, reconnected, done = [], threading.Event(), threading.Event()

    def pictures():
        if stalled_at:
            reconnected.set()
        else:
            yield from [face.read_bytes()] * 60  # for FFmpeg to study
            yield from paced(face.read_bytes(), 2)
            stalled_at.append(time.monotonic())
        done.wait(30)

    with (
        listening(camera(scheme, pictures)) as port,
        tracking(f"--source={scheme}://127.0.0.1:{port}", "--jsonl", out := tmp_path / "out") as daemon,
    ):
        wait_until(lambda: stalled_at and b'"left"' in out.read_bytes(), 30)
        delay = time.monotonic() - stalled_at[0]
        assert reconnected.wait(15)  # so FFmpeg has given up, and let go of what it held
        daemon.terminate()
        assert daemon.wait(10) == 0
        done.set()
    *_, last_seen, last = lines = list(map(json.loads, out.read_text().splitlines()))
    assert [event["type"] for line in lines for event in line["events"]] == ["arrived", "left"]
    assert (last["no_frame"], last["events"][0]["time"]) == (True, last_seen["time"])
    assert 1.5 < delay < 4


def test_a_stream_holds_back_no_frame_and_one_that_comes_in_bursts_loses_none(tmp_path):
    words = "-f lavfi -i testsrc2=s=64x48:r=20:d=3 -tune zerolatency -threads 1 -c:v libx264"
    content, done = ffmpeg(words, tmp_path / "a.flv").read_bytes(), threading.Event()
    last_tag = int.from_bytes(content[-24:-20], "big") + 4 + 20  # the last picture, and the tag that ends the file

    def talk(connection):
        connection.sendall(content[:-last_tag])
        time.sleep(1.2)
        connection.sendall(content[-last_tag:-20])
        done.wait(10)

    with listening(talk) as port, opened(f"tcp://127.0.0.1:{port}") as source:
        frames = []
        wait_until(lambda: frames.extend(filter(None, [source.read()])) or len(frames) + source.dropped == 60, 4)
        done.set()


@pytest.mark.parametrize(("name", "kind"), [("snapshot.jpg", "JPEG"), ("cgi?a=1", "JPEG"), ("a.png", "PNG")])
def test_a_healthy_snapshot_address_logs_nothing(caplog, name, kind):
    caplog.set_level(logging.INFO, "fernmark")
    with listening(web_server(lambda _: snapshot(kind))) as port:
        with opened(f"http://127.0.0.1:{port}/{name}", fps=20) as source:
            frames = [wait_until(source.read) for _ in range(4)]
        assert [record.message for record in caplog.records if record.name == "fernmark"] == []
    assert frames[-1].time > 0.1
    assert abs(frames[-1].unix_time - time.time()) < 5


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="threads are counted in /proc")
def test_a_stream_is_reopened_when_it_ends_and_leaves_no_threads(h264, monkeypatch):
    monkeypatch.setattr(live, "RETRY_SECONDS", 0.01)
    counts = []

    def talk(connection):
        counts.append(len(os.listdir("/proc/self/task")))
        connection.sendall(h264["white"] * 3)

    gc.disable()  # which would free them, but only now and then
    try:
        with listening(talk) as port, opened(f"tcp://127.0.0.1:{port}") as source:
            wait_until(lambda: source.read() and len(counts) > 20)
    finally:
        gc.enable()
    assert min(counts[15:20]) <= max(counts[1:5]) + 1


def test_a_camera_that_answers_tcp_with_udp_plays(h264):
    with listening(rtsp_camera(lambda: paced(h264["white"], 1.5), udp_only=True)) as port:
        assert outcome(f"rtsp://127.0.0.1:{port}/live") == "frames"


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
@pytest.mark.parametrize("password", ["a#b", "12#d", "a?b", "a/b", "a@b#c", "a b:[é]", "100%", "a+b", "a%23b"])
def test_a_password_may_hold_any_sign(h264, scheme, password):
    login = f"me:{password.replace('%23', '#')}"
    with listening(camera(scheme, lambda: [h264["white"]] * 20, login)) as port:
        assert outcome(f"{scheme}://me:{password}@127.0.0.1:{port}/a.jpg") == "frames"


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_only_a_wrong_password_is_blamed_and_none_is_shown(caplog, scheme):
    def trouble(port):
        return outcome(f"{scheme}://me:hunter2@127.0.0.1:{port}/hunter2")

    with listening(camera(scheme, list, "me:other")) as port:
        assert "the password is wrong" in trouble(port)
    port = free_port()
    assert trouble(port) == f"{scheme}://***@127.0.0.1:{port}/***: cannot be opened: Connection refused; retrying"
    with listening(web_server(lambda _: f"{scheme.upper()}/1.0 404 Not Found\r\nCSeq: 1\r\n\r\n".encode())) as port:
        assert "404 Not Found" in trouble(port)
    assert "hunter2" not in caplog.text


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """A home-made authority's file, as guides make it, and servers' contexts by what is wrong with each."""
    folder, contexts = tmp_path_factory.mktemp("certificates"), {}

    def openssl(words):
        subprocess.run([program("openssl"), *words.split()], cwd=folder, check=True, capture_output=True)

    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    openssl(f"req -x509 {key} -subj /CN=home -keyout ca.key -out ca.pem")
    openssl(f"req {key} -subj /CN=camera -keyout key.pem -out request.pem")
    for fault, host, days in (("", "127.0.0.1", 1), ("mismatch", "127.0.0.2", 1), ("expired", "127.0.0.1", 0)):
        (folder / "names").write_text(f"subjectAltName=IP:{host}")
        openssl(f"x509 -req -in request.pem -CA ca.pem -CAkey ca.key -days {days} -extfile names -out cert.pem")
        contexts[fault] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        contexts[fault].load_cert_chain(folder / "cert.pem", folder / "key.pem")
    time.sleep(1.1)  # for the last to expire
    return folder / "ca.pem", contexts


@pytest.mark.parametrize("scheme", ["https", "rtsps", "rtmps"])
@pytest.mark.parametrize("fault", ["", "mismatch", "expired"])
def test_a_bad_certificate_is_refused_with_its_cause_before_anything_is_sent(certificates, scheme, fault):
    (ca_file, contexts), heard = certificates, []
    with listening(lambda connection: heard.append(connection.recv(99)), contexts[fault]) as port:
        trouble = outcome(f"{scheme}://me:hunter2@127.0.0.1:{port}/a/b", **({"ca_file": ca_file} if fault else {}))
    assert "its certificate is refused" in trouble
    assert (fault or "issuer") in trouble
    assert not any(heard)


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
@pytest.mark.parametrize("trust", ["ca_file", "system", "unchecked"])
def test_a_trusted_or_unchecked_server_plays(certificates, h264, monkeypatch, scheme, trust):
    ca_file, contexts = certificates
    if trust == "system":
        monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    capture = {"ca_file": {"ca_file": ca_file}, "system": {}, "unchecked": {"verify": False}}[trust]
    talk = camera(scheme, lambda: [h264["white"]] * 20, "me:a#b")
    with listening(talk, contexts["expired" if trust == "unchecked" else ""]) as port:
        assert outcome(f"{scheme}://me:a#b@127.0.0.1:{port}/a.jpg", **capture) == "frames"


def test_a_trusted_rtmps_server_is_spoken_to(certificates):
    (ca_file, contexts), heard = certificates, []
    with listening(lambda connection: heard.append(connection.recv(1)), contexts[""]) as port:
        assert "certificate" not in outcome(f"rtmps://127.0.0.1:{port}/a/b", ca_file=ca_file)
    assert heard[0] == b"\x03"  # RTMP's version


def test_a_redirect_is_checked_too(certificates):
    ca_file, contexts = certificates
    with listening(camera("https", list), contexts[""]) as secure:
        moved = b"HTTP/1.0 302 Found\r\nLocation: https://127.0.0.1:%d/\r\n\r\n" % secure
        with listening(web_server(lambda _: moved)) as port:
            assert "certificate" in outcome(f"http://127.0.0.1:{port}/")
            assert outcome(f"http://127.0.0.1:{port}/", ca_file=ca_file) == "frames"


@pytest.mark.parametrize(
    ("fault", "verify", "expected"),
    [("", True, "frames"), ("mismatch", True, "mismatch"), ("mismatch", False, "frames")],
)
def test_a_playlists_segments_are_checked_too(certificates, tmp_path, fault, verify, expected):
    ca_file, contexts = certificates
    files = web_server(lambda path: file_response((tmp_path / path[1:]).read_bytes()))
    with listening(files, contexts[""]) as port, listening(files, contexts[fault]) as other:
        ffmpeg(f"{PATTERN} -g 20 -hls_time 1 -hls_base_url https://127.0.0.1:{other}/", tmp_path / "a.m3u8")
        assert expected in outcome(f"https://127.0.0.1:{port}/a.m3u8", ca_file=ca_file, verify=verify)


def test_a_secure_playlist_may_move_need_a_password_and_lack_a_segment(certificates, tmp_path):
    def respond(path):
        if path == "/old/a.m3u8":
            return b"HTTP/1.0 302 Found\r\nLocation: /a.m3u8\r\n\r\n"
        file = tmp_path / path[1:]
        return file_response(file.read_bytes()) if file.exists() else b"HTTP/1.0 404 Not Found\r\n\r\n"

    ca_file, contexts = certificates
    ffmpeg(f"{PATTERN} -g 20 -hls_time 1", tmp_path / "a.m3u8")
    with listening(web_server(respond, "me:a#b"), contexts[""]) as port:
        url = f"https://me:a#b@127.0.0.1:{port}/old/a.m3u8"
        assert len(list(served_frames(url, ca_file=ca_file))) == 60
        (tmp_path / "a1.ts").unlink()
        frames, message = until_the_error(served_frames(url, ca_file=ca_file))
    assert (len(frames), "damaged" in message) == (40, True)


def test_a_secure_playlist_may_be_encrypted(certificates, tmp_path):
    ca_file, contexts = certificates
    (tmp_path / "key").write_bytes(bytes(range(16)))
    (tmp_path / "about").write_text(f"key\n{tmp_path / 'key'}\n")
    ffmpeg(f"{PATTERN} -g 20 -hls_time 1 -hls_key_info_file {tmp_path / 'about'}", tmp_path / "a.m3u8")
    with listening(web_server(lambda path: file_response((tmp_path / path[1:]).read_bytes())), contexts[""]) as port:
        assert len(list(served_frames(f"https://127.0.0.1:{port}/a.m3u8", ca_file=ca_file))) == 60
        (tmp_path / "key").write_bytes(bytes(16))
        assert "cannot be opened" in outcome(f"https://127.0.0.1:{port}/a.m3u8", ca_file=ca_file)


def test_a_secure_playlist_may_need_a_digest_login(certificates, tmp_path):
    def md5(text):
        return hashlib.md5(text.encode()).hexdigest()

    def talk(connection):
        request = next(requests(connection))
        path = request.split()[1]
        if md5(f"{md5('me:a:a#b')}:1:{md5(f'GET:{path}')}") in request:
            connection.sendall(file_response((tmp_path / path[1:]).read_bytes()))
        else:
            connection.sendall(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Digest realm="a", nonce="1"\r\n\r\n')

    ca_file, contexts = certificates
    ffmpeg(f"{PATTERN} -g 20 -hls_time 1", tmp_path / "a.m3u8")
    with listening(talk, contexts[""]) as port:
        assert len(list(served_frames(f"https://me:a#b@127.0.0.1:{port}/a.m3u8", ca_file=ca_file))) == 60
        assert "the password is wrong" in outcome(f"https://me:other@127.0.0.1:{port}/a.m3u8", ca_file=ca_file)


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("notes", "not a PEM file")])
def test_a_bad_ca_file_is_refused_at_once(tmp_path, content, cause):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    with pytest.raises(FernmarkError, match=f"ca.pem: {cause}"):
        open_source(f"rtsps://127.0.0.1:{free_port()}", Capture(ca_file=tmp_path / "ca.pem"))


def test_a_healthy_address_adds_nothing_to_the_commands_messages():
    with listening(web_server(lambda _: snapshot())) as port:
        done = fernmark("track", f"--source=http://127.0.0.1:{port}/", "--backend=numpy", "--fps=20", "--max-frames=3")
    assert (len(results(done)), len(done.stderr.splitlines())) == (3, 1)

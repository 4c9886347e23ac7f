"""V4L2 cameras and network streams, through OpenCV."""

import os
import time
from pathlib import Path
from typing import Any

from edgeruntime.secrets import without_secrets
from edgeruntime.sources.base import DEFAULT_FPS, DEFAULT_SIZE, Capture, Frame, Frames, SourceLostError
from edgeruntime.sources.files import decoded_frames, resized
from edgeruntime.sources.pictures import opencv

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "rtp", "srt")
_TIMEOUT_SECONDS = 5
_SYSFS = Path("/sys/class/video4linux")
# A Pi's own video nodes: codecs, image processors, and raw sensor ports that only libcamera can use.
_NOT_CAMERAS = ("bcm2835", "pispbe", "rp1-cfe", "unicam", "rpivid", "rpi-hevc")


def list_v4l2_cameras() -> list[str]:
    cameras = []
    for node in sorted(_SYSFS.glob("video*"), key=lambda node: (len(node.name), node.name)):
        try:
            name, index = ((node / attribute).read_text(errors="replace").strip() for attribute in ("name", "index"))
        except OSError:
            continue  # unplugged just now
        if index == "0" and not name.startswith(_NOT_CAMERAS):
            cameras.append(f"/dev/{node.name}")
    return cameras


def v4l2_frames(device: str, capture: Capture) -> Frames:
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(_TIMEOUT_SECONDS))
    cv2 = opencv("a V4L2 camera")
    if not os.path.exists(device):
        raise SourceLostError(f"{device}: no such camera")
    if not os.access(device, os.R_OK | os.W_OK):
        raise SourceLostError(f"{device}: permission denied (join the video group)")
    video = cv2.VideoCapture(os.path.realpath(device), cv2.CAP_V4L2)
    try:
        if not video.isOpened():
            raise SourceLostError(f"{device}: busy, or not a camera")
        width, height = capture.size or DEFAULT_SIZE
        if width * height > DEFAULT_SIZE[0] * DEFAULT_SIZE[1]:  # USB 2 is too slow for larger ones uncompressed
            video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        video.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        video.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        video.set(cv2.CAP_PROP_FPS, capture.fps or DEFAULT_FPS)
        yield from _arriving_frames(video, Capture())
        raise SourceLostError(f"{device}: busy, stalled or unplugged")
    finally:
        video.release()


def url_frames(url: str, capture: Capture) -> Frames:
    cv2, name = opencv("a video stream"), without_secrets(url)
    limits = [
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
        _TIMEOUT_SECONDS * 1000,
        cv2.CAP_PROP_READ_TIMEOUT_MSEC,
        _TIMEOUT_SECONDS * 1000,
    ]
    video = cv2.VideoCapture(url.encode(errors="replace").decode(), cv2.CAP_FFMPEG, limits)
    try:
        if not video.isOpened():
            raise SourceLostError(f"{name}: cannot be opened (check the address and the password)")
        if url.startswith("http") and video.get(cv2.CAP_PROP_FRAME_COUNT) > 1:  # a file on a web server
            yield from decoded_frames(video, name, capture)
            return
        yield from _arriving_frames(video, capture)
        raise SourceLostError(f"{name}: the stream stalled or ended")
    finally:
        video.release()


def _arriving_frames(video: Any, capture: Capture) -> Frames:
    cv2 = opencv("reading video")
    while (picture := video.read()[1]) is not None:
        arrived = time.monotonic(), time.time()
        yield Frame(resized(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), capture), *arrived)

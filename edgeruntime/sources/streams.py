"""V4L2 cameras, through OpenCV, and network streams, through PyAV."""

import os
import time
from pathlib import Path

from edgeruntime.errors import FernmarkError
from edgeruntime.secrets import without_secrets
from edgeruntime.sources.base import DEFAULT_FPS, DEFAULT_SIZE, Capture, Frame, Frames, SourceLostError
from edgeruntime.sources.files import recorded_frames
from edgeruntime.sources.pictures import opencv
from edgeruntime.sources.video import NotVideoError, Video

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "rtp", "srt")
_TIMEOUT_SECONDS = 5
_STREAM_OPTIONS = {
    "rtsp_flags": "prefer_tcp",  # UDP loses parts of frames
    "analyzeduration": "1000000",  # microseconds; by default FFmpeg studies a stream for as long as our timeout
    "fpsprobesize": "0",
}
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
        while (picture := video.read()[1]) is not None:
            arrived = time.monotonic(), time.time()
            yield Frame(
                cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), *arrived, colour=picture.view if capture.colour else None
            )
        raise SourceLostError(f"{device}: busy, stalled or unplugged")
    finally:
        video.release()


def url_frames(url: str, capture: Capture) -> Frames:
    """A stream's frames as they arrive, or all those of a file on a web server, which have no `unix_time`."""
    name = without_secrets(url)
    with _connect(url) as video:
        if url.startswith("http") and video.has_an_end:
            try:
                yield from recorded_frames(video, capture)
            except NotVideoError as error:
                raise FernmarkError(f"{error}, or its server cannot seek in it: download it first") from None
            return
        for shown in video.arriving(capture.size):
            yield Frame(shown.gray(), time.monotonic(), time.time(), colour=shown.colour if capture.colour else None)
    raise SourceLostError(f"{name}: the stream stalled or ended")


def is_recording(url: str) -> bool:
    """Whether a web server has a video file there just now. Connects to find out."""
    if not url.startswith("http"):
        return False
    try:
        with _connect(url) as video:
            return video.has_an_end
    except SourceLostError:
        return False


def _connect(url: str) -> Video:
    name = without_secrets(url)
    try:
        return Video(url, name, container_options=_STREAM_OPTIONS, timeout=_TIMEOUT_SECONDS)
    except NotVideoError:
        raise SourceLostError(f"{name}: cannot be opened (check the address and the password)") from None

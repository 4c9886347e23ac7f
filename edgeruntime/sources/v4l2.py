"""USB and other V4L2 cameras, through OpenCV."""

import os
import time
from pathlib import Path

from edgeruntime.sources.base import DEFAULT_FPS, DEFAULT_SIZE, Capture, Frame, Frames, SourceLostError
from edgeruntime.sources.pictures import opencv

# A Pi's own video nodes: codecs, image processors, and raw sensor ports that only libcamera can use.
_NOT_CAMERAS = ("bcm2835", "pispbe", "rp1-cfe", "unicam", "rpivid", "rpi-hevc")


def list_v4l2_cameras(sysfs: Path = Path("/sys/class/video4linux")) -> list[str]:
    cameras = []
    for node in sorted(sysfs.glob("video*"), key=lambda node: (len(node.name), node.name)):
        try:
            name, index = ((node / attribute).read_text(errors="replace").strip() for attribute in ("name", "index"))
        except OSError:
            continue  # unplugged just now
        if index == "0" and not name.startswith(_NOT_CAMERAS):
            cameras.append(f"/dev/{node.name}")
    return cameras


def v4l2_frames(device: str, capture: Capture) -> Frames:
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "5")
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

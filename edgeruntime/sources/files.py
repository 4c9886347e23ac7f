"""Video files and folders of pictures."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.inference.checks import MAX_SIDE
from edgeruntime.sources.base import DEFAULT_FPS, Capture, Frame, Frames
from edgeruntime.sources.containers import is_cut_short
from edgeruntime.sources.pictures import ffmpeg_name, list_pictures, opencv, read_picture

_PACKETS_AFTER_A_FAULT = 300
_TEXT_CODECS = ("ansi", "bint", "xbin")  # FFmpeg plays text files as pictures of their text


def picture_frames(path: Path, capture: Capture) -> Frames:
    """One picture, or a folder's in natural order."""
    pictures = list_pictures(path) if path.is_dir() else [path]
    if not pictures:
        raise FernmarkError(f"{path}: no pictures in this folder")
    for index, picture in enumerate(pictures):
        yield Frame(resized(read_picture(picture), capture), index / (capture.fps or DEFAULT_FPS))


def video_frames(path: Path, capture: Capture) -> Frames:
    cv2 = opencv("reading video files")
    with path.open("rb") as file:  # OpenCV would not say why it cannot
        cut_short = is_cut_short(file)
    video = cv2.VideoCapture(ffmpeg_name(path), cv2.CAP_FFMPEG)
    try:
        codec = (int(video.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF).to_bytes(4, "little").decode("latin-1")
        if not video.isOpened() or codec in _TEXT_CODECS:
            raise FernmarkError(f"{path}: not a video, or damaged")
        yield from decoded_frames(video, str(path), capture)
        if cut_short:
            raise FernmarkError(f"{path}: damaged: the file is cut short")
    finally:
        video.release()


def decoded_frames(video: Any, name: str, capture: Capture) -> Frames:
    """Every frame of an open recording, at its own timestamps unless a rate is given."""
    cv2 = opencv("reading video")
    if max(video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)) > MAX_SIDE:
        raise FernmarkError(f"{name}: more than {MAX_SIDE} pixels on a side")
    own_fps = video.get(cv2.CAP_PROP_FPS)
    own_fps = own_fps if 0 < own_fps < math.inf else DEFAULT_FPS
    count, stamp, first = 0, -1 / own_fps, None
    while (picture := video.read()[1]) is not None:
        position = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
        first = position if first is None else first
        stamp = position - first if position - first > stamp else stamp + 1 / own_fps
        gray = resized(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), capture)
        yield Frame(gray, count / capture.fps if capture.fps else stamp)
        count += 1
    if not count:
        raise FernmarkError(f"{name}: not a video, or damaged")
    if any(video.grab() for _ in range(_PACKETS_AFTER_A_FAULT)):
        raise FernmarkError(f"{name}: damaged: frame {count} cannot be decoded")


def resized(gray: np.ndarray, capture: Capture) -> np.ndarray:
    if capture.size in (None, gray.shape[::-1]):
        return gray
    cv2 = opencv("resizing frames")
    return cv2.resize(gray, capture.size, interpolation=cv2.INTER_AREA)

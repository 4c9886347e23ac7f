"""From what the user typed to a source."""

import functools
import os
import re
import stat
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.secrets import without_secrets
from edgeruntime.sources import picamera, streams
from edgeruntime.sources.base import Capture, Frames, Recording, Source
from edgeruntime.sources.demo import demo_frames
from edgeruntime.sources.files import picture_frames, video_frames
from edgeruntime.sources.live import LiveSource, replayed
from edgeruntime.sources.pictures import is_picture
from edgeruntime.sources.yuv import PipeSource, yuv_frames

_PICAMERA = re.compile(r"picamera2?(?::([0-9]{1,3}))?", re.I)


def names_a_file(name: str) -> bool:
    return not (
        name.lower() in ("-", "demo") or _PICAMERA.fullmatch(name) or "://" in name or re.fullmatch(r"[0-9]{1,2}", name)
    )


def first_camera() -> str:
    try:
        for number, camera in enumerate(picamera.list_picameras()):
            if "usb" not in str(camera.get("Id", "")).lower():  # V4L2 serves those better
                return f"picamera:{number}"
        through_picamera2 = "picamera2 lists none"
    except FernmarkError as error:
        through_picamera2 = str(error)
    if cameras := streams.list_v4l2_cameras():
        return cameras[0]
    raise FernmarkError(f"no camera found: none among /dev/video*, and {through_picamera2}. Or try --source demo")


def open_source(
    name: str, capture: Capture, portrait: np.ndarray | None = None, replay: bool = False, every_frame: bool = False
) -> Source:
    """With `replay`, a recording plays like a camera. With `every_frame`, a pipe drops nothing."""
    if match := _PICAMERA.fullmatch(name):
        return LiveSource(functools.partial(picamera.picamera_frames, int(match[1] or 0), capture), may_wedge=True)
    if "://" in name:
        scheme, rest = name.split("://", 1)
        if scheme.lower() not in streams.SCHEMES or not rest:
            raise FernmarkError(f"{without_secrets(name)}: a stream's address begins with {', '.join(streams.SCHEMES)}")
        return LiveSource(functools.partial(streams.url_frames, f"{scheme.lower()}://{rest}", capture), may_wedge=True)
    if re.fullmatch(r"[0-9]{1,2}", name) and not os.path.exists(name):
        name = f"/dev/video{name}"
    if name.startswith(("/dev/video", "/dev/v4l/")) or (name != "/dev/stdin" and Path(name).is_char_device()):
        return LiveSource(functools.partial(streams.v4l2_frames, name, capture), may_wedge=True)
    if name in ("-", "/dev/stdin") or Path(name).is_fifo():
        return _open_stream(name, capture, every_frame)

    frames: Callable[[], Frames]
    if name.lower() == "demo":
        frames = functools.partial(demo_frames, portrait, capture)
    elif not name or not (path := Path(name)).exists():
        raise FernmarkError(
            f"{without_secrets(name)}: no such file or folder (a source can also be picamera, demo, - or a URL)"
        )
    elif path.is_dir() or is_picture(path):
        frames = functools.partial(picture_frames, path, capture)
    elif path.suffix.lower() in (".y4m", ".yuv"):
        frames = functools.partial(_yuv_file, name, capture, False)
    else:
        frames = functools.partial(video_frames, path, capture)
    return LiveSource(functools.partial(replayed, frames)) if replay else Recording(frames())


def _open_stream(name: str, capture: Capture, every_frame: bool) -> Source:
    if name in ("-", "/dev/stdin"):
        if sys.stdin is None or os.isatty(0):
            raise FernmarkError("--source - reads video from standard input: pipe Y4M or raw YUV420 into it")
        if stat.S_ISREG(os.fstat(0).st_mode):
            return Recording(_yuv_file(0, capture, False))
    frames = functools.partial(_yuv_file, 0 if name in ("-", "/dev/stdin") else name, capture, not every_frame)
    if not every_frame:
        return PipeSource(frames)
    patient = LiveSource(frames)  # its thread keeps a silent pipe from blocking Ctrl-C
    patient.live = False
    return patient


def _yuv_file(file: str | int, capture: Capture, live: bool) -> Frames:
    with open(file, "rb", closefd=file != 0) as stream:
        yield from yuv_frames(stream, "standard input" if file == 0 else str(file), capture, live)

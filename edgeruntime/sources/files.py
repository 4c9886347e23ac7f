"""Video files and folders of pictures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.sources.base import DEFAULT_FPS, Capture, Frame, Frames
from edgeruntime.sources.pictures import list_pictures, pillow, read_picture, resized
from edgeruntime.sources.video import Video

_FAULTS_NAMED = 5
_VIDEO_ENDINGS = "3gp avi flv gif h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts ogv ts webm wmv y4m"


def is_video(path: Path) -> bool:
    """By its name, for the files in a folder. One that the user names may have any ending."""
    return path.suffix.lower()[1:] in _VIDEO_ENDINGS.split()


def picture_frames(path: Path, capture: Capture) -> Frames:
    """One picture, or a folder's in natural order; then raises if any could not be read. A lone GIF is a video."""
    if path.suffix.lower() == ".gif" and not path.is_dir():
        yield from video_frames(path, capture)
        return
    pictures = list_pictures(path) if path.is_dir() else [path]
    if not pictures:
        raise FernmarkError(f"{path}: no pictures in this folder")
    pillow()  # without it, each picture would fail in turn
    faults = []
    for index, picture in enumerate(pictures):
        try:
            gray = resized(read_picture(picture), capture.size)
            # Read now, as the file may be gone by the time that an output looks.
            colour = resized(read_picture(picture, colour=True), capture.size).view if capture.colour else None
        except (FernmarkError, OSError) as error:
            faults.append(f"{picture}: {error.strerror}" if isinstance(error, OSError) else str(error))
            continue
        yield Frame(gray, index / (capture.fps or DEFAULT_FPS), colour=colour, progress=(index + 1) / len(pictures))
    if faults:
        more = f"; and {len(faults) - _FAULTS_NAMED} more" if len(faults) > _FAULTS_NAMED else ""
        raise FernmarkError("; ".join(faults[:_FAULTS_NAMED]) + more)


def video_frames(path: Path, capture: Capture) -> Frames:
    with _opened(path) as video:
        yield from recorded_frames(video, capture)


def colour_frames(path: Path) -> Iterator[tuple[np.ndarray, float]]:
    """A video's upright (H, W, 3) BGR uint8 pictures, each with its seconds from the first."""
    with _opened(path) as video:
        for shown, seconds in video.recorded(None):
            yield shown.colour(), seconds


def recorded_frames(video: Video, capture: Capture) -> Frames:
    """Every frame of an open recording, at its own timestamps unless a rate is given."""
    duration = video.duration
    for index, (shown, seconds) in enumerate(video.recorded(capture.size)):
        yield Frame(
            shown.gray(capture.may_lend),
            index / capture.fps if capture.fps else seconds,
            colour=shown.colour if capture.colour else None,
            progress=seconds / duration if duration else None,
        )


def _opened(path: Path) -> Video:
    path.open("rb").close()  # for the system's own reason why it cannot be read
    return Video(f"file:{path}", str(path))  # or FFmpeg takes the `12:` of `12:30.mp4` for a protocol

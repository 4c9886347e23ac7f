"""Video files and folders of pictures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.sources.base import DEFAULT_FPS, Capture, Frame, Frames
from edgeruntime.sources.pictures import list_pictures, read_picture, resized
from edgeruntime.sources.video import Video


def picture_frames(path: Path, capture: Capture) -> Frames:
    """One picture, or a folder's in natural order. A GIF by itself is played as a video."""
    if path.suffix.lower() == ".gif" and not path.is_dir():
        yield from video_frames(path, capture)
        return
    pictures = list_pictures(path) if path.is_dir() else [path]
    if not pictures:
        raise FernmarkError(f"{path}: no pictures in this folder")
    for index, picture in enumerate(pictures):
        # Read now, as the file may be gone by the time that an output looks.
        colour = _sized(picture, capture, colour=True).view if capture.colour else None
        gray, seconds = _sized(picture, capture, colour=False), index / (capture.fps or DEFAULT_FPS)
        yield Frame(gray, seconds, colour=colour, progress=(index + 1) / len(pictures))


def _sized(path: Path, capture: Capture, colour: bool) -> np.ndarray:
    picture = read_picture(path, colour)
    return resized(picture, capture.size) if capture.size else picture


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
            shown.gray(),
            index / capture.fps if capture.fps else seconds,
            colour=shown.colour if capture.colour else None,
            progress=seconds / duration if duration else None,
        )


def _opened(path: Path) -> Video:
    path.open("rb").close()  # for the system's own reason why it cannot be read
    return Video(f"file:{path}", str(path))  # or FFmpeg takes the `12:` of `12:30.mp4` for a protocol

"""What every source of frames has in common."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from edgeruntime.errors import FernmarkError

DEFAULT_SIZE = (640, 480)
DEFAULT_FPS = 30.0


class Frame(NamedTuple):
    gray: np.ndarray  # (H, W) uint8; the source never writes to it again
    time: float  # seconds
    unix_time: float | None = None  # of live frames only
    field_of_view: float | None = None  # degrees across the longer side, when the camera knows it
    colour: Callable[[], np.ndarray] | None = None  # makes (H, W, 3) BGR, on any thread; only if `Capture.colour`
    progress: float | None = None  # how much of a recording is done with this frame, from 0 to 1


Frames = Generator[Frame, None, None]


@dataclass(frozen=True)
class Capture:
    """What the user asked of a source. None leaves the choice to it."""

    size: tuple[int, int] | None = None  # the width and height to fit within, before --rotate
    fps: float | None = None
    colour: bool = False  # whether an output shows pictures; faces are always found in grey
    ca_file: Path | None = None  # PEM certificates to trust for https, rtsps and rtmps, in place of the system's
    verify: bool = True  # whether such a server's certificate is checked
    may_lend: bool = False  # whether frames are only read, and briefly, so that they may be views of others' buffers


def contiguous(picture: np.ndarray) -> np.ndarray:
    """Itself, or a copy. numpy copies a turned colour picture four times as fast channel by channel."""
    if picture.ndim == 2 or picture.flags.c_contiguous:
        return np.ascontiguousarray(picture)
    copy = np.empty(picture.shape, picture.dtype)
    for channel in range(picture.shape[2]):
        copy[..., channel] = picture[..., channel]
    return copy


def fitted(width: float, height: float, box: tuple[int, int] | None) -> tuple[int, int]:
    """The largest width and height of these proportions within `box`. Without one, they are only rounded."""
    scale = min(box[0] / width, box[1] / height) if box else 1
    return max(round(width * scale), 1), max(round(height * scale), 1)


class SourceLostError(FernmarkError):
    """A camera or stream is absent, busy, stalled or unplugged. It may come back."""


class Source(Protocol):
    dropped: int  # frames that a newer one replaced

    @property
    def trouble(self) -> str:
        """Why no frames come, as it was logged and without secrets. Empty when all is well."""

    @property
    def ready(self) -> bool:
        """Whether `read` would return without waiting for the sender."""

    @property
    def live(self) -> bool:
        """Whether frames go by when they are not taken. A pipe or a URL shows that only as its frames come."""

    @property
    def responsive(self) -> bool:
        """False when a driver has stopped answering at all."""

    def read(self) -> Frame | None:
        """The next frame, or None if a short wait brought none. Raises StopIteration at the end."""

    def close(self) -> None: ...


class Recording:
    """Gives every frame."""

    live, ready, responsive = False, True, True
    dropped, trouble = 0, ""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames

    def read(self) -> Frame | None:
        return next(self._frames)

    def close(self) -> None:
        self._frames.close()


def no_frames() -> Recording:
    return Recording(frame for frame in list[Frame]())

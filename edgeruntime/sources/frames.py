"""The daemon's sources of frames, for programs of your own."""

import os
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from edgeruntime.sources.base import Capture, Frame, Source


class FrameReader(Iterator[Frame]):
    """Closes its source at the end of a `with` block, or when nothing refers to it any more."""

    def __init__(self, source: Source) -> None:
        self._source, self.close = source, weakref.finalize(self, source.close)

    def __next__(self) -> Frame:
        while (frame := self._source.read()) is None:
            pass  # each read waits a little
        return frame

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_frames(
    source: str | int | os.PathLike[str] | None = None,
    *,
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    colour: bool = False,
    ca_file: Path | None = None,
    verify: bool = True,
) -> FrameReader:
    """The frames of anything that `track --source` takes, or of the first camera. `size` is (width, height).

    A recording gives every frame. A camera or stream gives its newest, and is waited for while it is away.
    """
    from edgeruntime.sources.opening import first_camera, open_source

    if (size and min(size) < 1) or (fps is not None and not fps > 0):
        raise ValueError(f"size and fps must be above 0, not {size} and {fps}")
    name = first_camera() if source is None else str(source)
    return FrameReader(open_source(name, Capture(size, fps, colour, ca_file, verify)))

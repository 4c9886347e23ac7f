"""Frames for the examples. Your own program can take them from anywhere: OpenCV, picamera2 or a numpy array."""

import contextlib
import sys
from collections.abc import Iterator

import numpy as np

from edgeruntime.sources.base import Capture
from edgeruntime.sources.opening import first_camera, open_source
from fernmark import FernmarkError


def frames(name: str | None = None) -> Iterator[tuple[np.ndarray, float]]:
    """Each picture and its time in seconds. `name` is anything that `fernmark track --source` takes."""
    try:
        source = open_source(name or _camera_or_demo(), Capture())
        with contextlib.closing(source), contextlib.suppress(StopIteration):
            while True:
                if frame := source.read():
                    yield frame.gray, frame.time
    except (FernmarkError, OSError) as error:
        sys.exit(str(error))


def _camera_or_demo() -> str:
    try:
        return first_camera()
    except FernmarkError:
        print("There is no camera, so this is the demo.", file=sys.stderr)
        return "demo"

"""Frames for the examples. Your own program can take them from anywhere: OpenCV, picamera2 or a numpy array."""

import sys
from collections.abc import Iterator

from fernmark import FernmarkError, Frame, open_frames


def frames(source: str | None = None) -> Iterator[Frame]:
    """`source` is anything that `fernmark track --source` takes. Without one, the camera or else the demo."""
    try:
        yield from open_frames(source)
    except (FernmarkError, OSError) as error:
        if source:
            sys.exit(str(error))
        print(f"{error}\nThere is no camera, so this is the demo.", file=sys.stderr)
        yield from open_frames("demo")

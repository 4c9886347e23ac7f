"""Say when someone begins or stops looking at a screen that has the camera on its edge.

python examples/looking_at_screen.py [VIDEO]
"""

import contextlib
import sys
from collections.abc import Iterable

from frames import frames

from fernmark import Face, Frame, Tracker, load_model

MOST_YAW, MOST_PITCH = 20, 20  # degrees from the camera; a larger or nearer screen needs more
SETTLE_SECONDS = 0.5  # longer than a blink or a glance


def is_looking(face: Face) -> bool:
    direction = face.gaze or face.pose  # where the eyes cannot be read, the head must do
    return direction is not None and abs(direction["yaw"]) < MOST_YAW and abs(direction["pitch"]) < MOST_PITCH


def watch(tracker: Tracker, pictures: Iterable[Frame]) -> None:
    looking, agreed_at = False, 0.0
    for frame in pictures:
        time = frame.time
        if any(is_looking(face) for face in tracker.update(frame.gray, time)) == looking:
            agreed_at = time
        elif time - agreed_at >= SETTLE_SECONDS:
            looking, agreed_at = not looking, time
            print(f"{time:.1f} s: {'someone' if looking else 'nobody'} is looking at the screen", flush=True)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        watch(Tracker(load_model()), frames(*sys.argv[1:2]))

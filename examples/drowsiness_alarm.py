"""Ring the terminal's bell when someone's eyes stay closed. This is an example, and no safety device.

python examples/drowsiness_alarm.py [VIDEO]
"""

import contextlib
import sys
from collections.abc import Iterable

from frames import frames

from fernmark import Frame, Tracker, load_model

DROWSY, ALERT_AGAIN = 0.15, 0.10  # closed shares; with a single limit, the warning would come and go
WATCH_FIRST_SECONDS = 30  # before that, a few blinks would make a large share
MESSAGES = {
    "arrived": "watching",
    "eyes_closed": "WAKE UP!\a",
    "eyes_opened": "eyes open again",
    "yawn": "a yawn: time for a break?",
    "left": "no longer in view",
}


def watch(tracker: Tracker, pictures: Iterable[Frame]) -> None:
    arrived_at, drowsy = 0.0, False
    for frame in pictures:
        time = frame.time
        faces = tracker.update(frame.gray, time)
        for event in tracker.events:
            if event["type"] == "arrived":
                arrived_at, drowsy = time, False
            if event["type"] in MESSAGES:
                print(f"{time:.1f} s: {MESSAGES[event['type']]}", flush=True)
        if faces and faces[0].closed_share is not None and time - arrived_at > WATCH_FIRST_SECONDS:
            was_drowsy, drowsy = drowsy, faces[0].closed_share > (ALERT_AGAIN if drowsy else DROWSY)
            if drowsy and not was_drowsy:
                print(f"{time:.1f} s: drowsy: eyes closed {faces[0].closed_share:.0%} of the time\a", flush=True)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        watch(Tracker(load_model(), max_faces=1, closed_after=1.0), frames(*sys.argv[1:2]))

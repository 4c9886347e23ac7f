"""Track faces on the Pi's camera, and print each event with the face's distance. Without a camera, it plays the demo.

python examples/picamera2_loop.py
"""

import contextlib
import sys

from fernmark import FernmarkError, Tracker, load_model, open_frames


def main() -> None:
    model = load_model()
    try:
        camera = open_frames(size=(640, 480))  # through picamera2, in the sensor mode with the widest view
    except FernmarkError:
        print("There is no camera, so this is the demo.", file=sys.stderr)
        camera = open_frames("demo")

    with camera:
        tracker = None
        for frame in camera:
            # Distances depend on the lens. A Pi camera's frames tell its degrees; for any other, put in your own.
            tracker = tracker or Tracker(model, field_of_view=frame.field_of_view or 62)
            distances = {face.id: face.pose["z"] for face in tracker.update(frame.gray, frame.time) if face.pose}
            for event in tracker.events:
                where = f" at {distances[event['id']]:.0f} cm" if event["id"] in distances else ""
                print(f"face {event['id']}: {event['type']}{where}", flush=True)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()

"""Track faces in a picamera2 loop of your own, and print each event. Without a Pi camera, it plays the demo.

python examples/picamera2_loop.py
"""

import contextlib
import sys
from collections.abc import Iterator

import numpy as np

from fernmark import Tracker, load_model

try:
    from picamera2 import MappedArray, Picamera2
except ImportError:
    Picamera2 = None


def camera_frames() -> Iterator[tuple[np.ndarray, float]]:
    """Each picture's brightness, and the time in seconds at which the sensor took it."""
    camera = Picamera2(0)
    try:
        camera.configure(camera.create_video_configuration(main={"format": "YUV420", "size": (640, 480)}))
        width, height = camera.camera_configuration()["main"]["size"]
        camera.start()
        while True:
            request = camera.capture_request()
            try:
                with MappedArray(request, "main", write=False) as mapped:
                    gray = mapped.array[:height, :width].copy()  # the brightness comes first, and rows may be padded
                time = request.get_metadata()["SensorTimestamp"] / 1e9  # from nanoseconds
            finally:
                request.release()  # or the camera runs out of buffers
            yield gray, time
    finally:
        camera.close()


def main() -> None:
    if Picamera2 and Picamera2.global_camera_info():
        pictures = camera_frames()
    else:
        from frames import frames

        print("There is no Pi camera, so this is the demo.", file=sys.stderr)
        pictures = frames("demo")

    tracker = Tracker(load_model())
    for gray, time in pictures:
        faces = tracker.update(gray, time)
        for event in tracker.events:
            print(f"face {event['id']}: {event['type']} ({len(faces)} in view)", flush=True)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()

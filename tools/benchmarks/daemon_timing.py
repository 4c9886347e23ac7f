"""What a frame costs in the whole daemon, without its start."""

import json
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np

from edgeruntime import Face, Tracker
from edgeruntime.daemon import loop
from edgeruntime.daemon.settings import Settings


def daemon_times(model_path: Path, backend: str, frames: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The CPU seconds and the number of faces for each frame but the first, from a Y4M file to a file of full JSON.

    The daemon runs in this process, so call from the main thread. The clock, which counts every thread, is read as
    each frame leaves the tracker: between two readings lie one frame's output and the next one's reading and tracking.
    """
    readings: list[float] = []
    update = Tracker.update

    def timed_update(tracker: Tracker, gray: np.ndarray, seconds: float) -> list[Face]:
        faces = update(tracker, gray, seconds)
        readings.append(time.process_time())
        return faces

    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "in.y4m"), Path(folder, "out.jsonl")
        _write_y4m(source, frames)
        with mock.patch.object(Tracker, "update", timed_update), mock.patch.object(loop.log, "disabled", True):
            loop.Daemon(Settings(source=str(source), model=model_path, backend=backend, jsonl=out)).run()
        counts = [len(json.loads(line)["faces"]) for line in out.read_bytes().splitlines()]
    return np.diff(readings), np.array(counts[1:])


def _write_y4m(path: Path, frames: Sequence[np.ndarray]) -> None:
    """In 4:2:0, as cameras and ffmpeg write it."""
    height, width = frames[0].shape
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{width} H{height} F30:1 C420 XCOLORRANGE=FULL\n".encode())
        for gray in frames:
            file.write(b"FRAME\n" + gray.tobytes() + b"\x80" * (width * height // 2))

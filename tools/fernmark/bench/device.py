"""Speed on this machine, on the demo's frames. It needs no data, no peer and only numpy."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeruntime.api.model import data_of
from edgeruntime.sources.base import Capture
from edgeruntime.sources.demo import demo_frames
from fernmark.bench.figures import Figure
from fernmark.bench.timing import interleaved, models_by_backend, one_core, tracked_times


def measure(model_path: Path) -> Iterator[Figure]:
    models = models_by_backend(model_path)
    frames = [frame.gray for frame in demo_frames(data_of(models["numpy"]).portrait, Capture())]
    boxed = [
        (gray, faces[0].box if (faces := models["numpy"].detect(gray)) else (240, 160, 400, 320))
        for gray in frames[::12]
    ]
    empty = [np.random.default_rng(0).integers(90, 102, frames[0].shape, np.uint8)] * 60
    yield Figure("Model file, MB", model_path.stat().st_size / 1e6)
    for name, model in models.items():
        calls = {
            "`locate(starts=1)`": lambda item, model=model: model.locate(*item, starts=1),
            "`locate`": lambda item, model=model: model.locate(*item),
            "`detect` at 640x480": lambda item, model=model: model.detect(item[0]),
        }
        with one_core():
            times = interleaved(calls, boxed)  # type: ignore[arg-type]
            tracked, idle = (tracked_times(model, clip)[0] for clip in (frames, empty))
        for call, seconds in times.items():
            yield Figure(f"{call}, {name}, ms", 1e3 * seconds)
        note = f"{1 / max(tracked.mean(), 1e-9):.0f} frames a second on one core"
        yield Figure(f"Tracked frame at 640x480, {name}, ms", 1e3 * tracked.mean(), note=note)
        yield Figure(f"Empty frame at 640x480, {name}, ms", 1e3 * idle.mean())

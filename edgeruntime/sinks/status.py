"""How the daemon is doing, for /healthz, /metrics and the preview page."""

import itertools
import time
from typing import Any

from edgeruntime.inference.model import Model
from edgeruntime.sinks.base import Sink
from edgeruntime.sinks.source_log import source_log
from edgeruntime.sources.base import Source
from edgeruntime.sources.live import STALL_SECONDS

_REMEMBERED = 31  # frames
_FEWEST_INTERVALS = 3  # fewer cannot tell a slow stream from one that has stalled


class SourceWatcher(Sink):
    """An output that tells others whether the source is up. `send` cannot show that, as --max-fps skips frames."""

    def expect_frame_within(self, seconds: float) -> None:
        """Called for each frame that comes, tracked or not."""
        raise NotImplementedError


class Status:
    """The daemon's thread writes; others only read."""

    def __init__(self, model: Model, source: Source) -> None:
        self.model, self.source = model, source
        self.sinks: list[Sink] = []
        self.frames = self.faces = 0
        self._busy_seconds = self._recent_seconds = 0.0
        # Replaced and never changed, so that another thread sees each one whole.
        self._arrivals: tuple[float, ...] = ()
        self._results: tuple[float, ...] = ()

    def note_arrival(self) -> None:
        """Note a frame that came. `count` does so for those that are tracked."""
        self._arrivals = (*self._arrivals, time.monotonic())[-_REMEMBERED:]
        for sink in self.sinks:
            if isinstance(sink, SourceWatcher):
                sink.expect_frame_within(_patience(self._arrivals))

    def count(self, faces: int, seconds: float) -> None:
        """Note a frame that took `seconds` to track."""
        self.frames, self.faces = self.frames + 1, faces
        self._busy_seconds += seconds
        self._recent_seconds += (seconds - self._recent_seconds) / min(self.frames, 30)
        self.note_arrival()
        self._results = (*self._results, time.monotonic())[-_REMEMBERED:]

    @property
    def healthy(self) -> bool:
        """Whether frames still come."""
        arrivals = self._arrivals
        return bool(arrivals) and time.monotonic() - arrivals[-1] < _patience(arrivals)

    @property
    def trouble(self) -> str | None:
        """Why no frames come, in the log's words, if it has said."""
        return source_log.trouble

    def summary(self) -> dict[str, Any]:
        results = self._results
        seconds = results[-1] - results[0] if results else 0.0
        fps = (len(results) - 1) / seconds if seconds and self.healthy else 0.0
        return {
            "fps": fps,
            "milliseconds": 1e3 * self._recent_seconds,
            "dropped": self.source.dropped,
            "backend": self.model.backend,
        }

    def metrics(self, pictures: int) -> str:
        """In Prometheus's text format."""
        families: list[tuple[str, str, dict[str, float]]] = [
            ("frames_total", "Frames tracked.", {"": self.frames}),
            ("dropped_frames_total", "Frames that a newer one replaced.", {"": self.source.dropped}),
            (
                "missed_total",
                "Results that a consumer did not get.",
                {f'{{output="{sink.name}"}}': sink.missed for sink in self.sinks},
            ),
            ("tracking_seconds_total", "Time spent tracking.", {"": self._busy_seconds}),
            ("pictures_total", "Preview pictures encoded.", {"": pictures}),
            ("faces", "Faces in the latest frame.", {"": self.faces}),
            ("frames_per_second", "Over the last 30 frames.", {"": self.summary()["fps"]}),
            ("source_up", "1 while frames arrive.", {"": int(self.healthy)}),
            ("backend", "The kernels in use.", {f'{{name="{self.model.backend}"}}': 1}),
        ]
        lines = []
        for name, meaning, values in families:
            kind = "counter" if name.endswith("_total") else "gauge"
            lines += [f"# HELP fernmark_{name} {meaning}", f"# TYPE fernmark_{name} {kind}"]
            lines += [f"fernmark_{name}{labels} {value}" for labels, value in values.items()]
        return "\n".join([*lines, ""])


def _patience(arrivals: tuple[float, ...]) -> float:
    """Seconds to wait for the next frame: a stream that is always slow gets three of its usual intervals."""
    intervals = [later - earlier for earlier, later in itertools.pairwise(arrivals)]
    usual = sorted(intervals)[(len(intervals) - 1) // 2] if len(intervals) >= _FEWEST_INTERVALS else 0.0
    return max(STALL_SECONDS, 3 * usual)

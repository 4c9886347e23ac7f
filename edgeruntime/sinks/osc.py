"""Open Sound Control, in FaceOSC's addresses and some of our own."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from edgeruntime.api.model import Model
from edgeruntime.face.face import Face
from edgeruntime.setting import setting, text
from edgeruntime.sinks.addresses import host_and_port
from edgeruntime.sinks.base import Report, Sink
from edgeruntime.sinks.gestures import Gestures, is_ibug
from edgeruntime.sinks.one_face import OneFace
from edgeruntime.sinks.osc_bundles import Message, OscSink
from edgeruntime.sinks.output import Output
from edgeruntime.sinks.run import Run

PORT = 8338
_RAW_POINTS = np.delete(np.arange(68), [60, 64])  # FaceOSC lacks iBUG's inner mouth corners


class OscOutput(Output):
    is_networked = True
    osc: str = setting(None, text, "HOST:PORT", f"send FaceOSC's messages (usual port: {PORT})")

    def check(self) -> None:
        host_and_port(self.osc, "--osc", PORT)

    def open(self, run: Run) -> Iterator[Sink]:
        yield Osc(self.osc, run.model)


class Osc(OscSink):
    """FaceOSC's messages go in one bundle a frame. Gestures need the 68-point scheme, and orientation a pose."""

    name = "osc"

    def __init__(self, address: str, model: Model) -> None:
        super().__init__(address, PORT)
        self._is_ibug, self._gestures, self._one = is_ibug(model), Gestures(model), OneFace()

    def send(self, report: Report) -> None:
        face = self._one.choose(report)
        ours = [*map(_event, report.events), *(_readings(face) if face else ())]
        self.transmit_frame(self._describe(face) if face else [("/found", (0,), ())], ours)

    def _describe(self, face: Face) -> Iterator[Message]:
        points, (scale, gestures) = face.points, self._gestures.measure(face)
        yield "/found", (1,), ()
        yield "/pose/position", (), points.mean(axis=0).tolist()
        yield "/pose/scale", (), [scale]
        if pose := face.pose:
            angles = -pose["pitch"], -pose["yaw"], pose["roll"]  # in FaceOSC's order and signs
            yield "/pose/orientation", (), [math.radians(angle) for angle in angles]
        yield from ((f"/gesture/{name}", (), [length]) for name, length in gestures.items())
        yield "/raw", (), (points.take(_RAW_POINTS, 0) if self._is_ibug else points).ravel().tolist()


def _event(event: dict[str, Any]) -> Message:
    eye = [event["eye"]] if "eye" in event else []
    return f"/event/{event['type']}", (event["id"], float(event.get("duration", 0)), *eye), ()


def _readings(face: Face) -> Iterator[Message]:
    if face.closed_share is not None:
        yield "/closed_share", (), [face.closed_share]
    if gaze := face.gaze:
        yield "/gaze", (), [gaze["yaw"], gaze["pitch"]]
    yield from ((f"/expression/{name}", (), [share]) for name, share in (face.expressions or {}).items())

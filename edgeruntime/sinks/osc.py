"""Open Sound Control, in FaceOSC's addresses."""

import math
from typing import Any

from edgeruntime.errors import require
from edgeruntime.inference.face import Face
from edgeruntime.inference.model import Model
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.gestures import Gestures, is_ibug
from edgeruntime.sinks.one_face import OneFace
from edgeruntime.sinks.udp import UdpSink

PORT = 8338
_RAW_POINTS = [point for point in range(68) if point not in (60, 64)]  # FaceOSC lacks iBUG's inner mouth corners


class Osc(UdpSink):
    """One bundle a frame. Gestures need the 68-point scheme, and orientation a model with pose."""

    name = "osc"

    def __init__(self, address: str, model: Model) -> None:
        self._messages = require("pythonosc.osc_message_builder", "osc", "--osc")
        self._bundles = require("pythonosc.osc_bundle_builder", "osc", "--osc")
        super().__init__(address, PORT)
        self._is_ibug, self._gestures, self._one = is_ibug(model), Gestures(model), OneFace()
        self._nobody = self._bundle({"/found": [0]})

    def send(self, report: Report) -> None:
        face = self._one.choose(report)
        self.transmit(self._nobody if face is None else self._bundle(self._describe(face)))

    def _describe(self, face: Face) -> dict[str, list[Any]]:
        points, (scale, gestures) = face.points, self._gestures.measure(face)
        values: dict[str, list[Any]] = {
            "/found": [1],
            "/pose/position": points.mean(axis=0).tolist(),
            "/pose/scale": [scale],
        }
        if pose := face.pose:
            angles = -pose["pitch"], -pose["yaw"], pose["roll"]  # in FaceOSC's order and signs
            values["/pose/orientation"] = [math.radians(angle) for angle in angles]
        values |= {f"/gesture/{name}": [length] for name, length in gestures.items()}
        values["/raw"] = (points[_RAW_POINTS] if self._is_ibug else points).ravel().tolist()
        return values

    def _bundle(self, values: dict[str, list[Any]]) -> bytes:
        bundle = self._bundles.OscBundleBuilder(self._bundles.IMMEDIATELY)
        for address, arguments in values.items():
            message = self._messages.OscMessageBuilder(address)
            for argument in arguments:
                message.add_arg(argument, "i" if address == "/found" else "f")
            bundle.add_content(message.build())
        return bundle.build().dgram

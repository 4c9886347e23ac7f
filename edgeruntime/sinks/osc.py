"""Open Sound Control, in FaceOSC's addresses."""

import math
from typing import Any

import numpy as np

from edgeruntime.errors import require
from edgeruntime.inference.face import Face
from edgeruntime.inference.model import Model
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.one_face import OneFace
from edgeruntime.sinks.udp import UdpSink

PORT = 8338
UNITS_TO_A_FACE = 40  # gestures are distances on a face this wide
# FaceOSC has iBUG's points without the inner mouth corners. These pairs are in iBUG's numbers.
_RAW_POINTS = [point for point in range(68) if point not in (60, 64)]
_GESTURES = {
    "mouth/width": (48, 54),
    "mouth/height": (62, 66),
    "eyebrow/left": (38, 20),
    "eyebrow/right": (43, 23),
    "eye/left": (38, 41),
    "eye/right": (43, 46),
    "jaw": (33, 8),
    "nostrils": (31, 35),
}


class Osc(UdpSink):
    """One bundle a frame. Gestures need the 68-point scheme, and orientation a model with pose."""

    name = "osc"

    def __init__(self, address: str, model: Model) -> None:
        self._messages = require("pythonosc.osc_message_builder", "osc", "--osc")
        self._bundles = require("pythonosc.osc_bundle_builder", "osc", "--osc")
        super().__init__(address, PORT)
        self._is_ibug, self._one = model.scheme.name == "ibug-68" and model.scheme.points == 68, OneFace()
        self._measures = model.measures
        self._nobody = self._bundle({"/found": [0]})

    def send(self, report: Report) -> None:
        face = self._one.choose(report)
        self.transmit(self._nobody if face is None else self._bundle(self._describe(face)))

    def _describe(self, face: Face) -> dict[str, list[Any]]:
        points, scale = face.points, abs(self._measures.frame(face.all_points)) / UNITS_TO_A_FACE
        values: dict[str, list[Any]] = {
            "/found": [1],
            "/pose/position": points.mean(axis=0).tolist(),
            "/pose/scale": [scale],
        }
        if pose := face.pose:
            values["/pose/orientation"] = [math.radians(pose[angle]) for angle in ("pitch", "yaw", "roll")]
        if self._is_ibug:
            first, second = points[np.array(list(_GESTURES.values())).T]
            lengths = (np.hypot(*(first - second).T) / scale).tolist()
            values |= {f"/gesture/{name}": [length] for name, length in zip(_GESTURES, lengths, strict=True)}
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

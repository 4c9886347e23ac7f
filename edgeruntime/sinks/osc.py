"""Open Sound Control, in FaceOSC's addresses and some of our own."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from edgeruntime.api.model import Model
from edgeruntime.errors import require
from edgeruntime.face.face import Face
from edgeruntime.setting import setting, text
from edgeruntime.sinks.addresses import host_and_port
from edgeruntime.sinks.base import Report, Sink
from edgeruntime.sinks.gestures import Gestures, is_ibug
from edgeruntime.sinks.one_face import OneFace
from edgeruntime.sinks.output import Output
from edgeruntime.sinks.run import Run
from edgeruntime.sinks.udp import UdpSink

PORT = 8338
_DATAGRAM_BYTES = 1400  # a larger one is split by the network, and is too much for some receivers
_BUNDLE_HEAD_BYTES, _ELEMENT_HEAD_BYTES = 16, 4
_TYPE_TAGS = {int: "i", str: "s"}
_RAW_POINTS = [point for point in range(68) if point not in (60, 64)]  # FaceOSC lacks iBUG's inner mouth corners


class OscOutput(Output):
    is_networked = True
    osc: str = setting(None, text, "HOST:PORT", f"send FaceOSC's messages (usual port: {PORT})")

    def check(self) -> None:
        host_and_port(self.osc, "--osc", PORT)

    def open(self, run: Run) -> Iterator[Sink]:
        yield Osc(self.osc, run.model)


class Osc(UdpSink):
    """FaceOSC's messages go in one bundle a frame. Ours are added while there is room, and then go in further ones.

    Gestures need the 68-point scheme, and orientation a model with pose.
    """

    name = "osc"

    def __init__(self, address: str, model: Model) -> None:
        self._messages = require("pythonosc.osc_message_builder", "osc", "--osc")
        self._bundles = require("pythonosc.osc_bundle_builder", "osc", "--osc")
        super().__init__(address, PORT)
        self._is_ibug, self._gestures, self._one = is_ibug(model), Gestures(model), OneFace()

    def send(self, report: Report) -> None:
        face, missed = self._one.choose(report), self.missed
        bundle = self._built((self._describe(face) if face else {"/found": [0]}).items())
        size = _BUNDLE_HEAD_BYTES + sum(_ELEMENT_HEAD_BYTES + message.size for message in bundle)
        for message in self._built([*map(_event, report.events), *(_readings(face) if face else {}).items()]):
            if size + _ELEMENT_HEAD_BYTES + message.size > _DATAGRAM_BYTES:
                self._transmit_bundle(bundle)
                bundle, size = [], _BUNDLE_HEAD_BYTES
            bundle.append(message)
            size += _ELEMENT_HEAD_BYTES + message.size
        self._transmit_bundle(bundle)
        self.missed = min(self.missed, missed + 1)  # it counts frames, however many datagrams each takes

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

    def _built(self, contents: Iterable[tuple[str, list[Any]]]) -> list[Any]:
        """Without any message that holds NaN, which would stick in a receiver's filters for good."""
        messages = []
        for address, arguments in contents:
            if all(isinstance(argument, str) or math.isfinite(argument) for argument in arguments):
                message = self._messages.OscMessageBuilder(address)
                for argument in arguments:
                    message.add_arg(argument, _TYPE_TAGS.get(type(argument), "f"))
                messages.append(message.build())
        return messages

    def _transmit_bundle(self, messages: list[Any]) -> None:
        bundle = self._bundles.OscBundleBuilder(self._bundles.IMMEDIATELY)
        for message in messages:
            bundle.add_content(message)
        self.transmit(bundle.build().dgram)


def _event(event: dict[str, Any]) -> tuple[str, list[Any]]:
    eye = [event["eye"]] if "eye" in event else []
    return f"/event/{event['type']}", [event["id"], float(event.get("duration", 0)), *eye]


def _readings(face: Face) -> dict[str, list[float]]:
    values = {} if face.closed_share is None else {"/closed_share": [float(face.closed_share)]}
    if gaze := face.gaze:
        values["/gaze"] = [gaze["yaw"], gaze["pitch"]]
    return values | {f"/expression/{name}": [share] for name, share in (face.expressions or {}).items()}

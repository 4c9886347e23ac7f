"""opentrack's "UDP over network" input."""

import math
import struct
from collections.abc import Iterator

from edgeruntime.api.model import faces_of
from edgeruntime.errors import FernmarkError
from edgeruntime.face.face import Pose
from edgeruntime.setting import setting, some_of, text
from edgeruntime.sinks.addresses import host_and_port
from edgeruntime.sinks.base import Report, Sink
from edgeruntime.sinks.one_face import OneFace
from edgeruntime.sinks.output import Output
from edgeruntime.sinks.run import Run
from edgeruntime.sinks.udp import UdpSink

AXES = ("x", "y", "z", "yaw", "pitch", "roll")
PORT = 4242
_MIRRORED_AXES = ("x", "yaw", "roll")


class OpentrackOutput(Output):
    is_networked = True
    opentrack: str = setting(None, text, "HOST:PORT", f"send head pose to opentrack (usual port: {PORT})")
    opentrack_invert: tuple[str, ...] | None = setting(None, some_of(AXES, 0), "AXES", "axes to invert, such as yaw,x")

    def check(self) -> None:
        host_and_port(self.opentrack, "--opentrack", PORT)

    def open(self, run: Run) -> Iterator[Sink]:
        if not faces_of(run.model).type.has("pose"):
            raise FernmarkError("--opentrack needs head pose, which this model cannot give")
        yield Opentrack(self.opentrack, self.opentrack_invert or (), run.is_mirrored)


class Opentrack(UdpSink):
    """Sends nothing without a face; opentrack then holds the last pose.

    opentrack wants the real head's motion, so if the pictures are `mirrored`, that is undone.
    """

    name = "opentrack"

    def __init__(self, address: str, inverted: tuple[str, ...] = (), mirrored: bool = False) -> None:
        super().__init__(address, PORT)
        self._negated = set(inverted) ^ set(_MIRRORED_AXES if mirrored else ())
        self._one = OneFace()

    def send(self, report: Report) -> None:
        face = self._one.choose(report)
        if face and face.pose:
            pose = _opentrack_pose(face.pose)
            self.transmit(struct.pack("<6d", *(-pose[axis] if axis in self._negated else pose[axis] for axis in AXES)))


def _opentrack_pose(pose: Pose) -> dict[str, float]:
    """Its y is positive upwards, and its yaw towards the picture's left.

    Its angles are against the camera's axis. Ours are against the line of sight, which turns as the head slides.
    """
    yaw = pose["yaw"] - math.degrees(math.atan2(pose["x"], pose["z"]))
    pitch = pose["pitch"] + math.degrees(math.atan2(pose["y"], pose["z"]))
    return {"x": pose["x"], "y": -pose["y"], "z": pose["z"], "yaw": -yaw, "pitch": pitch, "roll": pose["roll"]}

"""opentrack's "UDP over network" input."""

import struct

from edgeruntime.sinks.base import Report
from edgeruntime.sinks.one_face import OneFace
from edgeruntime.sinks.udp import UdpSink

AXES = ("x", "y", "z", "yaw", "pitch", "roll")
PORT = 4242


class Opentrack(UdpSink):
    """Sends nothing without a face; opentrack then holds the last pose."""

    name = "opentrack"

    def __init__(self, address: str, inverted: tuple[str, ...] = ()) -> None:
        super().__init__(address, PORT)
        self._inverted, self._one = inverted, OneFace()

    def send(self, report: Report) -> None:
        face = self._one.choose(report)
        if face and (pose := face.pose):
            self.transmit(struct.pack("<6d", *(-pose[axis] if axis in self._inverted else pose[axis] for axis in AXES)))

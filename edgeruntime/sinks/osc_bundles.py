"""Sending Open Sound Control's messages in bundles."""

import functools
import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any

from edgeruntime.errors import require
from edgeruntime.sinks.udp import UdpSink

# An address, any arguments that seldom change, and then floats.
Message = tuple[str, tuple[Any, ...], Sequence[float]]
_DATAGRAM_BYTES = 1400  # a larger one is split by the network, and is too much for some receivers
_TYPE_TAGS = {int: "i", str: "s"}


class OscSink(UdpSink):
    """python-osc takes several times as long as the tracker, so it lays out each kind of message only once."""

    def __init__(self, address: str, default_port: int) -> None:
        self._messages = require("pythonosc.osc_message_builder", "osc", f"--{self.name}")
        bundles = require("pythonosc.osc_bundle_builder", "osc", f"--{self.name}")
        self._empty_bundle = bundles.OscBundleBuilder(bundles.IMMEDIATELY).build().dgram
        self._layout = functools.lru_cache(512)(self._new_layout)
        super().__init__(address, default_port)

    def transmit_frame(self, together: Iterable[Message], others: Iterable[Message]) -> None:
        """The `others` join the first bundle while there is room, and then go in further ones."""
        bundle, missed = b"".join([self._empty_bundle, *self._elements(together)]), self.missed
        for element in self._elements(others):
            if len(bundle) + len(element) > _DATAGRAM_BYTES:
                self.transmit(bundle)
                bundle = self._empty_bundle
            bundle += element
        self.transmit(bundle)
        self.missed = min(self.missed, missed + 1)  # it counts frames, however many datagrams each takes

    def _elements(self, messages: Iterable[Message]) -> list[bytes]:
        """Without any message that holds NaN, which would stick in a receiver's filters for good."""
        return [
            self._layout(address, first, len(floats))(*floats)
            for address, first, floats in messages
            if math.isfinite(sum(floats))
        ]

    def _new_layout(self, address: str, first: tuple[Any, ...], floats: int) -> Any:
        """A function from the floats to an element of a bundle, which is a message with its length before it."""
        builder = self._messages.OscMessageBuilder(address)
        for argument in (*first, *[0.0] * floats):
            builder.add_arg(argument, _TYPE_TAGS.get(type(argument), "f"))
        whole = builder.build().dgram
        head = whole[: len(whole) - 4 * floats]
        return functools.partial(struct.Struct(f">i{len(head)}s{floats}f").pack, len(whole), head)

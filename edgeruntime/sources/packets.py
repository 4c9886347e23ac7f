"""A video stream's packets, and whether any were lost. FFmpeg mostly takes a file that breaks off for one that ends."""

import functools
import logging
import warnings
from collections.abc import Iterator
from typing import Any

from edgeruntime.errors import require

UNKNOWN_COUNT = 1 << 30  # of frames, in an AVI that was written to a pipe
_PACKETS_AT_A_JOIN = 2

Logs = list[tuple[int, str, str]]  # each one's level, origin and message


@functools.cache
def pyav() -> Any:
    av = require("av", "video", "reading video")
    # Demuxers tell of damage only in FFmpeg's log. It is read here but never shown, as it can hold passwords.
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    logging.getLogger("libav").addHandler(logging.NullHandler())
    logging.getLogger("libav").propagate = False
    warnings.filterwarnings("ignore", "The demuxer did not use")  # each address gets the options of every protocol
    return av


def pyav_version() -> int:
    return int(pyav().__version__.partition(".")[0])


class Packets:
    """`step` is the usual seconds between frames."""

    def __init__(self, stream: Any, step: float, logs_of_opening: Logs) -> None:
        self._stream, self._step = stream, step
        self._container, self._format = stream.container, stream.container.format.name
        self._is_fragmented = "mp4" in self._format and not stream.frames
        self._since_a_break: int | None = None  # packets
        # Opening reads ahead. Other formats' errors are then mostly about harmless things in their headers.
        self.has_lost_some = self._format in ("matroska,webm", "flv", "hls") and self._tell_of_loss(logs_of_opening)

    def __iter__(self) -> Iterator[Any]:
        packets = self._container.demux() if self._is_fragmented else self._container.demux(self._stream)
        last_tick, last_byte = 0, 0
        while True:
            packet, failed = self._next(packets)
            if packet is None or (not packet.size and packet.dts is None):  # PyAV marks the end with an empty one
                break
            self.has_lost_some |= failed
            last_byte = max(last_byte, (packet.pos or 0) + packet.size)
            if packet.stream.index == self._stream.index:
                last_tick = packet.dts or last_tick
                self._check(packet)
                if packet.size:  # an empty one would drain the decoder
                    yield packet
        self.has_lost_some |= self._has_ended_early(failed, last_tick, last_byte)

    def _next(self, packets: Iterator[Any]) -> tuple[Any, bool]:
        """The next packet or None, and whether there was an error on the way to it."""
        with pyav().logging.Capture() as logs:
            try:
                return next(packets, None), self._tell_of_loss(logs)
            except pyav().FFmpegError:
                return None, True

    def _tell_of_loss(self, logs: Logs) -> bool:
        """By the demuxer's errors, whatever they say. A playlist's lost segment is only one warning among others."""
        return any(
            origin == self._format and (level <= pyav().logging.ERROR or "Failed to open segment" in message)
            for level, origin, message in logs
        )

    def _check(self, packet: Any) -> None:
        if self._format not in ("mpegts", "hls"):
            self.has_lost_some |= packet.is_corrupt
        elif packet.is_keyframe:  # MPEG-TS also flags the place where two files were joined, but a key frame follows
            self._since_a_break = None
        elif self._since_a_break is not None:
            self._since_a_break += 1
            self.has_lost_some |= self._since_a_break >= _PACKETS_AT_A_JOIN
        elif packet.is_corrupt:
            self._since_a_break = 0

    def _has_ended_early(self, failed: bool, last_tick: int, last_byte: int) -> bool:
        stream, size = self._stream, self._container.size or 0
        if failed and size > 0:  # a response that states no length always ends with an error
            return True
        if self._format == "avi" and stream.frames < UNKNOWN_COUNT:
            return (stream.frames - last_tick) * stream.time_base > 1.5 * self._step
        if size <= 0:
            seconds = (last_tick - (stream.start_time or 0)) * stream.time_base
            whole = stream.duration * stream.time_base if stream.duration else (self._container.duration or 0) / 1e6
            return whole - seconds > 5 * self._step  # the last to be decoded is not the last to be shown
        return self._is_fragmented and size - last_byte > max(0.02 * size, 4096)  # only a small index may follow

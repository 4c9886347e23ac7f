"""A video stream's packets, and whether any were lost. FFmpeg mostly takes a file that breaks off for one that ends."""

import re
from collections.abc import Iterator
from typing import Any

UNKNOWN_COUNT = 1 << 30  # of frames, in an AVI that was written to a pipe
# What FFmpeg says when it has lost frames.
_LOSS = re.compile("prematurely|partial file|Packet mismatch|EBML number|Failed to open segment")
_NO_LENGTH = str(2**64 - 1)  # as the length of a web server's response, which then always "ends prematurely"
_PACKETS_AT_A_JOIN = 2

Logs = list[tuple[int, str, str]]  # each one's level, origin and message


class Packets:
    """`step` is the usual seconds between frames."""

    def __init__(self, av: Any, stream: Any, step: float, logs_of_opening: Logs) -> None:
        self.has_lost_some = False
        self._av, self._stream, self._step = av, stream, step
        self._container, self._format = stream.container, stream.container.format.name
        self._is_fragmented = "mp4" in self._format and not stream.frames
        self._since_a_break: int | None = None  # packets
        self._server_has_finished = False
        self._read_logs(logs_of_opening)  # opening reads ahead

    def __iter__(self) -> Iterator[Any]:
        packets = self._container.demux() if self._is_fragmented else self._container.demux(self._stream)
        last_tick, last_byte = 0, 0
        while (packet := self._next(packets)) is not None:
            last_byte = max(last_byte, (packet.pos or 0) + packet.size)
            if packet.stream.index == self._stream.index:
                last_tick = packet.dts or last_tick
                self._check(packet)
                if packet.size:  # an empty one would drain the decoder
                    yield packet
        self.has_lost_some |= self._has_ended_early(last_tick, last_byte)

    def _next(self, packets: Iterator[Any]) -> Any:
        """The next packet, or None at the end, be it an early one."""
        with self._av.logging.Capture() as logs:
            try:
                packet, failed = next(packets, None), False
            except self._av.FFmpegError:
                packet, failed = None, True
        self._read_logs(logs)
        # Codecs' errors do not count, nor those of opening: many are about harmless things.
        failed |= any(level <= self._av.logging.ERROR and origin == self._format for level, origin, _ in logs)
        self.has_lost_some |= failed and not self._server_has_finished
        is_end_marker = packet is not None and not packet.size and packet.dts is None
        return None if is_end_marker else packet

    def _read_logs(self, logs: Logs) -> None:
        for _, _, message in logs:
            if _NO_LENGTH in message:
                self._server_has_finished = True
            elif _LOSS.search(message):
                self.has_lost_some = True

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

    def _has_ended_early(self, last_tick: int, last_byte: int) -> bool:
        """For the cases in which FFmpeg says nothing."""
        stream = self._stream
        if self._format == "avi" and stream.frames < UNKNOWN_COUNT:
            return (stream.frames - last_tick) * stream.time_base > 1.5 * self._step
        if self._is_fragmented:  # only a small index may follow the last packet
            size = self._container.size or 0
            return size - last_byte > max(0.02 * size, 4096)
        if self._server_has_finished:
            seconds = (last_tick - (stream.start_time or 0)) * stream.time_base
            whole = stream.duration * stream.time_base if stream.duration else (self._container.duration or 0) / 1e6
            return whole - seconds > 5 * self._step  # the last to be decoded is not the last to be shown
        return False

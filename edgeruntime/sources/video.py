"""Decoding a video file or stream with PyAV, and noticing its damage."""

import functools
import logging
import re
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from edgeruntime.errors import FernmarkError, require
from edgeruntime.sources.base import DEFAULT_FPS
from edgeruntime.sources.display import Display, check_size

_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg plays text files as pictures of their text
_UNKNOWN_COUNT = 1 << 30  # of frames, in an AVI that was written to a pipe
_NO_LENGTH = str(2**64 - 1)  # as the length of a response, which then always "ends prematurely"
_PACKETS_AT_A_JOIN = 2
# What FFmpeg says when it has lost frames. Opening reads ahead, but also logs errors about harmless metadata.
_LOSS = re.compile("prematurely|partial file|Packet mismatch|EBML number|Failed to open segment")


class NotVideoError(FernmarkError):
    """FFmpeg cannot open it, or finds no video in it."""


@functools.cache
def _pyav() -> Any:
    av = require("av", "video", "reading video")
    # Demuxers tell of damage only in FFmpeg's log. It is read here but never shown, as it can hold passwords.
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    logging.getLogger("libav").addHandler(logging.NullHandler())
    logging.getLogger("libav").propagate = False
    return av


class Video:
    """An open video. `name` is for messages; `options` are those of `av.open`."""

    def __init__(self, address: str, name: str, **options: Any) -> None:
        self._av, self._name = _pyav(), name
        self._damage = ""  # the first that was found
        self._seconds = 0.0  # of the newest frame of a recording
        try:
            with self._av.logging.Capture() as logs:
                self._container = self._av.open(address, metadata_errors="replace", **options)
        except (self._av.FFmpegError, UnicodeError):
            raise NotVideoError(f"{name}: not a video, or damaged") from None
        self._format = self._container.format.name
        self._note_complaints(logs, opening=True)
        streams = [
            stream
            for stream in self._container.streams.video
            if stream.codec_context and stream.codec_context.name not in _TEXT_CODECS
        ]
        if not streams:
            self._container.close()
            raise NotVideoError(f"{name}: not a video, or one in a codec that this PyAV lacks")
        self._stream = max(streams, key=lambda stream: bool(stream.average_rate))  # cover art has no rate
        self._decoder = self._stream.codec_context
        self._step = 1 / float(self._stream.guessed_rate or self._stream.average_rate or DEFAULT_FPS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Freeing a decoder holds the GIL and waits for its threads, which need the GIL to log: let them finish first.
        if self._decoder.is_open:
            self._decode(None)
        self._container.close()

    @property
    def has_an_end(self) -> bool:
        """Whether what a web server sends is a file, and not a camera's stream or snapshot."""
        if re.search("jpeg|image2|_pipe", self._format):
            return False
        if self._format in ("hls", "dash"):  # the size is only the playlist's
            return bool(self._container.duration)
        if (self._container.size or 0) > 0:
            return True
        if "mp4" in self._format or self._format == "avi":  # live ones have a duration too
            return 1 < self._stream.frames < _UNKNOWN_COUNT
        return bool(self._container.duration)

    def recorded(self, size: tuple[int, int] | None, colour: bool = False) -> Iterator[tuple[np.ndarray, float]]:
        """Every picture that can be decoded, with its seconds from the first. Then raises if there was damage."""
        self._decoder.thread_type = "AUTO"
        display, origin, count = self._display(size, colour), None, 0
        for frame in self._frames():
            ticks = frame.dts if self._format == "avi" else frame.pts  # AVI stores no times of presentation
            expected = self._seconds + self._step if count else 0.0
            if ticks is None:
                self._seconds = expected
            else:
                stamp = float(ticks * self._stream.time_base)
                if origin is None or stamp - origin <= self._seconds:  # the clock starts again where files were joined
                    origin = stamp - expected
                self._seconds = stamp - origin
            yield display.picture(frame), self._seconds
            count += 1
        if not count:
            raise NotVideoError(f"{self._name}: not a video, or damaged")
        if self._damage:
            raise FernmarkError(f"{self._name}: damaged: {self._damage}")

    def arriving(self, size: tuple[int, int] | None) -> Iterator[np.ndarray]:
        """Grey pictures as soon as they come, until the stream stalls or ends. Damage is passed over."""
        self._decoder.thread_count = 1  # each further thread would hold back a frame
        return map(self._display(size, colour=False).picture, self._frames())

    def _display(self, size: tuple[int, int] | None, colour: bool) -> Display:
        check_size(self._name, self._decoder.width, self._decoder.height)
        return Display(self._av, self._stream, self._name, size, colour)

    def _frames(self) -> Iterator[Any]:
        started = False
        for packet in self._packets():
            started = started or packet.is_keyframe
            frames = self._decode(packet)
            # What comes before the first key frame was cut off from the pictures that it builds on.
            if started and frames is None:
                self._note("cannot be decoded")
            yield from self._checked(frames or [])
        if (frames := self._decode(None)) is None:
            self._note("cannot be decoded")
        yield from self._checked(frames or [])

    def _checked(self, frames: list[Any]) -> Iterator[Any]:
        for frame in frames:
            if frame.is_corrupt:
                self._note("cannot be decoded")
            yield frame

    def _decode(self, packet: Any) -> list[Any] | None:
        """The frames that a packet completes, or None if it is bad. None for a packet drains the decoder."""
        try:
            return self._decoder.decode(packet)
        except self._av.FFmpegError:
            return None

    def _packets(self) -> Iterator[Any]:
        packets, last_tick = self._container.demux(self._stream), 0
        since_a_break = None  # packets since an MPEG-TS lost count of its own
        while (packet := self._next(packets)) is not None:
            # It also loses count where two files were joined, but then a key frame follows.
            if since_a_break is not None:
                since_a_break = None if packet.is_keyframe else since_a_break + 1
            if since_a_break == _PACKETS_AT_A_JOIN:
                self._note("is missing or cut short")
            if packet.is_corrupt and self._format in ("mpegts", "hls"):
                since_a_break = None if packet.is_keyframe else since_a_break or 0
            elif packet.is_corrupt:
                self._note("is missing or cut short")
            last_tick = packet.dts or last_tick
            if packet.size:  # an empty one would drain the decoder
                yield packet
        # The AVI demuxer skips damage in silence, but the header says how many ticks there should be.
        is_counted = self._format == "avi" and self._stream.frames < _UNKNOWN_COUNT
        if is_counted and (self._stream.frames - last_tick) * self._stream.time_base > 2.5 * self._step:
            self._note("is missing or cut short")

    def _next(self, packets: Iterator[Any]) -> Any:
        """The next packet, or None at the end, be it an early one."""
        packet = None
        with self._av.logging.Capture() as logs:
            try:
                packet = next(packets, None)
            except self._av.FFmpegError:
                self._note("is missing or cut short")
        self._note_complaints(logs, opening=False)
        is_end_marker = packet is not None and not packet.size and packet.dts is None
        return None if is_end_marker else packet

    def _note_complaints(self, logs: list[tuple[int, str, str]], opening: bool) -> None:
        """Codecs' complaints do not count, as many are about harmless things."""
        for level, who, message in logs:
            is_demuxer_error = who == self._format and level <= self._av.logging.ERROR and not opening
            if is_demuxer_error or (_LOSS.search(message) and _NO_LENGTH not in message):
                self._note("is missing or cut short")

    def _note(self, fault: str) -> None:
        self._damage = self._damage or f"a part after {self._seconds:.1f} s {fault}"

"""Decoding a video file or stream with PyAV."""

import functools
import itertools
import logging
import re
from collections.abc import Iterator
from typing import Any, Self

from edgeruntime.errors import FernmarkError, require
from edgeruntime.sources.base import DEFAULT_FPS
from edgeruntime.sources.display import Display, Shown, check_size
from edgeruntime.sources.packets import UNKNOWN_COUNT, Packets

_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg plays text files as pictures of their text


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
        self._packets = Packets(self._av, self._stream, self._step, logs)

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
            return 1 < self._stream.frames < UNKNOWN_COUNT
        return bool(self._container.duration)

    @property
    def duration(self) -> float | None:
        """In seconds, if the file states it."""
        return max(self._container.duration or 0, 0) / self._av.time_base or None

    def recorded(self, size: tuple[int, int] | None) -> Iterator[tuple[Shown, float]]:
        """Every picture that can be decoded, with its seconds from the first. Then raises if there was damage."""
        self._decoder.thread_type = "AUTO"
        display, origin, count = self._display(size), None, 0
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
            yield display.show(frame), self._seconds
            count += 1
        if not count:
            raise NotVideoError(f"{self._name}: not a video, or damaged")
        if self._damage:
            raise FernmarkError(f"{self._name}: damaged: {self._damage}")

    def arriving(self, size: tuple[int, int] | None) -> Iterator[Shown]:
        """Pictures as soon as they come, until the stream stalls or ends. Damage is passed over."""
        self._decoder.thread_count = 1  # each further thread would hold back a frame
        return map(self._display(size).show, self._frames())

    def _display(self, size: tuple[int, int] | None) -> Display:
        check_size(self._name, self._decoder.width, self._decoder.height)
        return Display(self._av, self._stream, self._name, size)

    def _frames(self) -> Iterator[Any]:
        started = False
        for packet in itertools.chain(self._packets, [None]):
            started = started or packet is None or packet.is_keyframe
            frames = self._decode(packet)
            # What comes before the first key frame was cut off from the pictures that it builds on.
            if started and frames is None:
                self._note("cannot be decoded")
            if self._packets.has_lost_some:
                self._note("is missing or cut short")
            for frame in frames or []:
                if frame.is_corrupt:
                    self._note("cannot be decoded")
                yield frame

    def _decode(self, packet: Any) -> list[Any] | None:
        """The frames that a packet completes, or None if it is bad. None for a packet drains the decoder."""
        try:
            return self._decoder.decode(packet)
        except self._av.FFmpegError:
            return None

    def _note(self, fault: str) -> None:
        self._damage = self._damage or f"a part after {self._seconds:.1f} s {fault}"

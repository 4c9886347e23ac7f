"""Decoding a video file or stream with PyAV."""

import itertools
import math
import re
import time
import warnings
from collections.abc import Iterator
from typing import Any, Self

from edgeruntime.errors import FernmarkError
from edgeruntime.sources.base import DEFAULT_FPS
from edgeruntime.sources.display import Display, Scaler, Shown
from edgeruntime.sources.packets import UNKNOWN_COUNT, Packets, pyav, pyav_version

_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg plays text files as pictures of their text
_STALL_SECONDS, _CATCH_UP_SECONDS = 1.0, 0.5
_FALTERING_SECONDS = 10.0  # a stream that was steady longer ago has become slow, and its frames are fresh
# PyAV 19 warns of each option that an address's protocol has no use for.
warnings.filterwarnings("ignore", category=UserWarning, module=__name__)


class NotVideoError(FernmarkError):
    """FFmpeg cannot open it, or finds no video in it."""

    def __init__(self, message: str, failure: Any = None) -> None:
        super().__init__(message)
        self.failure = failure  # PyAV's error, which holds the address with its secrets: never show it whole


class Video:
    """An open video. `name` is for messages; `options` are those of `av.open`."""

    def __init__(self, url: str, name: str, **options: Any) -> None:
        self._name = name
        self._damage = ""  # the first that was found
        self._seconds = 0.0  # of the newest frame of a recording
        lenient = {"metadata_errors": "replace"} if pyav_version() < 19 else {}  # from 19 on, it always is
        try:
            with pyav().logging.Capture() as logs:
                self._container = pyav().open(url, **options, **lenient)
        except pyav().FFmpegError as error:
            raise NotVideoError(f"{name}: not a video, or damaged", error) from None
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
        self._packets = Packets(self._stream, self._step, logs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Freeing a decoder holds the GIL and waits for its threads, which need the GIL to log: let them finish first.
        if self._decoder.is_open:
            self._decode(None)
        self._container.close()

    @property
    def is_pictures(self) -> bool:
        """Whether it is a snapshot, or a run of them such as MJPEG."""
        return bool(re.search("jpeg|image2|_pipe", self._format))

    @property
    def has_an_end(self) -> bool:
        """Whether what a web server sends is a file, and not a camera's stream or snapshot."""
        if self.is_pictures:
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
        return max(self._container.duration or 0, 0) / pyav().time_base or None

    def recorded(self, size: tuple[int, int] | None) -> Iterator[tuple[Shown, float]]:
        """Every picture that can be decoded, with its seconds from the first. Then raises if there was damage."""
        self._decoder.thread_type = "AUTO"
        display, origin, count = Display(self._stream, Scaler(self._name), size), None, 0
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

    def arriving(self, scaler: Scaler, size: tuple[int, int] | None, timeout: float) -> Iterator[Shown]:
        """Pictures as soon as they come, until the stream ends or is silent for `timeout`. Damage is passed over.

        What comes just after a stall is passed over too: it has waited in FFmpeg or in the network, and is old.
        """
        self._decoder.thread_count = 1  # each further thread would hold back a frame
        display, fresh_from = Display(self._stream, scaler, size), -math.inf
        steady_since = previous = time.monotonic()
        steady_until = -math.inf
        for packet in itertools.chain(self._packets, [None]):
            now = time.monotonic()
            if now - previous >= timeout:
                return
            if now - previous > _STALL_SECONDS:
                if previous - steady_since > _STALL_SECONDS:  # slow or bursty cameras are never steady
                    steady_until = previous
                if now - steady_until < _FALTERING_SECONDS:
                    fresh_from = now + _CATCH_UP_SECONDS
                steady_since = now
            frames, previous = self._decode(packet) or [], now
            if now >= fresh_from:
                yield from map(display.show, frames)

    def _frames(self) -> Iterator[Any]:
        started = "mp4" in self._format  # which begins with a key frame, unless that is damaged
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
        except pyav().FFmpegError:
            return None

    def _note(self, fault: str) -> None:
        self._damage = self._damage or f"a part after {self._seconds:.1f} s {fault}"

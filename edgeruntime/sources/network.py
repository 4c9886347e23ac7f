"""Streams, snapshots and video files at a network address."""

import contextlib
import re
import ssl
import time
import urllib.error
import urllib.parse
from collections.abc import Iterator
from typing import Any

from edgeruntime.errors import FernmarkError
from edgeruntime.secrets import split_address, without_secrets
from edgeruntime.sources import tls
from edgeruntime.sources.base import Capture, Frame, Frames, SourceLostError
from edgeruntime.sources.display import Scaler
from edgeruntime.sources.files import recorded_frames
from edgeruntime.sources.packets import pyav
from edgeruntime.sources.video import NotVideoError, Video

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "rtp", "srt")
TIMEOUT_SECONDS = 5.0
_QUICK_START = {"analyzeduration": "1000000", "fpsprobesize": "0"}  # by default FFmpeg studies a stream for 5 s
_AVFORMAT_OF_FFMPEG_8 = 62


class NetworkVideo:
    """One address, which is connected to anew for each call of `frames`."""

    def __init__(self, address: str, capture: Capture) -> None:
        scheme, _, rest = address.partition("://")
        self._scheme, self._name, self._capture = scheme.lower(), without_secrets(address), capture
        if self._scheme not in SCHEMES or not rest:
            raise FernmarkError(f"{self._name}: a stream's address begins with {', '.join(SCHEMES)}")
        login, self._host, self._path = split_address(rest) or ("", rest, "")
        # People do not escape their passwords. FFmpeg would end the host at #, / or ?, and take %23d for a pattern.
        login = urllib.parse.quote(login, safe="%:@!$&'()*+,;=")
        self._login = re.sub(r"(%[0-9]{2,})d", r"\1%64", login)
        self._options = _QUICK_START | tls.ffmpeg_options(capture)
        self._fetcher: tls.PlaylistFetcher | None = None
        self._scaler = Scaler(self._name)  # shared, as a new one's threads linger until the garbage collector runs

    def is_recording(self) -> bool:
        """Whether a web server has a video file there just now. Connects to find out."""
        if self._scheme.startswith("http"):
            with contextlib.suppress(SourceLostError), self._connected() as video:
                return video.has_an_end
        return False

    def frames(self) -> Frames:
        """A stream's frames as they arrive, or all those of a file on a web server, which have no `unix_time`."""
        capture = self._capture
        while True:
            asked_at, count = time.monotonic(), 0
            with self._connected() as video:
                if self._scheme.startswith("http") and video.has_an_end:
                    try:
                        yield from recorded_frames(video, capture)
                    except NotVideoError as error:
                        raise FernmarkError(f"{error}, or its server cannot seek in it: download it first") from None
                    if self._fetcher and self._fetcher.failure:
                        raise FernmarkError(f"{self._name}: damaged: {_cause(self._fetcher.failure)}")
                    return
                for shown in video.arriving(self._scaler, capture.size, TIMEOUT_SECONDS):
                    colour, count = shown.colour if capture.colour else None, count + 1
                    yield Frame(shown.gray(capture.may_lend), time.monotonic(), time.time(), colour=colour)
                if count != 1 or not video.is_pictures:
                    raise SourceLostError(f"{self._name}: the stream stalled or ended")
            time.sleep(max(asked_at + 1 / max(capture.fps or 1, 1) - time.monotonic(), 0))  # until the next snapshot

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Video]:
        with contextlib.ExitStack() as stack:
            try:
                video = stack.enter_context(self._connect(stack))
            except (NotVideoError, *tls.FAILURES) as error:
                raise SourceLostError(f"{self._name}: cannot be opened: {_cause(error)}") from None
            yield video

    def _connect(self, stack: contextlib.ExitStack) -> Video:
        scheme, capture, origin = self._scheme, self._capture, f"{self._scheme}://{self._host}"
        if scheme == "https" and ".m3u8" in self._path.lower():
            self._fetcher = tls.PlaylistFetcher(origin, self._login, capture, TIMEOUT_SECONDS)
            try:
                return self._open(self._fetcher.locate(origin + self._path), self._fetcher, http_persistent="0")
            except NotVideoError as error:
                raise self._fetcher.failure or error from None
        if scheme == "rtsps" and capture.verify and pyav().library_versions["libavformat"][0] < _AVFORMAT_OF_FFMPEG_8:
            port = stack.enter_context(tls.tunnel(tls.connect(origin, capture, TIMEOUT_SECONDS)))
            return self._open(f"rtsp://{self._login}127.0.0.1:{port}{self._path}", rtsp_transport="tcp")
        url = f"{scheme}://{self._login}{self._host}{self._path}"
        try:
            return self._open(url, rtsp_flags="prefer_tcp")  # UDP loses parts of frames
        except NotVideoError as error:
            if scheme == "rtsp" and isinstance(error.failure, pyav().InvalidDataError):
                return self._open(url)  # some cameras answer a request for TCP with UDP, so ask for that
            if scheme in tls.PORTS and isinstance(error.failure, OSError):
                tls.connect(origin, capture, TIMEOUT_SECONDS).close()  # unlike FFmpeg, it says what is wrong
            raise

    def _open(self, url: str, io_open: tls.PlaylistFetcher | None = None, **options: str) -> Video:
        return Video(
            url, self._name, container_options=self._options | options, timeout=TIMEOUT_SECONDS, io_open=io_open
        )


def _cause(error: Any) -> str:
    """Of a failure in FFmpeg or in Python's own networking. Their whole messages can hold the address."""
    if isinstance(error, NotVideoError):
        error = error.failure
    elif isinstance(error, urllib.error.URLError) and isinstance(error.reason, OSError):
        error = error.reason
    if error is None:
        return "it sends no video that this PyAV can decode"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is refused: {error.verify_message} (see --source-ca-file and --no-source-verify)"
    if isinstance(error, pyav().HTTPUnauthorizedError) or getattr(error, "code", None) == 401:
        return "the user or the password is wrong"
    if isinstance(error, (pyav().ExitError, TimeoutError)):
        return f"no video within {TIMEOUT_SECONDS:.0f} s"
    if (log := getattr(error, "log", None)) and log[1] in ("tcp", "tls"):  # their error codes say only "I/O error"
        return log[2].rpartition(": ")[2].strip()
    return (
        (error.strerror or str(error)) if isinstance(error, (OSError, pyav().FFmpegError)) else "a bad address or reply"
    )

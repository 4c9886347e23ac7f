"""JSON Lines, to standard output or to a file that rotates. Only whole lines are ever left behind."""

import contextlib
import itertools
import logging
import os
import re
import select
import stat
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path

from edgeruntime.errors import FernmarkError
from edgeruntime.sinks.base import KEPT_FILES, Report, Sink

log = logging.getLogger("fernmark")
_WAIT_SECONDS = 0.05
# How a line of ours begins. The rest may have been lost to a power cut, and an editor may have added spaces.
_OUR_LINE = re.compile(
    rb'(\xef\xbb\xbf)?\s*\{ *"frame": *\d+, *"time":[^\n]*"width": *\d+, *"height": *\d+,[^\n]*"faces": *\['
)
_OPENING_BYTES = 8192


class JsonLines(Sink):
    """Writes to an open descriptor: a pipe, a terminal or a file."""

    name = "jsonl"

    def __init__(self, descriptor: int, label: str, live: Callable[[], bool] = lambda: True) -> None:
        """Unless `live()`, a failed write is an error at the end: a recording's result is then incomplete."""
        self._descriptor, self._label, self._live = descriptor, label, live
        mode = os.fstat(descriptor).st_mode
        self._is_file, self._is_pipe = stat.S_ISREG(mode), stat.S_ISFIFO(mode) and sys.platform == "linux"
        self._interrupted = False
        self._trouble = self._last_trouble = ""

    def send(self, report: Report) -> None:
        try:
            self._write(report.json + b"\n")
        except (BrokenPipeError, ConnectionResetError):
            raise BrokenPipeError from None
        except OSError as error:
            self.missed += 1
            if not self._trouble:
                log.warning("%s: %s; lines are lost until that is mended", self._label, error.strerror)
            self._trouble = self._last_trouble = error.strerror or str(error)
        else:
            if self._trouble:
                log.info("%s: writing again", self._label)
            self._trouble = ""

    def interrupt(self) -> None:
        self._interrupted = True

    def close(self) -> None:
        if self._last_trouble and not self._live():
            raise FernmarkError(f"{self._label}: {self.missed} lines were not written: {self._last_trouble}")

    def _write(self, line: bytes) -> None:
        if not self._is_file and not self._wait_for_room(len(line)):
            self.missed += 1
            return
        written = 0
        try:
            while written < len(line):
                try:
                    written += os.write(self._descriptor, line[written:])
                except BlockingIOError:  # whoever shares the descriptor made it non-blocking
                    select.select([], [self._descriptor], [], _WAIT_SECONDS)
        except OSError:
            if written and self._is_file:
                os.ftruncate(self._descriptor, os.lseek(self._descriptor, -written, os.SEEK_CUR))
            raise

    def _wait_for_room(self, size: int) -> bool:
        """Wait until the line can go in one piece, so that stopping never leaves half of it. False if interrupted."""
        while sys.platform != "win32" and not select.select([], [self._descriptor], [], _WAIT_SECONDS)[1]:
            if self._interrupted:
                return False
        if self._is_pipe and size > select.PIPE_BUF:
            import fcntl
            import termios

            capacity = fcntl.fcntl(self._descriptor, fcntl.F_GETPIPE_SZ)
            if capacity < 2 * size:
                with contextlib.suppress(OSError):
                    capacity = fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, 2 * size)
            hang_up = select.poll()
            hang_up.register(self._descriptor, 0)
            # A pipe stores pages, which may be only half full.
            while struct.unpack("i", fcntl.ioctl(self._descriptor, termios.FIONREAD, bytes(4)))[0] > max(
                capacity // 2 - size, 0
            ):
                if hang_up.poll(0):
                    raise BrokenPipeError
                if self._interrupted:
                    return False
                time.sleep(0.001)
        return True


class JsonLinesFile(JsonLines):
    """Appends to a file. At `max_bytes()` it becomes NAME.1, NAME.1 becomes NAME.2, and so on up to KEPT_FILES."""

    def __init__(
        self, path: Path, max_bytes: Callable[[], int | None] = lambda: None, live: Callable[[], bool] = lambda: True
    ) -> None:
        self._path, self._max_bytes = path.resolve() if path.is_file() else path, max_bytes
        if max_bytes() is not None:
            self._check_older_files()
        super().__init__(self._open(), str(path), live)

    def close(self) -> None:
        os.close(self._descriptor)
        super().close()

    def _open(self) -> int:
        if _is_foreign(self._path):
            raise FernmarkError(f"{self._path}: exists and is not JSON Lines from fernmark, so it is left as it is")
        descriptor = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
        if os.fstat(descriptor).st_size and self._path.is_file():
            os.lseek(descriptor, -1, os.SEEK_END)
            if os.read(descriptor, 1) != b"\n":  # a power cut ended the last run
                with contextlib.suppress(OSError):
                    os.write(descriptor, b"\n")
        return descriptor

    def _write(self, line: bytes) -> None:
        if self._is_file:
            status, limit = os.fstat(self._descriptor), self._max_bytes()
            full = limit is not None and status.st_size > 0 and status.st_size + len(line) > limit
            if full and status.st_nlink and self._path.exists():
                self._rotate()
            if full or not status.st_nlink:  # or someone deleted it to make room
                previous, self._descriptor = self._descriptor, self._open()
                os.close(previous)
        super()._write(line)

    def _rotate(self) -> None:
        self._check_older_files()
        for newer, older in reversed(list(itertools.pairwise([self._path, *older_files(self._path)]))):
            with contextlib.suppress(FileNotFoundError):
                newer.replace(older)

    def _check_older_files(self) -> None:
        for older in older_files(self._path):
            if _is_foreign(older):
                raise FernmarkError(f"{older}: is not JSON Lines from fernmark, and older lines go there: move it")


def older_files(path: Path) -> list[Path]:
    """Where the lines of `path` go as it rotates, newest first."""
    return [Path(f"{path}.{age}") for age in range(1, KEPT_FILES + 1)]


def _is_foreign(path: Path) -> bool:
    """Whether it stores anything but our lines."""
    if not path.is_file():
        return path.is_block_device()
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    return bool(opening.strip()) and not _OUR_LINE.match(opening)

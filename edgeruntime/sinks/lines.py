"""Lines of text, to standard output or to a file that rotates. Only whole lines are ever left behind."""

import contextlib
import itertools
import logging
import os
import select
import stat
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from edgeruntime.errors import FernmarkError
from edgeruntime.sinks.base import KEPT_FILES, Report, Sink

log = logging.getLogger("fernmark")
_WAIT_SECONDS = 0.05
_BATCH_BYTES, _BATCH_SECONDS = 1 << 16, 0.1
_OPENING_BYTES = 8192  # besides the header


class Format(Protocol):
    name: str
    description: str  # completes "this file is not ..."
    header: bytes

    def lines(self, report: Report) -> bytes:
        """Any number of them, each with its ending."""

    def began(self, opening: bytes) -> bool:
        """Whether a file that opens so is in this format, and can be added to."""


class Lines(Sink):
    """Writes to an open descriptor: a pipe, a terminal or a file."""

    _is_headed = False

    def __init__(
        self, descriptor: int, label: str, format: Format, live: Callable[[], bool] = lambda: True, batch: bool = False
    ) -> None:
        """Unless `live()`, a failed write is an error at the end: a recording's result is then incomplete.

        With `batch`, which is for reports that come in a rush, a file gets many of them in one write.
        """
        self.name, self._descriptor, self._label, self._format, self._live = (
            format.name,
            descriptor,
            label,
            format,
            live,
        )
        mode = os.fstat(descriptor).st_mode
        self._is_file, self._is_pipe = stat.S_ISREG(mode), stat.S_ISFIFO(mode) and sys.platform == "linux"
        self._interrupted = False
        self._trouble = self._last_trouble = ""
        self._batch_bytes = _BATCH_BYTES if batch and self._is_file else 0
        self._waiting: list[bytes] = []
        self._waiting_bytes, self._due = 0, 0.0
        if format.header and not self._is_headed:  # a table that gets no row still has its columns
            self._flush()

    def send(self, report: Report) -> None:
        if lines := self._format.lines(report):
            self._waiting.append(lines)
            self._waiting_bytes += len(lines)
        if self._waiting and (self._waiting_bytes >= self._batch_bytes or time.monotonic() >= self._due):
            self._flush()

    def interrupt(self) -> None:
        self._interrupted = True

    def close(self) -> None:
        if self._waiting:
            self._flush()
        if self._last_trouble and not self._live():
            raise FernmarkError(f"{self._label}: {self.missed} lines were not written: {self._last_trouble}")

    def _flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        self._due = time.monotonic() + _BATCH_SECONDS
        try:
            self._write(b"".join(waiting))
        except (BrokenPipeError, ConnectionResetError):
            raise BrokenPipeError from None
        except OSError as error:
            self.missed += len(waiting)
            if not self._trouble:
                log.warning("%s: %s; lines are lost until that is mended", self._label, error.strerror)
            self._trouble = self._last_trouble = error.strerror or str(error)
        else:
            if self._trouble:
                log.info("%s: writing again", self._label)
            self._trouble = ""

    def _write(self, lines: bytes) -> None:
        if not self._is_headed:
            lines = self._format.header + lines
        if not self._is_file and not self._wait_for_room(len(lines)):
            self.missed += 1
            return
        written = 0
        try:
            while written < len(lines):
                try:
                    written += os.write(self._descriptor, lines[written:])
                except BlockingIOError:  # whoever shares the descriptor made it non-blocking
                    select.select([], [self._descriptor], [], _WAIT_SECONDS)
        except OSError:
            if written and self._is_file:
                os.ftruncate(self._descriptor, os.lseek(self._descriptor, -written, os.SEEK_CUR))
            raise
        self._is_headed = True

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


class LinesFile(Lines):
    """Appends to a file. At `max_bytes()` it becomes NAME.1, NAME.1 becomes NAME.2, and so on up to KEPT_FILES."""

    def __init__(
        self,
        path: Path,
        format: Format,
        max_bytes: Callable[[], int | None] = lambda: None,
        live: Callable[[], bool] = lambda: True,
        batch: bool = False,
    ) -> None:
        self._path, self._format, self._max_bytes = path.resolve() if path.is_file() else path, format, max_bytes
        if is_capped := max_bytes() is not None:
            self._check_older_files()
        super().__init__(self._open(), str(path), format, live, batch and not is_capped)

    def close(self) -> None:
        try:
            super().close()
        finally:
            os.close(self._descriptor)

    def _open(self) -> int:
        if self._is_foreign(self._path):
            raise FernmarkError(f"{self._path}: exists and is not {self._format.description}, so it is left as it is")
        self._is_headed = bool(self._opening(self._path))
        descriptor = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
        if os.fstat(descriptor).st_size and self._path.is_file():
            os.lseek(descriptor, -1, os.SEEK_END)
            if os.read(descriptor, 1) != b"\n":  # a power cut ended the last run
                with contextlib.suppress(OSError):
                    os.write(descriptor, b"\n")
        return descriptor

    def _write(self, lines: bytes) -> None:
        if self._is_file:
            status, limit = os.fstat(self._descriptor), self._max_bytes()
            has_lines = status.st_size > len(self._format.header)
            full = limit is not None and has_lines and status.st_size + len(lines) > limit
            self._is_headed &= status.st_size > 0  # someone may have emptied it
            if full and status.st_nlink and self._path.exists():
                self._rotate()
            if full or not status.st_nlink:  # or someone deleted it to make room
                previous, self._descriptor = self._descriptor, self._open()
                os.close(previous)
        super()._write(lines)

    def _rotate(self) -> None:
        self._check_older_files()
        for newer, older in reversed(list(itertools.pairwise([self._path, *older_files(self._path)]))):
            with contextlib.suppress(FileNotFoundError):
                newer.replace(older)

    def _check_older_files(self) -> None:
        for older in older_files(self._path):
            if self._is_foreign(older):
                raise FernmarkError(f"{older}: is not {self._format.description}, and older lines go there: move it")

    def _is_foreign(self, path: Path) -> bool:
        """Whether it stores anything but our lines."""
        opening = self._opening(path)
        return not self._format.began(opening) if opening else path.is_block_device()

    def _opening(self, path: Path) -> bytes:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(_OPENING_BYTES + 2 * len(self._format.header)).strip()


def older_files(path: Path) -> list[Path]:
    """Where the lines of `path` go as it rotates, newest first."""
    return [Path(f"{path}.{age}") for age in range(1, KEPT_FILES + 1)]

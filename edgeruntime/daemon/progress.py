"""A progress bar on standard error. It is our own because a Y4M file must need numpy alone."""

import contextlib
import logging
import os
import sys
import time

log = logging.getLogger("fernmark")
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 20


def has_a_terminal(prints: bool) -> bool:
    """Whether a bar would be seen, and not be torn by the results, if `prints` says that they are printed."""
    return os.isatty(2) and os.environ.get("TERM") != "dumb" and not (prints and os.isatty(1))


class ProgressBar(logging.Filter):
    """Inside `with`, it erases itself before each log line."""

    def __init__(self, unit: str) -> None:
        super().__init__()
        self._unit, self._began = unit, time.monotonic()
        self._due, self._is_shown = 0.0, False

    def __enter__(self) -> "ProgressBar":
        log.addFilter(self)
        return self

    def __exit__(self, *_: object) -> None:
        log.removeFilter(self)
        self.erase()

    def filter(self, record: logging.LogRecord) -> bool:
        self.erase()
        return True

    def show(self, count: int, share: float) -> None:
        """`share` is how much is done, from 0 to 1, or 0 if the length is not known."""
        if (now := time.monotonic()) < self._due:
            return
        self._due, text = now + _REDRAW_SECONDS, f"{count} {self._unit}"
        if share:
            share = min(share, 1)
            minutes, seconds = divmod(round((now - self._began) * (1 - share) / share), 60)
            text = f"{share:4.0%} [{'#' * round(share * _BAR_WIDTH):{_BAR_WIDTH}}] {text}, {minutes}:{seconds:02} left"
        self._draw(text)

    def erase(self) -> None:
        if self._is_shown:
            self._draw("")

    def _draw(self, text: str) -> None:
        self._is_shown = bool(text)
        with contextlib.suppress(OSError):  # the terminal may have been closed
            columns = os.get_terminal_size(2).columns or 80
            sys.stderr.write(f"\r{text[: columns - 1]}\x1b[K")
            sys.stderr.flush()

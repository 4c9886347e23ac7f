"""Telling the user how far training has come. Lines go to the `fernmark` logger."""

import logging
import threading
import time

log = logging.getLogger("fernmark")
_QUIET_SECONDS = 10


class Progress:
    """`work` gives each task's expected share of the time, in any unit."""

    def __init__(self, work: dict[str, float]) -> None:
        self._work, self._total = work, sum(work.values())
        self._done = 0.0
        self._began = self._reported = time.monotonic()
        self._lock = threading.Lock()

    def advance(self, task: str, share: float, news: str = "") -> None:
        """Count `share` of a task as done. Without news, speak only after a silence."""
        with self._lock:
            self._done += share * self._work[task]
            now = time.monotonic()
            if news or now - self._reported > _QUIET_SECONDS:
                self._reported = now
                left = (now - self._began) * max(self._total - self._done, 0) / max(self._done, 1e-9)
                log.info("%3.0f%%  %-52s about %s left", 100 * self._done / self._total, news or task, duration(left))

    def skip(self, task: str, share: float) -> None:
        """Leave out work that an earlier run did."""
        self._total -= share * self._work[task]


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"

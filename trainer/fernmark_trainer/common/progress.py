"""Telling the user how far training has come. Lines go to the `fernmark` logger."""

import logging
import threading
import time

log = logging.getLogger("fernmark")
_QUIET_SECONDS = 10


class Progress:
    """`work` gives each task's expected share of the time, in any unit."""

    def __init__(self, work: dict[str, float]) -> None:
        self._work, self._task = work, next(iter(work), "")
        self._before = self._share = 0.0  # the work of the earlier tasks, and how far this one has come
        self._began = self._reported = time.monotonic()
        self._lock = threading.Lock()

    def begin(self, task: str) -> None:
        self._before = sum(list(self._work.values())[: list(self._work).index(task)])
        self._task, self._share = task, 0.0

    def advance(self, share: float, news: str = "") -> None:
        """Count `share` of the task as done. Without `news`, log only if nothing was logged for a while."""
        with self._lock:
            self._share, now = min(self._share + share, 1), time.monotonic()
            if news or now - self._reported > _QUIET_SECONDS:
                self._reported = now
                done = (self._before + self._share * self._work[self._task]) / sum(self._work.values())
                left = f"about {duration((now - self._began) * (1 - done) / done)} left" if done > 0.02 else ""
                log.info("%3.0f%%  %-52s %s", 100 * done, news or self._task, left)

    def keep_alive(self) -> None:
        self.advance(0)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"

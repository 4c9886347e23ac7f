"""The rule that tells a live pipe from a recording, by when its frames come. docs/daemon.md states it."""

import collections
import contextlib
import glob
import io
import math
import os
import select
import stat
import sys
import time
from typing import NamedTuple

_WINDOW_SECONDS, _FEWEST_RESTS = 0.2, 3  # the evidence for one verdict
_RESTING_SHARE = 0.1  # of that time
_RATE_TOLERANCE = 1.25
_FULL_TRUST_SECONDS = 2.0  # for this long a live sender may rush, as it does after a hitch in its network
_VERDICT_SECONDS = 0.35  # from its first rest, by when a camera of 10 frames a second or more has proved live
_LEAD_SECONDS = 2.0  # more than a live sender can have saved up while Python started
_POLL_SECONDS = 0.002  # while the sender is at work


class _Arrival(NamedTuple):
    number: int
    at: float
    rested_so_far: float


class Liveness:
    """A live sender rests between frames, and keeps to its rate. A recording comes as fast as it can.

    Times are seconds on one monotonic clock.
    """

    def __init__(self, opened_at: float) -> None:
        self.runs_ahead = False  # of its stated rate, by so much that it is a recording for good
        self._opened_at = self._previous_at = opened_at
        self._frames, self._rested = 0, 0.0
        self._trust, self._proven_live = 0.0, False
        self._first_rest_at = math.inf
        self._after_rests: collections.deque[_Arrival] = collections.deque()

    @property
    def live(self) -> bool:
        return self._trust > 0

    @property
    def settled(self) -> bool:
        return self.runs_ahead or self._trust == _FULL_TRUST_SECONDS

    def verdict_is_near(self, now: float) -> bool:
        """Whether the sender has just begun to behave like a camera."""
        return not self.live and not self.runs_ahead and 0 <= now - self._first_rest_at < _VERDICT_SECONDS

    def note(self, at: float, rested: float, stated_fps: float | None) -> None:
        """A frame began to arrive at `at`, after the sender had rested for `rested` seconds with the pipe empty."""
        self._frames += 1
        self._rested += rested
        elapsed, self._previous_at = at - self._previous_at, at
        if self.runs_ahead:
            return
        if rested:
            self._first_rest_at = min(self._first_rest_at, at)
            self._after_rests.append(_Arrival(self._frames, at, self._rested))
            while len(self._after_rests) > _FEWEST_RESTS + 1 and at - self._after_rests[1].at >= _WINDOW_SECONDS:
                self._after_rests.popleft()
        if self._keeps_to_a_clock(at, stated_fps):
            self._trust = min(max(self._trust + min(elapsed, _WINDOW_SECONDS), _WINDOW_SECONDS), _FULL_TRUST_SECONDS)
            self._proven_live |= self._trust == _FULL_TRUST_SECONDS
        else:
            self._trust = max(self._trust - elapsed, 0)
        # A camera's clock drifts, so one that has run for hours may be ahead too.
        if stated_fps and not self._proven_live and self._frames / stated_fps > at - self._opened_at + _LEAD_SECONDS:
            self.runs_ahead, self._trust = True, 0.0

    def _keeps_to_a_clock(self, now: float, stated_fps: float | None) -> bool:
        if len(self._after_rests) <= _FEWEST_RESTS:
            return False
        first = self._after_rests[0]
        seconds = now - first.at
        return (
            seconds >= _WINDOW_SECONDS
            and self._rested - first.rested_so_far >= _RESTING_SHARE * seconds
            and (stated_fps is None or self._frames - first.number <= _RATE_TOLERANCE * stated_fps * seconds)
        )


class Sender:
    """The program that writes to a pipe, which is empty both while a camera rests and while a decoder works."""

    def __init__(self, pipe: io.BufferedReader) -> None:
        self._pipe = pipe
        self._processes: set[str] | None = None  # their folders in /proc

    def wait_for_data(self, watch: bool) -> float:
        """Returns the seconds for which the pipe was empty. With `watch`, only those in which the sender slept."""
        while watch and not self._has_data(0) and self._is_working():
            self._has_data(_POLL_SECONDS)
        if self._has_data(0):
            return 0.0  # exactly: a busy machine's delays are ours, not the sender's
        began = time.monotonic()
        self._pipe.peek(1)
        return time.monotonic() - began

    def _has_data(self, seconds: float) -> bool:
        return sys.platform != "win32" and bool(select.select([self._pipe], [], [], seconds)[0])

    def _is_working(self) -> bool:
        """Whether one of its threads runs, or waits for a processor or a disk. Only Linux tells, of our own user's."""
        if self._processes is None:
            self._processes = self._find_processes()
        try:
            threads = [f"{path}/task/{name}" for path in self._processes for name in os.listdir(f"{path}/task")]
            return any(_state(thread) in (b"R", b"D") for thread in threads)
        except OSError:  # it has ended, and a script may start another
            self._processes = None
            return True

    def _find_processes(self) -> set[str]:
        processes = set()
        for link in glob.glob("/proc/[0-9]*/fd/*"):
            with contextlib.suppress(OSError):  # closed just now
                is_this_pipe = os.readlink(link) == os.readlink(f"/proc/self/fd/{self._pipe.fileno()}")
                if is_this_pipe and os.lstat(link).st_mode & stat.S_IWUSR:
                    processes.add(link.partition("/fd/")[0])
        return processes - {f"/proc/{os.getpid()}"}


def _state(thread: str) -> bytes:
    with open(f"{thread}/stat", "rb", buffering=0) as file:
        return file.read(128).rpartition(b") ")[2][:1]  # it follows the program's name, which is in brackets

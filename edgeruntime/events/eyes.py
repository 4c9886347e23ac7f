"""What one person's eyes do over time: blinks, winks and closures."""

import collections
import math

from edgeruntime.events import policy
from edgeruntime.events.event import Event, event

_SIDES = ("left", "right")


class Opening:
    """One eye against its owner's usual opening, which is learned only from frames in which it is plainly not shut."""

    __slots__ = ("_seconds", "_usual")

    def __init__(self) -> None:
        self._usual, self._seconds = policy.FIRST_OPENING, policy.FIRST_OPENING_SECONDS

    def share(self, opening: float, step: float) -> float:
        usual = self._usual
        if opening > policy.PLAINLY_NOT_SHUT:
            if self._seconds < policy.OPENING_SECONDS:
                self._seconds += step
            # It is slower to fall, so that it keeps above the middle and drooping lids do not become usual.
            usual += (opening - usual) * step / self._seconds * (1.0 if opening > usual else policy.OPENING_FALL)
            usual = self._usual = usual if usual > policy.LEAST_OPENING else policy.LEAST_OPENING
        return 1.0 if opening > usual else opening / usual


class ClosedShare:
    """The share of the time in which the eyes could be seen that they were closed, to the nearest second."""

    __slots__ = ("_closed", "_mark_at", "_marks", "_seen")

    def __init__(self) -> None:
        self._seen = self._closed = 0.0  # seconds in all
        self._marks: collections.deque[tuple[float, float, float]] = collections.deque()  # a time, and those two then
        self._mark_at = -math.inf

    def add(self, time: float, seen: float, closed: float) -> float | None:
        marks = self._marks
        if time >= self._mark_at:
            marks.append((time, self._seen, self._closed))
            self._mark_at = time + 1
            while marks[0][0] < time - policy.CLOSED_SHARE_SECONDS + 0.5:
                marks.popleft()
        self._seen += seen
        self._closed += closed
        _, seen_before, closed_before = marks[0]
        return (self._closed - closed_before) / (self._seen - seen_before) if self._seen > seen_before else None


class EyeWatcher:
    def __init__(self, id: int, closed_after: float) -> None:
        self._id, self._closed_after = id, closed_after
        self._left, self._right, self._closed_share = Opening(), Opening(), ClosedShare()
        self.closed_share: float | None = None
        self._is_reported_closed = False  # which lasts until they are seen open, even across a gap
        self._noise = self._difference = 0.0  # the usual step of the difference between the eyes, and its last value
        self._noise_frames = 0
        self.interrupt()

    def interrupt(self) -> None:
        """Drop what is in progress."""
        self._shut_since: float | None = None
        self._was_open = False  # before they shut: a blink is seen from end to end
        self._has_closed_here = self._has_dipped = False
        self._recent = 0.0  # how open they were just now
        self._depths = 0.0  # the sum over a closure's frames of its squared depth below that
        self._both = self._lean = 0.0  # seconds with both shut; with one, the right counting up and the left down

    def update(self, time: float, step: float, eyes: tuple[float, float], events: list[Event]) -> tuple[float, float]:
        """Returns the eyes against their usual opening. `step` is the seconds since the last update."""
        left, right = eyes = self._left.share(eyes[0], step), self._right.share(eyes[1], step)
        if math.isnan(left + right):  # the other eye counts for both, so there is no wink
            left = right = right if math.isnan(left) else left
            if math.isnan(left):
                self.interrupt()
                self.closed_share = self._closed_share.add(time, 0, 0)
                return eyes
        lower, upper = (left, right) if left < right else (right, left)
        is_one, mean = upper - lower > policy.WINK_GAP, (left + right) * 0.5
        level = lower if is_one else mean
        self.closed_share = self._closed_share.add(time, step, step if level < policy.EYE_SHUT and not is_one else 0.0)
        # A quick blink may fall between two frames, and show only as a sudden dip of both lids.
        is_dip = mean < self._recent - policy.BLINK_DIP and upper < self._recent - policy.BLINK_DIP / 2
        if self._shut_since is None:
            if level >= policy.EYE_SHUT and not is_dip:
                self._recent += (mean - self._recent) * (
                    step / (step + policy.RECENT_SECONDS) if self._was_open else 1.0
                )
                if self._was_open:
                    self._note_noise(abs(left - right - self._difference))
                self._was_open, self._difference = True, left - right
                if self._is_reported_closed and level > policy.EYE_OPEN_AGAIN:
                    self._is_reported_closed = False
                    events.append(event("eyes_opened", self._id, time))
                return eyes
            self._shut_since, self._both, self._lean, self._has_dipped = time, 0.0, 0.0, False
            self._depths = 0.0
        self._depths += max(self._recent - mean, 0.0) ** 2
        self._has_dipped = self._has_dipped or is_dip
        if level > policy.EYE_OPEN_AGAIN and not is_dip:
            self._end_closure(time, time - self._shut_since, events)
        elif is_one:
            self._lean += step if right < left else -step
        elif level < policy.EYE_SHUT:
            self._both += step
            if self._both >= self._closed_after and not self._is_reported_closed:
                self._is_reported_closed = self._has_closed_here = True
                events.append(event("eyes_closed", self._id, self._shut_since, time - self._shut_since))
        return eyes

    def _note_noise(self, jump: float) -> None:
        if self._noise_frames < policy.NOISE_FRAMES:
            self._noise_frames += 1
        capped = jump if jump < policy.LARGEST_NOISE else policy.LARGEST_NOISE
        self._noise += (capped - self._noise) / self._noise_frames

    def _end_closure(self, time: float, duration: float, events: list[Event]) -> None:
        longest_blink = policy.LONGEST_BLINK_SECONDS if self._both else policy.DIP_SECONDS * self._has_dipped
        stands_out = math.sqrt(self._depths) >= policy.BLINK_OVER_NOISE * self._noise
        if self._is_reported_closed:
            events.append(event("eyes_opened", self._id, time, duration if self._has_closed_here else None))
        elif self._was_open and abs(self._lean) >= max(policy.WINK_SECONDS, self._both):
            events.append(event("wink", self._id, time - duration, duration) | {"eye": _SIDES[self._lean > 0]})
        elif self._was_open and duration <= longest_blink and stands_out:
            events.append(event("blink", self._id, time - duration, duration))
        self._shut_since, self._was_open = None, True
        self._is_reported_closed = self._has_closed_here = False

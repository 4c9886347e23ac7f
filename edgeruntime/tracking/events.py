"""What one tracked face does over time: blinks, winks, closed eyes and yawns. No event spans a gap in its frames."""

import collections
import math
from typing import Any

from edgeruntime.tracking import policy

Event = dict[str, Any]  # `type`, `id`, `time` when it began and, where it has one, `duration`
TYPES = ("arrived", "left", "blink", "wink", "eyes_closed", "eyes_opened", "yawn")
_SIDES = ("left", "right")


def event(kind: str, id: int, time: float, duration: float | None = None) -> Event:
    happened: Event = {"type": kind, "id": id, "time": round(time, 6)}
    if duration is not None:
        happened["duration"] = round(duration, 6)
    return happened


class Opening:
    """One eye against its owner's usual opening, which is learned only from frames in which it is plainly not shut."""

    __slots__ = ("_seconds", "_usual")

    def __init__(self) -> None:
        self._usual, self._seconds = policy.FIRST_OPENING, policy.FIRST_OPENING_SECONDS

    def share(self, opening: float, step: float) -> float:
        if opening > policy.PLAINLY_NOT_SHUT:
            self._seconds = min(self._seconds + step, policy.OPENING_SECONDS)
            # It is slower to fall, so that it keeps above the middle and drooping lids do not become usual.
            rate = step / self._seconds * (1 if opening > self._usual else policy.OPENING_FALL)
            self._usual += rate * (opening - self._usual)
        share = opening / max(self._usual, policy.LEAST_OPENING)
        return 1.0 if share > 1 else share


class ClosedShare:
    """The share of the time in which the eyes could be seen that they were closed, by whole seconds."""

    __slots__ = ("_closed", "_seconds", "_seen")

    def __init__(self) -> None:
        self._seconds: collections.deque[list[float]] = collections.deque()  # when each ends, seen, closed
        self._seen = self._closed = 0.0

    def add(self, time: float, seen: float, closed: float) -> float | None:
        seconds = self._seconds
        if not seconds or time >= seconds[-1][0]:
            seconds.append([time + 1, 0.0, 0.0])
            while seconds[0][0] <= time + 1 - policy.CLOSED_SHARE_SECONDS:
                seconds.popleft()
            self._seen, self._closed = (sum(second[part] for second in seconds) for part in (1, 2))
        seconds[-1][1] += seen
        seconds[-1][2] += closed
        self._seen, self._closed = self._seen + seen, self._closed + closed
        return self._closed / self._seen if self._seen else None


class Doings:
    def __init__(self, id: int, closed_after: float) -> None:
        self._id, self._closed_after = id, closed_after
        self._left, self._right, self._closed_share = Opening(), Opening(), ClosedShare()
        self.eyes_open: tuple[float, float] | None = None
        self.closed_share: float | None = None
        self._is_reported_closed = False  # which lasts until they are seen open, gaps or no gaps
        self._forget()

    def _forget(self) -> None:
        self._shut_since: float | None = None
        self._yawning_since: float | None = None
        self._was_open = False  # before they shut: a blink is seen from end to end
        self._has_closed_here = self._has_dipped = False
        self._recent = 0.0  # how open they were just now
        self._both = self._lean = 0.0  # seconds with both shut; with one, the right counting up and the left down

    def update(
        self, time: float, step: float, eyes: tuple[float, float] | None, mouth: float, events: list[Event]
    ) -> None:
        """`step` is the seconds since this face's last frame, and infinite if it was missing from any since."""
        if step > policy.EVENT_GAP_SECONDS:
            self._forget()
            step = 0.0
        if eyes is not None:
            self.eyes_open = self._left.share(eyes[0], step), self._right.share(eyes[1], step)
            self._watch_eyes(time, step, *self.eyes_open, events)
        if self._yawning_since is None:
            self._yawning_since = time if mouth > policy.YAWN_OPEN else None
        elif mouth < policy.YAWN_OVER:
            if time - self._yawning_since >= policy.YAWN_SECONDS:
                events.append(event("yawn", self._id, self._yawning_since, time - self._yawning_since))
            self._yawning_since = None

    def _watch_eyes(self, time: float, step: float, left: float, right: float, events: list[Event]) -> None:
        if math.isnan(left) or math.isnan(right):  # one eye speaks for both, and cannot wink
            left = right = right if math.isnan(left) else left
            if math.isnan(left):
                self._shut_since, self._was_open, self._has_closed_here, self._recent = None, False, False, 0.0
                self.closed_share = self._closed_share.add(time, 0, 0)
                return
        lower, upper = (left, right) if left < right else (right, left)
        is_one, mean = upper - lower > policy.WINK_GAP, (left + right) / 2
        level = lower if is_one else mean
        self.closed_share = self._closed_share.add(time, step, step if level < policy.EYE_SHUT and not is_one else 0)
        # A quick blink may fall between two frames, and show only as a sudden dip of both lids.
        is_dip = mean < self._recent - policy.BLINK_DIP and upper < self._recent - policy.BLINK_DIP / 2
        if self._shut_since is None:
            if level >= policy.EYE_SHUT and not is_dip:
                self._recent += (mean - self._recent) * (min(step / policy.RECENT_SECONDS, 1) if self._was_open else 1)
                self._was_open = True
                if self._is_reported_closed and level > policy.EYE_OPEN_AGAIN:
                    self._is_reported_closed = False
                    events.append(event("eyes_opened", self._id, time))
                return
            self._shut_since, self._both, self._lean, self._has_dipped = time, 0.0, 0.0, False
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

    def _end_closure(self, time: float, duration: float, events: list[Event]) -> None:
        if self._is_reported_closed:
            events.append(event("eyes_opened", self._id, time, duration if self._has_closed_here else None))
        elif self._was_open and abs(self._lean) >= max(policy.WINK_SECONDS, self._both):
            events.append(event("wink", self._id, time - duration, duration) | {"eye": _SIDES[self._lean > 0]})
        elif self._was_open and duration <= (
            policy.LONGEST_BLINK_SECONDS if self._both else policy.DIP_SECONDS * self._has_dipped
        ):
            events.append(event("blink", self._id, time - duration, duration))
        self._shut_since, self._was_open = None, True
        self._is_reported_closed = self._has_closed_here = False
